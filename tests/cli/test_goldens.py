"""Archives that releases wrote open for ever. See tests/goldens/README.md."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from containers import stock
from models import digest_of_tensors, state_of

TESTS = Path(__file__).parents[1]
sys.path.append(str(TESTS))

from decoder.archive import restore  # noqa: E402
from decoder.cursor import FormatError, modes_seen  # noqa: E402
from decoder.folders import restore_in_family, tensors_of, write_folder  # noqa: E402
from goldens.generate import FAMILIES, GOLDENS, add_golden  # noqa: E402

FOLDER = TESTS / "goldens" / "archives"
FACTS = {path.stem: json.loads(path.read_text()) for path in sorted(FOLDER.glob("*.json"))}
# The second decoder has no Brotli and reads no Phonon.
PLAIN = [name for name in FACTS if name.endswith((".mill", ".mill.zst")) and "brotli" not in name]


def archives_of(name):
    return [FOLDER / archive for archive in FACTS[name]["archives"]]


def bases_of(name):
    return archives_of(FACTS[name]["base"]) if FACTS[name]["base"] else []


def files_of(name):
    return {path: state and tuple(state) for path, state in FACTS[name]["files"].items()}


def traits_of(folder):
    statuses = {path.relative_to(folder): path.lstat() for path in [folder, *folder.rglob("*")]}
    return {path: (status.st_mode, status.st_mtime_ns) for path, status in statuses.items()}


def unwrapped(archive):
    data = archive.read_bytes()
    return stock("zstd", "-d", data=data) if archive.suffix == ".zst" else data


def arguments_for(name):
    return [*archives_of(name), *(f"--base={archive}" for archive in bases_of(name))]


def test_no_golden_is_missing_or_changed():
    assert set(FACTS) == {name for name, _, _ in GOLDENS}
    recorded = {key: value for facts in FACTS.values() for key, value in facts["archives"].items()}
    found = {name: digest for name, (digest, _) in state_of(FOLDER).items()}
    assert {name: found[name] for name in found if not name.endswith(".json")} == recorded


@pytest.mark.parametrize("name", FACTS)
def test_a_golden_restores_its_files_and_shows_its_tensors(wm, tmp_path, name):
    wm("unpack", *arguments_for(name), "-o", tmp_path / "out")
    assert state_of(tmp_path / "out") == files_of(name)
    assert digest_of_tensors(wm.tensors(*arguments_for(name), "--sha256")) == FACTS[name]["tensors"]


@pytest.mark.parametrize("name", [name for name in FACTS if FACTS[name]["base"]])
def test_a_golden_delta_restores_from_the_plain_files_of_its_base(wm, tmp_path, name):
    """The readers must go on giving lent tensors the names that they gave them then."""
    wm("unpack", *bases_of(name), "-o", tmp_path / "base")
    result = wm.json("verify", *archives_of(name), "--base", tmp_path / "base")
    assert result["digests"] == len(FACTS[name]["files"])


def test_every_wire_version_of_every_bundled_step_has_a_golden(wm):
    covered = {
        (plugin["name"], plugin["wire_version"])
        for name in FACTS
        for archive in wm.json("inspect", *arguments_for(name))["archives"]
        for plugin in archive["plugins"]
        if plugin["wire_version"] != 0
    }
    released = {
        (plugin["name"], version + 1)
        for plugin in wm.json("plugins")
        if plugin["bundled"]
        for version in range(plugin.get("wire_version", 0))
    }
    assert covered == released


def test_the_second_decoder_restores_the_goldens_which_hold_every_mode(tmp_path):
    modes_seen.clear()
    for name in PLAIN:
        base = [restore(path.read_bytes()) for path in bases_of(name) if name not in FAMILIES]
        for archive in archives_of(name):
            if name in FAMILIES:
                model = restore_in_family(archive)
            else:
                model = restore(unwrapped(archive), tensors_of(base))
            write_folder(model, tmp_path / name)
        assert state_of(tmp_path / name) == files_of(name), name
    assert sorted(modes_seen) == (TESTS / "goldens" / "modes.txt").read_text().splitlines()


@pytest.mark.parametrize("name", FAMILIES)
def test_both_decoders_find_a_golden_member_s_bases_under_other_names(wm, tmp_path, name):
    for number, base in enumerate(reversed(bases_of(name))):
        shutil.copy(base, tmp_path / f"{number}.mill")
    member = Path(shutil.copy(FOLDER / name, tmp_path))
    assert wm.json("verify", member)["digests"] == len(files_of(name))
    assert len(restore_in_family(member).files) == len(files_of(name))


def test_bases_that_are_named_may_also_be_found_in_the_family(wm, tmp_path):
    name = "member-of-set.mill"
    copies = [shutil.copy(base, tmp_path) for base in bases_of(name)]
    for bases in copies, [base.name for base in bases_of(name)]:
        flags = [f"--base={base}" for base in bases]
        assert wm.json("verify", name, *flags, cwd=FOLDER)["digests"] == len(files_of(name))


@pytest.mark.parametrize("name", ["references.mill", "preserved.mill"])
def test_both_decoders_write_the_same_links_modes_and_times(wm, tmp_path, name):
    command = [sys.executable, "-m", "decoder", FOLDER / name, tmp_path / "second"]
    subprocess.run(command, cwd=TESTS, check=True)
    wm("unpack", FOLDER / name, "-o", tmp_path / "first")
    assert any(path.is_symlink() for path in (tmp_path / "first").iterdir())
    assert state_of(tmp_path / "second") == state_of(tmp_path / "first")
    assert traits_of(tmp_path / "second") == traits_of(tmp_path / "first")


@pytest.mark.parametrize("name", ["verdicts.mill", "preserved.mill"])
def test_the_omissions_in_a_golden_s_verdicts_are_shown(wm, name):
    stored = restore((FOLDER / name).read_bytes()).omissions
    shown = {(row["file"], row["name"]) for row in wm.json("inspect", FOLDER / name)["omitted"]}
    assert stored
    assert {(path.decode(), (tensor or path).decode()) for path, tensor, _ in stored} <= shown


def test_the_second_decoder_notices_a_flip_anywhere():
    archive = archives_of("volumes.mill")[0].read_bytes()
    for at in range(len(archive)):
        with pytest.raises((FormatError, ValueError)):
            restore(archive[:at] + bytes([archive[at] ^ 1]) + archive[at + 1 :])


def test_the_generator_never_overwrites(wm, tmp_path):
    name, source, flags = next(golden for golden in GOLDENS if golden[0] == "planes-zstd.mill")
    (tmp_path / name).write_bytes(b"released")
    with pytest.raises(FileExistsError):
        add_golden(wm.program, tmp_path, name, source, flags)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"released"]
