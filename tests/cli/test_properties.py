"""Random catalogs through random recipes, thread counts and memory limits restore exactly.

WEIGHTMILL_PROPERTY_ROUNDS sets the number of seeds.
"""

import os
import random
import re

import gguf
import numpy as np
import pytest
from format_checks import entry, framed
from gguf_files import Tensor, build
from models import folder_of, recipe_in, state_of

USUAL_ROUNDS = 12 if os.environ.get("WEIGHTMILL_SANITIZE") else 30
ROUNDS = int(os.environ.get("WEIGHTMILL_PROPERTY_ROUNDS", USUAL_ROUNDS))
WIDTHS = {"BF16": 2, "F16": 2, "F32": 4, "F64": 8, "F8_E4M3": 1, "I8": 1, "U8": 1, "I32": 4}
BLOCK_TYPES = "Q4_0 Q5_1 Q8_0 Q2_K Q3_K Q4_K Q5_K Q6_K IQ2_XXS IQ4_NL IQ4_XS MXFP4 F16"
CODECS = [
    '"zstd"',
    '"zstd", with = { search = "sampled" }',
    '"xz", with = { level = 1 }',
    '"brotli"',
    '"entropy"',
    '"float-model"',
    '"float-model", with = { effort = "max" }',
    '"quant-model"',
    '"quant-model", with = { effort = "max" }',
    '"packed-model"',
    '"packed-model", with = { effort = "max" }',
]
TRANSFORMS = [
    '"byte-planes"',
    '"byte-planes", with = { width = 4 }',
    '"block-fields"',
    '"nibbles"',
    '"latin1"',
    '"scale6"',
]
MATCHES = [
    'type = ["bf16", "f*"]',
    'type = "*q*"',
    'tensor = "*1*"',
    'file = "*0*"',
    "min_size = 3000",
    'max_size = "8K"',
]


def content(rng, size, width):
    """Bytes like weights, noise, a constant or a short pattern."""
    numbers = np.random.default_rng(rng.getrandbits(32))
    kind = rng.choice(["weights"] * 3 + ["noise", "constant", "pattern"])
    if kind == "weights":
        return numbers.normal(0, 0.02, size // 2 + 1).astype(f"f{max(width, 2)}").tobytes()[:size]
    period = {"noise": size, "constant": 1, "pattern": 50}[kind] or 1
    return (numbers.bytes(period) * (size // period + 1))[:size]


def safetensors_file(rng, seen):
    """With holes, overlaps, tensors that were `seen` before, and a tail."""
    header, data = {}, b""
    is_crumbs = rng.random() < 0.2
    for index in range(rng.randrange(200 if is_crumbs else 8)):
        dtype = rng.choice(list(WIDTHS))
        shape = [rng.randrange(4 if is_crumbs else 150) for _ in range(rng.choice([0, 1, 2, 2, 2]))]
        values = content(rng, int(np.prod(shape)) * WIDTHS[dtype], WIDTHS[dtype])
        seen.append((dtype, shape, values))
        dtype, shape, values = rng.choice(seen) if rng.random() < 0.3 else seen[-1]
        start = max(0, len(data) + rng.choice([0, 0, 0, 0, 3, -5, -len(values)]))
        data = data[:start].ljust(start, b"?") + values + data[start + len(values) :]
        header[f"t{index}"] = entry(dtype, shape, start, start + len(values))
    return framed(header, data + rng.choice([b"", b"tail"]))


def gguf_file(rng, _):
    tensors = []
    for index in range(rng.randrange(5)):
        kind = gguf.GGMLQuantizationType[rng.choice(BLOCK_TYPES.split())]
        items, size = gguf.GGML_QUANT_SIZES[kind]
        dims = [256 * rng.randrange(1, 4), rng.randrange(1, 60)]
        data = content(rng, dims[0] * dims[1] // items * size, 2)
        tensors.append(Tensor(f"q{index}", dims, kind, data))
    return build(tensors, order=rng.choice("<<>"), alignment=rng.choice([8, 32, 4096]))[0]


def plain_file(rng, _):
    return content(rng, rng.choice([0, 1, 4096, rng.randrange(50_000)]), 1)


def random_files(rng):
    seen = []
    makers = [safetensors_file, *rng.choices([safetensors_file, gguf_file, plain_file], k=3)]
    return {f"{rng.choice(['', 'sub/'])}{i}": make(rng, seen) for i, make in enumerate(makers)}


def with_other_last_byte(data):
    """A safetensors file without data ends with its header, which must stay valid."""
    return data if data[-1:] in (b"", b"}") else data[:-1] + b"!"


def random_rule(rng, is_last):
    uses = rng.sample(TRANSFORMS, rng.randrange(3)) + rng.sample(CODECS, rng.randrange(4))
    steps = ", ".join(f'{{ each = "*", use = {use} }}' for use in uses)
    if is_last:
        return f"[[rule]]\nsteps = [{steps}]\n"
    trial = rng.choice(["true", "false", "false"])
    return f"[[rule]]\nmatch = {{ {rng.choice(MATCHES)} }}\ntrial = {trial}\nsteps = [{steps}]\n"


def random_recipe(rng, folder):
    rules = '[[rule]]\ntrial = true\nsteps = [{ use = "delta", context = "@base" }]\n'
    rules += "".join(random_rule(rng, left == 0) for left in range(rng.randrange(3), -1, -1))
    top = f"chunk_size = {rng.choice([4096, 5001, 2**16, 2**21])}\n"
    top += f"dedup = {rng.choice(['true', 'true', 'false'])}"
    return recipe_in(folder, rules, top, 'writer = "tar"\n' + rng.choice(["", "", 'wrap = "zstd"']))


def with_random_resources(wm, rng, *arguments, **options):
    """Runs within a random memory limit, or within the least that the program asks for."""
    memory = rng.choice([1, 16, 64, 1024])
    while True:
        flags = ["--threads", rng.choice([1, 2, 3, 8]), "--check", rng.choice(["full", "fast"])]
        done = wm(*arguments, *flags, "--memory", f"{memory}M", status=None, **options)
        if done.returncode == 0:
            return done
        assert done.returncode == 3 and "memory" in done.stderr and memory < 1024, done.stderr
        needed = re.search(r"at least (\d+) MiB", done.stderr)
        memory = max(memory + 1, int(needed[1])) if needed else 4 * memory


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_a_random_pack_restores_exactly(wm, tmp_path, seed):
    rng = random.Random(seed)
    files = random_files(rng)
    source = folder_of(tmp_path / "in", files)
    base = []
    if rng.random() < 0.3:
        changed = {name: with_other_last_byte(data) for name, data in files.items()}
        base = ["--base", folder_of(tmp_path / "base", changed)]
    pack = ["pack", source, "--recipe", random_recipe(rng, tmp_path), "-o", "-", *base]
    archive = with_random_resources(wm, rng, *pack, binary=True).stdout
    assert with_random_resources(wm, rng, *pack, binary=True).stdout == archive

    name = rng.choice(["-", folder_of(tmp_path, {"a.mill": archive}) / "a.mill"])
    with_random_resources(wm, rng, "unpack", name, "-o", tmp_path / "out", *base, input=archive)
    assert state_of(tmp_path / "out") == state_of(source)
