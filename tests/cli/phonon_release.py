"""The release folder behind the golden Phonon archive.

Run this to make that archive again with the reference packer:

    python tests/cli/phonon_release.py FOLDER_OF_package_release_bps.py
"""

import importlib
import json
import struct
import sys
import tempfile
from pathlib import Path

from containers import write_tree

GOLDEN = Path(__file__).parents[1] / "fixtures" / "phonon" / "phonon-golden.bps.tar.zst"


def shard(tensors, size):
    """A safetensors file with `size` bytes of data, from (name, dtype, items, start, end)."""
    entries = {
        name: {"dtype": dtype, "shape": [items], "data_offsets": [start, end]}
        for name, dtype, items, start, end in tensors
    }
    header = json.dumps({"__metadata__": {"format": "pt"}, **entries}).encode()
    return struct.pack("<Q", len(header)) + header + bytes(7 * i % 251 for i in range(size))


AWKWARD = [
    ("late", "I64", 5, 300, 340),
    ("codes", "U8", 3, 0, 3),
    ("misaligned", "F32", 40, 3, 163),
    ("alias", "F32", 40, 3, 163),
    ("inside", "F16", 2, 11, 15),
    ("empty", "F16", 0, 170, 170),
    ("after_a_hole", "BF16", 65, 170, 300),
]
FILES = {
    "model-00001-of-00002.safetensors": shard(AWKWARD, 345),
    "model-00002-of-00002.safetensors": shard([("bytes", "I8", 9, 0, 9)], 9),
    "model.safetensors": shard([("not_split", "F32", 4, 0, 16)], 16),
    "a/model-nested.safetensors": shard([("nested", "F64", 3, 0, 24)], 24),
    "a/bps_manifest.json": b"only the top one is special",
    "a.txt": b"sorts after the folder a",
    "empty": b"",
    ".hidden": b"x",
    'e\u0301 \U0001f600\t"\\\x7f.txt': b"a name that needs PAX and JSON escapes",
    "long" * 30: b"a name of over 100 bytes",
}

if __name__ == "__main__":
    sys.path.insert(0, sys.argv[1])
    reference = importlib.import_module("package_release_bps")
    with tempfile.TemporaryDirectory() as scratch:
        reference.PROFILES["golden"] = write_tree(Path(scratch), FILES)
        reference.pack("golden", 5, GOLDEN.parent)
