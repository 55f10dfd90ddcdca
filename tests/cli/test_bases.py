"""Duplicates, and differences from a base model that the user names."""

import json
import os
import shutil
import subprocess

import numpy as np
import pytest
from checkpoints import checkpoint
from models import flip, folder_of, layers, model_in, noise, recipe_in, state_of, weights
from safetensors.numpy import load, save


def packed_size(wm, source, archive, *options):
    return wm.json("pack", source, "-o", archive, *options)["output_bytes"]


def test_a_doubled_folder_costs_under_two_percent_more(wm, tmp_path):
    tensors = layers(count=8) | {f"bias.{i}": weights(i, (1024,)) for i in range(8)}
    one = packed_size(
        wm, folder_of(tmp_path / "one", {"a.safetensors": tensors}), tmp_path / "1.mill"
    )
    renamed = {f"{99 - i}.{name}": value for i, (name, value) in enumerate(tensors.items())}
    both = folder_of(tmp_path / "both", {"a.safetensors": tensors, "b.safetensors": renamed})
    archive = tmp_path / "2.mill"
    assert packed_size(wm, both, archive) < 1.02 * one

    assert wm("pack", both, "-o", "-", "--threads", 8, binary=True).stdout == archive.read_bytes()
    wm("unpack", "-", "-o", tmp_path / "piped", input=archive.read_bytes())
    wm("unpack", archive, "-o", tmp_path / "second", "--exclude", "a.*")
    assert state_of(tmp_path / "piped") == state_of(both)
    assert state_of(tmp_path / "second") == {"b.safetensors": state_of(both)["b.safetensors"]}


def test_files_that_differ_in_one_byte_are_no_duplicates(wm, tmp_path):
    data = noise(300_000)
    first, last = b"?" + data[1:], data[:-1] + b"?"
    files = {"a": data, "b": first, "c": last, "d": data, "e": last, "f": first}
    source = folder_of(tmp_path / "in", files)
    only_copies = recipe_in(tmp_path, "", top="dedup = true")
    assert 900_000 < packed_size(wm, source, tmp_path / "a.mill", "--recipe", only_copies) < 910_000
    # The default recipe's window also finds what they share.
    assert packed_size(wm, source, tmp_path / "b.mill") < 310_000
    for archive in "a.mill", "b.mill":
        wm("verify", tmp_path / archive, "--against", source)


def tuned(tensors, share=0.01):
    generator = np.random.default_rng(7)
    return {
        name: np.where(generator.random(value.shape) < share, weights(9, value.shape), value)
        for name, value in tensors.items()
    }


@pytest.fixture
def family(wm, tmp_path):
    """A base, a fine-tune under other names and in other files, and the fine-tune's archive."""
    tensors = layers(count=8, shape=(512, 512)) | {"embed": weights(1, (1000, 256))}
    base = folder_of(tmp_path / "base", {"model.safetensors": tensors})
    changed = {f"distilbert.{name}": value for name, value in tuned(tensors).items()}
    embed = np.concatenate([changed.pop("distilbert.embed"), weights(2, (8, 256))])
    files = {"1.safetensors": changed, "2.safetensors": {"distilbert.embed": embed}}
    finetune = folder_of(tmp_path / "finetune", files)
    wm("pack", finetune, "--base", base, "-o", tmp_path / "delta.mill")
    return base, finetune, tmp_path / "delta.mill"


def test_a_checkpoint_with_few_changes_packs_to_under_three_percent(wm, family, tmp_path):
    base, finetune, archive = family
    assert archive.stat().st_size < 0.03 * sum(path.stat().st_size for path in finetune.iterdir())
    wm("pack", base, "-o", tmp_path / "base.mill")
    for i, form in enumerate([base, base / "model.safetensors", tmp_path / "base.mill"]):
        again = wm("pack", finetune, "--base", form, "-o", "-", binary=True).stdout
        assert again == archive.read_bytes()
        wm("unpack", archive, "--base", form, "-o", tmp_path / f"out{i}")
        assert state_of(tmp_path / f"out{i}") == state_of(finetune)
    wm("verify", "-", "--base", base, "--against", finetune, input=archive.read_bytes())


def test_the_base_is_pinned_by_its_tensors_and_not_by_its_files(wm, family, tmp_path):
    _, finetune, archive = family
    tensors = layers(count=8, shape=(512, 512)) | {"embed": weights(1, (1000, 256))}
    resharded = folder_of(
        tmp_path / "other", {f"{name}.st": {name: tensors[name]} for name in tensors}
    )
    export = ["--recipe", "safetensors", "-o", "-"]
    exported = wm("convert", archive, "--base", resharded, *export, binary=True).stdout
    assert exported == wm("convert", finetune, *export, binary=True).stdout


def test_a_wrong_or_missing_base_is_refused_before_any_output(wm, family, tmp_path):
    base, _, archive = family
    digest = state_of(base)["model.safetensors"][0]
    assert digest in wm("inspect", archive).stdout
    unrelated = model_in(tmp_path / "unrelated")
    flip(base / "model.safetensors", -1)
    before = sorted(os.listdir(tmp_path))
    for options, status in ([], 2), (["--base", base], 1), (["--base", unrelated], 1):
        message = wm("unpack", archive, "-o", tmp_path / "out", *options, status=status).stderr
        assert digest in message and ("wrong base" if options else "--base") in message
        exported = wm(
            "convert", archive, "--recipe", "safetensors", "-o", "-", *options, status=status
        )
        assert exported.stdout == ""
        wm(
            "unpack",
            "-",
            "-o",
            tmp_path / "out",
            *options,
            input=archive.read_bytes(),
            status=status,
        )
        wm("verify", archive, *options, status=status)
    assert sorted(os.listdir(tmp_path)) == before


def test_a_base_that_does_not_help_changes_nothing(wm, tmp_path):
    source = model_in(tmp_path / "in", seed=1)
    base = folder_of(
        tmp_path / "base", {"m.safetensors": {k: v * 0 + 3 for k, v in layers(2).items()}}
    )
    alone = wm("pack", source, "-o", "-", binary=True).stdout
    with_base = wm("pack", source, "--base", base, "-o", "-", binary=True)
    assert with_base.stdout == alone and "does not need it" in with_base.stderr


def test_small_tensors_borrow_within_their_shared_chunk(wm, tmp_path):
    small = layers(count=40, shape=(16, 64), dtype=np.float32)
    base = folder_of(tmp_path / "base", {"m.safetensors": small})
    grown = load(save(small)) | {"layers.20.new": weights(5, (16, 64), np.float32)}
    source = folder_of(tmp_path / "in", {"m.safetensors": grown})
    assert packed_size(wm, source, tmp_path / "a.mill", "--base", base) < 20_000
    wm("verify", tmp_path / "a.mill", "--base", base, "--against", source)


def test_a_base_may_be_several_paths(wm, family, tmp_path):
    base, finetune, archive = family
    tensors, rest = layers(count=8, shape=(512, 512)), {"embed": weights(1, (1000, 256))}
    halves = folder_of(tmp_path / "halves", {"x.safetensors": tensors, "y.safetensors": rest})
    for share in 1, 2:
        wm("pack", halves, "--part", f"{share}/2", "-o", tmp_path / f"{share}.mill")
    for first, second in [halves.iterdir(), (tmp_path / "2.mill", tmp_path / "1.mill")]:
        both = ["--base", first, "--base", second]
        size = packed_size(wm, finetune, tmp_path / "again.mill", "--force", *both)
        assert size <= archive.stat().st_size + 512
        wm("verify", archive, *both, "--against", finetune)
        assert "wrong base" in wm("verify", archive, "--base", first, status=1).stderr
    assert "--base is empty" in wm("verify", archive, "--base", base, "--base", "", status=2).stderr


def test_tensors_of_one_name_borrow_from_the_file_at_their_own_path(wm, tmp_path):
    files = {f"{part}/m.safetensors": layers(seed) for seed, part in enumerate(["unet", "vae"])}
    base = folder_of(tmp_path / "base", files)
    source = folder_of(tmp_path / "in", {path: tuned(tensors) for path, tensors in files.items()})
    alone = packed_size(wm, source, tmp_path / "alone.mill")
    assert packed_size(wm, source, tmp_path / "a.mill", "--base", base) < 0.1 * alone
    wm("verify", tmp_path / "a.mill", "--base", base, "--against", source)


@pytest.mark.parametrize("extra", ["a.safetensors", "model.fp16.safetensors", "a.pt", "listed"])
def test_a_base_still_lends_when_other_files_take_its_tensors_names(wm, tmp_path, extra):
    tensors = layers(dtype=np.float32)
    base = folder_of(tmp_path / "base", {"model.safetensors": tensors})
    source = folder_of(tmp_path / "in", {"tuned.safetensors": tensors})
    assert packed_size(wm, source, tmp_path / "a.mill", "--base", base) < 20_000
    others = layers(1, dtype=np.float32)
    folder_of(base, {extra: checkpoint(others) if extra == "a.pt" else others})
    if extra == "listed":
        index = json.dumps({"weight_map": dict.fromkeys(others, extra)})
        (base / "model.safetensors.index.json").write_text(index)
    wm("verify", tmp_path / "a.mill", "--base", base, "--against", source)


def test_a_base_with_repeated_names_lends_in_any_order_and_under_any_paths(wm, tmp_path):
    files = {f"{part}/m.safetensors": layers(seed) for seed, part in enumerate("ab")}
    base, source = folder_of(tmp_path / "base", files), folder_of(tmp_path / "in", files)
    assert packed_size(wm, source, tmp_path / "a.mill", "--base", base) < 20_000
    (base / "a").rename(base / "z")
    for first, second in "bz", "zb":
        both = ["--base", base / first, "--base", base / second]
        wm("verify", tmp_path / "a.mill", *both, "--against", source)


def test_the_files_of_the_base_count_like_any_others_in_the_source(wm, family, tmp_path):
    base, finetune, _ = family
    (base / "tokenizer.json").write_text("{}")
    os.link(base / "tokenizer.json", finetune / "tokenizer.json")
    archive = tmp_path / "linked.mill"
    wm("pack", finetune, "--base", base, "-o", archive)
    wm("verify", archive, "--base", base, "--against", finetune)
    base = base.rename(finetune / "base")
    result = wm.json("verify", archive, "--base", base, "--against", finetune, status=1)
    assert "base/model.safetensors" in [failure["name"] for failure in result["failures"]]


def test_verify_warns_of_a_base_that_would_be_deleted_with_the_source(wm, tmp_path):
    files = {"1/m.safetensors": layers(), "2/m.safetensors": tuned(layers())}
    run = folder_of(tmp_path / "run", files)
    copy = shutil.copytree(run / "1", tmp_path / "copy")
    wm("pack", run, "--base", copy, "-o", tmp_path / "a.mill")
    done = wm("verify", tmp_path / "a.mill", "--against", run, "--base", copy)
    assert done.stderr == "" and "given the base" in done.stdout
    assert (
        "keep it"
        in wm("verify", tmp_path / "a.mill", "--against", run, "--base", run / "1", "-q").stderr
    )


def test_other_files_of_a_base_keep_no_delta_from_being_restored(wm, family, tmp_path):
    base, finetune, archive = family
    folder_of(base, {"config.json": b"{}"})
    wm("pack", base, "-o", tmp_path / "1.mill")
    wm("pack", base / "config.json", "-o", tmp_path / "2.mill")
    wm("verify", archive, "--base", tmp_path / "1.mill", "--base", tmp_path / "2.mill")
    folder_of(base, {"optimizer.pt": b""})
    assert "truncated" in wm("verify", archive, "--base", base, "--against", finetune).stderr
    wm("pack", finetune, "--base", base, "-o", tmp_path / "new.mill", status=1)


def test_a_loan_that_would_not_fit_in_its_record_is_not_made(wm, tmp_path):
    tiny = {f"{i:04}" + "n" * 4000: np.float16([i]) for i in range(4500)}
    base = folder_of(tmp_path / "base", {"m.safetensors": tiny})
    wm("pack", base, "--base", base, "-o", tmp_path / "a.mill")
    wm("verify", tmp_path / "a.mill", "--against", base)


def test_a_base_is_read_once(wm, tmp_path):
    tensors = layers(count=8, shape=(1024, 512))
    base = folder_of(tmp_path / "base", {"m.safetensors": tensors})
    source = folder_of(tmp_path / "in", {"m.safetensors": tuned(tensors)})
    size = (base / "m.safetensors").stat().st_size

    def bytes_read(*arguments):
        """A shell counts the reads of the children that it has waited for."""
        script = '"$@" && head -n 1 /proc/$$/io'
        command = ["sh", "-c", script, "sh", wm.program, *arguments, "--base", base, "-q"]
        return int(subprocess.check_output(command).split()[-1])

    assert 2 * size < bytes_read("pack", source, "-o", tmp_path / "a.mill") < 2.5 * size
    assert size < bytes_read("unpack", tmp_path / "a.mill", "-o", tmp_path / "out") < 1.5 * size
