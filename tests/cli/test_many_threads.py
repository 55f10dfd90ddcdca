"""Threads that meet in the chunk cache, the pool, the mount and a server's connections.

tests/races.sh runs these under ThreadSanitizer, in a build that has only the recipe's plugins.
"""

import mmap
import os
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from models import folder_of, layers, recipe_in
from mounts import mounted, needs_fuse
from servers import files_of, servers  # noqa: F401

MODEL = "model.safetensors"
THREADS = ("--threads", 8)
RULES = """
[[rule]]
trial = true
steps = [{ use = "delta", context = "@base" }]
[[rule]]
steps = [{ use = "byte-planes" }, { use = "zstd", each = "*", with = { level = 1 } }]
"""


@pytest.fixture(scope="module")
def chain(wm, tmp_path_factory):
    """A family in which each step borrows from the last, and the last step's folder."""
    folder = tmp_path_factory.mktemp("chain")
    recipe = recipe_in(folder, RULES, top='dedup = true\nchunk_size = "64KiB"')
    family, tensors = folder_of(folder / "family", {}), layers(count=6, shape=(512, 256))
    for step in range(3):
        for values in tensors.values():
            values.view(np.uint16)[step::97] += 1
        source = folder_of(folder / f"step-{step}", {MODEL: tensors})
        wm("pack", source, "--family", family, "--recipe", recipe, *THREADS)
    assert (family / "step-2.mill").stat().st_size < (source / MODEL).stat().st_size / 10
    return family, source


@pytest.fixture(params=["disk", "server"])
def place(request, chain):
    """Where the last archive lies, and the flags that find its bases."""
    family, _ = chain
    if request.param == "disk":
        return [family / "step-2.mill"]
    web = request.getfixturevalue("servers").web
    *bases, last = (web.put(path.name, path.read_bytes()) for path in sorted(family.glob("*.mill")))
    return [last, *(f"--base={base}" for base in bases)]


def test_a_chain_is_restored(wm, chain, place, tmp_path):
    wm("unpack", *place, "-o", tmp_path / "out", *THREADS)
    assert files_of(tmp_path / "out") == files_of(chain[1])


@needs_fuse
def test_readers_of_a_mounted_chain_get_their_bytes(wm, chain, place, tmp_path):
    expected = (chain[1] / MODEL).read_bytes()
    (folder := tmp_path / "mounted").mkdir()

    def read_about(seed):
        """O_DIRECT takes each read past the kernel's cache."""
        dice, buffer = random.Random(seed), mmap.mmap(-1, 1 << 19)
        with open(os.open(folder / MODEL, os.O_RDONLY | os.O_DIRECT), "rb", 0) as file:
            for _ in range(10):
                offset, size = dice.randrange(len(expected)), 1 << dice.randrange(12, 20)
                count = os.preadv(file.fileno(), [memoryview(buffer)[:size]], offset)
                assert buffer[:count] == expected[offset : offset + size]

    with mounted(wm, folder, *place, *THREADS, "--memory", "32M"), ThreadPoolExecutor(6) as pool:
        list(pool.map(read_about, range(6)))
