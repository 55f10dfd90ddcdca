"""Seeded data on which a coder of weights could lose to a general one.

A *pattern* makes about `count` values near 0.02, which `as_type` turns into any type. A *kind*
makes the files of one input of about `size` bytes.
"""

import itertools
import json
import pickle
import subprocess

import gguf
import gguf_files
import ml_dtypes
import numpy as np
from models import folder_of
from safetensors import deserialize
from safetensors.numpy import save

FLOATS = [ml_dtypes.bfloat16, np.float16, np.float32]
TYPES = [*FLOATS, *FLOATS, np.float64, ml_dtypes.float8_e4m3fn, np.int8, np.uint8, np.int16]
TYPES += [np.int32, np.int64, np.bool_]
LEVELS = {"default": 3, "max": 19}
BOUNDS = {"default / zstd -3": 1.05, "max / zstd -19": 1.05, "max / default": 1.005}
TAR_BLOCK = 512
WIDE_SIZES = (300_000, 7_000_000)


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def between(rng, low, high):
    """Every order of magnitude is as likely."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def gaussian(rng, count):
    return rng.standard_normal(count, np.float32) * np.float32(0.02)


def mutated(rng, values, share):
    return np.where(rng.random(values.size) < share, gaussian(rng, values.size), values)


def ramp(rng, count):
    return np.arange(count) % int(between(rng, 100, 4 * count)) * between(rng, 1e-6, 1e-2)


def rotary(rng, count):
    width = pick(rng, [16, 32, 64])
    angles = np.arange(count // width // 2 + 1)[:, None] / 1e4 ** (np.arange(width) / width)
    return np.cos(np.tile(angles, 2) if rng.random() < 0.7 else np.hstack([angles, angles - 1.57]))


def distances(rng, count):
    side = np.arange(int(count**0.5) + 1)
    return (side[:, None] - side).clip(pick(rng, [0, -128, -count])) * between(rng, 1e-4, 1e-2)


def mask(rng, count):
    return np.tri(int(count**0.5) + 1) * pick(rng, [0.02, -100])


def few_values(rng, count):
    return rng.choice(gaussian(rng, int(between(rng, 1, 30000))), count)


def few_values_a_row(rng, count):
    width, distinct = int(between(rng, 64, 4096)), int(between(rng, 2, 40))
    palettes = gaussian(rng, (count // width + 1, distinct))
    return np.take_along_axis(palettes, rng.integers(distinct, size=(len(palettes), width)), 1)


def rounded(rng, count):
    groups = gaussian(rng, (count // 128 + 1, 128))
    steps = abs(groups).max(1, keepdims=True) / pick(rng, [1, 3, 7, 127])
    return np.rint(groups / steps) * steps


def pruned(rng, count):
    return gaussian(rng, count) * (rng.random(count) < between(rng, 1e-4, 1))


def pruned_blocks(rng, count):
    width = int(between(rng, 2, 5000))
    kept = rng.random(count // width + 1) < between(rng, 0.05, 1)
    return np.where(kept.repeat(width)[:count], gaussian(rng, count), 0)


def runs(rng, count):
    width = int(between(rng, 2, 300))
    return gaussian(rng, count // width + 1).repeat(width)


def periodic(rng, count):
    return np.resize(gaussian(rng, int(between(rng, 2, count / 2))), count)


def nearly_periodic(rng, count):
    period = int(between(rng, count / 1000, count / 2)) + 1
    return mutated(rng, np.resize(gaussian(rng, period), count), between(rng, 1e-4, 0.2))


def phrases(rng, count):
    width = int(between(rng, 2, 2000))
    book = gaussian(rng, (int(between(rng, 2, count / width + 3)), width))
    return book[rng.integers(len(book), size=count // width + 1)]


def copied_rows(rng, count):
    width = int(between(rng, 16, 4000))
    rows = gaussian(rng, (count // width + 1, width))
    reach = int(between(rng, 1, len(rows)))
    for row in np.flatnonzero(rng.random(len(rows)) < between(rng, 0.03, 0.95)):
        rows[row] = rows[max(0, row - 1 - rng.integers(reach))]
    return rows


def walk(rng, count):
    return gaussian(rng, count).cumsum() / count**0.5


def ascending(rng, count):
    return np.sort(gaussian(rng, count))


def shifting_scale(rng, count):
    width = int(between(rng, count / 64, count / 2)) + 1
    scales = rng.lognormal(-1, 1.5, count // width + 1).repeat(width)[:count]
    return gaussian(rng, count) * scales


def patchwork(rng, count):
    parts = int(between(rng, 2, 12))
    makers = [gaussian if rng.random() < 0.5 else pick(rng, PATTERNS[:-1]) for _ in range(parts)]
    return np.concatenate([np.resize(make(rng, count // parts), count // parts) for make in makers])


PATTERNS = [gaussian, ramp, rotary, distances, mask, few_values, few_values_a_row, rounded, pruned]
PATTERNS += [pruned_blocks, runs, periodic, nearly_periodic, phrases, copied_rows, walk, ascending]
PATTERNS += [shifting_scale, patchwork]


def as_type(values, dtype):
    if dtype is np.bool_:
        return values > 0
    if np.issubdtype(dtype, np.integer):
        scale = 1500 if np.dtype(dtype).itemsize == 1 else 100_000
        return np.rint(values * scale).astype(np.int64).astype(dtype)
    return (values * (100 if np.dtype(dtype).itemsize == 1 else 1)).astype(dtype)


def matrix(rng, pattern, size, dtype):
    width = pick(rng, [64, 256, 576, 1024])
    rows = max(1, size // np.dtype(dtype).itemsize // width)
    return as_type(np.resize(pattern(rng, rows * width), (rows, width)), dtype)


def in_one_tensor(pattern):
    def kind(rng, size):
        dtype = pick(rng, TYPES)
        return {f"{np.dtype(dtype)}.safetensors": save({"w": matrix(rng, pattern, size, dtype)})}

    return kind


def across_tensors(rng, size):
    """One pattern, cut at any places."""
    dtype = pick(rng, TYPES)
    pattern = pick(rng, [periodic, nearly_periodic, phrases, copied_rows, few_values])
    values = matrix(rng, pattern, size, dtype).ravel()
    cuts = np.sort(rng.integers(values.size, size=int(between(rng, 1, 60))))
    tensors = {f"t{i:02}": part for i, part in enumerate(np.split(values, cuts))}
    return {f"{pattern.__name__}-{np.dtype(dtype)}.safetensors": save(tensors)}


def near_duplicates(rng, size):
    dtype, count = pick(rng, TYPES), int(between(rng, 2, 200))
    first = gaussian(rng, size // count // np.dtype(dtype).itemsize)
    share = between(rng, 1e-4, 0.1)
    tensors = {f"expert.{i}": as_type(mutated(rng, first, share), dtype) for i in range(count)}
    return {f"{count}-{np.dtype(dtype)}.safetensors": save(tensors)}


def tiny_tensors(rng, size):
    each = int(between(rng, 16, 4096))
    dtypes = [pick(rng, TYPES) for _ in range(rng.integers(1, 4))]
    tensors = {}
    for i in range(min(size // (each + 80), 5000)):
        dtype = dtypes[i % len(dtypes)]
        values = gaussian(rng, each // np.dtype(dtype).itemsize)
        tensors[f"layers.{i // 7}.part{i % 7}.weight"] = as_type(values, dtype)
    return {f"{len(tensors)}x{each}.safetensors": save(tensors)}


def ggml_blocks(rng, size):
    name, pattern = pick(rng, ["Q8_0", "Q4_0", "Q5_1", "TQ2_0"]), pick(rng, PATTERNS)
    of = gguf.GGMLQuantizationType[name]
    values = np.resize(pattern(rng, size), (size // 1024, 1024)).astype(np.float32)
    tensor = gguf_files.Tensor("w", [1024, len(values)], of, gguf.quantize(values, of).tobytes())
    return {f"{pattern.__name__}-{name}.gguf": gguf_files.build([tensor])[0]}


def drifting_rows(rng, size):
    """Each row keeps half of the one before it, in scraps."""
    rows = matrix(rng, gaussian, size, pick(rng, FLOATS[:2]))
    for before, row in itertools.pairwise(rows):
        np.copyto(row, before, where=rng.random(row.size) < 0.5)
    return {f"{rows.dtype}.safetensors": save({"w": rows})}


def odd_phrases(rng, size):
    """Too short for a search for copies, and out of step with words."""
    book = rng.integers(256, size=(size // 100, pick(rng, [3, 5, 7])), dtype=np.uint8)
    return {"u8.safetensors": save({"w": rng.choice(book, size // book.shape[1])})}


def odd_distance(rng, size):
    half = gaussian(rng, size // 8).tobytes()
    return {"f32.safetensors": save({"w": np.frombuffer(half + b"x" + half[:-1], np.float32)})}


def words(rng, count):
    syllables = [a + b for a in "bcdfghlmnprstvw" for b in ("a", "e", "i", "o", "an", "er", "ing")]
    lexicon = ["".join(rng.choice(syllables, rng.integers(1, 5))) for _ in range(min(count, 5000))]
    return [lexicon[rank % len(lexicon)] for rank in rng.zipf(1.2, count)]


def prose(rng, size):
    return {"notes.txt": " ".join(words(rng, size // 7)).encode()}


def tokenizer(rng, size):
    pairs = list(zip(words(rng, size // 60), words(rng, size // 60), strict=True))
    vocabulary = {left + right: number for number, (left, right) in enumerate(pairs)}
    model = {"vocab": vocabulary, "merges": [" ".join(pair) for pair in pairs]}
    return {"tokenizer.json": json.dumps(model, indent=pick(rng, [None, 2])).encode()}


def training_log(rng, size):
    log = [
        {"step": i, "loss": round(rng.random(), 4), "lr": 1e-4 / (i + 1)} for i in range(size // 60)
    ]
    return (
        {"state.pkl": pickle.dumps(log)}
        if rng.random() < 0.5
        else {"state.json": json.dumps(log).encode()}
    )


def unknown_format(rng, size):
    pattern, dtype = pick(rng, PATTERNS), pick(rng, TYPES)
    content = rng.bytes(int(rng.integers(1, 9))) + matrix(rng, pattern, size, dtype).tobytes()
    return {f"{pattern.__name__}-{np.dtype(dtype)}.dat": content}


def like_files(rng, size):
    count = int(between(rng, 2, 300))
    first = np.array(words(rng, size // count // 7 + 1))
    files = {}
    for number in range(count):
        text = np.where(rng.random(first.size) < 0.02, rng.permutation(first), first)
        files[f"run-{number:03}.txt"] = " ".join(text).encode()
    return files


KINDS = {pattern.__name__: in_one_tensor(pattern) for pattern in PATTERNS}
for other in (across_tensors, near_duplicates, tiny_tensors, ggml_blocks, prose, tokenizer):
    KINDS[other.__name__] = other
KINDS |= {other.__name__: other for other in (training_log, unknown_format, like_files)}
KINDS |= {other.__name__: other for other in (drifting_rows, odd_phrases, odd_distance)}


def files_of(kind, seed, least, most):
    rng = np.random.default_rng([seed, *kind.encode()])
    return KINDS[kind](rng, int(between(rng, least, most)))


def framing(files):
    """What any archive takes besides: tar's blocks, and a little for each file and chunk."""
    chunks = 0
    for name, content in files.items():
        chunks += len(content) >> 21
        if name.endswith(".safetensors"):
            chunks += sum(len(tensor["data"]) >= 16384 for _, tensor in deserialize(content))
    return 6144 + 128 * len(files) + 200 * chunks


def ratios_of(program, files, folder):
    """Those that BOUNDS names. zstd takes the files as one stream."""
    source = folder_of(folder / "source", files)
    stream = b"".join(files[name] for name in sorted(files))
    sizes, ratios = [], []
    for recipe, level in LEVELS.items():
        archive = folder / f"{recipe}.mill"
        subprocess.run(
            [program, "pack", source, "--quiet", "--recipe", recipe, "-o", archive], check=True
        )
        command = ["zstd", f"-{level}", f"--stream-size={len(stream)}"]
        judged = subprocess.run(command, input=stream, capture_output=True, check=True).stdout
        sizes.append(archive.stat().st_size)
        ratios.append(max(0, sizes[-1] - framing(files)) / len(judged))
    return [*ratios, (sizes[1] - TAR_BLOCK) / sizes[0]]


def excesses(program, files, folder):
    ratios = zip(BOUNDS, ratios_of(program, files, folder), strict=True)
    return {name: ratio for name, ratio in ratios if ratio > BOUNDS[name]}
