"""Seeded damage to archives with references, links or a family gives right bytes or an error.

tests/unit/damage_test.cpp sweeps each recipe. WEIGHTMILL_SWEEP_ROUNDS sets the number of seeds of
each test here.
"""

import errno
import random
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

import pytest
from models import folder_of, series, state_of
from mounts import NotMountedError, mounted, needs_fuse
from servers import Reply, files_of, servers  # noqa: F401
from test_faults import with_fault
from trees import linked_tree, related_files, rounds, seen_through_links, traits_of

KINDS = ["references", "links", "family"]
pytestmark = pytest.mark.parametrize("seed", range(rounds("WEIGHTMILL_SWEEP_ROUNDS", 3)))


@pytest.fixture(scope="module")
def made(wm, tmp_path_factory):
    """For each kind, a folder of archives. Each is named for its source, and needs the last."""
    top = tmp_path_factory.mktemp("sweep")
    folder_of(top / "related", related_files(random.Random(1)))
    wm("pack", "related", "-o", "references/related.mill", cwd=top)
    linked_tree(random.Random(5), top / "tree")
    wm("pack", "tree", "--preserve", "-o", "links/tree.mill", cwd=top)
    for i, tensors in enumerate(series(4, shape=(32, 64))):
        folder_of(top / f"s{i}", {"m.safetensors": tensors, "state.json": b"%d" % i})
        wm("pack", f"s{i}", "--family", "family", cwd=top)
    return top


def spoiled(rng, data):
    """With a bit flipped, a sector zeroed or the end cut off, often in the manifest or summary."""
    place = rng.choice([rng.randrange(len(data)), rng.randrange(2048), -rng.randrange(1, 4096)])
    place %= len(data)
    kind = rng.choice(["flip", "flip", "zero", "cut"])
    if kind == "flip":
        return data[:place] + bytes([data[place] ^ 1 << rng.randrange(8)]) + data[place + 1 :]
    start = place // 512 * 512
    return data[:place] if kind == "cut" else data[:start] + bytes(512) + data[start + 512 :]


@dataclass
class Case:
    """A copy of one kind's folder. `archive` needs all the others."""

    rng: random.Random
    folder: Path
    archive: Path
    source: Path

    def spoil(self):
        victim = self.rng.choice(sorted(self.folder.iterdir()))
        victim.write_bytes(spoiled(self.rng, victim.read_bytes()))
        return self

    def assert_restored(self, out):
        assert seen_through_links(out) == seen_through_links(self.source)
        assert self.folder.name != "links" or traits_of(out) == traits_of(self.source)

    def assert_restored_or_refused(self, done, out):
        if done.returncode == 0:
            return self.assert_restored(out)
        # A base that cannot be read counts as missing, which is the user's to mend.
        assert done.returncode in ((1, 2) if self.folder.name == "family" else (1,)), done.stderr
        assert not out.exists()
        return None


@pytest.fixture
def case_of(made, tmp_path, seed, request):
    def make(kind=None):
        kind = kind or KINDS[seed % len(KINDS)]
        folder = shutil.copytree(made / kind, tmp_path / kind)
        archive = max(folder.iterdir())
        return Case(random.Random(request.node.name), folder, archive, made / archive.stem)

    return make


def test_a_restore_is_exact_or_refused_and_a_salvage_gives_only_right_files(wm, case_of, tmp_path):
    case = case_of().spoil()
    data = case.archive.read_bytes()
    for i, name in enumerate([[case.archive], ["-", "--family", case.folder]]):
        out = tmp_path / str(i)
        check = case.rng.choice(["full", "fast"])
        done = wm("unpack", *name, "-o", out, "--check", check, input=data, status=None)
        case.assert_restored_or_refused(done, out)
    done = wm("unpack", case.archive, "-o", tmp_path / "some", "--salvage", status=None)
    saved, whole = seen_through_links(tmp_path / "some"), seen_through_links(case.source)
    assert saved.items() <= whole.items() and done.returncode in (0, 1, 2)
    assert done.returncode != 0 or saved == whole


def test_rm_deletes_a_damaged_archive_only_once_all_its_files_are_safe(wm, case_of, tmp_path):
    case = case_of().spoil()
    before = state_of(case.folder)
    done = wm("pack", case.archive, "-o", tmp_path / "new.mill", "--rm", status=None)
    if done.returncode != 0:
        assert done.returncode in (1, 2) and state_of(case.folder) == before
        return
    shutil.rmtree(case.folder)
    wm("unpack", tmp_path / "new.mill", "-o", tmp_path / "out")
    case.assert_restored(tmp_path / "out")


def test_remove_beside_damage_loses_no_member_that_restored(wm, made, case_of):
    case = case_of("family").spoil()

    def sound():
        def restores(path):
            return wm("verify", path, "--against", made / path.stem, status=None).returncode == 0

        return set(filter(restores, case.folder.iterdir()))

    before, doomed = sound(), case.rng.choice(sorted(case.folder.iterdir())[:-1])
    done = wm("remove", doomed, status=None)
    assert done.returncode in (0, 1, 2) and doomed.exists() == (done.returncode != 0)
    assert len(list(case.folder.iterdir())) == 3 + doomed.exists()
    assert sound() >= before - (set() if doomed.exists() else {doomed})


def assert_mount_gives_right_bytes_or_eio(wm, case, point, env=None):
    whole, failed = seen_through_links(case.source), False
    try:
        with mounted(wm, point, case.archive, env=env) as mount:
            for path in case.rng.sample(sorted(whole), len(whole)):
                try:
                    assert (point / path).read_bytes() == whole[path]
                except OSError as error:
                    assert error.errno == errno.EIO
                    failed = True
            assert (mount.stop()[0] != 0) >= failed
    except NotMountedError as refusal:
        assert refusal.status in (1, 2, 3) and ".mill" in str(refusal) and not point.exists()


@needs_fuse
def test_a_mount_of_a_damaged_archive_gives_right_bytes_or_eio(wm, case_of, tmp_path):
    assert_mount_gives_right_bytes_or_eio(wm, case_of().spoil(), tmp_path / "m")


@needs_fuse
def test_a_mount_over_a_bad_block_gives_right_bytes_or_eio(wm, case_of, tmp_path):
    case = case_of()
    block = case.rng.randrange(case.archive.stat().st_size // 4096)
    env = with_fault(wm, "none", 0) | {"FAULT_BAD_BLOCK": str(block)}
    assert_mount_gives_right_bytes_or_eio(wm, case, tmp_path / "m", env)


def test_a_damaged_archive_at_a_url_is_exact_or_refused(wm, request, case_of, tmp_path):
    case, served = case_of().spoil(), request.getfixturevalue("servers")
    served.web.files = served.s3.files = files_of(case.folder)
    start = case.rng.choice([served.web.url, "s3://bucket"])
    done = wm("unpack", f"{start}/{case.archive.name}", "-o", "out", status=None)
    case.assert_restored_or_refused(done, tmp_path / "out")


def test_a_reply_that_goes_wrong_gives_no_wrong_byte(wm, request, case_of, tmp_path):
    case, web = case_of(), request.getfixturevalue("servers").web
    web.files = files_of(case.folder)
    unpack = ["unpack", f"{web.url}/{case.archive.name}", "-o"]
    wm(*unpack, "sound")
    at = len(web.log) + case.rng.randrange(len(web.log)) + 1

    def spoil(asked):
        if len(web.log) != at:
            return None
        right = web.answer(asked)
        place = case.rng.randrange(max(len(right.body), 1))
        noisy = right.body[:place] + case.rng.randbytes(len(right.body) - place)
        wrong = [Reply(403), Reply(404), replace(right, cut=place), replace(right, body=noisy)]
        return case.rng.choice(wrong)

    web.fault = spoil
    done = wm(*unpack, "out", env={"WEIGHTMILL_RETRIES": "1"}, status=None)
    assert len(web.log) >= at and done.returncode in (0, 1, 2, 3)
    assert (tmp_path / "out").exists() == (done.returncode == 0)
    if done.returncode == 0:
        case.assert_restored(tmp_path / "out")
