"""Seeded models, each shaped to draw particular modes from the encoders.

A function returns a folder's content: bytes for a file, a Path for a link, and None for an empty
folder.
"""

import io
import json
import pickle
import struct
from functools import partial
from pathlib import Path

import ml_dtypes
import numpy as np
from cli.checkpoints import View, checkpoint, zipped
from decoder.cursor import Cursor
from decoder.quant_model import LAYOUTS, assemble
from decoder.requantize import Operand
from gguf import GGML_QUANT_SIZES, GGMLQuantizationType
from safetensors.numpy import save

from cli import dequantised, gguf_files, quantisers

BF16, F16, F32 = ml_dtypes.bfloat16, np.float16, np.float32
E4M3, E5M2 = ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2
FIXTURES = Path(__file__).parents[1] / "fixtures" / "formats"
# The type whose values a tensor holds, and the type that holds them.
FLOATS = [(BF16, BF16), (F16, F16), (F32, F32), (E4M3, E4M3), (E5M2, E5M2)]
WIDENED = [(BF16, F32), (F16, F32), (BF16, F16)]
EVEN = np.random.default_rng(0).permutation(np.arange(2048) % 256).astype(np.uint8).tobytes()


def name_of(*types):
    return ".".join(np.dtype(dtype).name for dtype in types)


def noise(rng, count, dtype):
    return np.frombuffer(rng.bytes(count * np.dtype(dtype).itemsize), dtype)


def matrix(rng, height, width, lean=0.0, swell=0.0):
    """Rows and columns have scales. `lean` adds a mean of rank 1, and `swell` a spread."""
    means = lean * np.outer(rng.normal(size=height), rng.normal(size=width))
    spreads = swell * np.outer(rng.choice([-1, 1], height), rng.choice([-1, 1], width))
    scales = np.outer(rng.lognormal(0, 0.5, height), rng.lognormal(0, 0.5, width))
    return scales * (rng.normal(size=scales.shape) * np.exp(spreads) + means)


def float_tensors(rng, types, **shape):
    tensors = {}
    for values, holder in types:
        numbers = matrix(rng, 83, 100, **shape).clip(-400, 400)
        numbers.flat[rng.choice(numbers.size, 5)] = [np.nan, -np.nan, np.inf, 0, -0.0]
        tensors[name_of(values, holder)] = numbers.astype(values).astype(holder)
    return tensors


def floats(rng):
    tensors = float_tensors(rng, FLOATS + WIDENED)
    tensors["narrow"] = (rng.choice([-1, 1], (64, 128)) * rng.uniform(1, 2, (64, 128))).astype(BF16)
    return {"model.safetensors": save(tensors)}


def leaning_floats(rng):
    tensors = float_tensors(rng, FLOATS, lean=2.0)
    tensors["swelling"] = matrix(rng, 64, 128, swell=0.7).astype(BF16)
    return {"model.safetensors": save(tensors)}


def fine_floats(rng):
    return {
        "model.safetensors": save(
            {"w": (8 * matrix(rng, 130, 200, 0.2)).clip(-400, 400).astype(E4M3)}
        )
    }


def long_floats(rng):
    """The bits that are stored repeat, so that a wrap takes them out."""

    def tiled(numbers, dtype, stored):
        bits = numbers.astype(dtype).view(f"u{np.dtype(dtype).itemsize}")
        low = np.resize(noise(rng, 37 * 256, bits.dtype), bits.shape) % (1 << stored)
        return (bits >> stored << stored | low).view(dtype)

    def among(values, shape):
        return rng.choice([-1, 1], shape) * rng.choice(values, shape)

    tensors = {
        "even": tiled(among([1, 1.25, 1.5, 1.75, 2], (1024, 512)), BF16, 5),
        "short": tiled(matrix(rng, 256, 512), BF16, 5),
        "weak": tiled(matrix(rng, 200, 256, lean=0.35), F16, 8),
        "strong": tiled(matrix(rng, 129, 255, lean=1), F32, 21),
        "fast": (among([1, 2, 4, 8], (256, 1)) * among([1], (256, 256))).astype(E5M2),
    }
    return {"model.safetensors": save(tensors)}


def odd_floats(rng):
    """A file for each, since neighbouring small tensors would share a chunk."""
    tensors = {}
    for values, holder in FLOATS + WIDENED:
        tensors[name_of(values, holder)] = matrix(rng, 15, 33).astype(values).astype(holder)
    for values, _ in FLOATS:
        tensors[f"noise.{name_of(values)}"] = np.frombuffer(EVEN, values)
    return {f"{name}.safetensors": save({name: tensor}) for name, tensor in tensors.items()}


def quantise(layout, weights):
    """A plain quantiser with the traits of ggml's: a code of each sub-block lies at an end."""
    subs = weights.reshape(-1, layout.weights // layout.group, layout.group)
    top = 2**layout.bits - 1
    if layout.m is None:
        peaks = np.take_along_axis(subs, abs(subs).argmax(2)[..., None], 2)[..., 0]
        steps = (abs(peaks) if layout.name == "mxfp4" else peaks) / -(top + 1) * 2
        lows = steps * (top + 1) / 2
    else:
        lows = np.maximum(-subs.min(2), 1e-3)
        steps = (subs.max(2) + lows).clip(1e-3) / top
    codes = np.rint((subs + lows[..., None]) / steps[..., None]).clip(0, top).astype(int)
    codes[0, 0] = codes[0, 0] // 4 + top * 3 // 8  # No code near an end.

    limit = {"q2_k": 15, "q4_k": 63, "q5_k": 63, "q6_k": 127, "q3_k": 31, "iq4_xs": 31}
    d, m = (abs(x).max(1, keepdims=True) / limit.get(layout.name, 1) for x in (steps, lows))
    if layout.sub_scales is None:
        d = steps
    scales, mins = np.rint(steps / d).astype(int), np.rint(lows / m).astype(int)
    d_bits, m_bits = (x.astype(F16).view(np.uint16).astype(int) for x in (d, m))
    if layout.name == "mxfp4":
        d_bits = 127 + np.log2(abs(d)).astype(int)
    return assemble(layout, d_bits, m_bits, scales, mins, codes.reshape(len(subs), -1))


def ggml_tensor(name, shape, data, type_name=None):
    type_id = GGMLQuantizationType[(type_name or name).upper()]
    return gguf_files.Tensor(name, shape[::-1], type_id, data)


def quants(rng, lean=0.0, layouts=LAYOUTS):
    tensors = []
    for layout in layouts:
        shape = [64, 256] if lean or layout.weights == 256 else [171, 96]
        columns = rng.normal(0, lean, shape[1]), rng.lognormal(0, lean / 4, shape[1])
        weights = rng.normal(*columns, shape) * rng.lognormal(-4, 0.3, (shape[0], 1))
        tensors.append(ggml_tensor(layout.name, shape, quantise(layout, weights)))
    if not lean:
        tensors.append(ggml_tensor("noise", [64, 256], rng.bytes(512 * 17), "mxfp4"))
    return {"model.gguf": gguf_files.build(tensors)[0]}


def some_quants(rng):
    """Sub-blocks of both sizes, with and without peaks, and with and without column means."""
    plain, leaning = [LAYOUTS[n] for n in (0, 5, 6)], [LAYOUTS[7]]
    return {
        "plain.gguf": quants(rng, 0.0, plain)["model.gguf"],
        "leaning.gguf": quants(rng, 2.0, leaning)["model.gguf"],
    }


def other_quants(rng):
    return quants(rng, 0.0, [LAYOUTS[n] for n in (1, 2, 3, 4, *range(8, len(LAYOUTS)))])


def grouped_codes(weights, group, top):
    """Each group of a row is scaled to fill the codes from 0 to `top`."""
    groups = weights.reshape(-1, group)
    unit = groups / abs(groups).max(1, keepdims=True)
    return np.rint((unit + 1) * top / 2).astype(np.uint8).reshape(weights.shape)


def paired(nibbles):
    return np.ascontiguousarray(nibbles[..., ::2] | nibbles[..., 1::2] << 4)


def packed_spans(rng):
    tensors = {
        f"groups{group}": paired(grouped_codes(rng.standard_t(2, (129, 256)), group, 15)).view(
            "<i4"
        )
        for group in (32, 64)
    }
    tensors["ragged"] = paired(rng.binomial(15, 0.5, 2 * 16501).astype(np.uint8))
    tensors["bytes"] = rng.normal(0, 30, (130, 128)).astype(np.int8)
    return {"model.safetensors": save(tensors)}


def packed_matrices(rng):
    def codes(group, top, lean=0.0):
        return grouped_codes(matrix(rng, 128, 256, lean), group, top)

    in_words = codes(32, 15).reshape(128, -1, 8).transpose(1, 0, 2)
    e2m1 = codes(16, 15)
    tensors = {
        "gptq": paired(in_words).view("<i4")[..., 0],
        "awq": paired(codes(64, 15, lean=1.0).T ^ 8).view("<i4"),
        "fp4": paired(np.where(e2m1 < 8, 15 - e2m1, e2m1 - 8)),
        "int8": (codes(256, 255)[:64] ^ 128).view(np.int8),
        "mlx8": codes(64, 255)[:64].view("<u4"),
    }
    return {"model.safetensors": save(tensors)}


def leaning_quants(rng):
    return quants(rng, lean=2.0)


def blocks(rng):
    """A few blocks of every quantised type, in both byte orders."""
    tensors = [
        ggml_tensor(kind.name.lower(), [3, items], rng.bytes(3 * size))
        for kind, (items, size) in GGML_QUANT_SIZES.items()
        if items > 1 and kind != GGMLQuantizationType.Q8_1
    ]
    keys = [("text", gguf_files.STRING, "a"), ("number", gguf_files.U32, 7), ("flag", 7, True)]
    return {
        "little.gguf": gguf_files.build(tensors, keys)[0],
        "big.gguf": gguf_files.build(tensors, keys, order=">")[0],
    }


def symbols(rng):
    """Longer streams get more ways and finer tables. The long ones are skewed, to stay small."""
    files = {"constant": bytes(999), "ragged": b"ragged" * 50 + b"end"}
    for size, odds in [(1000, 0.2), (9000, 0.7), (40000, 0.95), (140000, 0.99)]:
        stream = rng.geometric(odds, size).astype(np.uint8)
        stream[rng.choice(size, size // 400)] = 100 + rng.geometric(0.05, size // 400) % 150
        files[f"skewed-{size}"] = stream.tobytes()
    lone = rng.integers(2, size=60000).astype(np.uint8)
    lone[::20000] = 200
    files["one rare symbol"] = lone.tobytes()
    high = rng.integers(6, size=4000)
    files["pairs-4000"] = (
        (high << 8 | rng.normal(40 + 7 * high, 3).astype(int)).astype("<u2").tobytes()
    )
    high = rng.integers(5, size=24000)
    files["pairs-24000"] = (
        (high << 8 | rng.geometric(0.9, 24000) + 9 * high).astype("<u2").tobytes()
    )
    scales = rng.integers(4, size=(200, 1))
    codes = rng.geometric(0.5, (200, 15)) + 20 * scales
    files["runs"] = np.hstack([scales, codes]).astype(np.uint8).tobytes()
    return files


def numbers(_):
    counting = {name_of(dtype): np.arange(700).astype(dtype) for dtype in (BF16, F32, np.int64)}
    return {"model.safetensors": save(counting), "notes.txt": b"Plain text repeats. " * 40}


def folder(rng):
    """Every kind of entry, tensor and copy that a manifest can hold."""
    tied = matrix(rng, 8, 64).astype(BF16).repeat(80, axis=0)
    index = {"bias": "a.safetensors", "gain": "b.safetensors"}
    model = save({"embedding": tied, "head": tied, "none": np.zeros(0, F32)})
    return {
        "model.safetensors": model,
        "copy/model.safetensors": model,
        "set/a.safetensors": save({"bias": np.zeros(4, F32)}),
        "set/b.safetensors": save({"bias": np.ones(4, F32), "gain": np.ones(2, F32)}),
        "set/model.safetensors.index.json": json.dumps({"weight_map": index}).encode(),
        "views.pt": (FIXTURES / "views.pt").read_bytes(),
        "padded.walb1": (FIXTURES / "padded.walb1").read_bytes(),
        "run.sh": b"#!/bin/sh\n",
        "empty file": b"",
        "hollow/folder": None,
        "caf\u00e9 " + "long" * 30: b"a name that no plain tar header holds",
    }


def unread_weights(rng):
    """Beside a model, weights that a reader names and cannot give."""
    return {
        "model.safetensors": save({"weight": matrix(rng, 8, 32).astype(BF16)}),
        "flax_model.msgpack": b"weights",
    }


def shards(rng):
    tensors = [{f"layer.{i}": matrix(rng, 8, 32).astype(BF16)} for i in range(2)]
    files = {f"model-{i}.safetensors": save(shard) for i, shard in enumerate(tensors)}
    return {**files, "config.json": b"{}"}


def family(rng):
    """Pairs of a base's tensor and a fine-tune's."""
    pairs = {}
    for values, holder in [*FLOATS, *WIDENED[:2]]:
        old = rng.normal(size=(21, 100))
        new = old + rng.standard_t(3, old.shape) * (0.15 if values in (E4M3, E5M2) else 0.02)
        pairs[name_of(values, holder)] = [x.astype(values).astype(holder) for x in (old, new)]
    old = rng.normal(size=(64, 128))
    for name, spread in [("near", 0.004), ("far", 0.2)]:
        pairs[name] = [x.astype(BF16) for x in (old, old + rng.normal(0, spread, old.shape))]
    old = noise(rng, 2100, np.uint8)
    pairs["nudged"] = old, old + rng.integers(-1, 2, old.size).astype(np.uint8)
    pairs["flipped"] = old, old ^ (rng.integers(2, size=old.size) * 0x55).astype(np.uint8)
    for dtype in (np.uint16, np.uint32):
        old = noise(rng, 600, dtype)
        pairs[f"nudged.{name_of(dtype)}"] = old, old + rng.integers(3, size=600).astype(dtype)
        pairs[f"flipped.{name_of(dtype)}"] = old, old ^ rng.integers(2, size=600).astype(dtype) * 85
    old = rng.normal(size=(30, 130))
    sparse = np.where(rng.random(old.shape) < 0.02, old + 0.05, old)
    rows = np.vstack([old[:22], old[22:] + rng.normal(0, 0.02, (8, 130))])
    for name, new in [("sparse", sparse), ("rows", rows), ("same", old)]:
        pairs[name] = [x.astype(BF16) for x in (old, new)]
    pairs["grown"] = [x.astype(BF16) for x in (old[:25], sparse)]
    return pairs


def base(rng):
    return {f"{name}.safetensors": save({name: old}) for name, (old, _) in family(rng).items()}


def read_by_a_plugin(rng):
    """Only the test plugin `greedy` takes the second file."""
    return {
        "w.safetensors": save({"w": matrix(rng, 32, 32).astype(F32)}),
        "raw.npy": bytes(range(16)),
    }


def tuned_beside_a_plugin(rng):
    return {"w.safetensors": save({"w": matrix(rng, 32, 32).astype(F32) * F32(1 + 2**-20)})}


def checkpoints(rng):
    """Step 9 lies last and lends to step 10, which has grown. The zeros span a SHA-256 state."""
    steps = [matrix(rng, 32, 32).astype(F32)]
    steps.append(np.concatenate([steps[0] * F32(1 + 2**-20), matrix(rng, 2, 32).astype(F32)]))
    steps.append(steps[1] * F32(1 + 2**-20))
    files = {f"step-{9 + i}.safetensors": save({"w": step}) for i, step in enumerate(steps)}
    return {**files, "the-latest": Path("step-11.safetensors"), "zeros": bytes(7_000_003)}


def as_gguf(type_id, weight):
    return quantisers.gguf_of({"layer.weight": (type_id, weight)})


def searched(rng):
    weight = (matrix(rng, 40, 256) / 50).astype(BF16)
    files = {f"{n}.gguf": as_gguf(n, weight) for n in quantisers.SEARCHED}
    large = matrix(rng, 64, 576).astype(E5M2).astype(BF16)  # For nested scales to be worth a loan.
    files["nested.safetensors"] = save(quantisers.scaled("nf4-nested", large, "large"))
    return {"model.safetensors": save({"layer.weight": weight, "large.weight": large}), **files}


def requantised(rng):
    """Each type and scheme from one matrix, of two tiles and a half. Then other kinds of source."""
    weight = (matrix(rng, 40, 256) / 50).astype(BF16)
    files = {f"{n}.gguf": as_gguf(n, weight) for n in quantisers.GGML_TYPES}
    files["model.safetensors"] = save({"layer.weight": weight})
    for n in (34, 35, 41, 42):  # Too coarse to be found by their values, so each has a namesake.
        own = matrix(rng, 32, 256).astype(E5M2).astype(BF16)
        files[f"{n}.gguf"] = quantisers.gguf_of({f"w{n}": (n, own)})
        files[f"{n}.safetensors"] = save({f"w{n}": own})
    files["turned.gguf"] = as_gguf(8, quantisers.interleaved(weight, 8))
    for scheme in quantisers.SCHEMES:
        files[f"{scheme}.safetensors"] = save(quantisers.scaled(scheme, weight))

    wide, blocks, codes = (matrix(rng, 24, 256).astype(F32) for _ in range(3))
    files["wide.gguf"] = quantisers.gguf_of({"a": (0, quantisers.interleaved(wide, 6))})
    files["casts.safetensors"] = save({"b": wide.astype(F16), "c": (wide * 1.001).astype(BF16)})
    files["blocks.gguf"] = quantisers.gguf_of({"d": (13, blocks), "e": (2, blocks)})
    files["codes.safetensors"] = save(quantisers.scaled("int8-zeros", codes, "f"))
    files["codes.gguf"] = quantisers.gguf_of({"g": (2, codes)})
    return files


def lightly_tuned(rng):
    return {"near.safetensors": tuned(rng)["near.safetensors"]}


def tuned(rng):
    return {f"{name}.safetensors": save({name: new}) for name, (_, new) in family(rng).items()}


def lenders(rng, tuned=False):
    """For loans past a start, of a second part, of strided items, and of a name that repeats."""
    first, second = (matrix(rng, 40, 128).astype(BF16) for _ in "ab")
    square = matrix(rng, 32, 32).astype(F32)
    signs, scales = rng.bytes(1024), rng.uniform(1, 2, 1024).astype(F16).tobytes()
    header = struct.pack("<8sIIIHHQQQ", b"WALB1G1", 1, 64, 128, 8, 0, 1024, len(signs), len(scales))
    files = {"b.safetensors": save({"w": second}), "signs.walb1": header + signs + scales}
    if tuned:
        return files | {"turned.safetensors": save({"turned": square.T.copy()})}
    turned = checkpoint({"turned": View(square.tobytes(), square.shape, (1, 32))})
    return files | {"a.safetensors": save({"w": first}), "views.pt": turned}


def borrowers(rng):
    return lenders(rng, tuned=True)


def long_run(_):
    """More than one pack holds, yet next to nothing inside a wrap."""
    return {"zeros": bytes(22 << 20)}


def pickled_arrays(rng):
    arrays = {
        "half": rng.normal(size=6000).astype(F16),
        "single": rng.normal(size=3000).astype(F32),
    }
    return {"arrays.pt": zipped({"arrays/data.pkl": pickle.dumps(arrays, 2)})}


def widened(rng):
    def made(name, dtype, shape=(16, 256)):
        return dequantised.widened(dequantised.WAYS[name], matrix(rng, *shape) / 50, dtype)[0]

    tensors = {
        "palettes": made("16 levels a row", F16, (4, 1024)),
        "levels": made("NF4", BF16).astype(F32),
        "steps": made("INT8 by row, divided", F32),
        "depths": made("INT8 by row, zero point", F16).astype(F32),
        "factors": made("Q4_K", F32),
        "rounded": made("INT4 by 64, narrow offset", BF16),
        "columns": made("INT4 by 128 down columns", F16, (256, 32)),
        "phase": made("binary by 128", F16, (128, 81)),
        "escapes": made("INT4 by 32", BF16),
    }
    tensors["escapes"][3, :4] = [np.nan, np.inf, -np.inf, 1e-30]
    return {"model.safetensors": save(tensors)}


def repeats(rng):
    """The last chunks borrow from two others, of which one borrows too."""
    period = rng.bytes(11_000)
    return {"a.dat": period * 2, "b.dat": period[5000:] + period[:3000]}


def preserved(rng):
    """Each kind of entry, link and verdict. The zeros have SHA-256 states in and after a block."""
    fixtures, words = FIXTURES / "kinds", io.BytesIO()
    np.save(words, np.array(["no", "tensor"]))
    return {
        "zeros/model.safetensors": save({"none": np.zeros(7_000_000, np.uint8)}),
        "zeros/even": bytes(8 << 20),
        "views/views.pt": (FIXTURES / "views.pt").read_bytes(),
        "words.npy": words.getvalue(),
        "cut.safetensors": save({"cut": np.zeros(8, np.uint8)})[:-1],
        **{
            f"tiled/{path.name}": path.read_bytes() for path in (fixtures / "distributed").iterdir()
        },
        "notes/random": rng.bytes(2000),
        "to-a-folder": Path("notes"),
        "hollow/to-a-file": Path("../run.sh"),
        "hollow/folder": None,
        "run.sh": b"#!/bin/sh\n",
    }


def large_shards(rng, tuned=False):
    weights = [matrix(rng, 64, 128) for _ in range(2)]
    if tuned:  # The second has grown.
        weights = [weight * rng.normal(1, 0.002, weight.shape) for weight in weights]
        weights[1] = np.vstack([weights[1], matrix(rng, 2, 128)])
    return {
        f"model-{i}.safetensors": save({f"layer.{i}": weight.astype(BF16)})
        for i, weight in enumerate(weights)
    }


def tuned_shards(rng):
    return large_shards(rng, tuned=True)


def kinds(rng):
    """Sources of every type, and what was made from each. None has under 1 KiB."""
    sources, targets, blocks, values = {}, {}, {}, {}
    for n in quantisers.GGML_TYPES:
        of = quantisers.types.TYPES[n]
        blocks[f"w{n}"] = n, matrix(rng, 1 + 4 * of.values // of.size, 256) / 50
        data = quantisers.blocks(*blocks[f"w{n}"])
        values[f"w{n}"] = Operand(Cursor(bytes([n]))).values([data]).reshape(-1, 256)
    sources["blocks.gguf"] = quantisers.gguf_of(blocks)
    targets["values.safetensors"] = save(values)

    schemes = ["int8-row", "int8-packed", "fp8-row", "fp8-e5m2", "fp8-e4m3fnuz", "fp8-e5m2fnuz"]
    for scheme in [*schemes, "int4", "mxfp4", "nf4", "fp4"]:
        weight = (matrix(rng, 16, 256) / 50).astype(BF16)
        sources[f"{scheme}.safetensors"] = save(quantisers.scaled(scheme, weight, scheme))
        targets[f"{scheme}.gguf"] = quantisers.gguf_of({f"{scheme}.weight": (2, weight)})

    e8m0 = ml_dtypes.float8_e8m0fnu
    casts = [(np.float64, F16), (F16, np.float64), (BF16, F32), (BF16, E4M3), (E5M2, BF16)]
    for source, target in [*casts, (F32, e8m0), (e8m0, F32)]:
        name, weight = name_of(source, target), matrix(rng, 5, 256).astype(source)
        if e8m0 in (source, target):
            weight = (2.0 ** rng.integers(-20, 20, weight.shape)).astype(source)
        sources[f"{name}.safetensors"] = save({name: weight})
        targets[f"{name}.safetensors"] = save({name: weight.astype(target)})
    return sources, targets


def source_kinds(rng):
    return kinds(rng)[0]


def target_kinds(rng):
    return kinds(rng)[1]


def widened_kinds(rng):
    """The pairs of type and method that `widened` lacks, and groups that rows and chunks cut."""

    def made(name, dtype, shape=(8, 256)):
        return dequantised.widened(dequantised.WAYS[name], matrix(rng, *shape) / 50, dtype)[0]

    def clustered(dtype):
        return rng.choice(rng.normal(size=12), (8, 256)).astype(dtype)

    down = "INT4 by 128 down columns"
    tensors = {
        "palette.bf16": clustered(BF16),
        "palette.f32": clustered(F32),
        "affine.bf16": made("INT4 by 64, offset", BF16),
        "affine.f16": made("INT4 by 64, offset", F16),
        "rounded.f16": made("INT4 by 64, narrow offset", F16),
        "levels.f16": made("NF4", F16),
        "levels.f32": made("NF4", F32),
        "columns.bf16": made(down, BF16, (384, 40)),
        "columns.f32": made(down, F32, (128, 32)),
        "columns.bf16.f32": made(down, BF16, (128, 32)).astype(F32),
        "columns.f16.f32": made(down, F16, (128, 32)).astype(F32),
        "steps.f16": made("INT4 by 32", F16),
        "rows": made("INT4 by row", BF16, (12, 200)),
        "short groups": made("INT4 by 32", F16, (24, 128))[:, :112].copy(),
        "long groups": made("ternary by row", F16, (25, 512)).reshape(-1, 100),
    }
    tensors["steps.f16"].view(np.uint16)[:, ::50] += 1
    for name in ("levels.f16", "levels.f32"):
        tensors[name][3, :4] = [np.nan, np.inf, -np.inf, 1e-7]
    return {f"{name}.safetensors": save({name: tensor}) for name, tensor in tensors.items()}


def at_ties(rng, arithmetic):
    """F32 and its INT8, where a product in 16 bits often gives another code than a quotient."""
    scales = rng.uniform(0.001, 0.002, (16, 1)).astype(F32)
    ties = rng.choice([-1, 1], (16, 128)) * (rng.integers(64, 127, (16, 128)) + 0.5)
    weight = (ties + 32 * float(ml_dtypes.finfo(arithmetic).eps)).astype(F32) * scales
    codes = np.rint((weight * (1 / scales)).astype(arithmetic).astype(F32)).astype(np.int8)
    return weight, {"weight": codes, "weight_scale": scales}


def as_layer(name, tensors):
    return save({f"{name}.{key}": np.ascontiguousarray(array) for key, array in tensors.items()})


def fp8_and_values(weight, block):
    tensors = quantisers.fp8(weight, block)
    scales = quantisers.spread(tensors["weight_scale"], block, weight.shape)
    return tensors, tensors["weight"].astype(F32) * scales


def integers_and_values(weight, block, is_packed=False, **how):
    quantise = partial(quantisers.integers, weight, block, has_zeros=True, **how)
    plain = quantise()
    scales, zeros = (
        quantisers.spread(plain[f"weight_{key}"].astype(F32), block, weight.shape)
        for key in ("scale", "zero_point")
    )
    return quantise(is_packed=is_packed), (plain["weight"] - zeros) * scales


def nvfp4_and_values(weight):
    tensors = quantisers.nvfp4(weight, as_modelopt=True)
    codes = np.dstack([tensors["weight"] & 15, tensors["weight"] >> 4])
    levels = codes.view(ml_dtypes.float4_e2m1fn).astype(F32).reshape(weight.shape)
    scales = tensors["weight_scale"].astype(F32) / (1 / tensors["weight_scale_2"])
    return tensors, levels * scales.repeat(16, 1)


def scalings(rng):
    """Floats with their quantisations, and what those widen to. For chunks of 12K."""
    quantised, restored = {}, {}

    def weight_of(*shape):
        return (matrix(rng, *shape) / 50).astype(E5M2).astype(BF16)

    def add(name, source, tensors, values=None):
        quantised[f"{name}-floats.safetensors"] = save({f"{name}.origin": source})
        quantised[f"{name}.safetensors"] = as_layer(name, tensors)
        if values is not None:
            restored[f"{name}.safetensors"] = save({f"{name}.weight": values.astype(BF16)})

    # Long bands borrow all the scales, and skip to theirs. These values repeat, to stay small.
    tall = np.resize(rng.normal(0, 0.02, 1009), (132, 4160))
    factors = 2.0 ** rng.integers(4, size=(2, 33))
    tall *= quantisers.spread(factors, (128, 128), tall.shape)
    integers = integers_and_values
    for name, weight, quantise in [
        ("tall", tall.astype(BF16), partial(fp8_and_values, block=(128, 128))),
        # So does a tensor of one row, or of one word of zero points.
        ("row", weight_of(1, 6368), partial(integers, block=(1, 128), arithmetic=F16)),
        ("words4", weight_of(8, 1024), partial(integers, block=(1, 32), bits=4, is_packed=True)),
        ("words8", weight_of(4, 2048), partial(integers, block=(1, 32), is_packed=True)),
        ("blocks", weight_of(30, 232), partial(fp8_and_values, block=(4, 64))),
        ("nvfp4", weight_of(16, 256), nvfp4_and_values),
    ]:
        add(name, weight, *quantise(weight))
    for dtype in (BF16, F16):
        add(name_of(dtype), *at_ties(rng, dtype))
    # Enough scales to be worth a loan.
    weight = (matrix(rng, 63, 136) / 50).astype(F16)
    add("halves", weight, integers(weight, (2, 16), arithmetic=F16)[0])
    varied = weight_of(64, 256) * (2.0 ** rng.integers(-12, 12, (64, 8))).repeat(32, 1)
    for scheme, weight in [("mxfp4", varied.astype(BF16)), ("nf4-nested", weight_of(144, 256))]:
        add(scheme, quantisers.interleaved(weight, 8), quantisers.SCHEMES[scheme](weight))
    return quantised, restored


def scaled_weights(rng):
    return scalings(rng)[0]


def restored_weights(rng):
    return scalings(rng)[1]
