"""Floats that were quantised and widened again take little more than their packed form."""

import dequantised
import numpy as np
import pytest
from dequantised import TYPES, WAYS
from models import folder_of, recipe_in, state_of, weights

FRAMING = 6144


def size_of(wm, tmp_path, tensors, *options):
    """Of an archive that has been restored and compared."""
    source = folder_of(tmp_path / "in", {"m.safetensors": tensors})
    wm("pack", source, "-o", tmp_path / "m.mill", *options)
    wm("unpack", tmp_path / "m.mill", "-o", tmp_path / "out")
    assert state_of(tmp_path / "out") == state_of(source)
    return (tmp_path / "m.mill").stat().st_size - FRAMING


@pytest.mark.parametrize("name", WAYS)
def test_a_quantisation_is_found_in_each_type(wm, tmp_path, name):
    made = {
        type_name: dequantised.widened(WAYS[name], weights(seed, (128, 512), np.float32), dtype)
        for seed, (type_name, dtype) in enumerate(TYPES.items())
    }
    size = size_of(wm, tmp_path, {key: values for key, (values, _) in made.items()})
    assert size <= 1.1 * sum(packed for _, packed in made.values())


def test_signed_scales_that_merely_lie_close_together_are_declined(wm, tmp_path):
    rng = np.random.default_rng(0)
    scales = rng.choice([-1, 1], (576, 24)) * rng.lognormal(-4, 0.15, (576, 24))
    tensors = {"scales": scales.astype(TYPES["BF16"])}
    recipe = recipe_in(tmp_path, '[[rule]]\nsteps = [{ use = "widened" }]')
    assert size_of(wm, tmp_path, tensors, "--recipe", recipe) + FRAMING > 2 * scales.size


def test_groups_may_run_on_from_row_to_row_and_chunk_to_chunk(wm, tmp_path):
    values, packed = dequantised.widened(WAYS["binary by 128"], weights(0, (512, 577)), np.float16)
    assert size_of(wm, tmp_path, {"w": values}, "--set", "chunk_size=100K") <= 1.1 * packed


def test_a_scale_for_each_long_row_is_stored_once(wm, tmp_path):
    values, _ = dequantised.widened(WAYS["INT4 by row"], weights(0, (256, 1536)), np.float32)
    codes = values / abs(values).max(1, keepdims=True) * 7
    # A zero keeps its sign.
    _, counts = np.unique(np.rint(codes).view(np.uint32), return_counts=True)
    ideal = -(counts * np.log2(counts / codes.size)).sum() / 8
    assert size_of(wm, tmp_path, {"w": values}) <= 1.01 * ideal


@pytest.mark.parametrize("dtype", TYPES.values(), ids=TYPES)
def test_stray_bits_and_extreme_scales_come_back_exactly(wm, tmp_path, dtype):
    rng, limits = np.random.default_rng(0), dequantised.ml_dtypes.finfo(dtype)
    tensors = {}
    for number, name in enumerate(["INT4 by 32", "NF4", "Q4_K", "INT4 by 64, narrow offset"]):
        values, _ = dequantised.widened(WAYS[name], weights(number, (32, 256)), dtype)
        unit = values[:2].astype(np.float64) / abs(values[:2].astype(np.float64)).max()
        values[:2] = unit * [[float(limits.max)], [float(limits.smallest_subnormal) * 50]]
        values[2, :6] = [np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0]
        values[3] = -0.0
        raw = values.view(np.uint8).reshape(-1)
        raw[rng.integers(raw.size, size=8)] = rng.integers(256, size=8)
        tensors[name] = values
    recipe = recipe_in(tmp_path, '[[rule]]\nsteps = [{ use = "widened" }]')
    size = size_of(wm, tmp_path, tensors, "--recipe", recipe)
    assert size < sum(values.size for values in tensors.values())
