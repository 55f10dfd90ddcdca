"""What the peers need to store a model when they are given its base. Every size is checked."""

from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from pathlib import Path

import lmz

import cache
import measure
import peers
from layout import Model
from programs import digests, output_of


def zipnn_size(model: Model, base: Model) -> int:
    """ZipNN's delta mode is XOR and then its usual coder, and wants two files of one layout.

    Here tensors are matched by name for it, and each piece takes the better of XOR and plain.
    """
    mixed = Model(model.path)
    lenders = {span.name: span for span in base.tensors}
    for span in mixed.tensors:
        lender = lenders.get(span.name)
        if lender is not None and lender.end - lender.start == span.end - span.start:
            mixed.data[span.start : span.end] ^= base.data[lender.start : lender.end]

    setting = next(s for s in peers.settings() if s.name == "threshold 1")
    pairs = zip(setting.jobs(mixed), setting.jobs(model), strict=True)
    return sum(min(measure.round_trip([job], setting).size for job in pair) for pair in pairs)


def lmz_size(model: Model, base: Model) -> int:
    """lmz takes differences within one archive, so this is what the second model adds to it."""
    with cache.ram_folder() as folder:
        source, archive, restored = folder / "models", folder / "archive", folder / "restored"
        source.mkdir()
        sizes = []
        for name, path in (("a.safetensors", base.path), ("b.safetensors", model.path)):
            output_of(["cp", path, source / name])
            lmz.compress(str(source), str(archive), checksum=False)
            sizes.append(archive.stat().st_size)
        lmz.decompress(str(archive), str(restored))
        if digests(restored) != digests(source):
            raise RuntimeError("lmz did not restore its input")
        return sizes[1] - sizes[0]


def zstd_size(model: Model, base: Model, level: int) -> int:
    with cache.ram_folder() as folder:
        patch, restored = folder / "patch", folder / "restored"
        zstd: list[str | Path] = ["zstd", "-q", "--long=30", f"--patch-from={base.path}"]
        output_of([*zstd, f"-{level}", model.path, "-o", patch])
        output_of([*zstd, "-d", patch, "-o", restored])
        if cache.sha256(restored) != model.digest:
            raise RuntimeError("zstd did not restore its input")
        return patch.stat().st_size


def sizes(model_path: Path, base_path: Path) -> dict[str, int]:
    model, base = Model(model_path), Model(base_path)
    zstd = output_of(["zstd", "-qV"]).strip()
    methods: dict[str, Callable[[Model, Model], int]] = {
        f"ZipNN {version('zipnn')} delta": zipnn_size,
        f"lmz {version('lmzip')} delta": lmz_size,
        f"zstd {zstd} -3 --patch-from": partial(zstd_size, level=3),
        f"zstd {zstd} -19 --patch-from": partial(zstd_size, level=19),
    }
    return {
        name: cache.remembered(f"{name} {model.digest} {base.digest}", partial(size, model, base))
        for name, size in methods.items()
    }
