"""Packing and restoring whole folders."""

import hashlib
import os
import re
import subprocess

import numpy as np
import pytest
from models import flip, folder_of, layers, model_in, noise, recipe_in, state_of, weights
from safetensors.numpy import save


def round_trip(wm, source, tmp_path, *options):
    archive = tmp_path / "packed.mill"
    wm("pack", source, "-o", archive, *options)
    wm("unpack", archive, "-o", tmp_path / "restored")
    assert state_of(tmp_path / "restored") == state_of(source)
    return archive


def snapshot_in(cache, files):
    """Lays files out as the Hugging Face cache does."""
    snapshot = cache / "snapshots" / "main"
    snapshot.mkdir(parents=True)
    for name, data in files.items():
        blob = hashlib.sha256(data).hexdigest()
        folder_of(cache / "blobs", {blob: data})
        (snapshot / name).symlink_to(f"../../blobs/{blob}")
    return snapshot


@pytest.mark.parametrize("recipe", ["default", "max", "planes-zstd", "store"])
def test_a_snapshot_of_links_comes_back_as_plain_files(wm, tmp_path, recipe):
    snapshot = snapshot_in(tmp_path / "cache", {"weights": save(layers()), "config.json": b"{}"})
    archive = round_trip(wm, snapshot, tmp_path, "--recipe", recipe)
    assert not (tmp_path / "restored" / "weights").is_symlink()
    assert [row["name"] for row in wm.tensors(archive)] == list(layers())
    assert (archive.stat().st_size < 0.75 * (snapshot / "weights").stat().st_size) == (
        recipe != "store"
    )


@pytest.mark.parametrize("check", ["full", "fast"])
def test_a_blob_that_differs_from_its_name_is_refused_with_both_digests(wm, tmp_path, check):
    data = save(layers())
    snapshot = snapshot_in(tmp_path / "cache", {"model.safetensors": data})
    flip(snapshot / "model.safetensors", 100_000)
    message = wm("pack", snapshot, "-o", tmp_path / "a.mill", "--check", check, status=1).stderr
    assert hashlib.sha256(data).hexdigest() in message
    assert hashlib.sha256((snapshot / "model.safetensors").read_bytes()).hexdigest() in message
    assert os.listdir(tmp_path) == ["cache"]

    assert "warning" in wm("pack", snapshot, "-o", tmp_path / "a.mill", "--allow-damaged").stderr
    wm("verify", tmp_path / "a.mill", "--against", snapshot)


def test_an_export_checks_the_blobs_that_it_takes_tensors_from(wm, tmp_path):
    files = {"a.safetensors": save(layers()), "b.safetensors": save({"b": weights(1)})}
    snapshot = snapshot_in(tmp_path / "cache", files)
    flip(snapshot / "a.safetensors", 100_000)
    export = ["convert", snapshot, "--recipe", "safetensors", "-f", "-o", tmp_path / "out"]
    assert "its blob is named" in wm(*export, status=1).stderr
    assert os.listdir(tmp_path) == ["cache"]
    assert wm(*export, "--tensor", "b").stdout.startswith("1 tensor exported: ")
    assert "warning" in wm(*export, "--allow-damaged").stderr
    assert wm.json(*export, "--check", "fast")["exact"] is False
    assert wm.json("pack", snapshot / "b.safetensors", "-o", tmp_path / "b.mill")["exact"] is True


def test_pack_refuses_a_recipe_that_does_not_keep_the_files(wm, tmp_path):
    source = model_in(tmp_path / "in")
    done = wm("pack", source, "--recipe", "safetensors", "-o", tmp_path / "a.mill", status=2)
    assert "use convert" in done.stderr and os.listdir(tmp_path) == ["in"]


def test_an_empty_folder_is_kept_when_it_is_named_and_is_never_a_blob(wm, tmp_path):
    names = ["hollow", "full/" + "0" * 64]
    for name in names:
        (tmp_path / name).mkdir(parents=True)
    wm("pack", "hollow", "full", "-o", "a.mill", cwd=tmp_path)
    wm("unpack", "a.mill", "-o", "out", cwd=tmp_path)
    assert all((tmp_path / "out" / name).is_dir() for name in names)


def test_odd_files_and_empty_folders_are_restored(wm, tmp_path):
    names = ["one byte", "été/重み.txt", "n" * 255, "a/" * 60 + "deep", "-dash", "new\nline"]
    source = folder_of(tmp_path / "in", {name: b"x" for name in names} | {"empty": b""})
    (source / "hollow" / "inner").mkdir(parents=True)
    (source / os.fsdecode(b"not-utf8-\xff")).write_bytes(b"y")
    (source / "one byte").chmod(0o755)
    archive = round_trip(wm, source, tmp_path)
    assert "not-utf8-\\xff" in [file["path"] for file in wm.json("inspect", archive)["files"]]
    assert "new\\x0aline" in wm("inspect", archive).stdout


def test_a_folder_with_nothing_in_it_is_restored(wm, tmp_path):
    round_trip(wm, folder_of(tmp_path / "in", {}), tmp_path)
    assert (tmp_path / "restored").is_dir()


def test_a_file_keeps_its_name_and_several_folders_keep_theirs(wm, tmp_path):
    folder_of(tmp_path, {"a/config.json": b"a", "b/config.json": b"b", "notes.txt": b"c"})
    wm("pack", tmp_path / "a", tmp_path / "b", tmp_path / "notes.txt", "-o", tmp_path / "x.mill")
    paths = [file["path"] for file in wm.json("inspect", tmp_path / "x.mill")["files"]]
    assert paths == ["a/config.json", "b/config.json", "notes.txt"]
    clash = [tmp_path / "a/config.json", tmp_path / "b/config.json"]
    assert "'config.json' repeats" in wm("pack", *clash, "-o", tmp_path / "y", status=2).stderr


def test_the_bytes_depend_on_neither_threads_memory_nor_times(wm, tmp_path):
    files = {f"{i}.safetensors": layers(i, 2, (1200, 1024)) for i in range(3)}
    source = folder_of(tmp_path / "in", files)
    first = wm("pack", source, "-o", "-", "--threads", 1, binary=True).stdout
    os.utime(source / "0.safetensors", (1, 1))
    for options in (["--threads", 2], ["--threads", 8], ["--memory", "64M", "--check", "fast"]):
        assert wm("pack", source, "-o", "-", *options, binary=True).stdout == first
    (tmp_path / "a.mill").write_bytes(first)
    for file in wm.json("inspect", tmp_path / "a.mill")["files"]:
        assert file["sha256"] == hashlib.sha256((source / file["path"]).read_bytes()).hexdigest()
    wm("unpack", tmp_path / "a.mill", "-o", tmp_path / "out", "--threads", 8)
    assert state_of(tmp_path / "out") == state_of(source)


def test_pipes_carry_an_archive_without_scratch_disk(wm, tmp_path):
    source = model_in(tmp_path / "in")
    packed = wm("pack", source, "-o", "-", binary=True)
    assert "saved" in packed.stderr
    nowhere = {"TMPDIR": str(tmp_path / "missing")}
    wm("unpack", "-", "-o", tmp_path / "out", input=packed.stdout, env=nowhere)
    assert state_of(tmp_path / "out") == state_of(source)
    wm("verify", "-", "--against", source, input=packed.stdout, env=nowhere)
    assert len(wm.tensors("-", input=packed.stdout)) == 4
    assert "follow" in wm("verify", "-", input=packed.stdout + b"x", status=1).stderr


def test_one_model_file_goes_from_pipe_to_pipe(wm):
    data = save(layers())
    archive = wm("pack", "-", "-o", "-", input=data, binary=True).stdout
    assert len(archive) < 0.75 * len(data)
    assert wm("unpack", "-", "-o", "-", input=archive, binary=True).stdout == data


def test_recompressing_an_archive_gives_what_its_source_would(wm, tmp_path):
    source = model_in(tmp_path / "in")
    wm("pack", source, "-o", tmp_path / "stored.mill", "--recipe", "store")
    again = wm("pack", tmp_path / "stored.mill", "-o", "-", binary=True).stdout
    assert again == wm("pack", source, "-o", "-", binary=True).stdout


def test_an_archive_inside_a_folder_is_an_ordinary_file(wm, tmp_path):
    source = model_in(tmp_path / "in")
    wm("pack", source, "-o", source / "inner.mill")
    assert "inner.mill" not in wm("inspect", source / "inner.mill").stdout.split("\n", 1)[1]
    wm("verify", source / "inner.mill", "--against", source)
    round_trip(wm, source, tmp_path)


def test_random_bytes_grow_by_under_a_thousandth(wm, tmp_path):
    typed = np.frombuffer(noise(6 << 20, 1), np.float32).reshape(-1, 512)
    source = folder_of(tmp_path / "in", {"a.safetensors": {"w": typed}, "b": noise(6 << 20)})
    assert round_trip(wm, source, tmp_path).stat().st_size < 1.001 * (12 << 20)


def test_tiny_tensors_share_chunks(wm, tmp_path):
    tensors = {f"t{i:05}": weights(i, (8,), np.float16) for i in range(3000)}
    source = folder_of(tmp_path / "in", {"model.safetensors": tensors})
    archive = round_trip(wm, source, tmp_path, "--recipe", recipe_in(tmp_path, ""))
    # A record and two table rows for each would come to 30 bytes and more.
    assert archive.stat().st_size < (source / "model.safetensors").stat().st_size + 3000 * 8


def test_exclude_leaves_out_files_and_folders(wm, tmp_path):
    source = folder_of(
        tmp_path / "in", {"a.bin": b"1", ".git/x": b"2", "sub/b.bin": b"3", "c": b"4"}
    )
    (source / "broken.bin").symlink_to("nowhere")
    wm("pack", source, "-o", tmp_path / "a.mill", "--exclude", "*.bin", "--exclude", ".git")
    assert [file["path"] for file in wm.json("inspect", tmp_path / "a.mill")["files"]] == ["c"]


@pytest.mark.parametrize(
    ("target", "cause"), [("nowhere", "dangling"), ("link", "loop"), (".", "loop")]
)
def test_a_broken_link_is_refused_even_with_allow_damaged(wm, tmp_path, target, cause):
    source = model_in(tmp_path / "in")
    (source / "link").symlink_to(target)
    message = wm("pack", source, "-o", tmp_path / "a.mill", "--allow-damaged", status=1).stderr
    assert "in/link'" in message and cause in message


def test_a_truncated_shard_is_refused_unless_allowed(wm, tmp_path):
    data = save(layers())
    source = folder_of(tmp_path / "in", {"model.safetensors": data[:-1]})
    message = wm("pack", source, "-o", tmp_path / "a.mill", status=1).stderr
    assert all(
        str(word) in message
        for word in ("model.safetensors", "truncated", len(data), len(data) - 1)
    )
    assert os.listdir(tmp_path) == ["in"]
    round_trip(wm, source, tmp_path, "--allow-damaged")


def test_the_run_ends_with_one_line_or_with_json(wm, tmp_path):
    source = model_in(tmp_path / "in")
    line = wm("pack", source, "-o", tmp_path / "a.mill").stdout
    assert re.fullmatch(r"2 files: 524\.\d kB -> \S+ kB, \S+% saved, \S+ s, \S+ .?B/s\n", line)
    result = wm.json("pack", source, "-o", tmp_path / "b.mill")
    assert result["input_bytes"] == sum(path.stat().st_size for path in source.iterdir())
    assert result["output_bytes"] == (tmp_path / "b.mill").stat().st_size
    assert (result["files"], result["tensors"]) == (2, 4)
    assert wm("pack", source, "-o", tmp_path / "c.mill", "--quiet").stdout == ""


def test_too_little_memory_is_refused_with_what_would_do(wm, tmp_path):
    source = model_in(tmp_path / "in")
    message = wm("pack", source, "-o", tmp_path / "a.mill", "--memory", "1M", status=3).stderr
    needed = re.search(r"at least (\d+) MiB", message)[1]
    round_trip(wm, source, tmp_path, "--memory", f"{needed} MiB")


def test_a_moved_installation_finds_its_plugins_and_recipes(wm, tmp_path):
    install = ["cmake", "--install", wm.build, "--component", "runtime", "--prefix", tmp_path / "a"]
    subprocess.run(install, check=True, capture_output=True)
    (tmp_path / "a").rename(tmp_path / "moved")
    (tmp_path / "link").symlink_to(tmp_path / "moved/bin/weightmill")
    moved = type(wm)()
    moved.program = tmp_path / "link"
    assert moved.json("plugins", "zstd")["library"].startswith(str(tmp_path / "moved"))
    round_trip(moved, model_in(tmp_path / "in"), tmp_path)


@pytest.mark.parametrize("codec", ["zstd", "xz", "brotli"])
def test_a_wrapped_archive_is_known_under_any_name_and_from_a_pipe(wm, tmp_path, codec):
    source = model_in(tmp_path / "in", count=1)
    recipe = recipe_in(tmp_path, "", output=f'writer = "tar"\nwrap = "{codec}"')
    data = round_trip(wm, source, tmp_path, "--recipe", recipe).read_bytes()
    assert wm.json("unpack", "-", "-o", f"{tmp_path}/new/./", input=data)["input_bytes"] == len(
        data
    )
    assert state_of(tmp_path / "new") == state_of(source)


@pytest.mark.parametrize(("recipe", "limit"), [("default", "48M"), ("max", "92M")])
def test_a_limit_with_no_room_for_trials_gets_a_warning_and_the_same_archive(
    wm, tmp_path, recipe, limit
):
    source = folder_of(tmp_path / "in", {"m.safetensors": {"w": weights(0, (2048, 1024))}})
    wm("pack", source, "--recipe", recipe, "-o", tmp_path / "free.mill")
    tight = wm("pack", source, "--recipe", recipe, "-o", tmp_path / "tight.mill", "--memory", limit)
    assert "trials may take" in tight.stderr
    assert (tmp_path / "tight.mill").read_bytes() == (tmp_path / "free.mill").read_bytes()
