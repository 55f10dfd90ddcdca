"""Shards that model.safetensors.index.json makes one model."""

import json

import numpy as np
import pytest
from format_checks import FIXTURES, assert_restored, converted, listed, load, refusal, written
from safetensors.numpy import save

INDEX = "model.safetensors.index.json"
WEIGHT_MAP = {"a": "one.safetensors", "b": "one.safetensors", "c": "second shard"}


def shard(path, **values):
    written(path, save({name: np.array([value], np.uint8) for name, value in values.items()}))


def index(path, weight_map):
    path.write_text(json.dumps({"metadata": {"total_size": 3}, "weight_map": weight_map}, indent=2))


def values(wm, path):
    tensors = load(converted(wm, path, "safetensors"))
    return {name: int(tensor["hex"], 16) for name, tensor in tensors.items()}


@pytest.fixture
def model(tmp_path):
    shard(tmp_path / "one.safetensors", a=1, b=2)
    shard(tmp_path / "second shard", c=3)
    index(tmp_path / INDEX, WEIGHT_MAP)
    return tmp_path


def test_the_folder_and_the_index_both_give_the_whole_model(wm, model):
    assert values(wm, model) == values(wm, model / INDEX) == {"a": 1, "b": 2, "c": 3}


def test_tensors_follow_the_shards_whatever_the_order_of_the_keys(wm, model):
    index(model / INDEX, dict(reversed(WEIGHT_MAP.items())))
    assert list(listed(wm, model / INDEX)) == ["a", "b", "c"]


def test_one_shard_can_be_read_alone(wm, model):
    assert values(wm, model / "one.safetensors") == {"a": 1, "b": 2}


def test_an_index_may_have_a_bom_and_crlf(wm, model):
    text = (model / INDEX).read_bytes()
    written(model / INDEX, b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"))
    assert values(wm, model / INDEX) == {"a": 1, "b": 2, "c": 3}


def test_stray_weights_are_packed_but_are_not_the_model(wm, model):
    shard(model / "consolidated.safetensors", a=9, x=9)
    written(model / "consolidated.pth", (FIXTURES / "views.pt").read_bytes())
    assert values(wm, model) == {"a": 1, "b": 2, "c": 3}
    assert_restored(wm, model)


def test_an_archive_holds_the_same_model_as_its_folder(wm, model, tmp_path_factory):
    shard(model / "consolidated.safetensors", a=9)
    archive = written(tmp_path_factory.mktemp("out") / "m.mill", converted(wm, model, "store"))
    assert values(wm, archive) == {"a": 1, "b": 2, "c": 3}


def test_the_index_chooses_between_two_copies_of_a_tensor(wm, model):
    shard(model / "second shard", a=9, c=3, unlisted=4)
    assert values(wm, model) == {"a": 1, "b": 2, "c": 3, "unlisted": 4}


def test_other_indexes_and_other_folders_keep_their_tensors(wm, model):
    shard(model / "vision.safetensors", v=4)
    index(model / "model.safetensors.index.fp16.json", {"v": "./vision.safetensors"})
    shard(model / "vae" / "model.safetensors", w=5)
    assert listed(wm, model).keys() == {"a", "b", "c", "v", "w"}


BROKEN = {
    "the shard 'gone.safetensors' is missing": {**WEIGHT_MAP, "d": "gone.safetensors"},
    "tensor 'd' is missing from the shard 'one.safetensors'": {"d": "one.safetensors"},
    "tensor 'c' is missing from the shard 'one.safetensors'": {"c": "one.safetensors"},
    "gives no file name for tensor 'a'": {"a": None},
    "weight_map is not an object": ["one.safetensors"],
}


@pytest.mark.parametrize(("cause", "weight_map"), BROKEN.items(), ids=BROKEN)
def test_a_wrong_index_is_refused_with_its_cause(wm, model, cause, weight_map):
    index(model / INDEX, weight_map)
    message = refusal(wm, model)
    assert INDEX in message
    assert cause in message


@pytest.mark.parametrize(("text", "cause"), [("{}", "no weight_map"), ("{", "not valid JSON")])
def test_a_file_that_is_no_index_is_refused(wm, model, text, cause):
    (model / INDEX).write_text(text)
    assert cause in refusal(wm, model)


def test_an_index_of_pytorch_shards_needs_all_of_them_or_none(wm, model):
    index(model / "pytorch_model.bin.index.json", {"a": "1.bin", "b": "2.bin"})
    written(model / "vectors.bin.index.json", b'{"dim": 3}')
    assert_restored(wm, model)
    assert "nothing to verify" in wm("verify", model, "--exclude", "*s[ah]*", status=1).stderr
    written(model / "1.bin", b"of an older format")
    assert "the shard '2.bin' is missing" in refusal(wm, model)
    written(model / "2.bin", b"of an older format")
    assert values(wm, model) == {"a": 1, "b": 2, "c": 3}
