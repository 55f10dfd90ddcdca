"""What the recipes default and max make of floating-point tensors."""

import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import save_file

BF16 = ml_dtypes.bfloat16
# The headers, catalog and index of an archive.
FRAMING = 8192


def weights(rows=600, columns=500):
    random = np.random.default_rng(1)
    octaves = random.normal(size=(rows, 1)) + random.normal(size=columns)
    return (random.normal(size=(rows, columns)) * 2 ** (octaves / 2)).astype(np.float32)


def order0_bytes(values):
    _, counts = np.unique(values.view(f"u{values.itemsize}"), return_counts=True)
    return -(counts * np.log2(counts / values.size)).sum() / 8


@pytest.fixture(params=["default", "max"])
def packed_size(request, wm, tmp_path):
    """Packs one tensor, checks that it is restored, and gives the archive's size."""

    def pack(tensor):
        source, archive = tmp_path / "model.safetensors", tmp_path / "model.mill"
        save_file({"weight": np.ascontiguousarray(tensor)}, source)
        wm("convert", source, "-o", archive, "--recipe", request.param, "--force")
        wm("verify", archive, "--against", source)
        return archive.stat().st_size

    return pack


@pytest.mark.parametrize("dtype", [BF16, np.float16, ml_dtypes.float8_e4m3fn])
def test_scaled_weights_take_less_than_their_order0_entropy(packed_size, dtype):
    values = weights(1500, 600).astype(dtype)
    assert packed_size(values) < order0_bytes(values)


@pytest.mark.parametrize("dtype", [BF16, np.float16])
def test_widened_weights_take_what_narrow_ones_do(packed_size, dtype):
    narrow = weights().astype(dtype)
    assert packed_size(narrow.astype(np.float32)) < 1.01 * packed_size(narrow)


def test_masks_zeros_and_repeated_rows_stay_tiny(packed_size):
    assert packed_size(np.tril(np.ones((700, 700), np.float32))) < FRAMING + 5000
    assert packed_size(np.zeros((700, 700), BF16)) < FRAMING + 500
    rows = weights(20).astype(BF16)
    assert packed_size(np.tile(rows, (50, 1))) < FRAMING + rows.nbytes


@pytest.mark.parametrize("dtype", [BF16, np.float32, np.int32])
def test_random_bytes_do_not_grow(packed_size, dtype):
    noise = np.frombuffer(np.random.default_rng(2).bytes(400_000), dtype)
    assert packed_size(noise) < FRAMING + noise.nbytes
