"""Two threads against one in memory, and the serial share of a whole pack and unpack."""

from pathlib import Path
from statistics import median

import cache
import corpus
import enlarge
import serial
from programs import bench, output_of, remove, weightmill
from report import Report

FILE = "smollm2-bf16.safetensors"
PAIRS = 5
DIRECTIONS = ("encode", "decode")
COPIES = 16  # Of 269 MB.
FAST_SHA_256_GB_S = 1.3  # With a processor's SHA instructions.
STRETCH_BYTES = 6 << 20  # The most between two stored states, with chunks of 2 MiB.


def race_threads(report: Report) -> None:
    source = corpus.fetch(FILE)
    # A machine's speed drifts by more than the loss that is measured, so the two alternate.
    pairs = [
        [bench(source, ["default"], threads=n, wall=True)["default"] for n in (1, 2)]
        for _ in range(PAIRS)
    ]
    speeds = [[run.speed(way) for way in DIRECTIONS for run in pair] for pair in pairs]
    columns = [f"{way}, {threads}" for way in DIRECTIONS for threads in ("1 thread", "2 threads")]
    report.table(f"MB/s on {FILE}", columns, [[f"{speed:.0f}" for speed in row] for row in speeds])
    report.figures["speeds"] = speeds
    for way in DIRECTIONS:
        speedup = median(two.speed(way) / one.speed(way) for one, two in pairs)
        report.bound(f"default {way}, two threads / one", speedup, ">=", 1.8, "x")


def profile_jobs(folder: Path, outputs: Path) -> dict[str, serial.Profile]:
    """A pack of shards and a checked restore of one file, which write into `outputs`."""
    source, archive, data = folder / "model", folder / "model.mill", folder / "perf.data"
    source.mkdir()
    for copy in range(COPIES):
        enlarge.write_copies(source / f"model-{copy:02}.safetensors", range(copy, copy + 1))
    size = sum(shard.stat().st_size for shard in source.iterdir())
    pack = serial.profile(weightmill("pack", source, "-o", outputs / "out"), size, 1 / COPIES, data)
    remove(outputs / "out")
    remove(source)

    enlarge.write_copies(source, range(COPIES))
    output_of(weightmill("pack", source, "-o", archive))
    remove(source)
    unpack = weightmill("unpack", archive, "-o", outputs / "out")
    restore = serial.profile(unpack, size, STRETCH_BYTES / size, data)
    remove(archive)
    remove(outputs / "out")
    return {f"pack of {COPIES} shards": pack, "unpack of one file": restore}


def print_profiles(report: Report, title: str, jobs: dict[str, serial.Profile]) -> None:
    measured = list(jobs.values())
    scaled = [job.with_sha_256_at(FAST_SHA_256_GB_S) for job in measured]
    rows = [[part, *(f"{job.parts[part]:.3f}" for job in measured)] for part in measured[0].parts]
    rows.append(["All", *(f"{job.total:.3f}" for job in measured)])
    for name, some in (("", measured), (f", SHA-256 at {FAST_SHA_256_GB_S} GB/s", scaled)):
        rows.append([f"Serial share{name}", *(f"{job.serial_percent:.1f}%" for job in some)])
        rows += [
            [f"Projected GB/s, {n} cores{name}", *(f"{job.projected_gb_s(n):.1f}" for job in some)]
            for n in (16, 64)
        ]
    report.table(title, ["Processor seconds for each GB", *jobs], rows)
    report.figures[title] = {name: job.parts for name, job in jobs.items()}


def run(report: Report) -> None:
    race_threads(report)
    with cache.scratch_folder(cache.root()) as folder, cache.ram_folder() as ram:
        on_disk = profile_jobs(folder, folder)
        print_profiles(report, "Writing to disk", on_disk)
        print_profiles(report, "Writing to RAM, under the file's lock", profile_jobs(folder, ram))
    for (name, job), limit in zip(on_disk.items(), (6, 3), strict=True):
        share = max(job.serial_percent, job.with_sha_256_at(FAST_SHA_256_GB_S).serial_percent)
        report.bound(f"{name}, to disk: serial share", share, "<=", limit, "%")
