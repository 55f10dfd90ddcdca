"""--preserve: links, modes and times."""

import hashlib
import os
import struct

import pytest
from mill_files import archive_of, layout, listing, record, sized, varints
from models import folder_of, layers, noise, state_of
from safetensors.numpy import save
from trees import seen_through_links, traits_of


@pytest.fixture
def cache(tmp_path):
    """As huggingface_hub lays it out."""
    files = {"model.safetensors": save(layers()), "sub/tokenizer.json": noise(3000)}
    top = folder_of(tmp_path / "models--a--b", {"refs/main": b"0123"})
    for name, data in files.items():
        blob = hashlib.sha256(data).hexdigest()
        folder_of(top, {f"blobs/{blob}": data})
        link = top / "snapshots" / "0123" / name
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(os.path.relpath(top / "blobs" / blob, link.parent))
    (top / "latest").symlink_to("snapshots/0123")
    (top / "empty").mkdir(mode=0o700)
    (top / "refs" / "main").chmod(0o440)
    for i, path in enumerate([top, *top.rglob("*")]):
        os.utime(path, ns=(0, 1_600_000_000_123_456_789 + i), follow_symlinks=False)
    return top


def test_a_cache_comes_back_as_it_was(wm, cache, tmp_path):
    archive = tmp_path / "a.mill"
    done = wm("pack", cache, "--preserve", "-o", archive)
    assert "link" not in done.stderr
    wm("convert", archive, "--recipe", "max", "-o", tmp_path / "b.mill")
    for i, source in enumerate([archive, "-", tmp_path / "b.mill"]):
        wm("unpack", source, "-o", tmp_path / str(i), input=archive.read_bytes())
        assert traits_of(tmp_path / str(i)) == traits_of(cache)
        assert state_of(tmp_path / str(i)) == state_of(cache)
    assert wm.json("verify", archive, "--against", cache)["safe_to_delete"]
    assert wm.tensors(archive) == wm.tensors(cache)


def test_without_the_flag_links_become_files_and_the_saving_is_true(wm, cache, tmp_path):
    done = wm("pack", cache, "-o", tmp_path / "a.mill")
    assert "--preserve" in done.stderr
    on_disk = sum(p.stat().st_size for p in cache.rglob("*") if p.is_file() and not p.is_symlink())
    assert wm.json("pack", cache, "-o", tmp_path / "b.mill")["input_bytes"] == on_disk
    wm("unpack", tmp_path / "a.mill", "-o", tmp_path / "out")
    assert not any(path.is_symlink() for path in (tmp_path / "out").rglob("*"))


def test_a_link_whose_target_is_not_there_becomes_a_file(wm, cache, tmp_path):
    snapshot = cache / "snapshots" / "0123"
    assert (
        "warning: 2 links" in wm("pack", snapshot, "--preserve", "-o", tmp_path / "a.mill").stderr
    )
    wm("unpack", tmp_path / "a.mill", "-o", tmp_path / "a")
    wm("pack", cache, "--preserve", "-o", tmp_path / "b.mill")
    wm("unpack", tmp_path / "b.mill", "-o", tmp_path / "b", "--include", "snapshots")
    for restored in tmp_path / "a", tmp_path / "b" / "snapshots" / "0123":
        assert state_of(restored) == state_of(snapshot)
        assert not any(path.is_symlink() for path in restored.rglob("*"))


def test_an_absolute_link_into_the_input_stays_in_the_copy(wm, tmp_path):
    source = folder_of(tmp_path / "in", {"d/a": b"data"})
    (source / "b").symlink_to(source / "d" / "a")
    wm("pack", source, "--preserve", "-o", tmp_path / "a.mill")
    wm("unpack", tmp_path / "a.mill", "-o", tmp_path / "out")
    assert os.readlink(tmp_path / "out" / "b") == "d/a"


def test_links_are_restored_into_a_folder_that_exists(wm, cache, tmp_path):
    wm("pack", cache, "--preserve", "-o", tmp_path / "a.mill")
    out = folder_of(tmp_path / "out", {"mine": b"kept"})
    wm("unpack", tmp_path / "a.mill", "-o", out)
    wm("unpack", tmp_path / "a.mill", "-o", out, status=2)
    wm("unpack", tmp_path / "a.mill", "-o", out, "--force")
    assert os.readlink(out / "latest") == "snapshots/0123"
    (out / "mine").unlink()
    assert state_of(out) == state_of(cache)


@pytest.mark.parametrize(
    "links",
    [
        {b"d": b"../outside"},
        {b"d": b"OUTSIDE"},
        {b"d/f": b"../../outside/f"},
        {b"d": b"e/..", b"e": b"."},
        {b"d": b"e", b"e": b"d"},
        {b"d": b"e/../../outside"},
        {b"d/f": b"../e/f"},
    ],
    ids=["up", "absolute", "file", "through a link", "loop", "down and up", "other bytes"],
)
def test_no_link_of_an_archive_leads_a_write_or_a_reader_astray(wm, tmp_path, links):
    outside = folder_of(tmp_path / "outside", {"f": b"mine"})
    before = traits_of(outside)
    rows = [
        sized(path) + varints(0o755) + struct.pack("<q", 0)
        + sized(links.get(path, b"").replace(b"OUTSIDE", bytes(outside)))
        for path in (b"", b"d", b"d/f", b"e", b"e/f")
    ]  # fmt: skip
    start = layout([(b"d/f", 1), (b"e/f", 1)], more={4: listing(rows)})
    records = [(0, 0, 1, record(b"x")), (1, 0, 1, record(b"y"))]
    archive = archive_of(start, [b"x", b"y"], records)
    (tmp_path / "a.mill").write_bytes(archive)
    wm("unpack", tmp_path / "a.mill", "-o", tmp_path / "out")
    piped = wm("unpack", "-", "-o", tmp_path / "out2", input=archive, status=None)
    assert piped.returncode == 0 or "would lead to other bytes" in piped.stderr
    assert (tmp_path / "out2").exists() == (piped.returncode == 0)
    for out in filter(os.path.exists, [tmp_path / "out", tmp_path / "out2"]):
        assert [(out / name).read_bytes() for name in ("d/f", "e/f")] == [b"x", b"y"]
        assert not any(path.is_symlink() for path in out.rglob("*"))
    assert traits_of(outside) == before and (outside / "f").read_bytes() == b"mine"


def test_a_link_may_lead_to_another_volume(wm, cache, tmp_path):
    wm("pack", cache, "--preserve", "--volume-size", "16K", "-o", tmp_path / "v.mill")
    volumes = list(tmp_path.glob("v-*"))
    wm("unpack", *volumes, "-o", tmp_path / "out")
    assert len(volumes) > 3 and traits_of(tmp_path / "out") == traits_of(cache)


@pytest.mark.parametrize("order", [(1, 2), (2, 1)])
def test_shares_do_not_fall_out_over_a_link_to_a_folder(wm, tmp_path, order):
    # The first share gets link/b with its target, and the second link/a without.
    source = folder_of(tmp_path / "in", {"d/a": noise(9000), "d/b": noise(4000), "e": noise(4000)})
    (source / "link").symlink_to("d")
    wm("pack", source, "--preserve", "-o", tmp_path / "a.mill")
    for part in order:
        wm("unpack", tmp_path / "a.mill", "-o", tmp_path / "out", "--part", f"{part}/2")
    assert seen_through_links(tmp_path / "out") == seen_through_links(source)


def test_a_rerun_keeps_no_volume_with_other_links_modes_or_times(wm, cache, tmp_path):
    pack = ["pack", cache, "--volume-size", "1M", "-o", tmp_path / "v.mill"]
    wm(*pack)
    for i in range(2):
        assert "--force" in wm(*pack, "--preserve", status=2).stderr
        wm(*pack, "--preserve", "--force")
        assert "kept" in wm(*pack, "--preserve").stderr
        wm("unpack", *tmp_path.glob("v-*"), "-o", tmp_path / str(i))
        assert traits_of(tmp_path / str(i)) == traits_of(cache)
        (cache / "refs" / "main").chmod(0o400)


@pytest.mark.parametrize(("paths", "status"), [((b"", b"f"), 0), ((b"f", b"f"), 1)])
def test_a_path_that_is_preserved_twice_is_damage(wm, paths, status):
    rows = [sized(path) + varints(0o755) + bytes(8) + sized(b"") for path in paths]
    start = layout([(b"f", 1)], more={4: listing(rows)})
    archive = archive_of(start, [b"x"], [(0, 0, 1, record(b"x"))])
    done = wm("verify", "-", input=archive, status=status)
    assert ("preserved twice" in done.stderr) == bool(status)


def test_an_export_does_not_take_the_flag(wm, cache, tmp_path):
    done = wm("convert", cache, "--preserve", "-o", tmp_path / "a.safetensors", status=2)
    assert "--preserve" in done.stderr


def test_a_link_that_no_archive_can_hold_is_refused(wm, tmp_path):
    source = folder_of(tmp_path / "in", {"a": b"1"})
    (source / "b").symlink_to("./" * 2010 + "a")
    done = wm("pack", source, "--preserve", "-o", tmp_path / "a.mill", status=1)
    assert "'b'" in done.stderr and "past the limit of 4000" in done.stderr
    assert os.listdir(tmp_path) == ["in"]


def test_shares_keep_private_folders_private(wm, tmp_path):
    source = folder_of(tmp_path / "in", {"a": noise(900), "sub/b": noise(800, 1)})
    for folder in (source, source / "sub"):
        folder.chmod(0o700)
    wm("pack", source, "--preserve", "-o", tmp_path / "a.mill")
    for part in ("1/2", "2/2"):
        wm("unpack", tmp_path / "a.mill", "--part", part, "-o", tmp_path / "out")
    assert [(tmp_path / name).stat().st_mode & 0o777 for name in ("out", "out/sub")] == [0o700] * 2
