"""A model's linear layers in a packed format, with their scales, as one safetensors file.

    python packed_files.py SNAPSHOT KIND FILE

It needs the environment of tests/ecosystem. The embeddings and norms are left out: they stay in
floats, and would be half of so small a model where they are a few percent of a large one.
"""

import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import numpy as numpy_files
from safetensors import torch as torch_files

import cache
from quantize import CONV1D_WEIGHTS
from repository_files import write_bitsandbytes, write_compressed

Array = NDArray[Any]
GROUP = 128
# AutoAWQ's GEMM kernels want the even outputs of each eight in the low half of a word.
AWQ_ORDER = (0, 2, 4, 6, 1, 3, 5, 7)


def pack_words(codes: Array, bits: int, order: Sequence[int] | None = None) -> Array:
    """Packs along the last axis into I32, lowest bits first."""
    fields = codes.astype(np.uint32).reshape(len(codes), -1, 32 // bits)
    fields = fields if order is None else fields[..., order]
    words = np.bitwise_or.reduce(fields << np.arange(0, 32, bits, dtype=np.uint32), axis=-1)
    return np.asarray(words).view(np.int32)


def round_to_codes(groups: Array, scales: Array, zeros: Array, bits: int) -> Array:
    codes = np.rint(groups / scales[:, None]) + zeros[:, None]
    return np.asarray(codes.clip(0, 2**bits - 1)).reshape(-1, groups.shape[-1])


def gptq_layer(groups: Array, bits: int) -> dict[str, Array]:
    """AutoGPTQ's symmetric grid. Words hold consecutive inputs, and zero points are one short."""
    scales = 2 * np.abs(groups).max(axis=1) / (2**bits - 1)
    zeros = np.full_like(scales, 2 ** (bits - 1))
    codes = round_to_codes(groups, scales, zeros, bits)
    return {
        "qweight": pack_words(codes.T, bits).T,
        "qzeros": pack_words(zeros - 1, bits),
        "scales": scales.astype(np.float16),
        "g_idx": np.arange(len(codes), dtype=np.int32) // GROUP,
    }


def awq_layer(groups: Array) -> dict[str, Array]:
    """AutoAWQ's grid with zero points. Words hold consecutive outputs."""
    low, high = groups.min(axis=1), groups.max(axis=1)
    scales = np.maximum(high - low, 1e-5) / 15
    zeros = np.rint(-low / scales).clip(0, 15)
    return {
        "qweight": pack_words(round_to_codes(groups, scales, zeros, 4), 4, AWQ_ORDER),
        "qzeros": pack_words(zeros, 4, AWQ_ORDER),
        "scales": scales.astype(np.float16),
    }


def write_gpt2(layer: Callable[[Array], dict[str, Array]], snapshot: Path, path: Path) -> None:
    """GPT-2 stores [inputs, outputs], as both formats do."""
    tensors: dict[str, Any] = {}
    for name, weights in numpy_files.load_file(snapshot / "model.safetensors").items():
        if name.endswith(CONV1D_WEIGHTS):
            module = f"transformer.{name.removesuffix('.weight')}"
            parts = layer(weights.reshape(-1, GROUP, weights.shape[1]))
            tensors |= {f"{module}.{key}": np.ascontiguousarray(p) for key, p in parts.items()}
    numpy_files.save_file(tensors, path, metadata={"format": "pt"})


def is_linear(name: str) -> bool:
    return "_proj." in name


def write_mlx(bits: int, snapshot: Path, path: Path) -> None:
    """With the names and the groups of 64 that mlx-lm uses."""
    import mlx.core

    mx: Any = mlx.core
    tensors: dict[str, Any] = {}
    for name, weights in mx.load(str(snapshot / "model.safetensors")).items():
        if is_linear(name):
            names = (name.replace("weight", part) for part in ("weight", "scales", "biases"))
            tensors |= dict(zip(names, mx.quantize(weights, 64, bits), strict=True))
    with path.open("wb") as file:
        mx.save_safetensors(file, tensors, metadata={"format": "mlx"})


def write_linears(write: Callable[..., None], snapshot: Path, path: Path, **options: Any) -> None:
    with cache.ram_folder() as folder:
        write(snapshot, folder=folder, **options)
        tensors = torch_files.load_file(folder / "model.safetensors")
        linears = {name: tensor for name, tensor in tensors.items() if is_linear(name)}
        torch_files.save_file(linears, path, metadata={"format": "pt"})


compressed = partial(write_linears, write_compressed)
WRITERS: dict[str, Callable[[Path, Path], None]] = {
    "gptq-int4": partial(write_gpt2, partial(gptq_layer, bits=4)),
    "gptq-int8": partial(write_gpt2, partial(gptq_layer, bits=8)),
    "awq": partial(write_gpt2, awq_layer),
    "int4": partial(compressed, preset="W4A16", group_size=64),
    "int8": partial(compressed, preset="W8A8"),
    "mxfp4": partial(compressed, preset="MXFP4A16"),
    "nvfp4": partial(compressed, preset="NVFP4A16"),
    "mlx-4bit": partial(write_mlx, 4),
    "mlx-8bit": partial(write_mlx, 8),
    "nf4": partial(write_linears, write_bitsandbytes, load_in_4bit=True, bnb_4bit_quant_type="nf4"),
}

if __name__ == "__main__":
    WRITERS[sys.argv[2]](Path(sys.argv[1]), Path(sys.argv[3]))
