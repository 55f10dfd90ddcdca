"""Finds the bases of a family, and writes restored files, after docs/archive-records.md."""

import os
import shutil
from pathlib import Path

from .archive import Model, Tensors, restore
from .cursor import FormatError, modes_seen
from .framing import read_archive
from .summary import Summary, read_summary


def summary_of(path: Path) -> Summary:
    return read_summary(read_archive(path.read_bytes())[2])


def tensors_of(models: list[Model]) -> Tensors:
    """Several archives make one base."""
    base: Tensors = {}
    for model in models:
        for name, tensors in model.tensors.items():
            base.setdefault(name, []).extend(tensors)
    return base


def find_base(name: bytes, identity: bytes, borrowers: list[Path]) -> Path:
    folder = borrowers[-1].parent
    for path in [folder / os.fsdecode(name), *sorted(folder.glob("*.mill"))]:
        if path.is_file() and path not in borrowers and summary_of(path).identity() == identity:
            return path
    raise FormatError(f"expected the archive {name!r} of its family")


def restore_in_family(path: Path, borrowers: tuple[Path, ...] = ()) -> Model:
    chain = (*borrowers, path)
    summary = summary_of(path)
    needed = summary.layout.bases if summary.base_files else {}
    modes_seen.update(["archive: several bases"] if len(needed) > 1 else [])
    bases = [restore_in_family(find_base(*base, list(chain)), chain) for base in needed.items()]
    return restore(path.read_bytes(), tensors_of(bases))


def make_links(model: Model, folder: Path) -> None:
    """Each takes the place of the files that were restored at or under it."""
    for name, traits in model.traits.items():
        path = folder / os.fsdecode(name)
        if traits.link and (path.parent / os.fsdecode(traits.link)).exists():
            modes_seen.add(f"archive: link to a {'folder' if path.is_dir() else 'file'}")
            shutil.rmtree(path) if path.is_dir() else path.unlink()
            path.symlink_to(os.fsdecode(traits.link))


def write_folder(model: Model, folder: Path) -> None:
    for file in model.files:
        path = folder / os.fsdecode(file.path)
        (path if file.kind == "folder" else path.parent).mkdir(parents=True, exist_ok=True)
        if file.kind != "folder":
            path.touch(0o777 if file.kind == "executable" else 0o666)
            path.write_bytes(file.data)
    make_links(model, folder)
    # A folder's mode may shut out what comes after it.
    for name, traits in sorted(model.traits.items(), reverse=True):
        path = folder / os.fsdecode(name)
        os.utime(path, ns=(traits.modified, traits.modified), follow_symlinks=False)
        if not path.is_symlink():
            path.chmod(traits.mode)
