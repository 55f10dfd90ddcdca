"""D7PDST, against the output of the reference exporter."""

import hashlib
import struct

import numpy as np
import pytest
from checkpoints import checkpoint
from format_checks import (
    EXPECTED,
    FIXTURES,
    assert_restored,
    converted,
    listed,
    refusal,
    written,
)
from safetensors.numpy import load, save

SMALL = FIXTURES / "small-student.d7pdst"
SMALL_GAME = ("--set", "d7pdst.features=5", "--set", "d7pdst.active=4")
SHAPES = {
    "ft.weight": (8902, 2),
    "ft_bias": (2,),
    "l2.weight": (3, 2),
    "l2.bias": (3,),
    "out.weight": (2, 3),
    "out.bias": (2,),
}


def digest(data):
    return hashlib.sha256(data).hexdigest()


def test_a_checkpoint_gives_the_exporters_bytes(wm):
    assert digest(converted(wm, FIXTURES / "student.pt", "d7pdst")) == EXPECTED["student.d7pdst"]
    small = converted(wm, FIXTURES / "small-student.pt", "d7pdst", *SMALL_GAME)
    assert small == SMALL.read_bytes()


def test_a_checkpoint_gives_the_same_bytes_by_way_of_safetensors(wm, tmp_path):
    exported = converted(wm, FIXTURES / "student.pt", "safetensors")
    source = written(tmp_path / "m.safetensors", exported)
    assert digest(converted(wm, source, "d7pdst")) == EXPECTED["student.d7pdst"]


def test_bare_tensors_need_only_to_be_told_active(wm, tmp_path):
    student = written(tmp_path / "m.d7pdst", converted(wm, FIXTURES / "student.pt", "d7pdst"))
    tensors = load(converted(wm, student, "safetensors"))
    assert {name: tensor.shape for name, tensor in tensors.items()} == SHAPES
    source = written(tmp_path / "m.safetensors", save(tensors))
    assert "--set d7pdst.active=135" in refusal(wm, source, "d7pdst")
    assert converted(wm, source, "d7pdst", "--set", "d7pdst.active=135") == student.read_bytes()


def test_a_file_is_known_by_content_and_restored(wm, tmp_path):
    source = written(tmp_path / "blob", SMALL.read_bytes())
    assert list(listed(wm, source)) == list(SHAPES)
    assert converted(wm, source, "d7pdst", *SMALL_GAME) == SMALL.read_bytes()
    assert_restored(wm, source)


def student(shapes=None, **changes):
    """A checkpoint in which None takes a tensor or a key away."""
    shapes = SHAPES | (shapes or {})
    model = {name: np.ones(shape, np.float32) for name, shape in shapes.items() if shape}
    top = {"arch": "leaf", "features": 8902, "active": 135, "hidden": 2, "mid": 3, "model": model}
    return checkpoint({key: value for key, value in (top | changes).items() if value is not None})


REFUSED = {
    "arch is 'wide'": {"arch": "wide"},
    "has no 'arch'": {"arch": None},
    "has no 'hidden'": {"hidden": None},
    "has no 'features'": {"features": None},
    "has no 'active'": {"active": None},
    "no tensors under 'model'": {"model": None, "state": {"w": np.ones(1, np.float32)}},
    "'mid' is 'many', not a whole number": {"mid": "many"},
    "'features' is 8901, not 8902": {"features": 8901},
    "'active' is 134, not 135": {"active": 134},
    "expected two outputs, got 3": {"shapes": {"out.bias": (3,), "out.weight": (3, 3)}},
    "missing ['l2.bias'], extra []": {"shapes": {"l2.bias": None}},
    "missing [], extra ['l3.bias']": {"shapes": {"l3.bias": (1,)}},
    "extra ['w', 'note']": {"model": {"w": np.ones(1, np.float32), "note": None}},
    "'ft.weight' has the shape [2, 8902]": {"shapes": {"ft.weight": (2, 8902)}},
    "hidden 4 and mid 3 make it [8902, 4]": {"hidden": 4},
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_wrong_checkpoint_is_refused(wm, tmp_path, cause):
    assert cause in refusal(wm, written(tmp_path / "m.pt", student(**REFUSED[cause])), "d7pdst")


def test_a_parameter_may_not_contradict_the_checkpoint(wm):
    message = refusal(wm, FIXTURES / "student.pt", "d7pdst", "--set", "d7pdst.active=4")
    assert "'active' is 135, but d7pdst.active is 4" in message


def test_a_bare_state_dict_is_exported_when_vouched_for(wm, tmp_path):
    whole = written(tmp_path / "whole.pt", student())
    state = {name: np.ones(shape, np.float32) for name, shape in SHAPES.items()}
    bare = written(tmp_path / "bare.pt", checkpoint(state))
    options = ("--set", "d7pdst.arch=leaf", "--set", "d7pdst.active=135")
    assert converted(wm, bare, "d7pdst", *options) == converted(wm, whole, "d7pdst")


def patched(offset, value):
    data = bytearray(SMALL.read_bytes())
    struct.pack_into("<I", data, offset, value)
    return data


BROKEN = {
    "truncated: expected at least 36 bytes, found 10": SMALL.read_bytes()[:10],
    "truncated: expected 294 bytes, found 293": SMALL.read_bytes()[:-1],
    "too long: expected 294 bytes, found 295": SMALL.read_bytes() + b"\0",
    "the magic is wrong": patched(0, 0),
    "version 2 is not supported": patched(8, 2),
    "expected two outputs, got 3": patched(28, 3),
    "expected 6 tensors, got 7": patched(32, 7),
    "tensor 0 is not named 'ft.weight'": patched(36, 2**32 - 1),
    "'ft.weight' has 9 dimensions": patched(49, 9),
    "'ft.weight' has the shape [6, 2]": patched(53, 6),
    "the FNV-1a digest is": patched(61, 1),
}


@pytest.mark.parametrize("cause", BROKEN)
def test_a_broken_rule_is_named(wm, tmp_path, cause):
    assert cause in refusal(wm, written(tmp_path / "m.d7pdst", BROKEN[cause]))


def test_a_tensor_that_is_left_out_is_not_counted(wm, tmp_path):
    out = tmp_path / "out"
    result = wm.json("convert", FIXTURES / "student.pt", "--recipe", "d7pdst", "-o", out)
    assert result["tensors"] == len(wm.tensors(out)) < len(wm.tensors(FIXTURES / "student.pt"))
