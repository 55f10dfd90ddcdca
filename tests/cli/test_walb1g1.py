"""WALB1G1, against files and values from the reference program."""

import struct

import numpy as np
import pytest
from format_checks import (
    EXPECTED,
    FIXTURES,
    assert_restored,
    converted,
    load,
    refusal,
    written,
)
from safetensors.numpy import save

GOLDEN = ["padded.walb1", "wide.waltb1"]
HEADER = {
    "magic": b"WALB1G1\0",
    "version": 1,
    "rows": 2,
    "cols": 8,
    "group_size": 8,
    "padding": 0,
    "groups": 2,
    "code_bytes": 2,
    "scale_bytes": 4,
}
MATRIX = np.array([[-2, 2, -2, 2, 2, -2, 2, -2], [3, 3, -3, -3, 3, -3, -3, 3]], np.float32)
GROUPS_OF_8 = ("--set", "walb1g1.group_size=8")


def packed(payload="5a93 0040 0042", **changes):
    return struct.pack("<8sIIIHHQQQ", *(HEADER | changes).values()) + bytes.fromhex(payload)


@pytest.mark.parametrize("name", GOLDEN)
def test_values_equal_the_references_and_come_back_as_its_bytes(wm, tmp_path, name):
    exported = converted(wm, FIXTURES / name, "safetensors")
    assert load(exported) == {name.split(".")[0]: EXPECTED[name]}
    source = written(tmp_path / "m.safetensors", exported)
    assert converted(wm, source, "walb1g1") == (FIXTURES / name).read_bytes()


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, "bf16"])
def test_every_float_type_gives_the_same_file(wm, tmp_path, dtype):
    source = tmp_path / "m.safetensors"
    written(source, save({"w": MATRIX if dtype == "bf16" else MATRIX.astype(dtype)}))
    if dtype == "bf16":
        written(source, converted(wm, source, "safetensors", "--set", "cast.to=bf16"))
    assert converted(wm, source, "walb1g1", *GROUPS_OF_8) == packed()


def test_groups_that_cross_chunks_are_whole(wm, tmp_path):
    rng = np.random.default_rng(0)
    groups, size = 1500, 1000
    plus = rng.integers(0, 2, (groups, size), dtype=bool)
    scales = (rng.random((groups, 1)) + 0.1).astype(np.float16)
    row = np.where(plus, scales, -scales).astype(np.float32).reshape(1, -1)
    source = written(tmp_path / "m.safetensors", save({"w": row}))
    result = converted(wm, source, "walb1g1", "--set", f"walb1g1.group_size={size}")
    assert result[48:] == np.packbits(plus, bitorder="little").tobytes() + scales.tobytes()


def test_any_padding_bits_are_restored(wm, tmp_path):
    assert_restored(wm, written(tmp_path / "blob", packed(cols=3, padding=5)))


BROKEN = {
    "truncated: expected at least 48 bytes, found 47": packed()[:47],
    "truncated: expected 54 bytes, found 53": packed()[:-1],
    "too long: expected 54 bytes, found 55": packed() + b"\0",
    "the magic is wrong": packed(magic=b"WALB2G1\0"),
    "version 2 is not supported": packed(version=2),
    "the shape [0, 8] is not positive": packed(rows=0),
    "the shape [2, 0] is not positive": packed(cols=0),
    "the group size 0 is not": packed(group_size=0),
    "the group size 12 is not": packed(group_size=12),
    "the padding is 1,": packed(padding=1),
    "the group count is 3,": packed(groups=3),
    "the length of the codes is 4,": packed(code_bytes=4),
    "scales, 3, is odd": packed(scale_bytes=3),
    "the length of the scales is 2,": packed(scale_bytes=2),
    "group 0 (row 0, columns 0 to 7) is not positive": packed("5a93 0000 0042"),
    "group 1 (row 1, columns 0 to 7) is not positive": packed("5a93 0040 00c2"),
    "group 0 (row 0, columns 0 to 7) is not finite": packed("5a93 007c 0042"),
    "group 1 (row 1, columns 0 to 7) is not finite": packed("5a93 0040 017e"),
}


@pytest.mark.parametrize(("cause", "data"), BROKEN.items(), ids=BROKEN)
def test_a_broken_rule_is_named(wm, tmp_path, cause, data):
    assert cause in refusal(wm, written(tmp_path / "m.walb1", data))


@pytest.mark.parametrize(
    ("group", "cause"),
    [
        ([1, -1, 2, 1], "values 0 and 2 differ"),
        ([1, 1 + 2**-40, 1, 1], "values 0 and 1 differ"),
        ([0] * 4, "zero"),
        ([np.nan] * 4, "not finite"),
        ([1 + 2**-11] * 4, "F16 cannot hold"),
        ([65536] * 4, "F16 cannot hold"),
        ([2**-25] * 4, "F16 cannot hold"),
    ],
)
def test_the_first_group_that_is_not_binary_is_named(wm, tmp_path, group, cause):
    matrix = np.ones((3, 12))
    matrix[1, 8:] = group
    matrix[2, 1] = 5
    source = written(tmp_path / "m.safetensors", save({"w": matrix}))
    message = refusal(wm, source, "walb1g1", *GROUPS_OF_8)
    assert "group 3 (row 1, columns 8 to 11)" in message
    assert cause in message


def test_the_writer_takes_one_matrix_of_floats(wm, tmp_path):
    tensors = {"w": MATRIX, "vector": MATRIX[0], "whole": MATRIX.astype(np.int8)}
    source = written(tmp_path / "m.safetensors", save(tensors))
    assert "--tensor" in refusal(wm, source, "walb1g1", status=2)
    assert "the shape [8]" in refusal(wm, source, "walb1g1", "--tensor", "vector")
    assert "the type i8" in refusal(wm, source, "walb1g1", "--tensor", "whole")
    options = ("--tensor", "w", "--set", "walb1g1.group_size=12")
    assert "multiple of 8" in refusal(wm, source, "walb1g1", *options, status=2)
    assert converted(wm, source, "walb1g1", "--tensor", "w", *GROUPS_OF_8) == packed()
