"""Sizes and one-core speeds of the peers, in memory, with every round trip checked."""

import json
import math
import re
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

import cache
import peers
from layout import Model
from peers import Job, Setting
from programs import PASSES, Result, in_ecosystem, output_of

SAMPLE_SLICES = 48
SLICE_BYTES = 128 << 10
SCREEN_MARGIN = 1.01


def round_trip(jobs: Sequence[Job], setting: Setting) -> Result:
    """One pass over the jobs in each direction, by CPU time, which never exceeds wall time."""
    inputs = [job.data.copy() if setting.overwrites_input else job.data for job in jobs]
    start = time.process_time()
    frames = [job.encode(data) for job, data in zip(jobs, inputs, strict=True)]
    encode_seconds = time.process_time() - start

    decode_seconds = 0.0
    size = 0
    for job, frame in zip(jobs, frames, strict=True):
        start = time.process_time()
        restored = job.decode(frame)
        decode_seconds += time.process_time() - start
        if not np.array_equal(np.frombuffer(restored, np.uint8), job.data):
            raise RuntimeError(f"{setting.peer} {setting.name} did not restore its input")
        del restored  # The next piece is then decoded into the same warm memory.
        size += job.size(frame)

    megabytes = sum(job.data.size for job in jobs) / 1e6
    speeds = megabytes / encode_seconds, megabytes / decode_seconds
    return Result(setting.peer, setting.name, size, *speeds, setting.version)


def best_of(passes: int, jobs: Sequence[Job], setting: Setting) -> Result:
    results = [round_trip(jobs, setting) for _ in range(passes)]
    return replace(
        results[0],
        encode_mb_s=max(result.encode_mb_s for result in results),
        decode_mb_s=max(result.decode_mb_s for result in results),
    )


def estimate(model: Model, setting: Setting) -> Result:
    """Scales the whole file's size under zstd -1 by how the setting compares on a sample.

    Comparing like slices cancels most of the error of sampling a file whose tensors differ.
    """
    jobs = setting.jobs(model)
    ends = np.cumsum([job.data.size for job in jobs])
    points = np.linspace(0, ends[-1], 2 * SAMPLE_SLICES + 1)[1::2]
    sample = [replace(jobs[i], data=jobs[i].data[:SLICE_BYTES]) for i in ends.searchsorted(points)]

    def yardstick(some: Sequence[Job]) -> int:
        return sum(len(peers.zstd_job(job.data, 1).encode(job.data)) for job in some)

    whole = cache.remembered(f"zstd -1 {model.digest}", lambda: yardstick(jobs))
    result = round_trip(sample, setting)
    return replace(result, size=round(result.size * whole / yardstick(sample)), estimated=True)


def measure_setting(model: Model, setting: Setting, race: bool, smallest: float) -> Result:
    key = f"{setting.peer} {setting.name} {setting.version} {model.digest}"
    if setting.racing and race:
        return best_of(PASSES, setting.jobs(model), setting)

    def recall(name: str, take: Callable[[], Result]) -> Result:
        return replace(Result(**cache.remembered(name, lambda: asdict(take()))), remembered=True)

    if setting.screened:
        guess = recall(f"sample {key}", lambda: estimate(model, setting))
        if guess.size > smallest * SCREEN_MARGIN:
            return guess
    return recall(key, lambda: round_trip(setting.jobs(model), setting))


def measure_peers(model: Model, race: bool, only: Sequence[str] = ()) -> list[Result]:
    """All settings of all peers, or of `only` those.

    With `race`, the fast ones are timed now; the rest only once.
    """
    results: list[Result] = []
    for setting in peers.settings():
        if only and setting.peer not in only:
            continue
        if not (setting.floats_only and model.path.suffix == ".gguf"):
            smallest = min((result.size for result in results), default=math.inf)
            results.append(measure_setting(model, setting, race, smallest))
    return results


def measure_ptwm(model: Model) -> list[Result]:
    """Its quick settings are timed now, and the smallest, which may take minutes, only once."""

    def run(setting: str, passes: int) -> dict[str, Any]:
        command = in_ecosystem("ptwm_peer.py", model.path, setting, str(passes))
        return dict(json.loads(output_of(command)))

    quick = [Result(**run(setting, PASSES)) for setting in ("rANS", "Huffman", "zstd")]
    best = cache.remembered(f"PTWM best {quick[0].version} {model.digest}", lambda: run("best", 1))
    return [*quick, replace(Result(**best), remembered=True)]


def zstd_benchmark(path: Path) -> Result:
    """`zstd -b1`, which checks its own round trip."""
    text = output_of(["zstd", "-b1", "-i1", "-q", path])
    row = re.search(r"^-1\s+(\d+) \(.*?\)\s+([\d.]+) MB/s\s+([\d.]+) MB/s", text, re.M)
    release = re.search(r"bench (\S+)", text)
    if row is None or release is None:
        raise RuntimeError(f"cannot read the output of zstd -b1: {text}")
    return Result("zstd", "-b1", int(row[1]), float(row[2]), float(row[3]), release[1])
