"""Related files in one command: a repository of quantisations, and a run of checkpoints."""

import itertools
import os
import sys
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

import cache
from corpus import SMOLLM2, snapshot
from programs import Command, in_ecosystem, output_of, packed_size, race, timed, weightmill
from report import Report

MINILM = "sentence-transformers/all-MiniLM-L6-v2"


def made_by(script: str, source: Path, name: str) -> Path:
    command = in_ecosystem(script, source)
    return cache.entry(f"repositories/{name}", lambda path: output_of([*command, path]))


def lmz(source: Path, archive: Path) -> Command:
    return [Path(sys.executable).with_name("lmz"), "compress", source, archive, "-j", "2", "-q"]


def lmz_size(source: Path) -> int:
    with cache.ram_folder() as folder:
        output_of(lmz(source, folder / "archive"))
        return (folder / "archive").stat().st_size


def bytes_in(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def show_sizes(report: Report, title: str, sizes: dict[str, int], unit: str) -> None:
    rows = [[who, f"{size:,}", f"{size / sizes[unit]:.3f}x"] for who, size in sizes.items()]
    report.table(title, ["Method", "Bytes", f"Of '{unit}'"], rows)
    report.figures[title] = sizes


def judge_repository(report: Report, repository: Path) -> None:
    model = snapshot(SMOLLM2)
    sizes = {"raw": bytes_in(repository), "lmz": lmz_size(repository)}
    for recipe in ("default", "max"):
        sizes[recipe] = packed_size(repository, recipe=recipe)
        sizes[f"{recipe}, BF16 alone"] = packed_size(model, recipe=recipe)
    show_sizes(report, "SmolLM2 with its quantisations", sizes, "default, BF16 alone")
    share = sizes["default"] / sizes["default, BF16 alone"]
    report.bound("Repository / BF16 alone", share, "<=", 1.15, "x")
    with cache.ram_folder() as folder:
        out = folder / "archive"
        usage = race(
            {"ours": weightmill("pack", repository, "-o", out), "lmz": lmz(repository, out)}, out
        )
    rows = [[who, f"{used.seconds:.1f}", f"{used.peak_mib:.0f}"] for who, used in usage.items()]
    report.table("Packing it on two threads", ["", "Seconds", "Peak MiB"], rows)
    report.bound("Packing time / lmz", usage["ours"].seconds / usage["lmz"].seconds, "<=", 1, "x")


def judge_memory(report: Report, repository: Path) -> None:
    for name, source in ("", repository), (" x 10", made_by("tenfold.py", repository, "tenfold")):
        with cache.scratch_folder(cache.root()) as folder:
            pack = timed(weightmill("pack", source, "-o", folder / "a.mill"))
            verify = timed(weightmill("verify", folder / "a.mill"))
        report.bound(
            f"Repository{name}: peak", max(pack.peak_mib, verify.peak_mib), "<=", 256, " MiB"
        )


def judge_checkpoints(report: Report) -> None:
    run = made_by("checkpoint_files.py", snapshot(MINILM), "checkpoints")
    steps = sorted(run.glob("checkpoint-*"))
    by_hand = (packed_size(new, "--base", old) for old, new in itertools.pairwise(steps))
    sizes = {"raw": bytes_in(run), "lmz": lmz_size(run), "one archive": packed_size(run)}
    sizes["chain by hand"] = packed_size(steps[0]) + sum(by_hand)
    with cache.ram_folder() as family:
        for step in steps:
            output_of(weightmill("pack", step, "--family", family))
            output_of(weightmill("verify", family / f"{step.name}.mill", "--against", step))
        sizes["family"] = bytes_in(family)
    show_sizes(report, "Five checkpoints of MiniLM with AdamW state", sizes, "lmz")
    for way in ("one archive", "family"):
        report.bound(f"Checkpoints, {way} / lmz", 100 * sizes[way] / sizes["lmz"], "<=", 93, "%")
        share = 100 * sizes[way] / sizes["chain by hand"]
        report.bound(f"Checkpoints, {way} / chain by hand", share, "<=", 101, "%")


def without_relations(folder: Path) -> Path:
    text = output_of([os.environ["WEIGHTMILL"], "recipes", "default"])
    (folder / "alone.toml").write_text(text.replace("depth = 4", "depth = 0"))
    return folder / "alone.toml"


def judge_lone_model(report: Report) -> None:
    model = snapshot(SMOLLM2)
    with cache.ram_folder() as folder:
        recipes = {"with": "default", "without": str(without_relations(folder))}
        out = folder / "archive"
        packs = {k: weightmill("pack", model, "-o", out, "--recipe", v) for k, v in recipes.items()}
        races = [race(packs, out) for _ in range(5)]
        sizes = {key: packed_size(model, recipe=recipe) for key, recipe in recipes.items()}
    seconds = {key: min(usage[key].seconds for usage in races) for key in recipes}
    for what, figures, limit in ("time", seconds, 103), ("size", sizes, 100.1):
        share = 100 * figures["with"] / figures["without"]
        report.bound(f"Lone model, {what} with relations / without", share, "<=", limit, "%")


def write_pair(folder: Path, tensors: int, seed: int) -> Path:
    """Tensors of one shape and their casts under other names: only sketches can pair them."""
    values = np.random.default_rng(seed).standard_normal((tensors, 16, 128), np.float32)
    folder.mkdir()
    save_file({f"a.{i}": one for i, one in enumerate(values)}, folder / "a.safetensors")
    casts = values[::-1].astype(np.float16)
    save_file({f"b.{i}": one for i, one in enumerate(casts)}, folder / "b.safetensors")
    return folder


def judge_growth(report: Report) -> None:
    seconds = {}
    with cache.ram_folder() as folder:
        out = folder / "archive"
        for count in (2_000, 20_000):
            command = weightmill("pack", write_pair(folder / f"t{count}", count, 0), "-o", out)
            seconds["tensors", count // 200] = race({"": command}, out)[""].seconds
        for member in range(101):
            source = write_pair(folder / f"m{member}", 32, member)
            if member in (10, 100):
                command = weightmill("pack", source, "--family", folder / "run", "-o", out)
                seconds["archives", member] = race({"": command}, out)[""].seconds
            output_of(weightmill("pack", source, "-o", folder / "run" / f"{member}.mill"))
    for what in ("tensors", "archives"):
        growth = seconds[what, 100] / seconds[what, 10]
        report.bound(f"Time with ten times the {what}", growth, "<=", 13, "x")


def run(report: Report) -> None:
    repository = made_by("repository_files.py", snapshot(SMOLLM2), "quantisations")
    judge_lone_model(report)
    judge_growth(report)
    judge_repository(report, repository)
    judge_checkpoints(report)
    judge_memory(report, repository)
