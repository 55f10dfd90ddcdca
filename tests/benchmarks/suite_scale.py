"""Time and peak memory at 2 GB and at 20 GB on disk, beside `cp` and `sync`."""

import os
import shutil
from dataclasses import asdict
from functools import partial
from pathlib import Path

import cache
import enlarge
from programs import Command, Usage, digests, remove, timed, weightmill
from report import Report

SHARD_COUNTS = (2, 19)
COPIES_IN_A_SHARD = 4
LINEAR_WITHIN = 1.25
COPY = "cp and sync"


def fetch_shard(index: int) -> tuple[Path, str]:
    """One shard of about 1 GB, and its SHA-256."""
    copies = range(index * COPIES_IN_A_SHARD, (index + 1) * COPIES_IN_A_SHARD)
    write = partial(enlarge.write_copies, copies=copies)
    path = cache.entry(f"shards/model-{index:02}.safetensors", write)
    key = f"digest {path.name} {path.stat().st_mtime_ns}"
    return path, cache.remembered(key, lambda: cache.sha256(path))


def evict(files: list[Path]) -> None:
    """Drops files from the page cache, which would otherwise hold the small model only."""
    for path in files:
        with path.open("rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def round_trip(report: Report, shard_count: int, folder: Path) -> tuple[int, dict[str, Usage]]:
    source, archive, restored = folder / "model", folder / "model.mill", folder / "restored"
    shards = dict(map(fetch_shard, range(shard_count)))
    size = sum(shard.stat().st_size for shard in shards)
    if shutil.disk_usage(folder).free < size * 7 // 4:
        raise RuntimeError(f"{folder} has no room for an archive and a copy of {size:,} bytes")
    source.mkdir()
    for shard in shards:
        (source / shard.name).hardlink_to(shard)

    def cold(command: Command, inputs: list[Path], output: Path) -> Usage:
        remove(output)
        os.sync()  # Or the command would pay for that removal.
        evict(inputs)
        return timed(command)

    copy: Command = ["sh", "-c", 'cp -r --reflink=never "$0" "$1" && sync "$1"/*', source, restored]
    usage = {COPY: cold(copy, list(shards), restored)}
    remove(restored)
    for check in (["--check", "fast"], []):
        pack = weightmill("pack", source, "-o", archive, *check)
        usage[" ".join(["pack", *check])] = cold(pack, list(shards), archive)
    for check in (["--check", "fast"], []):
        unpack = weightmill("unpack", archive, "-o", restored, *check)
        usage[" ".join(["unpack", *check])] = cold(unpack, [archive], restored)
    remove(archive)
    exact = digests(restored) == {shard.name: digest for shard, digest in shards.items()}
    report.require(f"{shard_count} shards: every SHA-256 restored", exact)
    return size, usage


def run(report: Report) -> None:
    runs = {}
    for shard_count in SHARD_COUNTS:
        with cache.scratch_folder(cache.root()) as folder:
            size, usage = round_trip(report, shard_count, folder)
        runs[size] = usage
        report.figures[str(size)] = {name: asdict(run) for name, run in usage.items()}

    rows = [
        [
            name,
            f"{size / 1e9:.1f}",
            f"{run.seconds:.1f}",
            f"{size / run.seconds / 1e6:.0f}",
            f"{run.peak_mib:.0f}",
        ]
        for size, usage in runs.items()
        for name, run in usage.items()
    ]
    report.table("BF16 shards on disk", ["Command", "GB", "Seconds", "MB/s", "Peak MiB"], rows)

    (small_size, small), (large_size, large) = runs.items()
    for name in (name for name in large if name != COPY):
        share = large[name].seconds / large[COPY].seconds
        report.bound(f"{name}: time / {COPY}, 20 GB", share, "<=", 1, "x")
    for name in ("pack", "unpack"):
        slowdown = (large[name].seconds / large_size) / (small[name].seconds / small_size)
        report.bound(f"{name}: time a byte, 20 GB / 2 GB", slowdown, "<=", LINEAR_WITHIN, "x")
        growth = large[name].peak_mib / small[name].peak_mib
        report.bound(f"{name}: peak memory, 20 GB / 2 GB", growth, "<", 1.2, "x")
