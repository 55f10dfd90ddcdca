"""Phonon release archives, against the reference packer's output."""

import io
import json
import os
import tarfile

import numpy as np
import pytest
from containers import members_of, read_tree, stock, write_tree
from format_checks import entry, framed, listed, refusal
from phonon_release import FILES, GOLDEN

MANIFEST = "bps_manifest.json"
SHARD = "model-00001-of-00002.safetensors"
GOLDEN_TAR = stock("zstd", "-d", data=GOLDEN.read_bytes())


def packed(wm, folder, *options):
    out = folder.with_name("out.bps.tar.zst")
    wm("convert", folder, "--recipe", "phonon", "-o", out, "--set", "zstd.level=5", *options)
    return out


def tar_of(members, tar_format=tarfile.PAX_FORMAT):
    """A tar of (name, bytes) and of TarInfo objects with no content."""
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w", format=tar_format) as tar:
        for member in members:
            if isinstance(member, tarfile.TarInfo):
                tar.addfile(member)
            else:
                info = tarfile.TarInfo(member[0])
                info.size, info.mtime = len(member[1]), 1.5
                tar.addfile(info, io.BytesIO(member[1]))
    return out.getvalue()


def special(name, kind):
    info = tarfile.TarInfo(name)
    info.type, info.linkname = kind, "a.txt"
    return info


def edited(change):
    """The golden tar after `change(manifest, the shard's row, members)`."""
    members = members_of(GOLDEN_TAR)
    manifest = json.loads(members.pop(MANIFEST))
    change(manifest, next(row for row in manifest["files"] if row["path"] == SHARD), members)
    return tar_of([(MANIFEST, json.dumps(manifest).encode()), *members.items()])


def saved(tmp_path, tar, compress=lambda tar: stock("zstd", data=tar)):
    path = tmp_path / "in.bps.tar.zst"
    path.write_bytes(compress(tar))
    return path


def unpacked(wm, archive, tmp_path):
    wm("unpack", archive, "-o", tmp_path / "restored")
    return read_tree(tmp_path / "restored")


def test_the_tar_is_the_references_byte_for_byte(wm, tmp_path):
    out = packed(wm, write_tree(tmp_path / "in", FILES), "--set", "phonon.profile=golden")
    assert stock("zstd", "-d", data=out.read_bytes()) == GOLDEN_TAR


def test_the_references_archive_is_restored_verified_and_inspected(wm, tmp_path):
    assert unpacked(wm, GOLDEN, tmp_path) == FILES
    wm("verify", GOLDEN)
    assert listed(wm, GOLDEN)["after_a_hole"]["shape"] == [65]


def test_a_tensor_of_many_pieces_is_stored_plane_after_plane(wm, tmp_path):
    items = np.arange(1_300_001, dtype="<u4")
    header = framed({"w": entry("U32", [items.size], 1, 1 + items.nbytes)}, b"!")
    files = {"model-1.safetensors": header + items.tobytes()}
    out = packed(wm, write_tree(tmp_path / "in", files), "--set", "zstd.level=1")
    member = members_of(stock("zstd", "-d", data=out.read_bytes()))["model-1.safetensors.bps"]
    assert member == header + items.view("u1").reshape(-1, 4).T.tobytes()
    assert unpacked(wm, out, tmp_path) == files


def test_a_shard_that_no_index_lists_is_split_too(wm, tmp_path):
    index = {"weight_map": {"bytes": "model-00002-of-00002.safetensors"}}
    files = {**FILES, "model.safetensors.index.json": json.dumps(index).encode()}
    out = packed(wm, write_tree(tmp_path / "in", files))
    members = members_of(stock("zstd", "-d", data=out.read_bytes()))
    assert members[f"{SHARD}.bps"] == members_of(GOLDEN_TAR)[f"{SHARD}.bps"]


@pytest.mark.parametrize("name", ["weights.bps", MANIFEST, os.fsdecode(b"caf\xe9")])
def test_a_name_that_the_format_cannot_restore_is_refused(wm, tmp_path, name):
    folder = write_tree(tmp_path / "in", {name: b"x"})
    assert "cannot restore" in refusal(wm, folder, "phonon")


def test_a_window_that_installers_cannot_read_is_refused(wm, tmp_path):
    folder = write_tree(tmp_path / "in", {"a": b"x"})
    options = ["--set", "zstd.level=1", "--set", "zstd.window_log=28", "--memory", "16G"]
    assert "window_log" in refusal(wm, folder, "phonon", *options, status=2)


def in_two_frames(tar):
    skippable = bytes.fromhex("502a4d18 02000000 abcd")
    return skippable + stock("zstd", data=tar[:777]) + stock("zstd", data=tar[777:])


GOLDEN_MEMBERS = list(members_of(GOLDEN_TAR).items())
OLDER_FORMAT = "sttg1a-byteplane-tar-zstd-v1"
OTHER_PACKERS = {
    "older name": (edited(lambda top, *_: top.update(release_format=OLDER_FORMAT)),),
    "several frames": (GOLDEN_TAR, in_two_frames),
    "long window": (GOLDEN_TAR, lambda tar: stock("zstd", "--long=29", data=tar)),
    "GNU names": (tar_of(GOLDEN_MEMBERS, tarfile.GNU_FORMAT),),
    "folders": (tar_of([special("a", tarfile.DIRTYPE), *GOLDEN_MEMBERS]),),
    "another order": (tar_of([GOLDEN_MEMBERS[0], *GOLDEN_MEMBERS[:0:-1]]),),
}


@pytest.mark.parametrize("kind", OTHER_PACKERS)
def test_archives_of_other_packers_are_read(wm, tmp_path, kind):
    assert unpacked(wm, saved(tmp_path, *OTHER_PACKERS[kind]), tmp_path) == FILES


@pytest.mark.parametrize("recipe", ["unpack", "default", "safetensors"])
def test_damage_in_a_frame_without_a_checksum_is_caught_by_the_digests(wm, tmp_path, recipe):
    def flip(_, __, members):
        members["model.safetensors"] = members["model.safetensors"][:-1] + b"!"

    archive = saved(tmp_path, edited(flip), lambda tar: stock("zstd", "--no-check", data=tar))
    assert "'model.safetensors': its SHA-256" in refusal(wm, archive, recipe, "--check", "fast")


def with_plan(*plan):
    return edited(lambda _, row, __: row["transform"].update(plan=plan))


def renamed(path):
    def change(_, row, members):
        row["path"] = path
        members[f"{path}.bps"] = members.pop(f"{SHARD}.bps")

    return edited(change)


BROKEN = {
    "first member": tar_of(GOLDEN_MEMBERS[::-1]),
    "not valid JSON": tar_of([(MANIFEST, b"{")]),
    "release_format is 'v2'": edited(lambda top, *_: top.update(release_format="v2")),
    "transform 'xor' is unknown": edited(lambda top, *_: top.update(transform="xor")),
    "no list of files": edited(lambda top, *_: top.pop("files")),
    "twice": edited(lambda top, row, _: top["files"].append(row)),
    "no original_bytes": edited(lambda _, row, __: row.pop("original_bytes")),
    "not a whole number": edited(lambda _, row, __: row.update(original_bytes=-1)),
    "hex digits": edited(lambda _, row, __: row.update(original_sha256="00")),
    "SHA-256": edited(lambda _, row, __: row.update(original_sha256="0" * 64)),
    "base is": edited(lambda _, row, __: row["transform"].update(base=2**63)),
    "out of order": with_plan([4, 8, 2], [6, 10, 2]),
    "truncated before packing": with_plan([0, 2**64 - 2, 2]),
    "itemsize of 0": with_plan([0, 8, 0]),
    "part of an item": with_plan([0, 7, 2]),
    "[start, end, itemsize]": with_plan([0, 8]),
    "'a.txt' is missing": edited(lambda _, __, members: members.pop("a.txt")),
    "'a.txt' has 1 bytes": edited(lambda _, __, members: members.update({"a.txt": b"x"})),
    "'extra' is not in": tar_of([*GOLDEN_MEMBERS, ("extra", b"")]),
    "'empty' appears twice": tar_of([*GOLDEN_MEMBERS, ("empty", b"")]),
    "'soft' is not a regular file": tar_of([*GOLDEN_MEMBERS, special("soft", tarfile.SYMTYPE)]),
    "'hard' is not a regular file": tar_of([*GOLDEN_MEMBERS, special("hard", tarfile.LNKTYPE)]),
    "../escape": renamed("../escape"),
    "truncated": GOLDEN_TAR[:6000],
}


@pytest.mark.parametrize("message", BROKEN)
def test_each_broken_rule_has_its_own_message(wm, tmp_path, message):
    assert message in refusal(wm, saved(tmp_path, BROKEN[message]), "unpack")


def test_a_cut_frame_is_truncated(wm, tmp_path):
    cut = saved(tmp_path, GOLDEN_TAR, lambda tar: stock("zstd", data=tar)[:-1])
    assert "truncated" in refusal(wm, cut, "unpack")


def test_two_archives_that_were_joined_do_not_pass_for_the_first(wm, tmp_path):
    assert "follows the end of its tar" in refusal(wm, saved(tmp_path, GOLDEN_TAR * 2))
    assert unpacked(wm, saved(tmp_path, GOLDEN_TAR + bytes(30_000)), tmp_path) == FILES
