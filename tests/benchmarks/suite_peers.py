"""Size and in-memory speed against the peers."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import cache
import corpus
import measure
import plot
from layout import Model
from programs import Result, bench, packed_size
from report import Report

RIVALS = ("ZipNN", "OpenZL", "lmz")
PACKED_RIVALS = ("lmz", "PTWM")
RECIPES = ("default", "max")
HEADLINE = "smollm2-bf16.safetensors"
Q4_K_M = "gpt2-q4_k_m.gguf"


@dataclass(frozen=True)
class Goals:
    max_saving: float | None = None  # Percent below the smallest peer.
    speedups: tuple[float, float] | None = None  # Encode and decode, over the fastest rival.
    narrow_twin: str | None = None


BF16 = Goals(max_saving=1.5, speedups=(2, 3))
PACKED = Goals(max_saving=1, speedups=(2, 2))
GOALS = {
    HEADLINE: BF16,
    "gpt2-bf16.safetensors": BF16,
    "gpt2-f16.safetensors": Goals(max_saving=1, speedups=(1.3, 1.3)),
    "gpt2-f32.safetensors": Goals(max_saving=1, speedups=(1.3, 1.3)),
    "gpt2-fp8.safetensors": Goals(max_saving=1),
    "whisper-f32.safetensors": Goals(narrow_twin="whisper-f16.safetensors"),
    "smollm2-f32.safetensors": Goals(narrow_twin=HEADLINE),
    Q4_K_M: Goals(max_saving=0.7),
    "gpt2-q8_0.gguf": Goals(max_saving=0.7),
    **dict.fromkeys(corpus.PACKED, PACKED),
}


@dataclass(frozen=True)
class Contest:
    """Everyone's results on one file."""

    name: str
    input_bytes: int
    ours: dict[str, Result]
    peers: list[Result]
    entropy_bytes: int | None

    @property
    def everyone(self) -> list[Result]:
        return [*self.ours.values(), *self.peers]

    @property
    def smallest(self) -> Result:
        return min(self.peers, key=lambda result: result.size)

    def fastest(self, direction: str, peers: tuple[str, ...] = (*RIVALS, "PTWM")) -> Result:
        """Of the settings that were timed in this run, if there are any."""
        chosen = (result for result in self.peers if result.peer in peers)
        return max(chosen, key=lambda result: (not result.remembered, result.speed(direction)))

    def peer(self, label: str) -> Result:
        return next(result for result in self.peers if result.label == label)


def measure_ours(path: Path, time_max_in_full: bool) -> dict[str, Result]:
    if time_max_in_full:
        return bench(path, RECIPES)
    sampled = bench(path, ["max"], "--sample", "32M")["max"]
    return {
        **bench(path, ["default"]),
        "max": replace(sampled, size=packed_size(path, recipe="max")),
    }


def hold_contest(file: str) -> Contest:
    model = Model(corpus.fetch(file))
    race = GOALS[file].speedups is not None or file == Q4_K_M
    if GOALS[file] is PACKED:
        results = measure.measure_peers(model, race, PACKED_RIVALS) + measure.measure_ptwm(model)
    else:
        results = measure.measure_peers(model, race)
    entropy = None
    if GOALS[file] is BF16:
        results.append(measure.zstd_benchmark(model.path))
        entropy = cache.remembered(f"entropy {model.digest}", model.entropy_of_16_bit_values)
    ours = measure_ours(model.path, time_max_in_full=GOALS[file] is BF16)
    return Contest(model.path.stem, model.data.size, ours, results, entropy)


def judge_size(report: Report, contest: Contest, goals: Goals) -> None:
    for recipe, ours in contest.ours.items():
        title = f"{contest.name}: {recipe} size"
        if goals.max_saving is not None:
            limit = 100 - goals.max_saving if recipe == "max" else 100
            share = 100 * ours.size / contest.smallest.size
            report.bound(f"{title} / {contest.smallest.label}", share, "<=", limit, "%")
        if goals.narrow_twin is not None:
            narrow = packed_size(corpus.fetch(goals.narrow_twin), recipe=recipe)
            report.bound(f"{title} / its 16-bit twin's", 100 * ours.size / narrow, "<=", 101, "%")
        if recipe == "max" and contest.entropy_bytes is not None:
            share = 100 * ours.size / contest.entropy_bytes
            report.bound(f"{title} / order-0 entropy", share, "<", 100, "%")


def judge_speed(report: Report, contests: dict[str, Contest], file: str) -> None:
    contest, goals = contests[file], GOALS[file]

    def outrun(recipe: str, direction: str, peer: Result, factor: float, on: str = "") -> None:
        speedup = contest.ours[recipe].speed(direction) / peer.speed(direction)
        title = f"{contest.name}: {recipe} {direction} / {peer.label}{on}"
        report.bound(title, speedup, ">=", factor, "x")

    if goals.speedups is not None:
        for direction, factor in zip(("encode", "decode"), goals.speedups, strict=True):
            outrun("default", direction, contest.fastest(direction), factor)
            if goals is BF16:
                outrun("default", direction, contest.peer("zstd -b1"), 4)
    if goals is BF16:
        every_peer = tuple(result.peer for result in contest.peers)
        outrun("max", "decode", contest.fastest("decode", every_peer), 1)
    if file == Q4_K_M:
        outrun("default", "decode", contest.fastest("decode", ("lmz",)), 2)
        outrun("default", "decode", contests[HEADLINE].peer("zstd -b1"), 1, " on BF16")


def print_contest(report: Report, contest: Contest) -> None:
    rows = [
        [
            result.label,
            f"{'~' if result.estimated else ''}{result.size:,}",
            f"{contest.input_bytes / result.size:.4f}",
            f"{result.encode_mb_s:.0f}",
            f"{result.decode_mb_s:.0f}",
        ]
        for result in contest.everyone
    ]
    columns = ["Method", "Bytes", "Ratio", "Encode MB/s", "Decode MB/s"]
    report.table(f"{contest.name}, {contest.input_bytes:,} bytes", columns, rows)


def print_overview(report: Report, contests: list[Contest]) -> None:
    sizes, speeds = [], []
    for contest in contests:
        default, smallest = contest.ours["default"], contest.smallest
        ratios = (contest.input_bytes / r.size for r in (*contest.ours.values(), smallest))
        sizes.append([contest.name, *(f"{ratio:.4f}" for ratio in ratios), smallest.label])
        speeds.append([contest.name])
        for direction in ("encode", "decode"):
            rival = contest.fastest(direction)
            speeds[-1].append(f"{default.speed(direction):.0f}")
            speeds[-1].append(f"{contest.ours['max'].speed(direction):.0f}")
            speeds[-1].append(f"{rival.speed(direction):.0f} ({rival.peer})")
    report.table("Ratio", ["File", "default", "max", "Smallest peer", "Which"], sizes)
    columns = [f"{d}: {who}" for d in ("Encode", "Decode") for who in (*RECIPES, "fastest rival")]
    report.table("MB/s on one core, in memory", ["File", *columns], speeds)


def hold_contests(report: Report, files: Iterable[str]) -> dict[str, Contest]:
    contests: dict[str, Contest] = {}
    for file in files:
        contest = contests[file] = hold_contest(file)
        report.figures[contest.name] = asdict(contest)
        print_contest(report, contest)
        judge_size(report, contest, GOALS[file])
        judge_speed(report, contests, file)
    print_overview(report, list(contests.values()))
    return contests


def run(report: Report) -> None:
    headline = hold_contests(report, GOALS)[HEADLINE]
    report.plots["size-against-speed.svg"] = plot.size_against_speed(
        "SmolLM2-135M in BF16, one core, in memory", headline.input_bytes, headline.everyone
    )
