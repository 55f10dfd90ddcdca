"""Measures `weightmill mount` against lmz's mount, and runs llama.cpp through it.

WEIGHTMILL=build/bin/weightmill python tests/benchmarks/mounting.py [read] [ready] [memory] [llama]

Run it in the environment of tests/ecosystem, with lmzip added. `ready` takes 26 GB of disk while it
runs. It exits with 1 if a target is missed.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import cache
import corpus
import enlarge
import urls
from programs import PASSES, Command, output_of, weightmill
from report import Report

LMZ_SETTINGS = [[], ["--threads", "1"], ["--threads", "4", "--readahead", "2"]]
READERS = 8
PROMPT = "The capital of France is"


@dataclass
class Server:
    file: Path
    process_id: int
    seconds_to_ready: float
    processor_seconds: float = 0  # Known once it has ended.


@contextmanager
def serving(command: Command, point: Path, path: str) -> Iterator[Server]:
    """A new mount, of which the kernel has nothing cached. It is ready once `path` gives a byte."""
    file, start = point / path, time.perf_counter()
    process = subprocess.Popen(command)
    try:
        while not file.exists():
            if process.poll() is not None:
                raise RuntimeError(f"{command[0]} could not mount")
            time.sleep(0.001)
        with file.open("rb", 0) as opened:
            opened.read(1)
        server = Server(file, process.pid, time.perf_counter() - start)
        yield server
    finally:
        subprocess.run(["fusermount3", "-uzq", point], check=False)
        before = os.times()
        process.wait()
    server.processor_seconds = sum(os.times()[2:4]) - sum(before[2:4])


def seconds_to_read(file: Path) -> float:
    buffer, start = bytearray(1 << 20), time.perf_counter()
    with file.open("rb", 0) as opened:
        while opened.readinto(buffer):
            pass
    return time.perf_counter() - start


def measure_read(report: Report, folder: Path) -> None:
    source, archive, point = corpus.fetch(enlarge.SOURCE), folder / "model.mill", folder / "point"
    store: Command = ["--store", folder / "store", "--quiet"]
    point.mkdir()
    output_of(weightmill("pack", source, "-o", archive))
    output_of(["lmz", "add", source, "--name", "model", *store])
    mounts = {"weightmill": (weightmill("mount", archive, point), source.name)}
    for flags in LMZ_SETTINGS:
        command = ["lmz", "mount", point, *store, *flags]
        mounts[" ".join(["lmz", *flags])] = (command, f"model/{source.name}")

    runs: dict[str, list[tuple[float, float]]] = {name: [] for name in mounts}
    is_same, digest = True, cache.sha256(source)
    for _ in range(PASSES):
        for name, (mounting, path) in mounts.items():
            with serving(mounting, point, path) as server:
                wall = seconds_to_read(server.file)
                is_same = is_same and cache.sha256(server.file) == digest
            runs[name].append((wall, server.processor_seconds))
    best = {name: list(map(min, zip(*some, strict=True))) for name, some in runs.items()}
    megabytes = source.stat().st_size / 1e6
    rows = [[name, f"{megabytes / wall:.0f}", f"{cpu:.2f}"] for name, (wall, cpu) in best.items()]
    report.table(f"One reader, best of {PASSES}", ["Mount", "MB/s", "Its processor s"], rows)
    ours, *theirs = (wall for wall, _ in best.values())
    report.require("Each mount gives the file", is_same)
    report.bound("One reader / lmz's fastest", min(theirs) / ours, ">=", 3, "x")


def measure_ready(report: Report, folder: Path) -> None:
    source, archive, point = folder / "model.safetensors", folder / "model.mill", folder / "point"
    enlarge.write_copies(source, range(enlarge.COPIES_FOR_10_GB))
    output_of(weightmill("pack", source, "-o", archive, "--check", "fast"))
    source.unlink()
    runs = []
    for _ in range(12):
        with serving(weightmill("mount", archive, point), point, source.name) as server:
            runs.append(server)
    gigabytes = archive.stat().st_size / 1e9
    wall = statistics.median(run.seconds_to_ready for run in runs[1:]) * 1e3
    processor = statistics.median(run.processor_seconds for run in runs[1:]) * 1e3
    row = [f"{gigabytes:.1f}", f"{wall:.0f}", f"{processor:.0f}"]
    report.table("From the start to the first byte, warm", ["GB", "Median ms", "Of CPU"], [row])
    report.bound("The archive's size", gigabytes, ">=", 10, " GB")
    report.bound("Ready", wall, "<", 100, " ms")


def read_part(file: Path, part: int) -> None:
    size = file.stat().st_size
    with file.open("rb", 0) as opened:
        for offset in range(size * part // READERS, size * (part + 1) // READERS, 1 << 20):
            os.pread(opened.fileno(), 1 << 20, offset)


def measure_memory(report: Report, folder: Path) -> None:
    source, archive, point = corpus.fetch(enlarge.SOURCE), folder / "model.mill", folder / "point"
    output_of(weightmill("pack", source, "-o", archive))
    url = urls.Server(1e9, caps_each_connection=False).url_of(archive)
    for kind, name, fixed in [("a file", str(archive), 24), ("a URL", url, 32)]:
        for limit in 32, 128:
            mounting = weightmill("mount", name, point, "--memory", f"{limit}M", threads=16)
            with (
                serving(mounting, point, source.name) as server,
                ThreadPoolExecutor(READERS) as pool,
            ):
                list(pool.map(read_part, [server.file] * READERS, range(READERS)))
                status = Path(f"/proc/{server.process_id}/status").read_text()
            peak = int(status.partition("VmHWM:")[2].split()[0]) / 1024
            report.bound(f"Peak from {kind}, --memory {limit}M", peak, "<=", limit + fixed, " MiB")


def llama_text(path: Path) -> str:
    return output_of(["llama-simple", "-m", path, "-n", "24", PROMPT])


def check_llama(report: Report, folder: Path) -> None:
    model, bf16, point = folder / "model", folder / "bf16.gguf", folder / "point"
    quantised = shutil.copytree(corpus.snapshot(corpus.SMOLLM2), model) / "q4_k_m.gguf"
    output_of(weightmill("pack", model, "-o", folder / "alone.mill"))
    output_of(weightmill("convert", model, "-o", bf16, "--set", "gguf.type=bf16"))
    output_of(["llama-quantize", bf16, quantised, "q4_k_m", "2"])
    output_of(weightmill("pack", model, "-o", folder / "both.mill"))
    added = (folder / "both.mill").stat().st_size - (folder / "alone.mill").stat().st_size
    mounting = weightmill("mount", folder / "both.mill", point)
    with serving(mounting, point, quantised.name) as server:
        speed = quantised.stat().st_size / seconds_to_read(server.file) / 1e6
    with serving(mounting, point, quantised.name) as server:
        text = llama_text(server.file)
    share = 100 * added / quantised.stat().st_size
    row = [f"{share:.1f}%", f"{speed:.0f}", repr(text.strip())]
    report.table("Q4_K_M beside its BF16 source", ["Stored in", "MB/s", "llama-simple"], [row])
    report.bound("It is stored as a reference", share, "<", 25, "%")
    report.require("llama-simple gives the same text", text == llama_text(quantised))


def main() -> int:
    parts = {
        "read": measure_read,
        "ready": measure_ready,
        "memory": measure_memory,
        "llama": check_llama,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", choices=[*parts, []])
    # lmz and llama.cpp's programs lie beside the environment's Python.
    os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    report = Report()
    cache.root().mkdir(parents=True, exist_ok=True)
    for name in parser.parse_args().parts or parts:
        with cache.scratch_folder(cache.root()) as folder:
            parts[name](report, folder)
    print(report.summary().markdown())
    return 0 if all(target.met for target in report.targets) else 1


if __name__ == "__main__":
    sys.exit(main())
