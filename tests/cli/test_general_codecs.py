"""The recipes of zstd, xz and brotli, and their wraps against the stock commands."""

import random

import numpy as np
import pytest
from containers import read_tree, stock, write_tree
from format_checks import converted, entry, framed
from models import folder_of, noise

CODECS = {"zstd": "zst", "xz": "xz", "brotli": "br"}


def model():
    """BF16 weights, and an F32 causal mask of four times their size."""
    normal = np.random.default_rng(1).normal(0, 0.02, 1 << 17).astype("<f4")
    weights = normal.view("<u2")[1::2].tobytes()
    mask = np.tril(np.ones((512, 512), "<f4")).tobytes()
    header = {
        "w": entry("BF16", [256, 512], 0, len(weights)),
        "mask": entry("F32", [512, 512], len(weights), len(weights) + len(mask)),
    }
    return {"model.safetensors": framed(header, weights + mask)}


@pytest.mark.parametrize("codec", CODECS)
def test_byte_planes_beat_plain_zstd_and_restore(wm, tmp_path, codec):
    files, archive = model(), tmp_path / "a.mill"
    wm("convert", write_tree(tmp_path / "in", files), "--recipe", f"planes-{codec}", "-o", archive)
    framing = 5 * 1024
    plain = len(stock("zstd", "-3", data=files["model.safetensors"]))
    assert archive.stat().st_size - framing < 0.9 * plain
    wm("unpack", archive, "-o", tmp_path / "out")
    assert read_tree(tmp_path / "out") == files


@pytest.mark.parametrize("codec", CODECS)
def test_wraps_and_the_stock_commands_read_each_other(wm, tmp_path, codec):
    files = model()
    folder = write_tree(tmp_path / "in", files)
    plain = 'recipe = 1\n[[rule]]\nsteps = []\n[output]\nwriter = "tar"\n'
    wrapped = plain + f'wrap = {{ use = "{codec}", with = {{ level = 1 }} }}\n'
    write_tree(tmp_path, {"plain.toml": plain.encode(), "wrapped.toml": wrapped.encode()})
    tar = converted(wm, folder, tmp_path / "plain.toml")
    assert stock(codec, "-d", data=converted(wm, folder, tmp_path / "wrapped.toml")) == tar

    theirs = tmp_path / f"a.mill.{CODECS[codec]}"
    theirs.write_bytes(stock(codec, "-1", data=tar[:999]) + stock(codec, "-1", data=tar[999:]))
    wm("unpack", theirs, "-o", tmp_path / "out")
    assert read_tree(tmp_path / "out") == files


def test_zstd_that_skips_noise_still_finds_the_short_matches_of_text(wm, tmp_path):
    generator = random.Random(1)
    words = [generator.randbytes(3).hex() for _ in range(200)]
    text = " ".join(generator.choices(words, k=40_000)).encode()
    source = folder_of(tmp_path / "in", {"text": text, "noise": noise(100_000)})

    def packed(search):
        archive = tmp_path / f"{search}.mill"
        wm("pack", source, "-o", archive, "--recipe", "zstd", "--set", f"zstd.search={search}")
        wm("verify", archive, "--against", source)
        return archive.stat().st_size

    assert packed("skip-noise") <= packed("full") < packed("sampled")
