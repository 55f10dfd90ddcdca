"""Seeded folders for the sweeps: models that borrow from each other, and trees with links."""

import os
import stat
from pathlib import Path

from models import folder_of, noise, series, state_of
from quantisers import BF16, gguf_of


def rounds(variable, usual):
    """How many seeds a sweep takes. Processes start slowly under the sanitizers."""
    few = max(1, usual // 4) if os.environ.get("WEIGHTMILL_SANITIZE") else usual
    return int(os.environ.get(variable, few))


def traits_of(folder):
    def traits(path):
        status = path.lstat()
        return (
            stat.filemode(status.st_mode),
            status.st_mtime_ns,
            path.is_symlink() and path.readlink(),
        )

    return {str(path.relative_to(folder)): traits(path) for path in [folder, *folder.rglob("*")]}


def seen_through_links(folder):
    """What a program finds under each path."""
    return {
        str(Path(top, name).relative_to(folder)): Path(top, name).read_bytes()
        for top, _, names in os.walk(folder, followlinks=True)
        for name in names
    }


def all_of(folder):
    return state_of(folder), traits_of(folder)


def related_files(rng):
    """Checkpoints in any order, with a cast, a quantisation and a copy of some of them."""
    shape = (rng.randrange(16, 40), 256)
    steps = series(rng.randrange(2, 7), rng.getrandbits(16), shape=shape)
    rng.shuffle(steps)
    files = {f"step-{i}/m.safetensors": tensors for i, tensors in enumerate(steps)}
    files["cast.safetensors"] = {k: v.astype(BF16) for k, v in rng.choice(steps).items()}
    files["q.gguf"] = gguf_of({k: (rng.choice([2, 8]), v) for k, v in rng.choice(steps).items()})
    files["z/copy.safetensors"] = rng.choice(steps)
    return files


def linked_tree(rng, top):
    """Files and folders of any mode and time, and links to them and to other links."""
    folders = ["a", "a/deep", "b", "z"]
    sizes = [rng.choice([0, 1, 9000, 20_000]) for _ in range(rng.randrange(2, 7))]
    files = {
        f"{rng.choice(['.', *folders])}/{i}": noise(size, rng.getrandbits(16))
        for i, size in enumerate(sizes)
    }
    folder_of(top, files)
    for name in [*folders, "links"]:
        (top / name).mkdir(exist_ok=True)
    # Links to folders lie in none that a link leads to, so there is no loop.
    to_files, to_folders = [top / name for name in files], [top / name for name in folders]
    for i in range(rng.randrange(1, 6)):
        targets = rng.choice([to_files, to_folders])
        holders = [".", "links", *(folders if targets is to_files else [])]
        link = top / rng.choice(holders) / f"link{i}"
        link.symlink_to(os.path.relpath(rng.choice(targets), link.parent))
        targets.append(link)
    for path in [top, *sorted(top.rglob("*"))]:
        if not path.is_symlink():
            modes = [0o755, 0o700, 0o770] if path.is_dir() else [0o644, 0o400, 0o755, 0o660]
            path.chmod(rng.choice(modes))
        os.utime(path, ns=(0, rng.randrange(2 * 10**18)), follow_symlinks=False)
    return top
