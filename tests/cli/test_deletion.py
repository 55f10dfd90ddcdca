"""Whether the source may be deleted, and `pack --rm`, which does it."""

import json
import os
import shutil
import subprocess

import pytest
from format_checks import entry, framed
from models import folder_of, layers, model_in, noise, state_of


@pytest.fixture
def judge(wm, tmp_path):
    """Gives `safe_to_delete` and the warnings of a comparison that succeeds."""
    model_in(tmp_path / "m")

    def run(*arguments, **options):
        done = wm(
            "verify", *arguments, "--against", "m", "--json", "--quiet", cwd=tmp_path, **options
        )
        return json.loads(done.stdout)["safe_to_delete"], done.stderr

    return run


def test_an_archive_or_copy_outside_the_source_is_safe(wm, judge, tmp_path):
    wm("pack", "m", cwd=tmp_path)
    assert judge("m.mill") == judge("m/../m.mill") == (True, "")
    shutil.copytree(tmp_path / "m", tmp_path / "copy")
    (tmp_path / "copy/config.json").unlink()
    os.link(tmp_path / "m/config.json", tmp_path / "copy/config.json")
    assert judge("copy") == (True, "")
    assert judge("m.mill", "--part", "1/2") == (False, "")


@pytest.mark.parametrize("flags", [(), ("--exclude", "keep")])
def test_an_archive_inside_the_source_is_not(wm, judge, tmp_path, flags):
    wm("pack", "m", "-o", "a.mill", cwd=tmp_path)
    folder_of(tmp_path / "m/keep", {"a.mill": (tmp_path / "a.mill").read_bytes()})
    (tmp_path / "link.mill").symlink_to("m/keep/a.mill")
    for name in ("m/keep/a.mill", "link.mill"):
        safe, warnings = judge(name, *flags)
        assert not safe and f"'{name}' lies in or links into the source 'm'" in warnings
    assert "NOT SAFE" in wm("verify", "link.mill", "--against", "m", *flags, cwd=tmp_path).stdout
    script = f"{wm.program} verify - --against m --json {' '.join(flags)} < m/keep/a.mill"
    redirected = subprocess.check_output(script, shell=True, cwd=tmp_path)
    assert json.loads(redirected)["safe_to_delete"] is False


@pytest.mark.parametrize("flags", [(), ("--exclude", "config.json")])
@pytest.mark.parametrize("source_links_on", [False, True])
def test_a_copy_that_links_into_the_source_is_not(judge, tmp_path, flags, source_links_on):
    shutil.copytree(tmp_path / "m", tmp_path / "copy")
    if source_links_on:
        (tmp_path / "m/config.json").rename(tmp_path / "elsewhere")
        (tmp_path / "m/config.json").symlink_to("../elsewhere")
    (tmp_path / "copy/config.json").unlink()
    (tmp_path / "copy/config.json").symlink_to("../m/config.json")
    safe, warnings = judge("copy", *flags)
    assert not safe and "'copy/config.json' lies in or links into" in warnings


def test_two_links_to_one_file_are_no_copy(judge, tmp_path):
    (tmp_path / "m/config.json").rename(tmp_path / "blob")
    (tmp_path / "m/config.json").symlink_to("../blob")
    shutil.copytree(tmp_path / "m", tmp_path / "copy", symlinks=True)
    safe, warnings = judge("copy")
    assert not safe and "no copy" in warnings


def test_a_base_under_the_source_is_not_even_if_it_is_excluded(wm, judge, tmp_path):
    model_in(tmp_path / "m/base")
    flags = ("--base", "m/base", "--exclude", "base")
    wm("pack", "m", *flags, cwd=tmp_path)
    safe, warnings = judge("m.mill", *flags)
    assert not safe and "the base 'm/base/model.safetensors'" in warnings


def test_excluded_files_are_counted_and_a_changed_execute_bit_is_mentioned(wm, judge, tmp_path):
    folder_of(tmp_path / "m", {".git/a": b"a", ".git/deep/b": b"b", "notes.log": b"c"})
    flags = ("--exclude", ".git", "--exclude", "*.log")
    wm("pack", "m", *flags, cwd=tmp_path)
    assert wm.json("verify", "m.mill", "--against", "m", *flags, cwd=tmp_path)["excluded"] == 3
    (tmp_path / "m/config.json").chmod(0o755)
    safe, warnings = judge("m.mill", *flags)
    assert safe and "3 files" in warnings and "'config.json' is not executable" in warnings


def test_a_file_that_appears_during_the_comparison_fails_it(wm, tmp_path):
    source = folder_of(tmp_path / "m", {"a": noise(8 << 20)})
    archive = wm("pack", source, "-o", "-", binary=True).stdout
    command = [wm.program, "verify", "-", "--against", source, "--json"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as verifying:
        # A pipe that has taken this much is being compared, so the source has been listed.
        verifying.stdin.write(archive[:-10])
        verifying.stdin.flush()
        (source / "late").write_bytes(b"new")
        result = json.loads(verifying.communicate(archive[-10:])[0])
    assert verifying.returncode == 1 and result["safe_to_delete"] is False
    assert [row["name"] for row in result["failures"]] == ["late"]


@pytest.mark.parametrize(
    ("offsets", "size", "word"),
    [((0, 1, 3, 4), 4, "holes"), ((0, 1, 1, 2), 12, "10 trailing"), ((0, 1, 0, 1), 1, "overlap")],
)
def test_verify_mentions_what_the_safetensors_package_refuses(wm, tmp_path, offsets, size, word):
    header = {"a": entry("U8", [1], *offsets[:2]), "b": entry("U8", [1], *offsets[2:])}
    folder_of(tmp_path, {"m.safetensors": framed(header, bytes(size))})
    assert word in wm("verify", tmp_path / "m.safetensors", "--quiet").stderr
    assert wm("verify", model_in(tmp_path / "sound"), "--quiet").stderr == ""


def test_rm_deletes_exactly_what_was_packed(wm, tmp_path):
    outside = folder_of(tmp_path / "outside", {"blob": b"1", "folder/file": b"2"})
    source = folder_of(
        model_in(tmp_path / "m"), {"sub/x": b"3", "logs/a.log": b"4", "logs/b": b"5"}
    )
    (source / "hollow").mkdir()
    (source / "to_file").symlink_to(outside / "blob")
    (source / "to_folder").symlink_to(outside / "folder")
    (source / "a_link_within").symlink_to("sub")
    expected = shutil.copytree(
        source, tmp_path / "expected", ignore=shutil.ignore_patterns("*.log")
    )
    untouched = state_of(outside)
    wm("pack", "m", "--rm", "--exclude", "*.log", cwd=tmp_path)
    assert set(state_of(source)) == {"logs", "logs/a.log"} and state_of(outside) == untouched
    wm("verify", tmp_path / "m.mill", "--against", expected)


def test_rm_takes_files_folders_volumes_and_old_archives(wm, tmp_path):
    folder_of(tmp_path, {"a/x": noise(50_000), "b/y": noise(50_000, 1), "c": b"3", "target": b"4"})
    (tmp_path / "link").symlink_to("target")
    wm("pack", "a", "b/", "c", "link", "-o", "v.mill", "--volume-size", "64K", "--rm", cwd=tmp_path)
    volumes = sorted(tmp_path.glob("v-*.mill"))
    assert len(volumes) == 2 and set(tmp_path.iterdir()) == {*volumes, tmp_path / "target"}
    wm("pack", *volumes, "-o", tmp_path / "one.mill", "--rm")
    assert sorted(os.listdir(tmp_path)) == ["one.mill", "target"]
    listed = wm.json("list", tmp_path / "one.mill")["files"]
    assert [row["path"] for row in listed] == ["a/x", "b/y", "c", "link"]


@pytest.mark.parametrize("flags", [(), ("--volume-size", "1M"), ("--recipe", "phonon")])
def test_rm_never_replaces_an_archive_by_what_it_left_behind(wm, tmp_path, flags):
    folder_of(tmp_path / "m", {"a": b"1", "b": b"2", "c.log": b"3"})
    pack = ["pack", "m", "--exclude", "*.log", "-o", "m.mill", *flags]
    wm(*pack, cwd=tmp_path)
    wm(*pack, "--rm", "--force", cwd=tmp_path)
    for left in {}, {"b": b"2"}:
        folder_of(tmp_path / "m", left)
        before = state_of(tmp_path)
        for force in (), ("--force",):
            assert "it holds 'a'" in wm(*pack, "--rm", *force, cwd=tmp_path, status=2).stderr
        assert state_of(tmp_path) == before


UNSAFE = {
    "inside": ("m -o m/a.mill", 2),
    "to a pipe": ("m -o -", 2),
    "from a pipe": ("- -o a.mill", 2),
    "a share": ("m -o a.mill --part 1/2", 2),
    "a part of an archive": ("old.mill -o a.mill --exclude config.json", 2),
    "its own base": ("m -o a.mill --base m/base --exclude base", 1),
    "a dry run": ("m --dry-run", 0),
}


@pytest.mark.parametrize(("arguments", "status"), UNSAFE.values(), ids=UNSAFE)
def test_rm_deletes_nothing_unless_that_is_safe(wm, tmp_path, arguments, status):
    folder_of(model_in(tmp_path / "m"), {"base/model.safetensors": layers()})
    wm("pack", "m", "-o", "old.mill", cwd=tmp_path)
    before = state_of(tmp_path)
    wm("pack", *arguments.split(), "--rm", cwd=tmp_path, input=b"x", status=status, binary=True)
    assert before.items() <= state_of(tmp_path).items()


def test_a_piped_archive_may_be_among_the_excluded_files(wm, tmp_path):
    source = model_in(tmp_path / "m")
    wm("pack", source, "-o", source / "a.mill")
    command = ["verify", "-", "--against", source, "--exclude", "a.mill", "--json"]
    done = wm(*command, input=(source / "a.mill").read_bytes(), binary=True)
    assert json.loads(done.stdout)["safe_to_delete"] is False


def test_any_plugin_in_the_source_may_be_needed_by_a_base(wm, judge, tmp_path):
    shutil.copytree(wm.build / "test-plugins" / "negated", tmp_path / "m" / "plugins")
    wm("pack", "m", cwd=tmp_path)
    is_safe, warnings = judge("m.mill", "--plugin-dir", "m/plugins")
    assert not is_safe and "negated.so" in warnings
