"""Folders of archives that choose and find their own bases."""

import fcntl
import itertools
import os
import random
import shutil
import subprocess

import pytest
from models import flip, folder_of, series, shards_in, state_of
from test_faults import DELETIONS, FAULTS, leftovers, places_for, with_fault
from trees import all_of, linked_tree

STEPS = series(7)


@pytest.fixture(scope="module")
def made(wm, tmp_path_factory):
    top = tmp_path_factory.mktemp("family")
    for i, tensors in enumerate(STEPS):
        folder_of(top / f"s{i}", {"m.safetensors": tensors, "state.json": b"%d" % i})
        wm("pack", f"s{i}", "--family", "run", cwd=top)
    return top


def family_of(made, folder, count):
    """A copy of the first archives."""
    folder.mkdir(parents=True, exist_ok=True)
    for i in range(count):
        shutil.copy(made / "run" / f"s{i}.mill", folder)
    return folder


def needs_in(wm, run):
    return {row["name"]: row["needs"] for row in wm.json("list", run)["archives"]}


def assert_all_restore(wm, made, run):
    for archive in run.glob("s*.mill"):
        wm("verify", archive, "--against", made / archive.stem)


def test_each_checkpoint_needs_the_last_until_the_chain_is_deep_enough(wm, made):
    needs = needs_in(wm, made / "run")
    assert [needs[f"s{i}.mill"] for i in range(5)] == [[], *([f"s{i}.mill"] for i in range(4))]
    assert needs["s5.mill"] != ["s4.mill"]
    assert_all_restore(wm, made, made / "run")
    rows = wm.json("list", made / "run")["archives"]
    assert [row["size"] for row in rows] == [(made / "run" / n).stat().st_size for n in needs]
    assert rows[1]["size"] < 0.75 * rows[0]["size"]
    assert wm("list", made / "run").stdout.splitlines()[2].split()[-2:] == ["s1.mill", "s0.mill"]


def test_bases_are_found_under_any_name_and_by_every_command(wm, made, tmp_path):
    run = family_of(made, tmp_path / "copy", 3)
    wm("convert", run / "s0.mill", "--recipe", "planes-zstd", "-o", run / "first")
    (run / "s0.mill").unlink()
    wm("unpack", "s2.mill", "-o", tmp_path / "out", cwd=run)
    assert state_of(tmp_path / "out") == state_of(made / "s2")
    moved = (run / "s2.mill").rename(tmp_path / "moved.mill")
    export = ["--recipe", "safetensors", "-o", "-"]
    expected = wm("convert", made / "s2", *export, binary=True).stdout
    assert wm("convert", moved, "--family", run, *export, binary=True).stdout == expected
    wm("verify", "-", "--family", run, "--against", made / "s2", input=moved.read_bytes())
    wm("verify", moved, "--base", made / "s1")
    wm("convert", moved, "--family", run, "-o", tmp_path / "alone.mill")
    shutil.rmtree(run)
    wm("verify", tmp_path / "alone.mill", "--against", made / "s2")


def test_a_missing_base_is_named_by_the_archive_that_it_was(wm, made, tmp_path):
    run = family_of(made, tmp_path / "run", 3)
    (run / "s0.mill").unlink()
    for name in "s1.mill", "s2.mill":
        assert "'s0.mill'" in wm("unpack", run / name, "-o", tmp_path / "out", status=2).stderr
    assert wm.json("list", run)["archives"][0]["missing"] == ["s0.mill"]
    assert not (tmp_path / "out").exists()
    wm("pack", made / "s3", "--family", run)
    assert needs_in(wm, run)["s3.mill"] == []


def test_unrelated_and_unreadable_archives_are_passed_over(wm, made, tmp_path):
    run = folder_of(tmp_path / "run", {"notes.txt": b"mine"})
    wm("pack", folder_of(tmp_path / "other", {"m.safetensors": series(1, 5)[0]}), "--family", run)
    (run / "cut.mill").write_bytes((made / "run" / "s0.mill").read_bytes()[:-5000])
    assert "'cut.mill' cannot be a base" in wm("pack", made / "s1", "--family", run).stderr
    assert needs_in(wm, run) == {"other.mill": [], "s1.mill": []}
    assert "notes.txt" in wm("list", run).stdout


def test_a_model_made_of_two_others_takes_both(wm, tmp_path):
    unet, vae = series(2, seed=1), series(2, seed=2)
    for name, tensors in ("unet", unet[0]), ("vae", vae[0]):
        source = folder_of(tmp_path / name, {"m.safetensors": tensors})
        wm("pack", source, "--family", tmp_path / "run")
    both = folder_of(tmp_path / "both", {"a.safetensors": unet[1], "b.safetensors": vae[1]})
    result = wm.json("pack", both, "--family", tmp_path / "run")
    assert sorted(needs_in(wm, tmp_path / "run")["both.mill"]) == ["unet.mill", "vae.mill"]
    assert result["output_bytes"] < 0.6 * result["input_bytes"]
    wm("verify", tmp_path / "run" / "both.mill", "--against", both)


@pytest.mark.parametrize("doomed", [0, 1, 4])
def test_remove_rebases_what_needs_an_archive(wm, made, tmp_path, doomed):
    run = family_of(made, tmp_path / "run", 5)
    before = sum(path.stat().st_size for path in run.iterdir())
    result = wm.json("remove", run / f"s{doomed}.mill")
    assert result["rebased"] == ([f"s{doomed + 1}.mill"] if doomed < 4 else [])
    assert result["freed_bytes"] == before - sum(path.stat().st_size for path in run.iterdir()) > 0
    assert sorted(os.listdir(run)) == [f"s{i}.mill" for i in range(5) if i != doomed]
    assert_all_restore(wm, made, run)
    assert doomed != 1 or needs_in(wm, run)["s2.mill"] == ["s0.mill"]


def test_remove_minds_twins_and_archives_that_were_packed_by_hand(wm, made, tmp_path):
    run = family_of(made, tmp_path / "run", 2)
    wm("pack", made / "s0", "--family", run, "-o", run / "twin.mill")
    wm("pack", made / "s2", "--base", made / "s0", "-o", run / "s2.mill")
    assert needs_in(wm, run)["twin.mill"] == ["s0.mill"]
    assert sorted(wm.json("remove", run / "s0.mill")["rebased"]) == [
        "s1.mill",
        "s2.mill",
        "twin.mill",
    ]
    wm("verify", run / "twin.mill", "--against", made / "s0")
    wm("remove", run / "twin.mill")
    assert_all_restore(wm, made, run)


@pytest.mark.parametrize("at", [20_000, -1200], ids=["a record", "the index"])
def test_remove_deletes_nothing_beside_a_damaged_dependant(wm, made, tmp_path, at):
    run = family_of(made, tmp_path / "run", 2)
    flip(run / "s1.mill", at)
    before = state_of(run)
    assert "s1.mill" in wm("remove", run / "s0.mill", status=1).stderr
    assert state_of(run) == before


def test_a_link_to_a_member_is_only_another_name(wm, made, tmp_path):
    run = family_of(made, tmp_path / "run", 2)
    (run / "latest.mill").symlink_to("s1.mill")
    (tmp_path / "far.mill").symlink_to(run / "s1.mill")
    wm("verify", tmp_path / "far.mill", "--against", made / "s1")
    wm("pack", made / "s2", "--family", run)
    assert needs_in(wm, run) == {"s0.mill": [], "s1.mill": ["s0.mill"], "s2.mill": ["s1.mill"]}
    assert wm.json("remove", run / "s0.mill")["rebased"] == ["s1.mill"]
    wm("verify", run / "latest.mill", "--against", made / "s1")
    assert wm.json("remove", run / "latest.mill")["rebased"] == []
    assert sorted(os.listdir(run)) == ["s1.mill", "s2.mill"]


def test_remove_takes_several_at_once(wm, made, tmp_path):
    run = family_of(made, tmp_path / "run", 5)
    assert wm.json("remove", *(run / f"s{i}.mill" for i in (1, 3, 2)))["rebased"] == ["s4.mill"]
    assert needs_in(wm, run) == {"s0.mill": [], "s4.mill": ["s0.mill"]}
    assert_all_restore(wm, made, run)


def test_remove_counts_on_no_twin_that_it_has_not_proved(wm, made, tmp_path):
    run = family_of(made, tmp_path / "run", 2)
    shutil.copy(run / "s0.mill", run / "copy.mill")
    flip(run / "s0.mill", 20_000)
    assert "s1.mill" in wm("remove", run / "copy.mill", status=1).stderr
    (run / "s0.mill").unlink()
    wm("pack", made / "s0", "--base", run / "s1.mill", "-o", run / "s0.mill")
    wm("verify", run / "s1.mill", "--against", made / "s1")
    assert wm.json("remove", run / "copy.mill")["rebased"] == ["s1.mill"]
    wm("verify", run / "s1.mill", "--against", made / "s1")
    wm("verify", run / "s0.mill", "--against", made / "s0", "--base", run / "s1.mill")


def test_remove_follows_twins_as_a_restore_does(wm, made, tmp_path):
    """s1 finds its base in the first twin, which goes. So c, whose turn is first, cannot use s1."""
    run = family_of(made, tmp_path / "run", 4)
    for name in "a.mill", "b.mill":
        shutil.copy(run / "s0.mill", run / name)
    (run / "s0.mill").unlink()
    (run / "s3.mill").rename(run / "c.mill")
    assert needs_in(wm, run)["s1.mill"] == ["a.mill"]
    wm("remove", run / "a.mill", run / "s2.mill")
    wm("verify", run / "c.mill", "--against", made / "s3")
    assert_all_restore(wm, made, run)


def test_a_new_twin_under_an_old_name_deepens_no_chain(wm, made, tmp_path):
    run = family_of(made, tmp_path / "run", 2)
    (run / "s0.mill").rename(run / "first.mill")
    wm("pack", made / "s0", "--family", run)
    assert needs_in(wm, run)["s0.mill"] == []


@pytest.mark.parametrize("wrap", ["", 'wrap = "zstd"'])
def test_an_archive_that_was_packed_by_hand_is_not_robbed_in_silence(wm, made, tmp_path, wrap):
    run = family_of(made, tmp_path / "run", 1)
    (tmp_path / "r.toml").write_text(wm("recipes", "default").stdout + wrap)
    wm("pack", made / "s1", "--base", made / "s0", "--recipe", tmp_path / "r.toml", "-o", run / "x")
    replace = ["pack", made / "s3", "-o", run / "s0.mill", "--force"]
    assert "the base of 'x'" in wm(*replace, "--family", run, status=2).stderr
    wm("pack", run, "--include", "s0.mill", "-o", tmp_path / "a.mill", "--rm", status=2)
    wm("convert", run / "s0.mill", "-o", tmp_path / "b.mill")
    assert not wm.json("verify", tmp_path / "b.mill", "--against", run / "s0.mill")[
        "safe_to_delete"
    ]
    if wrap:
        assert "wrapped" in wm("remove", run / "s0.mill", status=1).stderr
    else:
        assert "the base of 'x'" in wm(*replace, "--quiet").stderr
    wm("pack", run, "-o", tmp_path / "all.mill", "--rm")
    assert not run.exists()


@pytest.mark.parametrize("command", ["pack s -o run/s0.mill -f", "pack run/s0.mill -o x.mill --rm"])
def test_a_member_is_not_lost_while_another_pack_borrows_from_it(wm, made, tmp_path, command):
    run = family_of(made, tmp_path / "run", 1)
    (tmp_path / "s").symlink_to(made / "s3")
    folder = os.open(run, os.O_RDONLY)
    fcntl.flock(folder, fcntl.LOCK_SH)
    waiting = subprocess.Popen([wm.program, *command.split(), "-q"], cwd=tmp_path)
    with pytest.raises(subprocess.TimeoutExpired):
        waiting.wait(1)
    shutil.copy(made / "run" / "s1.mill", run)
    os.close(folder)
    assert waiting.wait() != 0
    assert_all_restore(wm, made, run)


def test_remove_takes_only_archives(wm, tmp_path):
    folder_of(tmp_path, {"notes.txt": b"mine"})
    for name in "notes.txt", "absent", ".":
        wm("remove", name, cwd=tmp_path, status=2)
    assert os.listdir(tmp_path) == ["notes.txt"]


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_at_any_point_of_remove_loses_nothing(wm, made, tmp_path, fault):
    for at in places_for(fault, {"kill": 1, "fail": 4}.get(fault, 2)):
        run = family_of(made, tmp_path / str(at), 3)
        env = with_fault(wm, fault, at) | DELETIONS
        done = wm("remove", run / "s1.mill", env=env, status=None)
        wm("verify", run / "s2.mill", "--against", made / "s2")
        assert (run / "s1.mill").exists() == (done.returncode != 0)
        if done.returncode != 0:
            wm("verify", run / "s1.mill", "--against", made / "s1")
            wm("remove", run / "s1.mill")
        assert not leftovers(run) and needs_in(wm, run) == {"s0.mill": [], "s2.mill": ["s0.mill"]}
        if "fault in" not in done.stderr:
            break
    assert at > 4 and done.returncode == 0


@pytest.mark.parametrize(
    ("held", "command"),
    [(fcntl.LOCK_SH, "remove run/s0.mill"), (fcntl.LOCK_EX, "pack s --family run -o run/s2.mill")],
    ids=["remove", "pack"],
)
def test_pack_and_remove_wait_for_each_other(wm, made, tmp_path, held, command):
    """The one that waits sees the family as the other leaves it."""
    run = family_of(made, tmp_path / "run", 1 if held == fcntl.LOCK_SH else 2)
    (tmp_path / "s").symlink_to(made / "s2")
    folder = os.open(run, os.O_RDONLY)
    fcntl.flock(folder, held)
    waiting = subprocess.Popen([wm.program, *command.split(), "-q"], cwd=tmp_path)
    with pytest.raises(subprocess.TimeoutExpired):
        waiting.wait(0.5)
    if held == fcntl.LOCK_SH:
        shutil.copy(made / "run" / "s1.mill", run)
    else:
        (run / "s1.mill").unlink()
    os.close(folder)
    assert waiting.wait() == 0
    assert_all_restore(wm, made, run)


def test_a_member_that_others_need_is_neither_replaced_nor_deleted(wm, made, tmp_path):
    run = family_of(made, tmp_path / "run", 2)
    before = state_of(run)
    for command in (
        ["pack", made / "s3", "-o", run / "s0.mill", "--force"],
        ["pack", made / "s3", "-o", run / "s0.mill", "--force", "--family", run],
        ["pack", run / "s0.mill", "-o", tmp_path / "moved.mill", "--rm"],
    ):
        assert "the base of 's1.mill'" in wm(*command, status=2).stderr
    assert state_of(run) == before
    wm("pack", made / "s1", "--family", run, "--force")
    assert state_of(run) == before


def test_force_only_warns_of_a_delta_whose_named_base_may_lie_anywhere(wm, made, tmp_path):
    base, delta = tmp_path / "base.mill", tmp_path / "delta.mill"
    wm("pack", made / "s0", "-o", base)
    wm("pack", made / "s1", "--base", base, "-o", delta)
    replace = ["pack", made / "s3", "-o", base, "--force", "--quiet"]
    assert "the base of 'delta.mill'" in wm(*replace, "--family", tmp_path, status=2).stderr
    assert "the base of 'delta.mill'" in wm(*replace).stderr
    wm("verify", delta, "--base", base, status=1)
    wm("verify", delta, "--base", made / "s0", "--against", made / "s1")


def test_volumes_that_must_stand_alone_keep_none_that_needs_the_family(wm, made, tmp_path):
    run = family_of(made, tmp_path / "run", 1)
    pack = ["pack", made / "s1", "--volume-size", "1M", "-o", run / "v.mill"]
    wm(*pack, "--family", run)
    assert "--force" in wm(*pack, status=2).stderr
    wm(*pack, "--force")
    (run / "s0.mill").unlink()
    wm("verify", *run.iterdir(), "--against", made / "s1")


def test_remove_keeps_the_links_modes_and_times_of_what_it_packs_anew(wm, made, tmp_path):
    run = family_of(made, tmp_path / "run", 1)
    source = linked_tree(random.Random(1), shutil.copytree(made / "s1", tmp_path / "s1"))
    wm("pack", source, "--family", run, "--preserve")
    assert wm.json("remove", run / "s0.mill")["rebased"] == ["s1.mill"]
    wm("unpack", run / "s1.mill", "-o", tmp_path / "out")
    assert all_of(tmp_path / "out") == all_of(source)


def test_unpack_replaces_no_member_that_others_need(wm, made, tmp_path):
    run = family_of(made, tmp_path / "top" / "run", 2)
    before = state_of(run)
    unpack = ["unpack", "-", "-o", run.parent, "--force"]

    def archive_of(*names):
        other = folder_of(tmp_path / "other", {f"run/{name}": b"other" for name in names})
        return wm("pack", other, "-o", "-", binary=True).stdout

    assert "the base of 's1.mill'" in wm(*unpack, input=archive_of("s0.mill"), status=2).stderr
    assert state_of(run) == before
    wm(*unpack, input=archive_of("s0.mill", "s1.mill"))
    assert state_of(run) == state_of(tmp_path / "other" / "run")


def test_deleting_a_source_that_holds_a_distant_base_is_not_safe(wm, made, tmp_path):
    source = shutil.copytree(made / "s2", tmp_path / "source")
    run = family_of(made, tmp_path / "run", 3)
    (run / "s0.mill").rename(source / "s0.mill")
    (run / "s0.mill").symlink_to(source / "s0.mill")
    result = wm.json("verify", run / "s2.mill", "--against", source, "--exclude", "*.mill")
    assert result["ok"] and not result["safe_to_delete"]


def test_volumes_borrow_lend_and_are_rebased(wm, tmp_path):
    run = tmp_path / "run"
    for i, pair in enumerate(zip(series(3, seed=1), series(3, seed=2), strict=True)):
        source = folder_of(tmp_path / f"s{i}", dict(zip(["a.st", "b.st"], pair, strict=True)))
        wm("pack", source, "--family", run, *(["--volume-size", "200K"] if i else []))
    needs = needs_in(wm, run)
    assert needs["s2-00001-of-00002.mill"] == ["s1-00001-of-00002.mill", "s1-00002-of-00002.mill"]
    before = state_of(run)
    assert "kept" in wm("pack", source, "--family", run, "--volume-size", "200K").stderr
    assert state_of(run) == before
    wm("remove", run / "s0.mill")
    for i in 1, 2:
        wm("verify", *run.glob(f"s{i}-*"), "--against", tmp_path / f"s{i}")
    assert "rest of its set" in wm("remove", next(run.glob("s1-*")), status=2).stderr
    wm("remove", *run.glob("s1-*"))
    wm("verify", *run.iterdir(), "--against", source)


def test_base_takes_a_chain_in_any_order(wm, made, tmp_path):
    chain = []
    for i in range(4):
        wm("pack", made / f"s{i}", *chain, "-o", tmp_path / f"{i}.mill")
        chain = ["--base", tmp_path / f"{i}.mill", *chain]
    for order in itertools.permutations("012"):
        bases = [word for name in order for word in ("--base", tmp_path / f"{name}.mill")]
        wm("verify", tmp_path / "3.mill", *bases, "--against", made / "s3")
    assert "--base" in wm("verify", tmp_path / "3.mill", *chain[2:4], status=2).stderr
    wm("verify", tmp_path / "3.mill", "--base", made / "run" / "s2.mill")


def test_flags_that_do_not_go_with_a_family_are_refused(wm, made, tmp_path):
    run = family_of(made, tmp_path / "run", 1)
    pack = ["pack", made / "s1", "--family"]
    assert "not both" in wm(*pack, run, "--base", made / "s0", status=2).stderr
    assert "--base" in wm("bench", made / "s1", "--family", run, status=2).stderr
    assert "not a folder" in wm(*pack, tmp_path / "typo", "-o", "-", status=2).stderr
    assert "warning" in wm(*pack, run, "-o", tmp_path / "outside.mill", "-q").stderr


def test_a_base_that_is_linked_in_from_another_family_is_named(wm, tmp_path):
    for name, tensors in zip(("one", "two"), series(2), strict=True):
        folder_of(tmp_path / name, {"model.safetensors": tensors})
    wm("pack", "one", "--family", "a", cwd=tmp_path)
    (tmp_path / "b").mkdir()
    (tmp_path / "b" / "base.mill").symlink_to("../a/one.mill")
    warning = wm("pack", "two", "--family", "b", "--quiet", cwd=tmp_path).stderr
    assert "the base 'base.mill' is a link to" in warning


def test_force_replaces_no_volume_if_it_must_spare_the_last(wm, tmp_path):
    old, new = shards_in(tmp_path / "old", 3), shards_in(tmp_path / "new", 3, seed=9)
    last = max(old.glob("*.safetensors"))
    flags = ("--family", "run", "--volume-size", last.stat().st_size + 30_000, "-o", "run/m.mill")
    wm("pack", old, *flags, cwd=tmp_path)
    wm("pack", last, "--base", "run/m-00001-of-00003.mill", "-o", "run/last.mill", cwd=tmp_path)
    before = state_of(tmp_path / "run")
    assert "is the base of" in wm("pack", new, *flags, "--force", cwd=tmp_path, status=2).stderr
    assert state_of(tmp_path / "run") == before
