"""Odd values, layouts and manifests that users bring."""

import hashlib
import json
import os
import socket

import numpy as np
import pytest
from format_checks import assert_restored, converted, entry, framed, listed, load, written
from models import folder_of, layers, model_in, noise, recipe_in, state_of, weights

# The bits of each type, and of its exponent.
FLOATS = {"BF16": (16, 8), "F16": (16, 5), "F32": (32, 8), "F64": (64, 11), "F8_E5M2": (8, 5)}


def special_values(bits, exponent_bits):
    """Infinities, NaNs with payloads, zeros and subnormals, of either sign."""
    mantissa = (1 << bits - 1 - exponent_bits) - 1
    infinity = (1 << bits - 1) - 1 - mantissa
    positive = [infinity, infinity | 1, infinity | mantissa, 0, 1, mantissa]
    return np.array(positive + [v | 1 << bits - 1 for v in positive], f"u{bits // 8}")


@pytest.mark.parametrize("recipe", ["default", "max", "planes-zstd"])
def test_special_and_constant_values_keep_their_bits(wm, tmp_path, recipe):
    header, data = {}, b""
    for dtype, (bits, exponent_bits) in FLOATS.items():
        special = special_values(bits, exponent_bits)
        drawn = np.random.default_rng(0).choice(special, 20_000)
        ordinary = weights(1, (20_000,), f"f{max(bits // 8, 2)}").view(special.dtype)[:20_000]
        cases = {
            "special": drawn,
            "sprinkled": np.where(np.arange(20_000) % 97 == 0, drawn, ordinary),
            "zeros": np.zeros_like(drawn),
            "repeated": np.full_like(drawn, special[2]),
        }
        for name, values in cases.items():
            header[f"{dtype}.{name}"] = entry(
                dtype, [200, 100], len(data), len(data) + values.nbytes
            )
            data += values.tobytes()
    source = written(tmp_path / "m.safetensors", framed(header, data))
    archive = written(tmp_path / "a.mill", converted(wm, source, recipe))
    assert load(converted(wm, archive, "safetensors")) == load(source.read_bytes())
    assert wm("unpack", archive, "-o", "-", binary=True).stdout == source.read_bytes()


def test_planes_start_at_the_tensor_whatever_lies_before_it(wm, tmp_path):
    values = weights(0, (20_000,), np.float32).astype(np.float16).astype(np.float32).tobytes()
    recipe = recipe_in(
        tmp_path,
        '[[rule]]\nmatch = { type = "f32" }\nsteps = [{ use = "byte-planes" }]',
    )
    planes = np.frombuffer(values, np.uint8).reshape(-1, 4).T.tobytes()
    for odd in range(1, 5):
        header = {
            "odd": entry("U8", [odd], 0, odd),
            "new": entry("F3_E1M1", [8], odd, odd + 3),
            "w": entry("F32", [20_000], odd + 3, odd + 3 + len(values)),
        }
        source = written(tmp_path / "m.safetensors", framed(header, bytes(odd + 3) + values))
        assert planes in converted(wm, source, recipe)


def test_a_header_may_have_any_length(wm, tmp_path):
    for length in range(1, 9):
        name = "n" * length
        written(tmp_path / f"{name}.safetensors", framed({name: entry("F32", [2], 0, 8)}, bytes(8)))
    for row in listed(wm, tmp_path).values():
        assert row["data_offset"] == (tmp_path / row["file"]).stat().st_size - 8
    assert len(listed(wm, tmp_path)) == 8
    assert_restored(wm, tmp_path)


def test_an_archive_may_go_into_an_empty_folder_of_its_input(wm, tmp_path):
    source = model_in(tmp_path / "in")
    (source / "packed").mkdir()
    before = state_of(source)
    wm("pack", source, "-o", source / "packed" / "a.mill")
    wm("unpack", source / "packed" / "a.mill", "-o", tmp_path / "out")
    assert state_of(tmp_path / "out") == before


def test_force_replaces_only_ordinary_files(wm, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with socket.socket(socket.AF_UNIX) as special:
        special.bind("special")
    done = wm("pack", model_in(tmp_path / "in"), "-o", "special", "--force", status=2)
    assert "no ordinary file" in done.stderr and (tmp_path / "special").is_socket()


def test_a_base_that_is_also_the_input_gets_a_warning(wm, tmp_path):
    source = model_in(tmp_path / "in")
    pack = ["pack", source, "-o", tmp_path / "a.mill", "--force", "--quiet", "--base"]
    assert "cannot be restored without it" in wm(*pack, source / "model.safetensors").stderr
    assert wm(*pack, model_in(tmp_path / "copy")).stderr == ""


def test_volumes_keep_to_their_size_with_the_smallest_chunks(wm, tmp_path):
    source = folder_of(tmp_path / "in", {f"{i}": noise(517_000, i) for i in range(3)})
    rule = '[[rule]]\nsteps = [{ use = "byte-planes", with = { width = 8 } }]'
    recipe = recipe_in(tmp_path, rule, top='chunk_size = "4K"')
    wm("pack", source, "--recipe", recipe, "--volume-size", "1M", "-o", tmp_path / "v" / "a.mill")
    assert max(os.path.getsize(path) for path in (tmp_path / "v").iterdir()) <= 1 << 20


def test_only_the_rows_of_a_manifests_list_count(wm, tmp_path):
    source = model_in(tmp_path / "in")
    name, values = next(iter(layers().items()))
    row = {"name": name, "sha256": hashlib.sha256(values.tobytes()).hexdigest().upper()}
    decoy = {"name": "decoy", "sha256": "0"}

    def verify(manifest, status):
        path = written(tmp_path / "m.json", json.dumps(manifest).encode())
        return wm("verify", source, "--manifest", path, status=status)

    rows = [{**row, "parts": [decoy], "source": decoy}]
    assert "1 tensor " in verify({"a": [decoy], "tensors": rows, "z": {"x": decoy}}, 0).stdout
    for wrong in ("text", [row], {"name": name}, {**row, "sha256": None}):
        assert "tensor 2 lacks" in verify({"tensors": [row, wrong]}, 1).stderr
    for wrong in ([row], {"tensors": []}, {"model": {"tensors": [row]}}):
        assert "lists no" in verify(wrong, 1).stderr
