"""Savings between files: weights shipped twice, a fine-tune, and a checkpoint that barely moved."""

from dataclasses import asdict

from safetensors.numpy import load_file, save_file

import cache
import corpus
import delta_peers
import torch_file
from programs import bench, packed_size
from report import Report

SMOLLM2 = "smollm2-bf16.safetensors"


def judge_doubled_folder(report: Report) -> None:
    tensors = load_file(corpus.fetch(SMOLLM2))
    names = sorted(tensors)
    with cache.ram_folder() as folder:
        for index, shard in enumerate((names[: len(names) // 2], names[len(names) // 2 :])):
            path = folder / f"model-{index + 1}-of-2.safetensors"
            save_file({name: tensors[name] for name in shard}, path)
        single = packed_size(folder)
        torch_file.save(tensors, folder / "consolidated.pth")
        doubled = packed_size(folder)
    rows = [["Two safetensors shards", f"{single:,}"], ["With a .pth of the same", f"{doubled:,}"]]
    report.table("smollm2-bf16 shipped twice", ["Folder", "Archive bytes"], rows)
    report.figures["doubled folder"] = {"single": single, "doubled": doubled}
    report.bound("Doubled folder / one copy", 100 * doubled / single, "<=", 102, "%")


def judge_delta(report: Report, model_file: str, base_file: str, against_peers: bool) -> None:
    model, base = corpus.fetch(model_file), corpus.fetch(base_file)
    input_bytes, name = model.stat().st_size, model.stem
    alone, delta = packed_size(model), packed_size(model, "--base", base)
    theirs = delta_peers.sizes(model, base) if against_peers else {}
    sizes = {
        "weightmill default, no base": alone,
        "weightmill default": delta,
        "weightmill max": packed_size(model, "--base", base, recipe="max"),
        **theirs,
    }
    rows = [[who, f"{size:,}", f"{100 * size / input_bytes:.2f}%"] for who, size in sizes.items()]
    report.table(f"{name} given {base.stem}", ["Method", "Bytes", "Of the file"], rows)

    if theirs:
        best = min(theirs, key=theirs.__getitem__)
        report.bound(f"{name}: delta / {best}", 100 * delta / theirs[best], "<=", 95, "%")
    else:
        report.bound(f"{name}: delta / the file", 100 * delta / input_bytes, "<", 3, "%")

    speeds = {
        "no base": bench(model, ["default"])["default"],
        "with base": bench(model, ["default"], "--base", base)["default"],
    }
    rows = [[how, f"{r.encode_mb_s:.0f}", f"{r.decode_mb_s:.0f}"] for how, r in speeds.items()]
    report.table(f"{name}, one core, in memory", ["default", "Encode MB/s", "Decode MB/s"], rows)
    report.figures[name] = {"sizes": sizes, **{how: asdict(r) for how, r in speeds.items()}}


def judge_useless_base(report: Report) -> None:
    """A base with the right names and shapes, and values that have nothing to do with them."""
    model = corpus.fetch(SMOLLM2)
    with cache.ram_folder() as folder:
        base = folder / "base.safetensors"
        save_file({name: values[::-1].copy() for name, values in load_file(model).items()}, base)
        share = 100 * packed_size(model, "--base", base) / packed_size(model)
    report.bound("Unrelated base / no base", share, "<=", 100.1, "%")


def run(report: Report) -> None:
    judge_doubled_folder(report)
    for kind in ("f32", "bf16"):
        pair = f"distilbert-sst2-{kind}.safetensors", f"distilbert-{kind}.safetensors"
        judge_delta(report, *pair, against_peers=True)
    judge_delta(report, "smollm2-changed-bf16.safetensors", SMOLLM2, against_peers=False)
    judge_useless_base(report)
