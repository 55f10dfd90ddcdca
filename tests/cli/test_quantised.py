"""The recipes `default` and `max` on quantised tensors that the `gguf` package made."""

import gguf
import numpy as np
import pytest
from gguf import GGMLQuantizationType as Type
from safetensors.numpy import save_file

ROWS, COLUMNS = 1024, 512
# The tar members around the data, with the catalog and the index.
FRAMING = 6144


def weights(rows=ROWS):
    return np.random.default_rng(1).normal(0, 0.02, (rows, COLUMNS)).astype(np.float32)


def write_gguf(path, blocks, kind):
    writer = gguf.GGUFWriter(path, "test")
    writer.add_tensor("w", blocks, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def packed_size(wm, source, recipe="default"):
    """The archive's size without its framing, once it has given the source back."""
    archive, folder = source.with_name(f"{recipe}.mill"), source.with_name(recipe)
    wm("convert", source, "-o", archive, "--recipe", recipe)
    wm("unpack", archive, "-o", folder)
    assert (folder / source.name).read_bytes() == source.read_bytes()
    return archive.stat().st_size - FRAMING


def entropy(values):
    """In bytes."""
    counts = np.unique(values, return_counts=True)[1]
    return -(counts * np.log2(counts / counts.sum())).sum() / 8


def field_entropy(blocks, kind):
    """What the ideal coder of each byte position in a block would take."""
    by_block = blocks.reshape(-1, gguf.GGML_QUANT_SIZES[kind][1])
    return sum(entropy(position) for position in by_block.T)


@pytest.mark.parametrize("kind", [Type.Q4_0, Type.Q4_1, Type.Q5_0, Type.Q5_1, Type.Q8_0])
def test_modelled_blocks_take_less_than_the_entropy_of_their_bytes(wm, tmp_path, kind):
    blocks = gguf.quantize(weights(4 * ROWS), kind)
    source = write_gguf(tmp_path / "m.gguf", blocks, kind)
    assert packed_size(wm, source) + FRAMING < field_entropy(blocks, kind)


def test_max_finds_the_means_of_columns(wm, tmp_path):
    values = weights()
    blocks = gguf.quantize(values + values[0], Type.Q4_0)
    source = write_gguf(tmp_path / "m.gguf", blocks, Type.Q4_0)
    assert packed_size(wm, source, "max") < 0.93 * packed_size(wm, source)


@pytest.mark.parametrize("kind", [Type.Q8_0, Type.TQ2_0])
def test_mostly_zero_codes_are_coded_field_by_field(wm, tmp_path, kind):
    values = weights()
    blocks = gguf.quantize(np.where(abs(values) > 0.015, values, 0), kind)
    source = write_gguf(tmp_path / "m.gguf", blocks, kind)
    assert packed_size(wm, source) < 1.01 * field_entropy(blocks, kind)


@pytest.mark.parametrize("kind", [Type.Q4_K, Type.Q8_0, Type.IQ2_XXS, Type.IQ3_S])
@pytest.mark.parametrize("content", ["zeros", "one row", "noise"])
def test_repeats_stay_tiny_and_noise_does_not_grow(wm, tmp_path, kind, content):
    items, size = gguf.GGML_QUANT_SIZES[kind]
    blocks = np.random.default_rng(2).integers(0, 256, (ROWS, COLUMNS // items * size), np.uint8)
    if content != "noise":
        blocks[:] = blocks[0] if content == "one row" else 0
    source = write_gguf(tmp_path / "m.gguf", blocks, kind)
    assert packed_size(wm, source) < (blocks.size if content == "noise" else 1024)


@pytest.mark.parametrize("packed", [False, True], ids=["whole", "two codes a byte"])
def test_small_integers_reach_their_entropy(wm, tmp_path, packed):
    codes = np.round(weights() * (100 if packed else 1000)).astype(np.int8)
    if packed:
        codes = codes[:, ::2] & 15 | codes[:, 1::2] << 4
    save_file({"w": codes}, tmp_path / "m.safetensors")
    assert packed_size(wm, tmp_path / "m.safetensors") < 1.002 * entropy(codes)
