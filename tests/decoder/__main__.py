"""Restores an archive into a new folder."""

import argparse
from pathlib import Path

from .archive import restore
from .folders import restore_in_family, tensors_of, write_folder

parser = argparse.ArgumentParser(prog="decoder", description=__doc__)
parser.add_argument("archive", type=Path)
parser.add_argument("folder", type=Path)
parser.add_argument("--base", type=Path, action="append", help="an archive of the base model")
arguments = parser.parse_args()

if arguments.base:
    base = tensors_of([restore_in_family(path) for path in arguments.base])
    model = restore(arguments.archive.read_bytes(), base)
else:
    model = restore_in_family(arguments.archive)
arguments.folder.mkdir()
write_folder(model, arguments.folder)
