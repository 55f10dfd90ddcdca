"""One-core speed in memory, in turns with the fastest peers and with release 1.0."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path

import baseline
import cache
import corpus
import measure
import peers
from layout import Model
from programs import Result, bench, output_of, weightmill
from report import Report
from suite_peers import RIVALS

DIRECTIONS = ("encode", "decode")
ROUNDS = 3
SAMPLE_BYTES = 96 << 20
SLOW_SAMPLE_BYTES = 32 << 20  # `max` takes a second to encode that.
BUILDS: dict[str, Callable[[], AbstractContextManager[None]]] = {
    "today": nullcontext,
    "1.0": baseline.in_use,
}

Speedups = tuple[float, float]


@dataclass(frozen=True)
class Race:
    file: str
    recipe: str = "default"
    base: str | None = None
    over_release: Speedups = (0.97, 0.97)
    over_rivals: Speedups | None = None

    @property
    def title(self) -> str:
        return f"{Path(self.file).stem}, {self.recipe}{', as a delta' if self.base else ''}"

    @property
    def flags(self) -> list[str | Path]:
        return ["--base", corpus.fetch(self.base)] if self.base else []


RACES = [
    Race("smollm2-bf16.safetensors", over_rivals=(2, 3)),
    Race("gpt2-bf16.safetensors", over_rivals=(2, 3)),
    Race("gpt2-f16.safetensors"),
    Race("gpt2-f32.safetensors"),
    Race("gpt2-fp8.safetensors", over_release=(1.5, 1.5)),
    Race("gpt2-q4_k_m.gguf", over_release=(1.5, 1.25)),
    Race("gpt2-q8_0.gguf", over_release=(1.5, 1.25)),
    Race("smollm2-bf16.safetensors", "max", over_release=(0, 1)),
    Race("gpt2-bf16.safetensors", "max", over_release=(0, 1)),
    Race("smollm2-changed-bf16.safetensors", base="smollm2-bf16.safetensors", over_release=(1, 1)),
    Race(
        "distilbert-sst2-bf16.safetensors", base="distilbert-bf16.safetensors", over_release=(1, 1)
    ),
]


def time_build(build: str, race: Race) -> Result:
    sample = SLOW_SAMPLE_BYTES if race.recipe == "max" else SAMPLE_BYTES
    with BUILDS[build]():
        results = bench(
            corpus.fetch(race.file), [race.recipe], "--sample", str(sample), *race.flags
        )
    return replace(results[race.recipe], setting=build)


def archive_size(build: str, race: Race) -> int:
    with BUILDS[build](), cache.ram_folder() as folder:
        flags = ["--recipe", race.recipe, "--check", "fast", *race.flags]
        output_of(weightmill("pack", corpus.fetch(race.file), "-o", folder / "model.mill", *flags))
        return (folder / "model.mill").stat().st_size


def peer_runners(race: Race) -> list[Callable[[], Result]]:
    """Each gets an even spread of the file's pieces, about as large as weightmill's sample."""
    if race.base:
        return []
    model = Model(corpus.fetch(race.file))
    stride = -(-model.data.size // SAMPLE_BYTES)
    return [
        partial(measure.best_of, 3, setting.jobs(model)[::stride], setting)
        for setting in peers.settings()
        if setting.racing and not (setting.floats_only and model.path.suffix == ".gguf")
    ]


def best(results: Sequence[Result]) -> Result:
    encode, decode = (max(result.speed(way) for result in results) for way in DIRECTIONS)
    return replace(results[0], encode_mb_s=encode, decode_mb_s=decode)


def hold(race: Race) -> list[Result]:
    """Today's build, release 1.0, then the peers. They take turns, so a busy moment hits all."""
    runners: list[Callable[[], Result]] = [partial(time_build, build, race) for build in BUILDS]
    runners += peer_runners(race)
    rounds = [[runner() for runner in runners] for _ in range(ROUNDS)]
    return [best(results) for results in zip(*rounds, strict=True)]


def judge(report: Report, race: Race, results: Sequence[Result]) -> list[str]:
    """Returns the race's row."""
    today, release, *others = results
    row = [race.title]
    for index, way in enumerate(DIRECTIONS):
        ours = today.speed(way)
        if race.over_release[index]:
            report.bound(
                f"{race.title}: {way} / 1.0",
                ours / release.speed(way),
                ">=",
                race.over_release[index],
                "x",
            )
        row += [f"{ours:.0f}", f"{ours / release.speed(way):.2f}", ""]
        if not others:
            continue
        field = [other for other in others if race.recipe == "max" or other.peer in RIVALS]
        rival = max(field, key=partial(Result.speed, direction=way))
        title, speedup = f"{race.title}: {way} / {rival.label}", ours / rival.speed(way)
        row[-1] = f"{speedup:.2f} ({rival.peer})"
        if race.over_rivals:
            report.bound(title, speedup, ">=", race.over_rivals[index], "x")
        elif (race.recipe, way) == ("max", "decode"):
            report.bound(title, speedup, ">=", 1, "x")
    share = 100 * archive_size("today", race) / archive_size("1.0", race)
    report.bound(f"{race.title}: size / 1.0's", share, "<=", 100.05, "%")
    return [*row, f"{share:.3f}%"]


def run(report: Report) -> None:
    rows = []
    for race in RACES:
        results = hold(race)
        report.figures[race.title] = [asdict(result) for result in results]
        rows.append(judge(report, race, results))
    columns = [
        f"{way}{what}" for way in DIRECTIONS for what in (" MB/s", " / 1.0", " / fastest peer")
    ]
    report.table("One core, in memory", ["File", *columns, "size / 1.0's"], rows)
