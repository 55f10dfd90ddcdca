"""Outputs that workers write side by side, and that a large job keeps out of the page cache."""

import ctypes
import itertools
import mmap
import os
import resource

import numpy as np
import pytest
from models import folder_of, noise, recipe_in, state_of, weights
from safetensors.numpy import save
from test_faults import leftovers, with_fault

MIB = 1 << 20
# A job of over a quarter of the memory is large, and one thread leaves room to write it directly.
LARGE = ("--memory", "80M", "--threads", "1")


@pytest.fixture(scope="module")
def model(wm, tmp_path_factory):
    """More than one pack of records, in files that end on a stripe, within one, and before any."""
    folder = tmp_path_factory.mktemp("cores")
    tensors = {f"large{i}": weights(i, (1100, 1000)) for i in range(2)}
    tensors |= {f"small{i}": weights(i, (100, 90 + i)) for i in range(20)}
    files = {"a": noise(8 * MIB, 1), "b": noise(13 * MIB + 77, 2), "c.safetensors": save(tensors)}
    folder_of(folder / "in", files | {"empty": b""})
    wm("pack", folder / "in", "-o", folder / "a.mill", "--threads", "3")
    return folder


def test_an_archive_is_the_same_whoever_writes_its_records(wm, model, tmp_path):
    expected = (model / "a.mill").read_bytes()
    for options in (LARGE, ("--threads", "1"), ("--threads", "8")):
        wm("pack", model / "in", "-o", tmp_path / "a.mill", "--force", *options)
        assert (tmp_path / "a.mill").read_bytes() == expected
    assert wm("pack", model / "in", "-o", "-", binary=True).stdout == expected


@pytest.mark.parametrize("options", [LARGE, ("--threads", "8"), ("--memory", "24M")])
def test_files_are_restored_in_place(wm, model, tmp_path, options):
    wm("unpack", model / "a.mill", "-o", tmp_path / "out", *options)
    assert state_of(tmp_path / "out") == state_of(model / "in")


def test_many_files_are_restored_with_few_descriptors(wm, tmp_path):
    folder_of(tmp_path / "in", {f"{i}": noise(3000, i) for i in range(100)})
    wm("pack", tmp_path / "in", "--recipe", recipe_in(tmp_path, ""), "-o", tmp_path / "a.mill")

    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (20, 20))

    wm("unpack", tmp_path / "a.mill", "-o", tmp_path / "out", "--threads", "32", preexec_fn=limit)
    assert state_of(tmp_path / "out") == state_of(tmp_path / "in")


def cached_bytes(path):
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as mapped:
        pages = np.zeros(-(-len(mapped) // mmap.PAGESIZE), np.uint8)
        address = np.frombuffer(mapped, np.uint8).ctypes.data
        arguments = ctypes.c_void_p(address), ctypes.c_size_t(len(mapped)), pages.ctypes
        assert ctypes.CDLL(None).mincore(*arguments) == 0
    return int((pages & 1).sum()) * mmap.PAGESIZE


def test_only_a_large_job_leaves_nothing_in_the_page_cache(wm, tmp_path):
    source = folder_of(tmp_path / "in", {"a": noise(24 * MIB)}) / "a"
    with source.open("rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    if cached_bytes(source) != 0:
        pytest.skip("this file system keeps its pages")
    for name, options in (("small", ()), ("large", LARGE), ("tight", ("--memory", "48M"))):
        archive, out = tmp_path / f"{name}.mill", tmp_path / name
        wm("pack", source, "--recipe", recipe_in(tmp_path, ""), "-o", archive, *options)
        shares = [cached_bytes(path) / (24 * MIB) for path in (source, archive)]
        wm("unpack", archive, "-o", out, *options)
        shares.append(cached_bytes(out / "a") / (24 * MIB))
        assert max(shares) < 0.25 if options else min(shares) > 0.75, (name, shares)


@pytest.mark.parametrize(
    ("command", "options"),
    [("pack in", LARGE), ("pack in", ("--threads", "4")), ("unpack a.mill", LARGE)],
)
def test_a_write_that_fails_on_any_thread_fails_the_job(wm, model, tmp_path, command, options):
    out = tmp_path / "out"
    for at in (3**power for power in itertools.count(1)):
        env = with_fault(wm, "fail", at)
        done = wm(*command.split(), "-o", out, *options, cwd=model, env=env, status=None)
        if "fault in" not in done.stderr:
            break
        assert done.returncode == 3 and "Input/output error" in done.stderr
        assert not out.exists() and not leftovers(tmp_path)
    # The shim cuts each write short, to a size that a direct write cannot have.
    assert at > 9 and done.returncode == 0
    wm("verify", out, "--against", model / "in")


@pytest.mark.parametrize("command", ["pack in", "unpack a.mill"])
def test_a_file_system_may_refuse_direct_writes_and_allocation(wm, model, tmp_path, command):
    env = with_fault(wm, "none", 0) | {"FAULT_PLAIN_WRITES": "1"}
    wm(*command.split(), "-o", tmp_path / "out", *LARGE, cwd=model, env=env)
    wm("verify", tmp_path / "out", "--against", model / "in")


def test_a_failure_that_only_an_early_sync_reports_fails_the_job(wm, tmp_path):
    """With too little memory for direct writes, a large job waits for the disk as it goes."""
    with (tmp_path / "zeros").open("wb") as zeros:
        zeros.truncate(65 * MIB)
    pack = ["pack", "zeros", "--recipe", recipe_in(tmp_path, ""), "--check", "fast", "--rm"]
    env = with_fault(wm, "fail", 1) | {"FAULT_CALL": "sync_file_range"}
    done = wm(*pack, "--memory", "48M", cwd=tmp_path, env=env, status=3)
    assert "cannot sync 'zeros.mill': Input/output error" in done.stderr
    assert sorted(os.listdir(tmp_path)) == ["recipe.toml", "zeros"]
