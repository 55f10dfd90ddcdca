"""What programs find in a mounted archive is what was packed, or EIO."""

import contextlib
import errno
import json
import mmap
import os
import random
import re
import shutil
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from models import flip, folder_of, layers, model_in, noise, shards_in, state_of, weights
from mounts import is_mounted, mounted, needs_fuse
from safetensors import safe_open
from safetensors.numpy import load_file

MODEL = "model.safetensors"


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    tensors = {"big": weights(0, (3000, 1024)), **layers(1, 8, (512, 384))}
    tensors |= {f"small.{i}": weights(i % 40, (600 + i % 40,)) for i in range(120)}
    files = {MODEL: tensors, "config.json": b"{}", "empty": b"", "a/b/größe 1": noise(70_001)}
    files |= {f"many/{'x' * (i % 90)}{i}": b"%d" % i for i in range(200)}
    folder = folder_of(tmp_path_factory.mktemp("source"), files | {"run.sh": b"#!/bin/sh\necho hi"})
    (folder / "run.sh").chmod(0o755)
    (folder / "nothing").mkdir()
    return folder


@pytest.fixture(scope="module")
def archive(wm, source, tmp_path_factory):
    path = tmp_path_factory.mktemp("archive") / "model.mill"
    wm("pack", source, "-o", path)
    return path


def steps_in(folder, count):
    """Models that each differ a little from the last."""
    tensors = layers()
    for step in range(count):
        for values in tensors.values():
            values.view(np.uint16)[step::7] += 1
        yield folder_of(folder / f"step-{step}", {MODEL: tensors})


@needs_fuse
def test_the_folder_is_the_one_that_was_packed_and_takes_no_change(wm, source, archive, tmp_path):
    folder = tmp_path / "here"
    with mounted(wm, folder, archive) as mount:
        assert state_of(folder) == state_of(source)
        assert {row["path"]: row["size"] for row in mount.files} == {
            str(path.relative_to(source)): path.stat().st_size
            for path in source.rglob("*")
            if path.is_file()
        }
        assert subprocess.check_output(folder / "run.sh") == b"hi\n"
        assert not (folder / "absent").exists()
        for change in ((folder / "new").touch, (folder / "empty").unlink, (folder / "d").mkdir):
            with pytest.raises(OSError) as raised:
                change()
            assert raised.value.errno == errno.EROFS
    assert not folder.exists()


@needs_fuse
def test_a_mapping_gives_the_tensors(wm, source, archive, tmp_path):
    with mounted(wm, tmp_path, archive), safe_open(tmp_path / MODEL, "np") as ours:
        for name, values in reversed(load_file(source / MODEL).items()):
            assert ours.get_tensor(name).tobytes() == values.tobytes()
    assert tmp_path.exists()


@needs_fuse
@pytest.mark.parametrize("flags", [("--memory", "22M", "-j", 8), ("-j", 4)])
def test_readers_that_jump_about_at_once_get_their_bytes(wm, source, archive, tmp_path, flags):
    expected = (source / MODEL).read_bytes()

    def read_about(seed):
        """O_DIRECT takes each read past the kernel's cache."""
        dice, buffer = random.Random(seed), mmap.mmap(-1, 3 << 20)
        with open(os.open(tmp_path / MODEL, os.O_RDONLY | os.O_DIRECT), "rb", 0) as file:
            for _ in range(12):
                offset, size = dice.randrange(len(expected) + 9), 1 << dice.randrange(22)
                count = os.preadv(file.fileno(), [memoryview(buffer)[:size]], offset)
                assert buffer[:count] == expected[offset : offset + size]

    with mounted(wm, tmp_path, archive, *flags), ThreadPoolExecutor(6) as pool:
        list(pool.map(read_about, range(6)))


@needs_fuse
def test_damage_is_eio_in_its_tensor_alone_and_is_named(wm, source, archive, tmp_path):
    damaged = shutil.copy(archive, tmp_path / "damaged.mill")
    flip(damaged, damaged.stat().st_size // 3)
    expected, lost = (source / MODEL).read_bytes(), []
    with mounted(wm, tmp_path / "m", damaged, "--quiet") as mount:
        with open(tmp_path / "m" / MODEL, "rb", 0) as file:
            for offset in range(0, len(expected), 1 << 18):
                try:
                    assert os.pread(file.fileno(), 4096, offset) == expected[offset:][:4096]
                except OSError as error:
                    assert error.errno == errno.EIO
                    lost.append(offset)
        status, messages = mount.stop()
    [big] = [row for row in wm.tensors(source) if row["name"] == "big"]
    assert lost and lost[-1] - lost[0] < big["raw_size_bytes"] / 2
    assert status != 0 and messages.count("tensor 'big'") == 1


@needs_fuse
def test_an_archive_that_is_overwritten_gives_eio_and_one_that_is_replaced_goes_on(wm, tmp_path):
    for seed in (0, 1):
        source = model_in(tmp_path / f"{seed}", seed)
        wm("pack", source, "-o", tmp_path / f"{seed}.mill", "--recipe", "store")
    overwritten = shutil.copy(tmp_path / "0.mill", tmp_path / "overwritten.mill")
    os.utime(overwritten, (0, 0))
    with mounted(wm, tmp_path / "m", overwritten) as mount:
        shutil.copyfile(tmp_path / "1.mill", overwritten)
        with pytest.raises(OSError, match="Input/output"):
            (tmp_path / "m" / MODEL).read_bytes()
        subprocess.run(["fusermount3", "-u", tmp_path / "m"], check=True)
        status, messages = mount.wait()
        assert status == 1 and "overwritten.mill" in messages
    with mounted(wm, tmp_path / "m", tmp_path / "0.mill"):
        os.replace(tmp_path / "1.mill", tmp_path / "0.mill")
        assert state_of(tmp_path / "m") == state_of(tmp_path / "0")


@needs_fuse
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_unmounts_while_a_file_is_open(wm, archive, tmp_path, number):
    if number == signal.SIGKILL and os.geteuid() != 0:
        pytest.skip("older releases of fusermount3 clear up only for root")
    with mounted(wm, tmp_path, archive) as mount:
        file = os.open(tmp_path / MODEL, os.O_RDONLY)
        os.read(file, 8)
        assert mount.stop(number) == (-number if number == signal.SIGKILL else 0, "")
        deadline = time.monotonic() + 30
        while number == signal.SIGKILL and is_mounted(tmp_path) and time.monotonic() < deadline:
            time.sleep(0.01)
        assert not is_mounted(tmp_path)
        with pytest.raises(OSError):
            os.pread(file, 8, 8 << 20)
        with contextlib.suppress(OSError):
            os.close(file)


@needs_fuse
def test_volumes_share_the_top_and_archives_that_clash_get_folders(wm, tmp_path):
    shards, other = shards_in(tmp_path / "shards"), folder_of(tmp_path / "o", {"extra": b"1"})
    wm("pack", shards, "-o", tmp_path / "set-1.5b.mill", "--volume-size", "150K")
    volumes = sorted(tmp_path.glob("set-*"))
    assert len(volumes) > 1
    wm("pack", other, "-o", tmp_path / "other.mill")
    with mounted(wm, tmp_path / "m", *volumes, tmp_path / "other.mill"):
        assert state_of(tmp_path / "m") == state_of(shards) | state_of(other)

    twins = [tmp_path / "x/model.mill", tmp_path / "y/model.mill"]
    for seed, twin in enumerate(twins):
        twin.parent.mkdir()
        wm("pack", model_in(tmp_path / f"{seed}", seed), "-o", twin)
    with mounted(wm, tmp_path / "m", *twins, *volumes):
        assert {path.name: state_of(path) for path in (tmp_path / "m").iterdir()} == {
            "model": state_of(tmp_path / "0"),
            "model-2": state_of(tmp_path / "1"),
            "set-1.5b": state_of(shards),
        }


@needs_fuse
def test_a_solid_archive_and_a_plain_folder_mount_too(wm, tmp_path):
    source = model_in(tmp_path / "source")
    wm("pack", source, "-o", tmp_path / "a.bps.tar.zst")
    for given in (tmp_path / "a.bps.tar.zst", source):
        with mounted(wm, tmp_path / "m", given):
            assert state_of(tmp_path / "m") == state_of(source)


@needs_fuse
def test_a_delta_needs_its_base_and_a_wrong_one_gives_eio(wm, tmp_path):
    (base, source), delta = steps_in(tmp_path, 2), tmp_path / "delta.mill"
    wm("pack", source, "--base", base, "-o", delta)
    assert "--base" in wm("mount", delta, tmp_path / "m", status=2).stderr
    with mounted(wm, tmp_path / "m", delta, "--base", base):
        assert state_of(tmp_path / "m") == state_of(source)
    with mounted(wm, tmp_path / "m", delta, "--base", model_in(tmp_path / "wrong", 1)) as mount:
        with pytest.raises(OSError, match="Input/output"):
            (tmp_path / "m" / MODEL).read_bytes()
        assert "wrong base" in mount.stop()[1]


@needs_fuse
def test_a_family_has_a_folder_for_each_archive_that_can_be_read(wm, tmp_path):
    family, point, steps = tmp_path / "run", tmp_path / "m", list(steps_in(tmp_path, 3))
    for step in steps:
        wm("pack", step, "--family", family, "-o", family / f"{step.name}.mill")
    assert (family / "step-2.mill").stat().st_size < (family / "step-0.mill").stat().st_size / 2
    wm("pack", folder_of(tmp_path / "other", {"a": b"1"}), "-o", family / "other.mill")
    (family / "notes.txt").write_text("no archive")
    with mounted(wm, point, family):
        assert {path.name: state_of(path) for path in point.iterdir()} == {
            source.name: state_of(source) for source in [*steps, tmp_path / "other"]
        }
    moved = shutil.copy(family / "step-2.mill", tmp_path)
    assert "--family" in wm("mount", moved, point, status=2).stderr
    for arguments in ([family / "step-2.mill"], [moved, "--family", family]):
        with mounted(wm, point, *arguments):
            assert state_of(point) == state_of(steps[2])

    os.truncate(family / "step-0.mill", 100_000)
    with mounted(wm, point, family, "--quiet") as mount:
        assert os.listdir(point) == ["other"]
        messages = mount.stop()[1]
    assert all(f"left out '{step.name}.mill'" in messages for step in steps)


@needs_fuse
def test_preserved_links_modes_and_times_show(wm, tmp_path):
    source = folder_of(tmp_path / "source", {"blobs/a": noise(5000), "snapshot/secret": b"2"})
    (source / "snapshot/weights").symlink_to("../blobs/a")
    (source / "latest").symlink_to("snapshot")
    (source / "snapshot/secret").chmod(0o600)
    os.utime(source / "blobs", ns=(0, 1_234_567_890_123_456_789))
    wm("pack", source, "--preserve", "-o", tmp_path / "a.mill")

    def traits(folder):
        statuses = {path: path.lstat() for path in folder.rglob("*")}
        return {
            path.relative_to(folder): (
                its.st_mode,
                its.st_mtime_ns,
                path.is_symlink() and path.readlink(),
            )
            for path, its in statuses.items()
        }

    with mounted(wm, tmp_path / "m", tmp_path / "a.mill") as mount:
        assert traits(mount.folder) == traits(source)
        assert (mount.folder / "latest/weights").read_bytes() == noise(5000)


def test_mistakes_are_named_and_leave_nothing(wm, archive, tmp_path):
    folder_of(tmp_path, {"full/file": b"1", "cut.mill": archive.read_bytes()[:100_000]})
    before = state_of(tmp_path)
    for arguments, status, words in [
        ([archive], 2, "the folder to mount it on"),
        ([archive, "full"], 2, "not empty"),
        ([archive, "full/file"], 2, "not a folder"),
        (["absent.mill", "m"], None, "'absent.mill'"),
        (["cut.mill", "m"], 1, "'cut.mill'"),
        ([archive, "m", "--memory", "1M"], 3, "raise it with --memory"),
    ]:
        done = wm("mount", *arguments, status=status, cwd=tmp_path)
        assert done.returncode != 0 and words in done.stderr
    assert state_of(tmp_path) == before


def test_without_libfuse_only_mount_fails_and_says_what_to_install(wm, archive, tmp_path):
    for binary in (wm.program, wm.build / "lib/libweightmill.so"):
        assert not re.search(r"NEEDED.*fuse", subprocess.getoutput(f"objdump -p '{binary}'"))
    broken = folder_of(tmp_path / "lib", {"libfuse3.so.3": b"", "libfuse3.so.4": b""})
    env = {"LD_LIBRARY_PATH": str(broken)}
    wm("list", archive, env=env)
    done = wm("mount", archive, tmp_path / "m", status=3, env=env)
    assert "install the package fuse3" in done.stderr and not (tmp_path / "m").exists()


@needs_fuse
def test_a_mount_is_no_copy_of_what_it_shows(wm, source, archive, tmp_path):
    with mounted(wm, tmp_path / "shown", archive):
        (tmp_path / "link").symlink_to("shown")
        for copy in ("shown", "link"):
            done = wm("verify", tmp_path / copy, "--against", archive, "--json")
            assert json.loads(done.stdout)["safe_to_delete"] is False
            assert "lies in a mount" in done.stderr
        assert not wm.json("verify", archive, "--against", tmp_path / "shown")["safe_to_delete"]
        assert wm.json("verify", archive, "--against", source)["safe_to_delete"]


@needs_fuse
def test_rm_spares_an_archive_whose_mount_is_the_base(wm, tmp_path):
    first, second = steps_in(tmp_path, 2)
    wm("pack", first, "-o", second / "base.mill")
    before = state_of(second)
    with mounted(wm, tmp_path / "shown", second / "base.mill"):
        flags = ("--base", tmp_path / "shown", "--rm", "-o", tmp_path / "a.mill")
        assert "lies in a mount" in wm("pack", second, *flags, status=2).stderr
    assert state_of(second) == before


@needs_fuse
def test_force_spares_an_archive_whose_mount_is_the_base(wm, tmp_path):
    first, second = steps_in(tmp_path, 2)
    wm("pack", first, "-o", tmp_path / "a.mill")
    with mounted(wm, tmp_path / "shown", tmp_path / "a.mill"):
        flags = ("--base", tmp_path / "shown", "--force", "-o", tmp_path / "a.mill")
        assert "lies in a mount" in wm("pack", second, *flags, status=2).stderr
    wm("verify", tmp_path / "a.mill", "--against", first)
