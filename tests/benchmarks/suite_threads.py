"""Two threads against one, in memory."""

from statistics import median

import corpus
from programs import bench
from report import Report

FILE = "smollm2-bf16.safetensors"
PAIRS = 5
DIRECTIONS = ("encode", "decode")


def run(report: Report) -> None:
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
