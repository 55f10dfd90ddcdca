"""Floats that were quantised and widened again; data that suits zstd; what choosing costs."""

import ctypes
import os
import re
import sys
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file, save_file

import cache
import corpus
from programs import bench, output_of
from quantize import llama_quantize
from report import Report

sys.path.append(str(Path(__file__).parents[1] / "cli"))

import awkward
import dequantised

SEEDS = 6
ORDINARY = ["smollm2-bf16.safetensors", "gpt2-fp8.safetensors", "gpt2-q4_k_m.gguf"]


def by_libggml(type_id: int, weight: NDArray[Any]) -> bytes:
    library = ctypes.CDLL(str(Path(llama_quantize()).resolve().parents[1] / "lib/libggml-base.so"))
    library.ggml_quantize_chunk.restype = ctypes.c_size_t
    blocks = ctypes.create_string_buffer(weight.nbytes)
    extents = map(ctypes.c_int64, (0, *weight.shape))
    values = ctypes.c_void_p(weight.ctypes.data)
    size = library.ggml_quantize_chunk(type_id, values, blocks, *extents, None)
    return blocks.raw[:size]


def measure_widened(report: Report) -> None:
    tensors = load_file(corpus.snapshot(corpus.GPT2) / "model.safetensors")
    weight = np.ascontiguousarray(tensors["h.5.mlp.c_fc.weight"].T[:2048])
    real = {n: partial(dequantised.ggml, name=n, quantise=by_libggml) for n in dequantised.GGML}
    rows, worst = [], 0.0
    for name, way in (dequantised.WAYS | real).items():
        shares, speeds = [], []
        for dtype in dequantised.TYPES.values():
            values, packed = dequantised.widened(way, weight, dtype)
            with cache.ram_folder() as folder:
                save_file({"w": values}, folder / "w.safetensors")
                result = bench(folder / "w.safetensors", ["default"])["default"]
            shares.append(result.size / packed)
            speeds.append(f"{result.encode_mb_s:.0f}, {result.decode_mb_s:.0f}")
        rows.append(
            [name, f"{8 * packed / weight.size:.2f}", *(f"{s:.3f}" for s in shares), *speeds]
        )
        worst = max(worst, *shares)
    types = list(dequantised.TYPES)
    columns = ["Quantised as", "Bits", *types, *(f"{name} MB/s" for name in types)]
    report.table("Archive / packed form; encoding and decoding", columns, rows)
    report.bound("Widened floats / their packed form, at worst", worst, "<=", 1.15, "x")


def measure_against_zstd(report: Report) -> None:
    rows, all_ratios = [], []
    for kind in awkward.KINDS:
        ratios = []
        for seed in range(SEEDS):
            with cache.ram_folder() as folder:
                files = awkward.files_of(kind, seed, *awkward.WIDE_SIZES)
                ratios.append(awkward.ratios_of(os.environ["WEIGHTMILL"], files, folder))
        pairs = zip(np.median(ratios, 0), np.max(ratios, 0), strict=True)
        rows.append([kind, *(f"{middle:.2f}, {worst:.3f}" for middle, worst in pairs)])
        all_ratios += ratios
    report.table("Median and worst, framing aside", ["Data", *awkward.BOUNDS], rows)
    for (name, bound), worst in zip(awkward.BOUNDS.items(), np.max(all_ratios, 0), strict=True):
        report.bound(f"{name}, at worst", float(worst), "<=", bound, "x")


def measure_choosing(report: Report) -> None:
    """`default` against itself without the trials that borrow nothing."""
    paragraphs = output_of([os.environ["WEIGHTMILL"], "recipes", "default"]).split("\n\n")
    kept = [text for text in paragraphs if not re.search(r"trial = true[^@]*$", text)]
    rows = []
    with cache.ram_folder() as folder:
        bare = folder / "bare.toml"
        bare.write_text("\n\n".join(kept))
        for name in ORDINARY:
            runs = [bench(corpus.fetch(name), ["default", str(bare)]) for _ in range(3)]
            full, less = (1e6 / max(run[key].encode_mb_s for run in runs) for key in runs[0])
            rows.append([name, f"{less:.0f}", f"{full - less:.1f}", f"{full / less - 1:.1%}"])
    report.table("Encoding, in microseconds a MB", ["File", "Coding", "Choosing", "Share"], rows)


def run(report: Report) -> None:
    measure_widened(report)
    measure_against_zstd(report)
    measure_choosing(report)
