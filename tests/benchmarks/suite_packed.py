"""The part of `peers` on packed 4-bit and 8-bit safetensors, against lmz and PTWM."""

import corpus
from report import Report
from suite_peers import hold_contests


def run(report: Report) -> None:
    hold_contests(report, corpus.PACKED)
