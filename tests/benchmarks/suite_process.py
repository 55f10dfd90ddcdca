"""Whole processes on files in RAM: time against zstd and cp, peak memory, and exactness."""

import subprocess
from dataclasses import asdict
from pathlib import Path

import cache
import corpus
import enlarge
from programs import Command, Usage, digests, output_of, race, remove, timed, weightmill
from report import Report

PEAK_MIB = 200
BUDGET_MIB = 64
OVERHEAD_MIB = 25  # What docs/cli.md allows beyond --memory: the program, and this catalog.


def print_usage(report: Report, title: str, size: int, usage: dict[str, Usage]) -> None:
    rows = [
        [name, f"{run.seconds:.3f}", f"{size / run.seconds / 1e6:.0f}", f"{run.peak_mib:.0f}"]
        for name, run in usage.items()
    ]
    report.table(f"{title}, {size:,} bytes", ["Command", "Seconds", "MB/s", "Peak MiB"], rows)
    report.figures[title] = {name: asdict(run) for name, run in usage.items()}


def judge_peak(report: Report, title: str, usage: dict[str, Usage]) -> None:
    ours = [run.peak_mib for name, run in usage.items() if name.startswith(("pack", "unpack"))]
    report.bound(f"{title}: peak memory", max(ours), "<=", PEAK_MIB, " MiB")


def check_snapshot(report: Report, model: str, folder: Path) -> None:
    """A Hugging Face snapshot as it lies in the cache: links to blobs."""
    source, name = corpus.snapshot(model), model.split("/")[1]
    archive, restored = folder / "model.mill", folder / "restored"
    for recipe in ("planes-zstd", "default"):
        title = f"{name}, {recipe}"
        versions = set()
        for threads in (1, 2, 8):
            remove(archive)
            arguments = ("convert", source, "-o", archive, "--recipe", recipe)
            output_of(weightmill(*arguments, threads=threads))
            versions.add(cache.sha256(archive))
        report.require(f"{title}: same bytes with 1, 2 and 8 threads", len(versions) == 1)

        listing = subprocess.run(["tar", "-tf", archive], check=False, capture_output=True)
        listed = listing.returncode == 0 and bool(listing.stdout) and not listing.stderr
        report.require(f"{title}: GNU tar lists the archive", listed)

        output_of(weightmill("unpack", archive, "-o", restored))
        report.require(f"{title}: every SHA-256 restored", digests(restored) == digests(source))
        remove(restored)


def race_planes(report: Report, file: str, folder: Path) -> None:
    source, archive, frame, out = (folder / name for name in (file, "a.mill", "a.zst", "out"))
    output_of(["cp", corpus.fetch(file), source])

    def pack(to: Path) -> Command:
        return weightmill("convert", source, "-o", to, "--recipe", "planes-zstd")

    def zstd(to: Path) -> Command:
        return ["zstd", "-q", "-3", "-T2", source, "-o", to]

    output_of(pack(archive))
    output_of(zstd(frame))
    commands: dict[str, Command] = {
        "pack": pack(out),
        "zstd -3 -T2": zstd(out),
        "unpack": weightmill("unpack", archive, "-o", out),
        "zstd -d": ["zstd", "-q", "-d", frame, "-o", out],
    }
    usage = race(commands, out)
    title = f"{source.stem}, planes-zstd"
    print_usage(report, title, source.stat().st_size, usage)
    for ours, theirs in (("pack", "zstd -3 -T2"), ("unpack", "zstd -d")):
        share = usage[ours].seconds / usage[theirs].seconds
        report.bound(f"{title}: {ours} time / {theirs}", share, "<=", 1, "x")
    if "bf16" in file:
        share = 100 * archive.stat().st_size / frame.stat().st_size
        report.bound(f"{title}: size / zstd -3", share, "<=", 90, "%")
    judge_peak(report, title, usage)


def race_default(report: Report, folder: Path) -> None:
    source, archive, out = (folder / name for name in ("model.safetensors", "a.mill", "out"))
    enlarge.write_copies(source, range(4))
    output_of(weightmill("pack", source, "-o", archive))
    commands: dict[str, Command] = {
        "pack": weightmill("pack", source, "-o", out),
        "pack --check fast": weightmill("pack", source, "-o", out, "--check", "fast"),
        "zstd -1 -T2": ["zstd", "-q", "-1", "-T2", source, "-o", out],
        "unpack": weightmill("unpack", archive, "-o", out),
        "unpack --check fast": weightmill("unpack", archive, "-o", out, "--check", "fast"),
        "cp": ["cp", source, out],
        "openssl dgst -sha256": ["openssl", "dgst", "-sha256", source],
    }
    usage = race(commands, out)
    title = "1 GB of BF16, default"
    print_usage(report, title, source.stat().st_size, usage)

    slower = max(("cp", "openssl dgst -sha256"), key=lambda name: usage[name].seconds)
    for ours, theirs, relation, limit in (
        ("unpack --check fast", "cp", "<=", 1.25),
        ("unpack", slower, "<=", 1.5),
        ("pack", "zstd -1 -T2", "<", 1),
    ):
        share = usage[ours].seconds / usage[theirs].seconds
        report.bound(f"{title}: {ours} time / {theirs}", share, relation, limit, "x")
    judge_peak(report, title, usage)


def check_single_tensor(report: Report, folder: Path) -> None:
    source, archive, out = (folder / name for name in ("model.safetensors", "a.mill", "out"))
    expected = {source.name: enlarge.write_single_tensor(source, 5 << 30)}
    size, title = source.stat().st_size, "One 5 GiB tensor"
    budget = ("--memory", f"{BUDGET_MIB}M")

    # At most two of source, archive and result are in RAM at once.
    limited = {"pack --memory 64M": timed(weightmill("pack", source, "-o", archive, *budget))}
    remove(archive)
    usage = {"pack": timed(weightmill("pack", source, "-o", archive))}
    remove(source)
    usage["unpack"] = timed(weightmill("unpack", archive, "-o", out))
    remove(out)
    limited["unpack --memory 64M"] = timed(weightmill("unpack", archive, "-o", out, *budget))

    print_usage(report, title, size, usage | limited)
    report.require(f"{title}: SHA-256 restored", digests(out) == expected)
    judge_peak(report, title, usage)
    for name, run in limited.items():
        report.bound(f"{title}: {name}", run.peak_mib, "<=", BUDGET_MIB + OVERHEAD_MIB, " MiB")


def run(report: Report) -> None:
    for model in (corpus.SMOLLM2, corpus.GPT2):
        with cache.ram_folder() as folder:
            check_snapshot(report, model, folder)
    for file in ("smollm2-bf16.safetensors", "gpt2-f32.safetensors"):
        with cache.ram_folder() as folder:
            race_planes(report, file, folder)
    for check in (race_default, check_single_tensor):
        with cache.ram_folder() as folder:
            check(report, folder)
