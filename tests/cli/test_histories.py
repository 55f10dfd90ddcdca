"""Whatever is done to related models, trees with links and families, all of them still restore.

WEIGHTMILL_HISTORY_ROUNDS sets the number of seeds of each test.
"""

import random
import shutil

import pytest
from models import folder_of, series, state_of
from mounts import mounted, needs_fuse
from servers import servers  # noqa: F401
from trees import all_of, linked_tree, related_files, rounds, seen_through_links, traits_of

pytestmark = pytest.mark.parametrize("seed", range(rounds("WEIGHTMILL_HISTORY_ROUNDS", 2)))


def threads(rng):
    return "--threads", rng.choice([1, 2, 3, 8])


def pack_related(wm, rng, folder):
    source = folder_of(folder / "in", related_files(rng))
    text = wm.json("recipes", "default")["text"]
    assert "depth = 4" in text
    (folder / "r.toml").write_text(text.replace("depth = 4", f"depth = {rng.randrange(1, 7)}"))
    pack = ["pack", source, "--recipe", folder / "r.toml", "-o", folder / "a.mill"]
    result = wm.json(*pack, *threads(rng))
    assert result["output_bytes"] < 0.62 * result["input_bytes"]  # Alone, each takes over 0.66.
    return source, folder / "a.mill"


def test_references_restore_from_a_file_a_pipe_and_a_url(wm, request, tmp_path, seed):
    rng = random.Random(seed)
    source, archive = pack_related(wm, rng, tmp_path)
    data, whole = archive.read_bytes(), seen_through_links(source)
    url = request.getfixturevalue("servers").web.put("a.mill", data)
    for i, name in enumerate([archive, "-", url]):
        wanted = rng.choice([whole, rng.sample(sorted(whole), 2)])
        flags = [f"--include={path}" for path in wanted if wanted is not whole]
        wm("unpack", name, "-o", tmp_path / str(i), *flags, *threads(rng), input=data)
        assert seen_through_links(tmp_path / str(i)) == {path: whole[path] for path in wanted}


def test_a_tree_that_rm_has_deleted_comes_back_as_it_was(wm, tmp_path, seed):
    rng = random.Random(seed)
    source = linked_tree(rng, tmp_path / "in")
    expected, seen = all_of(source), seen_through_links(source)
    volumes = rng.choice([[], ["--volume-size", "32K"]])
    wm("pack", source, "--preserve", "--rm", *volumes, "-o", tmp_path / "a.mill", *threads(rng))
    assert not source.exists()
    archives = sorted(tmp_path.glob("a*.mill"))
    rng.shuffle(archives)
    for force in [], ["--force"]:
        wm("unpack", *archives, "-o", source, *force, *threads(rng))
        assert state_of(source) == expected[0]
        assert force or traits_of(source) == expected[1]
    count = rng.randrange(2, 4)
    for part in rng.sample(range(1, count + 1), count):
        wm("unpack", *archives, "-o", tmp_path / "parts", "--part", f"{part}/{count}")
    assert seen_through_links(tmp_path / "parts") == seen


@needs_fuse
def test_a_mount_shows_references_and_links(wm, tmp_path, seed):
    rng = random.Random(seed)
    source = linked_tree(rng, folder_of(tmp_path / "in", related_files(rng)))
    wm("pack", source, "--preserve", "-o", tmp_path / "a.mill")
    paths = sorted(whole := seen_through_links(source))
    with mounted(wm, tmp_path / "m", tmp_path / "a.mill", *threads(rng)) as mount:
        for path in rng.sample(paths, len(paths)):
            assert (mount.folder / path).read_bytes() == whole[path]
        assert all_of(mount.folder) == all_of(source)


class History:
    """A family, and for each archive or set of volumes in it, the folder that it must restore."""

    def __init__(self, wm, rng, top):
        self.wm, self.rng, self.run, self.held = wm, rng, top / "run", {}
        pairs = zip(series(5, 1, shape=(32, 64)), series(5, 2, shape=(32, 64)), strict=True)
        self.sources = [
            folder_of(top / f"s{i}", {"a.safetensors": a, "b.safetensors": b})
            for i, (a, b) in enumerate(pairs)
        ]

    def files_of(self, name):
        return sorted(self.run.glob(f"{name}*.mill"))

    def new_name(self):
        return self.rng.choice(
            [name for name in "abcdefghijklmnopqrstuvwx" if name not in self.held]
        )

    def old_name(self):
        return self.rng.choice(sorted(self.held))

    def pack(self):
        name, source = self.new_name(), self.rng.choice(self.sources)
        volumes = self.rng.choice([[], [], [], ["--volume-size", "48K"]])
        self.wm("pack", source, "--family", self.run, *volumes, "-o", self.run / f"{name}.mill")
        self.held[name] = source

    def copy(self):
        old, new = self.old_name(), self.new_name()
        if len(files := self.files_of(old)) == 1:
            shutil.copy(files[0], self.run / f"{new}.mill")
            self.held[new] = self.held[old]

    def rename(self):
        old, new = self.old_name(), self.new_name()
        for path in self.files_of(old):
            path.rename(self.run / (new + path.name[1:]))
        self.held[new] = self.held.pop(old)

    def unless_needed(self, *arguments):
        """Whether it was done. A refusal changes nothing."""
        before = state_of(self.run)
        done = self.wm(*arguments, status=None)
        if done.returncode != 0:
            assert "is the base of" in done.stderr and state_of(self.run) == before, done.stderr
        return done.returncode == 0

    def replace(self):
        name, source = self.old_name(), self.rng.choice(self.sources)
        family = self.rng.choice([[], ["--family", self.run]])
        files = self.files_of(name)
        if len(files) == 1 and self.unless_needed("pack", source, "-o", files[0], "-f", *family):
            self.held[name] = source

    def move_out(self):
        name, out = self.old_name(), self.run.with_name("out.mill")
        if self.unless_needed("pack", *self.files_of(name), "-o", out, "--rm"):
            self.wm("verify", out, "--against", self.held.pop(name))
            out.unlink()

    def remove(self):
        names = {self.old_name() for _ in range(self.rng.randrange(1, 3))}
        self.wm("remove", *(path for name in sorted(names) for path in self.files_of(name)))
        for name in names:
            del self.held[name]

    def check(self):
        assert {path.name[0] for path in self.run.iterdir()} == self.held.keys()
        for name, source in self.held.items():
            self.wm("verify", *self.files_of(name), "--against", source)


def test_every_member_outlasts_any_history_of_its_family(wm, tmp_path, seed):
    rng = random.Random(seed)
    history = History(wm, rng, tmp_path)
    harmless = [history.pack, history.pack, history.copy, history.rename]
    for _ in range(3):
        history.pack()
        for step in rng.choices(harmless, k=3):
            step()
        rng.choice([history.remove, history.remove, history.replace, history.move_out])()
        history.check()
