"""Matrices that were quantised and widened again, in the ways that programs do it.

A way takes an F32 matrix and the type to widen to. It returns the values, and the bits that a
weight has in the packed form.
"""

import sys
from functools import partial
from pathlib import Path

import gguf
import ml_dtypes
import numpy as np

sys.path.append(str(Path(__file__).parents[1]))

from cli import quantisers

F16, F32 = np.float16, np.float32
TYPES = {"BF16": ml_dtypes.bfloat16, "F16": F16, "F32": F32}
NF4 = F32(quantisers.types.TYPES[135].grid.levels)


def grouped(weight, group):
    """A group of 0 is a row."""
    return weight.reshape(-1, group or weight.shape[1])


def largest(groups):
    return abs(groups).max(1, keepdims=True).clip(1e-4)


def binary(weight, dtype):
    groups = grouped(weight, 128)
    scales = abs(groups).mean(1, keepdims=True).astype(F16)
    return np.where(groups < 0, -scales, scales), 1 + 16 / 128


def ternary(weight, dtype, group):
    groups = grouped(weight, group)
    scales = abs(groups).mean(1, keepdims=True).astype(F16).astype(F32)
    return np.rint(groups / scales).clip(-1, 1) * scales, 2 + 16 / groups.shape[1]


def symmetric(weight, dtype, bits, group, scale_type=F16):
    groups, top = grouped(weight, group), 2 ** (bits - 1) - 1
    scales = largest(groups) / top
    values = np.rint(groups / scales) * scales.astype(scale_type).astype(F32)
    return values, bits + 8 * np.dtype(scale_type).itemsize / groups.shape[1]


def divided(weight, dtype):
    """As LLM.int8 does it, with two roundings."""
    scales = largest(weight)
    return np.rint(weight / scales * 127) * scales / 127, 8 + 32 / weight.shape[1]


def ranges(weight, bits, group):
    groups = grouped(weight, group)
    least = groups.min(1, keepdims=True)
    return groups, least, (groups.max(1, keepdims=True) - least).clip(1e-4) / (2**bits - 1)


def zero_point(weight, dtype, bits, group):
    """As GPTQ and AWQ store it."""
    groups, least, scales = ranges(weight, bits, group)
    scales = scales.astype(F16).astype(F32)
    zeros = np.rint(-least / scales)
    codes = (np.rint(groups / scales) + zeros).clip(0, 2**bits - 1)
    return (codes - zeros) * scales, bits + (16 + bits) / groups.shape[1]


def affine(weight, dtype, bits, group, is_narrow):
    """If `is_narrow`, all arithmetic is in `dtype`, as in MLX."""
    groups, least, scales = ranges(weight, bits, group)
    arithmetic = dtype if is_narrow else F32
    codes = np.rint((groups - least) / scales).astype(arithmetic)
    values = codes * scales.astype(arithmetic) + least.astype(arithmetic)
    return values, bits + 16 * np.dtype(arithmetic).itemsize / group


def nearest(levels, values):
    return levels[np.searchsorted((levels[1:] + levels[:-1]) / 2, values)]


def nf4(weight, dtype):
    groups = grouped(weight, 64)
    return nearest(NF4, groups / largest(groups)) * largest(groups), 4.5


def fp8(weight, dtype, block, kind=ml_dtypes.float8_e4m3fn):
    """A side of 0 is the whole matrix."""
    rows, columns = (side or whole for side, whole in zip(block, weight.shape, strict=True))
    tiles = weight.reshape(len(weight) // rows, rows, -1, columns)
    scales = abs(tiles).max((1, 3), keepdims=True) / F32(ml_dtypes.finfo(kind).max)
    return (tiles / scales).astype(kind).astype(F32) * scales, 8 + 32 / (rows * columns)


def clustered(weight, dtype):
    """Sixteen levels for each row, as in SqueezeLLM."""
    levels = np.quantile(weight, (np.arange(16) + 0.5) / 16, axis=1).T.astype(F16).astype(F32)
    return np.array(list(map(nearest, levels, weight))), 4 + 256 / weight.shape[1]


def by_columns(weight, dtype, way):
    values, bits = way(weight.T.copy(), dtype)
    return values.reshape(weight.T.shape).T, bits


def ggml(weight, dtype, name, quantise=quantisers.blocks):
    of = gguf.GGMLQuantizationType[name]
    blocks = np.frombuffer(quantise(of.value, weight), np.uint8)
    return gguf.dequantize(blocks, of), 8 * blocks.size / weight.size


GGML = ["Q4_0", "Q4_1", "Q5_0", "Q8_0", "Q2_K", "Q3_K", "Q4_K", "Q5_K", "Q6_K", "IQ4_XS", "TQ1_0"]
WAYS = {
    "binary by 128": binary,
    "ternary by 128": partial(ternary, group=128),
    "ternary by row": partial(ternary, group=0),
    "INT4 by 32": partial(symmetric, bits=4, group=32),
    "INT4 by row": partial(symmetric, bits=4, group=0),
    "INT8 by 64": partial(symmetric, bits=8, group=64),
    "INT8 by row": partial(symmetric, bits=8, group=0, scale_type=F32),
    "INT8 by row, divided": divided,
    "INT8 by column": partial(by_columns, way=partial(symmetric, bits=8, group=0)),
    "INT4 by 128, zero point": partial(zero_point, bits=4, group=128),
    "INT4 by 128 down columns": partial(by_columns, way=partial(zero_point, bits=4, group=128)),
    "INT8 by row, zero point": partial(zero_point, bits=8, group=0),
    "INT4 by 64, offset": partial(affine, bits=4, group=64, is_narrow=False),
    "INT4 by 64, narrow offset": partial(affine, bits=4, group=64, is_narrow=True),
    "NF4": nf4,
    "FP8 by tensor": partial(fp8, block=(0, 0)),
    "FP8 by row": partial(fp8, block=(1, 0)),
    "FP8 by 128 x 128": partial(fp8, block=(128, 128)),
    "E5M2 by row": partial(fp8, block=(1, 0), kind=ml_dtypes.float8_e5m2),
    "16 levels a row": clustered,
    **{name: partial(ggml, name=name) for name in GGML},
}


def widened(way, weight, dtype):
    """The matrix, and the size in bytes of its packed form."""
    values, bits = way(weight.astype(F32), dtype)
    return np.ascontiguousarray(values.reshape(weight.shape).astype(dtype)), bits * weight.size / 8
