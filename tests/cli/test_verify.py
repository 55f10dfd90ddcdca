"""Proving that an archive is whole, and saving what is left of one that is not."""

import hashlib
import json
import os

import pytest
from models import flip, folder_of, layers, model_in, noise, shards_in, state_of, weights


@pytest.fixture
def source(tmp_path):
    return shards_in(tmp_path / "in")


@pytest.fixture
def archive(wm, source, tmp_path):
    """Stored, so that a tensor's bytes can be found in it."""
    wm("pack", source, "-o", tmp_path / "a.mill", "--recipe", "store")
    return tmp_path / "a.mill"


def place_of(archive, shard):
    return archive.read_bytes().index(weights([0, shard]).tobytes()) + 1000


@pytest.mark.parametrize("check", ["full", "fast"])
@pytest.mark.parametrize("piped", [False, True])
def test_a_flipped_bit_names_its_file_and_tensor(wm, archive, tmp_path, check, piped):
    flip(archive, place_of(archive, 2))
    name, data = ("-", archive.read_bytes()) if piped else (archive, None)
    done = wm("unpack", name, "-o", tmp_path / "out", "--check", check, input=data, status=1)
    assert "file 'shard-2.safetensors', tensor 'w2'" in done.stderr and "checksum" in done.stderr
    assert sorted(os.listdir(tmp_path)) == ["a.mill", "in"]


def test_verify_names_every_damaged_file(wm, archive):
    assert wm.json("verify", archive)["digests"] == 5
    flip(archive, place_of(archive, 0))
    flip(archive, place_of(archive, 3))
    failures = wm.json("verify", archive, status=1)["failures"]
    assert [failure["name"] for failure in failures] == [
        "shard-0.safetensors",
        "shard-3.safetensors",
    ]


def test_verify_against_names_every_difference(wm, source, archive):
    assert "identical" in wm("verify", archive, "--against", source).stdout
    flip(source / "shard-1.safetensors", 5000)
    (source / "shard-2.safetensors").unlink()
    folder_of(source, {"config.json": b"{ }", "extra": b""})
    failures = wm.json("verify", archive, "--against", source, status=1)["failures"]
    causes = {failure["name"]: failure["cause"] for failure in failures}
    assert causes.keys() == {"config.json", "extra", "shard-1.safetensors", "shard-2.safetensors"}
    assert "tensor 'w1': differs from the source at byte 5000" in causes["shard-1.safetensors"]


def test_an_archive_of_several_inputs_is_verified_against_them_all(wm, tmp_path):
    sources = [model_in(tmp_path / "text", 1), model_in(tmp_path / "image", 2), tmp_path / "notes"]
    sources[2].write_text("notes")
    archive = tmp_path / "a.mill"
    wm("pack", *sources, "-o", archive)
    against = [word for source in sources for word in ("--against", source)]
    assert "identical" in wm("verify", archive, *against).stdout
    failures = wm.json("verify", archive, *against[:4], status=1)["failures"]
    assert [failure["name"] for failure in failures] == ["notes"]


def test_a_proof_of_nothing_is_refused(wm, source, archive):
    for path in archive, source:
        assert "the input itself" in wm("verify", path, "--against", path, status=2).stderr
    done = wm("verify", archive, "--against", source, "--exclude", "*", status=2)
    assert "nothing to verify" in done.stderr


@pytest.mark.parametrize("data", [b"", b"weightmill", b"<html>404</html>"])
def test_no_share_of_a_ruined_volume_passes(wm, source, data):
    for flags in [], ["--against", source]:
        for share in "1/3", "2/3":
            wm("verify", "-", "--part", share, *flags, input=data, status=1)


def test_a_named_file_is_left_out_like_any_other(wm, source, tmp_path):
    files = [source / "shard-0.safetensors", source / "shard-1.safetensors"]
    assert wm.json("pack", *files, "-o", tmp_path / "a", "--exclude", "*-1.*")["files"] == 1
    wm("verify", tmp_path / "a", "--against", files[0], "--against", files[1], "--exclude", "*-1.*")


def test_a_share_says_that_it_is_one(wm, source, archive):
    (source / "extra").write_text("in no share")
    done = wm("verify", archive, "--against", source, "--part", "2/2")
    assert done.stdout.startswith("OK for share 2 of 2 alone")
    done = wm("verify", archive, "--against", source, "--part", "1/1", status=1)
    assert "only in the source" in done.stderr
    assert wm.json("verify", source, "--part", "6/6")["files"] == 1


@pytest.mark.parametrize("glob", ["b/sub/*", "b/sub/x", "b"])
def test_a_glob_leaves_the_same_out_of_an_archive_and_of_its_folders(wm, tmp_path, glob):
    folders = [folder_of(tmp_path / name, {"sub/x": b"x", "y": b"y"}) for name in "ab"]
    against = ["--against", folders[0], "--against", folders[1], "--exclude", glob]
    left = 2 if glob == "b" else 3
    assert wm.json("pack", *folders, "-o", tmp_path / "some", "--exclude", glob)["files"] == left
    wm("pack", *folders, "-o", tmp_path / "all")
    for archive in "some", "all":
        assert wm.json("verify", tmp_path / archive, *against)["files"] == left


def test_verify_refuses_a_file_that_nothing_vouches_for(wm, source):
    assert "nothing to verify" in wm("verify", source / "config.json", status=1).stderr


@pytest.mark.parametrize("name", ["in", "a.mill"])
def test_a_manifest_is_checked_tensor_by_tensor(wm, archive, tmp_path, name):
    digests = {f"w{i}": hashlib.sha256(weights([0, i]).tobytes()).hexdigest() for i in range(3)}
    manifest = tmp_path / "NATIVE_MANIFEST.json"

    def verify(rows, status):
        tensors = [{"name": key, "sha256": value, "shape": [1]} for key, value in rows.items()]
        manifest.write_text(json.dumps({"model": {"name": 1}, "tensors": tensors}), "utf-8-sig")
        return wm.json("verify", tmp_path / name, "--manifest", manifest, status=status)

    assert verify(digests, 0)["tensors"] == 3
    wrong = verify(digests | {"w0": "0" * 64, "w2": digests["w1"], "absent": "0" * 64}, 1)
    assert {failure["name"] for failure in wrong["failures"]} == {"w0", "w2", "absent"}
    listed = {row["name"]: row["sha256"] for row in wm.tensors(tmp_path / name, "--sha256")}
    assert digests.items() <= listed.items()


def test_the_shares_check_a_manifest_between_them(wm, archive, tmp_path):
    rows = wm.tensors(archive, "--sha256")
    rows[0]["sha256"] = "0" * 64
    manifest = tmp_path / "manifest.json"
    manifest.write_text(json.dumps({"tensors": rows}))
    results = [
        wm.json("verify", archive, "--manifest", manifest, "--part", f"{i}/2", status=None)
        for i in (1, 2)
    ]
    assert [result["tensors"] for result in results] == [2, 2]
    assert [failure["name"] for result in results for failure in result["failures"]] == ["w0"]


def test_salvage_restores_the_files_before_a_cut_and_lists_the_others(
    wm, source, archive, tmp_path
):
    archive.write_bytes(archive.read_bytes()[: place_of(archive, 2)])
    assert "truncated" in wm("unpack", archive, "-o", tmp_path / "out", status=1).stderr
    result = wm.json("unpack", archive, "-o", tmp_path / "out", "--salvage", status=1)
    lost = [file["name"] for file in result["lost"]]
    assert lost == ["shard-2.safetensors", "shard-3.safetensors"]
    assert state_of(tmp_path / "out") == {
        k: v for k, v in state_of(source).items() if k not in lost
    }


def test_salvage_warns_when_no_digest_is_left(wm, source, archive, tmp_path):
    assert wm("unpack", archive, "-o", tmp_path / "whole", "--salvage", "-q").stderr == ""
    archive.write_bytes(archive.read_bytes()[:-1500])
    assert "no SHA-256" in wm("unpack", archive, "-o", tmp_path / "out", "--salvage", "-q").stderr
    assert state_of(tmp_path / "out") == state_of(source)


@pytest.mark.parametrize("end", [-1024, 512, 100_001, -2048])
def test_salvage_takes_no_stored_archive_for_the_outer_one_in_silence(wm, archive, tmp_path, end):
    files = {"0": noise(8000), "inner.mill": archive.read_bytes(), "z": noise(9000, 1)}
    outer = tmp_path / "outer.mill"
    wm("pack", folder_of(tmp_path / "nest", files), "-o", outer, "--recipe", "store")
    data = bytes(4096) + outer.read_bytes()[4096:]
    outer.write_bytes(data[:end] if end < 0 else data + bytes(end))
    has_locator = end >= -1024
    done = wm("unpack", outer, "-o", tmp_path / "out", "--salvage", status=int(has_locator))
    if has_locator:
        assert sorted(os.listdir(tmp_path / "out")) == ["inner.mill", "z"]
    else:
        assert "an archive that was stored in this one" in done.stderr


def test_salvage_loses_nothing_to_a_damaged_catalog(wm, source, archive, tmp_path):
    flip(archive, 3 * 512 + 60)
    wm("verify", archive, status=1)
    wm("unpack", archive, "-o", tmp_path / "out", "--salvage")
    assert state_of(tmp_path / "out") == state_of(source)


def test_inspect_totals_by_type_and_category(wm, tmp_path):
    names = {
        "blk.0.attn_output.weight": "attention",
        "blk.0.attn_norm.weight": "norm",
        "model.layers.0.mlp.up_proj.weight": "mlp",
        "encoder.layer.0.output.dense.weight": "mlp",
        "token_embd.weight": "embedding",
        "output.weight": "lm_head",
        "two_words": "other",
    }
    source = folder_of(
        tmp_path / "in", {"m.safetensors": {name: weights(0, (4, 5)) for name in names}}
    )
    assert {row["name"]: row["tensor_category"] for row in wm.tensors(source)} == names
    rows = [line.split() for line in wm("inspect", source).stdout.splitlines()]
    assert ["BF16", "7", "140", "280", "B", "100.0%"] in rows
    assert ["mlp", "2", "40", "80", "B", "28.6%"] in rows


def test_tensors_of_one_name_in_two_files_are_both_reachable(wm, tmp_path):
    source = folder_of(model_in(tmp_path / "in"), {"vae/model.safetensors": layers(1, 1)})
    assert [row["name"] for row in wm.tensors(source)] == [
        *layers(),
        "vae/model.safetensors:layers.0.weight",
    ]


def test_an_index_is_verified_with_its_shards_and_packed_alone_with_a_warning(wm, source, tmp_path):
    index = source / "model.safetensors.index.json"
    index.write_text(
        json.dumps({"weight_map": {f"w{i}": f"shard-{i}.safetensors" for i in range(4)}})
    )
    assert wm.json("verify", index)["files"] == 5
    assert "name their folder" in wm("pack", index, "-o", tmp_path / "a.mill", "--quiet").stderr
    (source / "shard-2.safetensors").unlink()
    assert "shard-2.safetensors" in wm("verify", index, status=1).stderr
