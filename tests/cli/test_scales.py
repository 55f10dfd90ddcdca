"""Weights whose scales lie in sibling tensors. tests/ecosystem checks them against libraries."""

import json

import ml_dtypes
import numpy as np
import pytest
from format_checks import entry, framed, refusal, written
from safetensors.numpy import load_file

SCALED = ("--set", "dequantize.scales=true")
E4M3, E8M0 = ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e8m0fnu
LABELS = {
    "float32": "F32", "float16": "F16", "bfloat16": "BF16", "float8_e4m3fn": "F8_E4M3",
    "float8_e5m2": "F8_E5M2", "float8_e4m3fnuz": "F8_E4M3FNUZ", "float8_e8m0fnu": "F8_E8M0",
    "int8": "I8", "uint8": "U8", "int32": "I32", "uint32": "U32", "int64": "I64",
}  # fmt: skip


def codes(*shape, dtype=E4M3):
    return np.random.default_rng(shape).normal(0, 30, shape).astype(dtype)


def scales(*shape, dtype="f4"):
    return np.random.default_rng([1, *shape]).uniform(0.001, 0.01, shape).astype(dtype)


def integers(low, high, *shape, dtype="u1"):
    return np.random.default_rng([high, *shape]).integers(low, high, shape).astype(dtype)


def spread(grid, block, shape):
    """The scale of each weight."""
    whole = grid.astype("f4").repeat(block[0], -2).repeat(block[1], -1)
    return whole[..., : shape[-2], : shape[-1]]


def fp4(packed, exponents):
    nibbles = np.stack([packed.view("u1") & 15, packed.view("u1") >> 4], -1)
    values = nibbles.view(ml_dtypes.float4_e2m1fn).astype("f4").reshape(*exponents.shape, 32)
    scaled = values * exponents.view(E8M0).astype("f4")[..., None]
    return scaled.reshape(*exponents.shape[:-1], -1)


def words(values, bits):
    """Packs each row of signed codes."""
    padding = [(0, 0)] * (values.ndim - 1) + [(0, -values.shape[-1] % (32 // bits))]
    fields = np.pad(values.astype("i8") + 2 ** (bits - 1), padding)
    fields = fields.reshape(*values.shape[:-1], -1, 32 // bits)
    return (fields << np.arange(0, 32, bits)).sum(-1).astype("u4").view("i4")


def model(folder, tensors, **config):
    header, data = {}, bytearray()
    for name, array in tensors.items():
        label = LABELS[array.dtype.name]
        header[name] = entry(label, list(array.shape), len(data), len(data) + array.nbytes)
        data += array.tobytes()
    if config:
        written(folder / "m/config.json", json.dumps({"quantization_config": config}).encode())
    return written(folder / "m/model.safetensors", framed(header, data)).parent


def assert_scaled(wm, path, expected, *options):
    out = path.parent / "out.safetensors"
    done = wm("convert", path, "--recipe", "safetensors", "-o", out, "-q", *SCALED, *options)
    result = load_file(out)
    out.unlink()
    assert (result.keys(), done.stderr) == (expected.keys(), "")
    for name, values in expected.items():
        np.testing.assert_array_equal(result[name], values, name, strict=True)


def test_every_spelling_is_applied_and_leaves_the_model(wm, tmp_path):
    names = ["weight_scale", "weight_scale_inv", "weight_scales", "weight.scale", "scale"]
    tensors = {"q.weight._data": codes(4, 6), "q.weight._scale": scales(1)}
    expected = {"q.weight": codes(4, 6).astype("f4") * scales(1)}
    for layer, name in enumerate([*names, "scale_weight", "qscale_weight"]):
        tensors |= {f"{layer}.weight": codes(4, 6), f"{layer}.{name}": scales(1)}
        expected[f"{layer}.weight"] = expected["q.weight"]
    others = {"0.input_scale": scales(1), "norm.weight": scales(4), "norm.scale": scales(4)}
    assert_scaled(wm, model(tmp_path, tensors | others), expected | others)


@pytest.mark.parametrize("kind", [E4M3, ml_dtypes.float8_e5m2, ml_dtypes.float8_e4m3fnuz, "i1"])
def test_scales_by_tensor_expert_row_or_column_are_broadcast(wm, tmp_path, kind):
    layouts = [
        ((5, 7), (), (), "f4"),
        ((5, 7), (5, 1), (5, 1), "f2"),
        ((5, 7), (1, 7), (1, 7), ml_dtypes.bfloat16),
        ((5, 7), (5,), (5, 1), "f4"),
        ((5, 5), (5,), (5, 1), "f4"),
        ((3, 5, 7), (3,), (3, 1, 1), "f4"),
        ((3, 5, 7), (3, 1, 7), (3, 1, 7), "f4"),
        ((6, 5, 3, 3), (6, 1, 1, 1), (6, 1, 1, 1), "f4"),
    ]
    tensors, expected = {}, {}
    for index, (shape, stored, broadcast, scale_type) in enumerate(layouts):
        weight, scale = codes(*shape, dtype=kind), scales(*stored, dtype=scale_type)
        tensors |= {f"{index}.weight": weight, f"{index}.weight_scale": scale}
        expected[f"{index}.weight"] = weight.astype("f4") * scale.astype("f4").reshape(broadcast)
    assert_scaled(wm, model(tmp_path, tensors), expected)


@pytest.mark.parametrize(
    ("shape", "block", "has_config", "scale_type"),
    [
        ((256, 384), (128, 128), False, "f4"),
        ((192, 192), (128, 128), True, "f4"),
        ((192, 192), (96, 96), True, "f4"),
        ((3, 333, 1001), (128, 64), True, E8M0),
        ((2, 700001), (1, 128), True, "f4"),
    ],
)
def test_blocks_may_be_ragged(wm, tmp_path, shape, block, has_config, scale_type):
    grid = [-(-extent // side) for extent, side in zip(shape[-2:], block, strict=True)]
    weight, scale = codes(*shape), scales(*shape[:-2], *grid, dtype=scale_type)
    config = {"weight_block_size": block} if has_config else {}
    path = model(tmp_path, {"l.weight": weight, "l.weight_scale_inv": scale}, **config)
    assert_scaled(wm, path, {"l.weight": weight.astype("f4") * spread(scale, block, shape)})


def test_a_weight_selected_alone_from_an_archive_is_scaled(wm, tmp_path):
    tensors = {"l.weight": codes(130, 8), "l.weight_scale_inv": scales(2, 1), "b": codes(2, 2)}
    wm("pack", model(tmp_path, tensors, weight_block_size=[128, 128]), "-o", tmp_path / "m.mill")
    expected = codes(130, 8).astype("f4") * spread(scales(2, 1), (128, 128), (130, 8))
    assert_scaled(wm, tmp_path / "m.mill", {"l.weight": expected}, "--tensor", "l.weight")


def test_mx_formats_take_their_scales_for_exponents(wm, tmp_path):
    blocks, exponents = integers(0, 256, 3, 701, 20, 16), integers(100, 140, 3, 701, 20)
    values, rows = fp4(blocks, exponents), blocks[0].reshape(701, -1)
    tensors = {
        "up_blocks": blocks, "up_scales": exponents,
        "mlp1_weight.blocks": blocks, "mlp1_weight.scales": exponents,
        "a.weight_packed": rows, "a.weight_scale": exponents[0],
        "b.weight": rows.view("i1"), "b.scale": exponents[0].view(E8M0),
        "c.weight": codes(701, 640), "c.weight_scale": exponents[0],
    }  # fmt: skip
    expected = {"up": values.swapaxes(1, 2), "mlp1_weight": values, "a.weight": values[0]}
    fp8 = codes(701, 640).astype("f4") * spread(exponents[0].view(E8M0), (1, 32), (701, 640))
    path = model(tmp_path, tensors, weight_block_size=[128, 128])
    assert_scaled(wm, path, expected | {"b.weight": values[0], "c.weight": fp8})


@pytest.mark.parametrize(("bits", "is_reordered"), [(4, False), (4, True), (8, True), (2, False)])
def test_packed_integers_take_zero_points_and_groups(wm, tmp_path, bits, is_reordered):
    shape, half = (2, 301, 1001), 2 ** (bits - 1)
    weight = integers(-half, half, *shape, dtype="i1")
    zeros, scale = integers(-half, half, 2, 301, 11, dtype="i1"), scales(2, 301, 11, dtype="f2")
    groups = np.arange(1001, dtype="i4") // 91
    if is_reordered:
        np.random.default_rng(0).shuffle(groups)
    tensors = {
        "l.weight_packed": words(weight, bits),
        "l.weight_shape": np.array(shape),
        "l.weight_scale": scale,
        "l.weight_zero_point": words(zeros.swapaxes(1, 2), bits).swapaxes(1, 2),
        "l.weight_g_idx": groups if is_reordered else np.full(1001, -1, "i4"),
    }
    expected = (weight.astype("f4") - zeros[..., groups]) * scale[..., groups]
    scheme = {"weights": {"group_size": 91, "num_bits": bits}}
    path = model(tmp_path, tensors, config_groups={"0": scheme})
    assert_scaled(wm, path, {"l.weight": expected})


def packed(columns, **others):
    shape = np.array([8, columns])
    base = {"weight_packed": codes(8, 12, dtype="i4"), "weight_scale": scales(8, 1)}
    return base | {"weight_shape": shape} | others


FP8 = {"weight": codes(8, 64), "weight_scale": scales(1)}
BYTES = integers(0, 256, 8, 32)
UNCERTAIN = {
    "GPTQ or AWQ": {"qweight": codes(8, 8, dtype="i4"), "scales": scales(1, 8)},
    "NF4": {"weight": BYTES, "weight.absmax": scales(8)},
    "MLX": {"weight": integers(0, 9, 8, 8, dtype="u4"), "scales": scales(8, 1)},
    "NVFP4": {"weight": BYTES, "weight_scale": codes(8, 4), "weight_scale_2": scales()},
    "no known scheme": {"weight": BYTES, "weight_scale": scales(1)},
    "(I8 [8, 32])": {"weight": BYTES.view("i1"), "weight_scale_inv": scales(1, 1)},
    "(U8 [8, 1])": FP8 | {"weight_scale": integers(0, 9, 8, 1)},
    "block size": {"weight": codes(192, 192), "weight_scale_inv": scales(2, 2)},
    "by row or by column": {"weight": codes(8, 8), "weight_scale": scales(8)},
    "not by tensor, row or block": FP8 | {"weight_scale": scales(3)},
    "are empty": FP8 | {"weight_scale": scales(8, 0)},
    "'l.weight_offset'": FP8 | {"weight_offset": scales(1)},
    "'l.pre_quant_scale'": FP8 | {"pre_quant_scale": scales(64)},
    "'l.scale_weight'": FP8 | {"scale_weight": scales(1)},
    "ComfyUI": FP8 | {"weight_scale": integers(0, 9, 8, 2), "comfy_quant": BYTES[0]},
    "3 bits": packed(128),
    "codes' width": packed(48),
    "'l.weight_shape'": packed(9600),
    "'l.weight_g_idx'": packed(96, weight_g_idx=np.arange(96, dtype="i4")),
    "(I32 [1, 1])": {
        "weight_packed": codes(12, dtype="i4"),
        "weight_shape": np.array([96]),
        "weight_scale": scales(1, 1),
        "weight_zero_point": codes(1, 1, dtype="i4"),
    },
    "'l.weight_zero_point'": packed(96, weight_zero_point=codes(8, 1, dtype="i4")),
}


@pytest.mark.parametrize("cause", UNCERTAIN)
def test_what_cannot_be_scaled_for_sure_is_refused_by_name(wm, tmp_path, cause):
    tensors = {f"l.{name}": array for name, array in UNCERTAIN[cause].items()}
    path = model(tmp_path, tensors | {"w": scales(2)})
    message = refusal(wm, path, "safetensors", *SCALED)
    assert cause in message and f"tensor '{next(iter(tensors))}'" in message
    assert_scaled(wm, path, {"w": scales(2)}, "--exclude", "l.*")


def test_the_config_can_leave_a_weight_uncertain(wm, tmp_path):
    tensors = {"l.weight": codes(8, 192, dtype="i1"), "l.weight_scale": scales(8, 2)}
    groups = {str(size): {"weights": {"group_size": size}} for size in (96, 128)}
    for config, cause in [({"config_groups": groups}, "several"), ({"quant_method": "x"}, "'x'")]:
        assert cause in refusal(wm, model(tmp_path, tensors, **config), "safetensors", *SCALED)


def warnings_of(wm, path, *options):
    out = path.parent / "out"
    out.unlink(missing_ok=True)
    lines = wm("convert", path, "--recipe", "safetensors", "-o", out, "-q", *options).stderr
    return [line for line in lines.splitlines() if "warning: " in line]


def test_codes_and_scales_that_lack_each_other_are_named(wm, tmp_path):
    tensors = {"a.weight": codes(4, 4), "b.weight": scales(4, 4), "b.weight_scale": scales(1)}
    first, second = warnings_of(wm, model(tmp_path, tensors), *SCALED)
    assert "'a.weight'" in first and "'b.weight_scale'" in second


def test_a_cast_warns_of_weights_that_it_leaves_unscaled(wm, tmp_path):
    path = model(tmp_path, {f"l.{name}": array for name, array in FP8.items()} | {"w": codes(2)})
    cast = ("--set", "cast.to=bf16")
    for selection in ([], ["--tensor", "l.weight"]):
        [warning] = warnings_of(wm, path, *cast, *selection)
        assert "not scaled" in warning and "'l.weight'" in warning
    for harmless in ([], [*cast, *SCALED], [*cast, "--tensor", "w"]):
        assert warnings_of(wm, path, *harmless) == []


def test_a_cast_warns_of_fp8_whose_scales_may_lie_in_another_shard(wm, tmp_path):
    path = model(tmp_path, {"l.weight": codes(4, 4), "norm": scales(4)})
    [warning] = warnings_of(wm, path, "--set", "cast.to=bf16")
    assert "no scales were found for 'l.weight'" in warning
