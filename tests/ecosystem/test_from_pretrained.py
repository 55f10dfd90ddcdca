"""weightmill.transformers gives from an archive what transformers gives from its folder."""

import gc
import json
import shutil
import tempfile

import fsspec
import gguf_files
import pytest
import tiny_models
import torch
import transformers
import weightmill
from safetensors.torch import load_file, save_file
from servers import Web, clear_settings
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer
from weightmill.transformers import from_pretrained

TOKENS = torch.arange(12)[None]


def packed(folder, **options):
    return weightmill.pack(folder, folder.with_suffix(".mill"), **options).outputs


def assert_same(ours, theirs):
    assert type(ours) is type(theirs) and not ours.training
    assert ours.config.to_diff_dict() == theirs.config.to_diff_dict()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict(), rtol=0, atol=0)
    assert torch.equal(ours(TOKENS)[0], theirs(TOKENS)[0])
    if theirs.can_generate():
        assert ours.generation_config.to_dict() == theirs.generation_config.to_dict()


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pretrained") / "m"
    tiny_models.save(folder, "llama", "smollm", torch.bfloat16, tie_word_embeddings=True)
    generation = {"max_new_tokens": 5, "repetition_penalty": 1.3, "eos_token_id": [7, 9]}
    transformers.GenerationConfig(**generation).save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def archive(source):
    return packed(source)[0]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("AutoModelForCausalLM", {}),
        ("AutoModelForCausalLM", {"dtype": torch.float32, "attn_implementation": "eager"}),
        ("AutoModelForCausalLM", {"device_map": "cpu", "rms_norm_eps": 0.1}),
        ("AutoModel", {"dtype": "auto"}),
        ("LlamaForCausalLM", {"use_cache": False}),
    ],
)
def test_a_model_is_the_one_from_the_folder(source, archive, name, options):
    cls = getattr(transformers, name)
    assert_same(from_pretrained(cls, archive, **options), cls.from_pretrained(source, **options))


def test_generation_follows_the_saved_configuration(source, archive):
    model = from_pretrained(AutoModelForCausalLM, archive)
    assert model.generation_config.repetition_penalty == 1.3
    assert model.lm_head.weight is model.model.embed_tokens.weight
    expected = AutoModelForCausalLM.from_pretrained(source).generate(TOKENS)
    assert torch.equal(model.generate(TOKENS), expected)


@pytest.mark.parametrize("cls", [AutoTokenizer, transformers.PreTrainedTokenizerFast])
def test_a_tokenizer_is_the_one_from_the_folder(source, archive, cls):
    ours, theirs = from_pretrained(cls, archive, padding_side="left"), cls.from_pretrained(source)
    assert type(ours) is type(theirs) and ours(tiny_models.TEXT) == theirs(tiny_models.TEXT)
    assert (ours.chat_template, ours.padding_side) == (tiny_models.CHAT, "left")


def test_no_weights_reach_the_disk_and_no_file_stays(archive, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    from_pretrained(AutoModelForCausalLM, archive)
    assert not list(tmp_path.iterdir())
    config = from_pretrained(AutoConfig, archive)
    assert {path.suffix for path in tmp_path.glob("*/*")} == {".json", ".jinja"}
    del config
    gc.collect()
    assert not list(tmp_path.iterdir())


def test_experts_that_transformers_merges_load_from_shards_in_volumes(tmp_path):
    first = tiny_models.save(tmp_path / "whole", "mixtral", "gpt-2", num_local_experts=3)
    theirs = AutoModelForCausalLM.from_pretrained(first)
    theirs.save_pretrained(tmp_path / "m", max_shard_size="200KB")
    volumes = packed(tmp_path / "m", volume_size=300_000)
    assert len(volumes) > 1
    assert_same(from_pretrained(AutoModelForCausalLM, volumes), theirs)


def test_it_chooses_among_subfolders_variants_and_formats_as_transformers_does(source, tmp_path):
    folder = shutil.copytree(source, tmp_path / "m/text")
    tensors = load_file(source / "model.safetensors")
    torch.save({name: t * 2 for name, t in tensors.items()}, folder / "pytorch_model.bin")
    save_file({name: t * 3 for name, t in tensors.items()}, folder / "model.ema.safetensors")
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(
        json.dumps({k: config[k] for k in config.keys() - {"dtype"}})
    )
    (folder / "generation_config.json").unlink()
    archive = packed(tmp_path / "m")
    for options in ({}, {"use_safetensors": False}, {"variant": "ema"}):
        theirs = AutoModelForCausalLM.from_pretrained(folder.parent, subfolder="text", **options)
        assert_same(
            from_pretrained(AutoModelForCausalLM, archive, subfolder="text", **options), theirs
        )
    ours = from_pretrained(AutoModelForCausalLM, archive, model="text/model.ema.safetensors")
    assert_same(ours, theirs)
    for options, words in (({}, "no config.json"), ({"model": "txet"}, "'txet'")):
        with pytest.raises(weightmill.UsageError, match=words):
            from_pretrained(AutoModelForCausalLM, archive, **options)


def test_an_archive_in_an_fsspec_store_loads_against_its_base(source, tmp_path):
    tuned = shutil.copytree(source, tmp_path / "tuned")
    tensors = load_file(source / "model.safetensors")
    for tensor in tensors.values():
        tensor[::9] *= 2
    save_file(tensors, tuned / "model.safetensors")
    store = fsspec.filesystem(
        "zip",
        fo=shutil.make_archive(
            tmp_path / "store", "zip", tmp_path, packed(tuned, base=source)[0].name
        ),
    )
    with store.open("tuned.mill") as file:
        ours = from_pretrained(AutoModelForCausalLM, file, base=source)
    assert_same(ours, AutoModelForCausalLM.from_pretrained(tuned))


def with_torchao(folder):
    config = json.loads((folder / "config.json").read_text())
    config["quantization_config"] = {"quant_method": "torchao"}
    (folder / "config.json").write_text(json.dumps(config))


def with_adapter(folder):
    (folder / "adapter_config.json").write_text("{}")


def only_adapter(folder):
    with_adapter(folder)
    (folder / "config.json").unlink()


def with_gguf(folder):
    (folder / "model.gguf").write_bytes(gguf_files.build()[0])


def only_gguf(folder):
    with_gguf(folder)
    (folder / "config.json").unlink()
    (folder / "model.safetensors").unlink()


@pytest.mark.parametrize(
    ("change", "options", "words"),
    [
        (with_torchao, {}, "torchao.*mount"),
        (with_adapter, {}, "PEFT.*mount"),
        (only_adapter, {}, "PEFT.*mount"),
        (with_gguf, {"model": "model.gguf"}, "GGUF.*mount"),
        (with_gguf, {"gguf_file": "model.gguf"}, "GGUF.*mount"),
        (only_gguf, {}, "GGUF.*mount"),
        (with_gguf, {"revision": "v2"}, "REPO@REVISION"),
    ],
)
def test_what_transformers_would_load_otherwise_is_refused(
    source, tmp_path, change, options, words
):
    change(folder := shutil.copytree(source, tmp_path / "m"))
    with pytest.raises(weightmill.UsageError, match=words):
        from_pretrained(AutoModelForCausalLM, packed(folder), **options)


def test_an_archive_that_is_replaced_meanwhile_is_an_error(source, archive, tmp_path):
    later = shutil.copytree(source, tmp_path / "m")
    save_file({"other": torch.ones(2)}, later / "model.safetensors")
    path = shutil.copy(archive, tmp_path / "latest.mill")

    class Config(transformers.LlamaConfig):
        @classmethod
        def from_pretrained(cls, *arguments, **options):
            packed(later)[0].rename(path)
            return transformers.LlamaConfig.from_pretrained(*arguments, **options)

    class Model(transformers.LlamaForCausalLM):
        config_class = Config

    with pytest.raises(weightmill.DamagedError, match="changed while"):
        from_pretrained(Model, path)


def test_a_model_from_a_url_keeps_no_credential(archive, monkeypatch):
    clear_settings(monkeypatch)
    with Web() as web:
        url = web.put("m.mill", archive.read_bytes())
        model = from_pretrained(AutoModelForCausalLM, url.replace("//", "//me:secret@") + "?secret")
    assert model.name_or_path == model.config.name_or_path == url


def test_damage_is_an_error_and_never_a_random_weight(archive, tmp_path):
    data = bytearray(archive.read_bytes())
    data[len(data) // 2] ^= 1
    (tmp_path / "damaged.mill").write_bytes(data)
    with pytest.raises(weightmill.DamagedError, match="tensor"):
        from_pretrained(AutoModelForCausalLM, tmp_path / "damaged.mill")


def test_a_missing_shard_is_an_error_too(source, tmp_path):
    AutoModelForCausalLM.from_pretrained(source).save_pretrained(
        tmp_path / "m", max_shard_size="60KB"
    )
    next((tmp_path / "m").glob("model-00002-*")).unlink()
    archive = packed(tmp_path / "m", allow_damaged=True)
    with pytest.raises(weightmill.DamagedError, match="model-00002"):
        from_pretrained(AutoModelForCausalLM, archive)
