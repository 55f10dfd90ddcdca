"""Every call that changes the disk goes wrong in turn, through tests/faults/shim.c."""

import itertools
import os
import shutil
import signal
import subprocess
from dataclasses import dataclass, field

import pytest
from models import folder_of, noise, recipe_in, series, state_of
from trees import seen_through_links

# Processes start slowly under the sanitizers.
STRIDE = 4 if os.environ.get("WEIGHTMILL_SANITIZE") else 1
FAULTS = ["fail", "full", "kill", "interrupt"]
DELETIONS = {"FAULT_DELETIONS": "1"}
FILES = {"a": noise(5000, 1), "sub/b": noise(3000, 2), "sub/empty": b""}


@dataclass
class Job:
    """A command that writes in `work`, and the files that are there before it."""

    command: str
    before: dict = field(default_factory=dict)
    env: dict = field(default_factory=dict)
    stride: int = 1  # More for a job whose calls are mostly those of another.
    piecemeal: bool = False  # A failure may leave some of the files, each of them whole.


OLD = {"out/a": b"old", "out/other": b"kept"}
NFS = {"FAULT_PLAIN_RENAME": "1"}
JOBS = {
    "pack": Job("pack ../in -o new/a.mill"),
    "pack over an archive": Job("pack ../in -o a.mill -f", {"a.mill": b"old"}, piecemeal=True),
    "volumes": Job("pack ../in -o v.mill --volume-size 14K", piecemeal=True),
    "unpack": Job("unpack ../a.mill -o out"),
    "unpack into a folder": Job("unpack ../a.mill -o out", {"out/other": b"kept"}),
    "unpack over files": Job("unpack ../a.mill -o out -f", OLD),
    "unpack over files on NFS": Job("unpack ../a.mill -o out -f", OLD, NFS, piecemeal=True),
    "pack with references and a family": Job("pack ../two --family ../run -o a.mill", stride=5),
    "unpack references and a member": Job("unpack ../run/two.mill -o out", stride=5),
    "unpack links": Job("unpack ../links.mill -o out -f", OLD | {"out/link": b"old"}, stride=2),
}


@pytest.fixture(scope="module")
def sources(wm, tmp_path_factory):
    folder = tmp_path_factory.mktemp("faults")
    wm("pack", folder_of(folder / "in", FILES), "-o", folder / "a.mill")
    first, second, third = series(3, shape=(32, 64))
    wm("pack", folder_of(folder / "one", {"m": first}), "--family", folder / "run")
    wm("pack", folder_of(folder / "two", {"m": second, "n": third}), "--family", folder / "run")
    assert wm.json("list", folder / "run")["archives"][1]["needs"] == ["one.mill"]
    links = folder_of(folder / "links", FILES)
    (links / "link").symlink_to("sub/b")
    (links / "to_sub").symlink_to("sub")
    wm("pack", links, "--preserve", "-o", folder / "links.mill")
    return folder


def places_for(fault, stride=1):
    """A full disk and a signal take the paths of a failure, so fewer places do for them.

    WEIGHTMILL_EVERY_FAULT=1 leaves out none.
    """
    stride *= STRIDE * (1 if fault in ("fail", "kill") else 3)
    return itertools.count(1, 1 if os.environ.get("WEIGHTMILL_EVERY_FAULT") else stride)


def with_fault(wm, fault, at):
    return {
        "LD_PRELOAD": str(wm.build / "tests" / "libfault-shim.so"),
        "ASAN_OPTIONS": "verify_asan_link_order=0",
        "FAULT": fault,
        "FAULT_AT": str(at),
    }


def files_in(folder):
    return {name: state for name, state in state_of(folder).items() if state is not None}


def leftovers(folder):
    return list(folder.rglob(".weightmill-*"))


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("job", JOBS.values(), ids=JOBS)
def test_a_fault_leaves_nothing_partial_and_a_rerun_succeeds(wm, sources, job, fault):
    work = sources / "work"

    def reset():
        shutil.rmtree(work, ignore_errors=True)
        return files_in(folder_of(work, job.before))

    def run(env, status=None):
        return wm(*job.command.split(), cwd=work, env=job.env | env, status=status)

    before = reset()
    untouched = state_of(sources / "in"), (sources / "a.mill").read_bytes()
    run({}, status=0)
    finished = state_of(work)
    whole = files_in(work)

    for at in places_for(fault, job.stride):
        reset()
        done = run(with_fault(wm, fault, at))
        if "fault in" not in done.stderr:
            assert at > 1 and done.returncode == 0
            break
        left = {name: state for name, state in files_in(work).items() if ".partial" not in name}
        assert all(state in (before.get(name), whole[name]) for name, state in left.items()), at
        assert left.keys() >= before.keys()
        assert len(leftovers(work)) <= (fault == "kill")

        if done.returncode == 0:
            assert fault == "interrupt"  # The signal came too late.
            assert state_of(work) == finished
            continue
        expected = {"kill": -signal.SIGKILL, "interrupt": -signal.SIGINT}.get(fault, 3)
        assert done.returncode == expected, done.stderr
        assert {"fail": "Input/output", "full": "No space"}.get(fault, "") in done.stderr
        assert left == before or job.piecemeal or fault == "kill", at
        if state_of(work) != finished:
            run({}, status=0)
            assert state_of(work) == finished, at
    assert (state_of(sources / "in"), (sources / "a.mill").read_bytes()) == untouched


@pytest.mark.parametrize(
    ("flags", "fault", "only"),
    [
        *(("--preserve", fault, {}) for fault in FAULTS),
        ("--volume-size 14K", "kill", {"FAULT_CALL": "unlink"}),
    ],
)
def test_a_fault_in_rm_and_a_forced_rerun_lose_nothing(wm, sources, tmp_path, flags, fault, only):
    expected = seen_through_links(sources / "links")
    for at in places_for(fault, 2):
        work = tmp_path / str(at)
        shutil.copytree(sources / "links", work / "in", symlinks=True)
        pack = ["pack", "in", "--rm", "-o", "a.mill", *flags.split()]
        done = wm(*pack, cwd=work, env=with_fault(wm, fault, at) | DELETIONS | only, status=None)
        assert (done.returncode == 0) == (not (work / "in").exists())
        is_whole = (work / "in/to_sub").exists() and len(files_in(work / "in")) == 4
        if done.returncode != 0:
            # What is left may hold a link that dangles, which a user would clear away.
            for path in [path for path in (work / "in").iterdir() if not path.exists()]:
                path.unlink()
            rerun = wm(*pack, "--force", cwd=work, status=None)
            assert rerun.returncode == 0 or (not is_whole and "an earlier --rm" in rerun.stderr)
        sets = {path.name[-10:] for path in work.glob("a*.mill")}
        wm("unpack", *work.glob(f"*{max(sets)}"), "-o", work / "out")
        assert seen_through_links(work / "out") == expected, at
        if "fault in" not in done.stderr:
            break
    assert at > 4 and done.returncode == 0


@pytest.mark.parametrize("command", ["pack in", "unpack a.mill"])
def test_leftovers_do_not_pile_up(wm, sources, tmp_path, command):
    for at in (2, 3, 2):
        env = with_fault(wm, "kill", at)
        wm(*command.split(), "-o", tmp_path / "out", cwd=sources, env=env, status=-signal.SIGKILL)
    assert len(os.listdir(tmp_path)) == 1 == len(leftovers(tmp_path))


def test_an_interrupt_ends_a_pack_that_is_stuck_in_one_call(wm, sources, tmp_path):
    env = with_fault(wm, "stall", 2)
    wm("pack", sources / "in", "-o", tmp_path / "a.mill", env=env, status=-signal.SIGINT)
    assert os.listdir(tmp_path) == []


def test_volumes_go_on_where_a_real_disk_was_full(wm, tmp_path):
    folder_of(tmp_path / "in", {f"{i}": noise(100_000, i) for i in range(4)})
    (tmp_path / "disk").mkdir()

    def on_a_small_disk(script):
        command = ["unshare", "-Urm", "sh", "-ec", f"mount -t tmpfs -o size=256k x disk; {script}"]
        return subprocess.run([*command, wm.program], cwd=tmp_path, capture_output=True, text=True)

    if not shutil.which("unshare") or on_a_small_disk("true").returncode != 0:
        pytest.skip("no file system can be mounted here")
    pack = '"$0" pack in --volume-size 128K -o {}/v.mill'
    done = on_a_small_disk(f"{pack.format('disk')} || echo status $?; cp -a disk larger")
    assert done.stdout == "status 3\n" and "No space left" in done.stderr
    assert sorted(os.listdir(tmp_path / "larger")) == [f"v-0000{i}-of-00004.mill" for i in (1, 2)]
    rerun = wm(*pack.format("larger").split()[1:], cwd=tmp_path)
    assert rerun.stderr.count("kept") == 2
    wm("verify", *(tmp_path / "larger").iterdir(), "--against", tmp_path / "in")


@pytest.mark.parametrize("wrap", [None, "zstd"])
def test_a_salvage_gets_past_a_block_that_the_disk_cannot_read(wm, tmp_path, wrap):
    files = {f"{i}": noise(300_000, i) for i in range(3)}
    output = 'writer = "tar"' + (f'\nwrap = "{wrap}"' if wrap else "")
    recipe = recipe_in(tmp_path, "[[rule]]\nsteps = []", output=output)
    archive = tmp_path / "a.mill"
    wm("pack", folder_of(tmp_path / "in", files), "--recipe", recipe, "-o", archive)
    data = archive.read_bytes()

    def salvaged(offset):
        env = with_fault(wm, "none", 0) | {"FAULT_BAD_BLOCK": str(offset // 4096)}
        out = tmp_path / f"out{offset}"
        assert "Input/output error" in wm("unpack", archive, "-o", out, env=env, status=3).stderr
        result = wm.json("unpack", archive, "-o", out, "--salvage", env=env, status=1)
        restored = {path.name: path.read_bytes() for path in out.iterdir()}
        assert restored.items() <= files.items()
        assert {file["name"] for file in result["lost"]} == files.keys() - restored.keys()
        return sorted(restored)

    kept = salvaged(data.index(files["1"][200_000:200_016]))
    assert kept == ["0", "2"] or (wrap and kept == ["0"])
    if not wrap:
        assert salvaged(0) == ["1", "2"]


@pytest.mark.parametrize(("command", "at"), [("pack in", 8), ("unpack a.mill", 4)])
def test_a_leftover_that_is_the_input_is_not_removed(wm, sources, tmp_path, command, at):
    env = with_fault(wm, "kill", at)
    wm(*command.split(), "-o", tmp_path / "out", cwd=sources, env=env, status=-signal.SIGKILL)
    [leftover], before = leftovers(tmp_path), state_of(tmp_path)
    done = wm("pack", leftover, "--allow-damaged", "-o", tmp_path / "out", status=2)
    assert "rename that first" in done.stderr and state_of(tmp_path) == before


@pytest.mark.parametrize("exists", [False, True])
def test_a_private_folder_is_private_while_it_is_restored(wm, tmp_path, exists):
    source = folder_of(tmp_path / "in", {"private/deep/a": noise(5000)})
    (source / "private").chmod(0o700)
    wm("pack", source, "--preserve", "-o", tmp_path / "a.mill")
    for at in places_for("kill"):
        out = tmp_path / str(at) / "out"
        (out if exists else out.parent).mkdir(parents=True)
        env = with_fault(wm, "kill", at)
        done = wm("unpack", tmp_path / "a.mill", "-o", out, env=env, status=None)
        modes = {path.parents[1].stat().st_mode & 0o777 for path in out.parent.rglob("a")}
        assert modes <= {0o700}
        if done.returncode == 0:
            break
    assert at > 1 and modes


def test_a_private_member_stays_private_while_it_is_packed_anew(wm, sources, tmp_path):
    run = shutil.copytree(sources / "run", tmp_path / "run")
    for member in run.iterdir():
        member.chmod(0o600)
    wm("remove", run / "one.mill", env=with_fault(wm, "kill", 2), status=-signal.SIGKILL)
    assert [path.stat().st_mode & 0o777 for path in leftovers(run)] == [0o600]
