"""What release 1.0 writes now, today's program restores. What today's writes, 1.0 refuses."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from goldens import sources
from models import digest_of_tensors, folder_of, recipe_in, series, state_of

BUNDLED = Path(os.environ["WEIGHTMILL_RELEASE"], "examples/recipes")
MILL_RECIPES = [
    path.stem for path in sorted(BUNDLED.glob("*.toml")) if 'writer = "tar"' in path.read_text()
]
WRAPS = ["zstd", "xz", "brotli"]


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """A model of many types and formats, with a tensor of two chunks, and its base."""
    folder, rng = tmp_path_factory.mktemp("made"), np.random.default_rng(0)
    name = "layers.0.weight"
    before, after = ({name: tensors[name]} for tensors in series(2, shape=(1100, 1024)))
    files = {"config.json": b"{}", "sub/empty": b"", "checkpoint.safetensors": after}
    for source in (sources.leaning_floats, sources.leaning_quants, sources.symbols):
        files |= {f"{source.__name__}/{name}": data for name, data in source(rng).items()}
    base = folder_of(folder / "base", {"checkpoint.safetensors": before})
    return folder_of(folder / "model", files), base


@pytest.fixture(scope="module")
def real(tmp_path_factory, real_model):
    """The real model, and a base in which the last bit of many weights differs."""
    base = shutil.copytree(real_model, tmp_path_factory.mktemp("real") / "base")
    for path in base.glob("*.safetensors"):
        data = np.memmap(path, np.uint8)
        data[8 + int(data[:8].view("<u8")[0]) :: 12] ^= 1
        data.flush()
    return real_model, base


def written(program, source, folder, *options):
    result = program.json("convert", source, "-o", folder / "archive", *options)
    return result["outputs"]


def assert_restored(wm, old, archives, source, folder, *base):
    """As files, as tensors, and once more after today's program has packed it anew."""
    wm("unpack", *archives, "-o", folder / "out", *base)
    assert state_of(folder / "out") == state_of(source)
    shutil.rmtree(folder / "out")
    now, then = (one.tensors(*archives, "--sha256", *base) for one in (wm, old))
    assert then and digest_of_tensors(now) == digest_of_tensors(then)
    wm("convert", *archives, "-o", folder / "anew.mill", *base)
    wm("verify", folder / "anew.mill", "--against", source, *base)


def assert_way_restores(wm, old, model, folder, recipe, way):
    source, base = model
    borrow = ["--base", base] if way == "delta" else []
    split = ["--volume-size", "100K"] if way == "volumes" else []
    archives = written(old, source, folder, "--recipe", recipe, *borrow, *split)
    assert (len(archives) > 1) == (way == "volumes")
    if way == "delta":
        assert "base" in wm("unpack", *archives, "-o", folder / "alone", status=2).stderr
    assert_restored(wm, old, archives, source, folder, *borrow)


@pytest.mark.parametrize("way", ["whole", "volumes"])
@pytest.mark.parametrize("recipe", MILL_RECIPES)
def test_every_recipe_restores(wm, old, made, tmp_path, recipe, way):
    assert_way_restores(wm, old, made, tmp_path, recipe, way)


@pytest.mark.parametrize("recipe", ["default", "max"])
def test_a_delta_restores(wm, old, made, tmp_path, recipe):
    assert_way_restores(wm, old, made, tmp_path, recipe, "delta")


@pytest.mark.parametrize(
    ("recipe", "way"), [("default", "volumes"), ("default", "delta"), ("max", "whole")]
)
def test_a_real_model_restores(wm, old, real, tmp_path, recipe, way):
    assert_way_restores(wm, old, real, tmp_path, recipe, way)


def test_a_delta_in_volumes_restores_from_a_base_that_either_release_packed(
    wm, old, made, tmp_path
):
    source, base = made
    old("pack", base, "-o", tmp_path / "old.mill")
    wm("pack", base, "-o", tmp_path / "new.mill")
    volumes = [tmp_path / f"{part}.mill" for part in (1, 2)]
    for part, volume in enumerate(volumes, 1):
        old("pack", source, "--base", tmp_path / "old.mill", "--part", f"{part}/2", "-o", volume)
    wm("verify", *volumes, status=2)
    for name in ("old", "new"):
        wm("unpack", *volumes, "--base", tmp_path / f"{name}.mill", "-o", tmp_path / name)
        assert state_of(tmp_path / name) == state_of(source)


def wrapped_in(wrap, folder):
    output = f'writer = "tar"\nwrap = {{ use = "{wrap}", with = {{ level = 1 }} }}'
    return recipe_in(folder, '[[rule]]\nsteps = [{ use = "byte-planes" }]', output=output)


@pytest.mark.parametrize("wrap", [*WRAPS, "phonon"])
def test_a_wrapped_archive_restores_from_a_file_and_a_pipe(wm, old, made, tmp_path, wrap):
    source, _ = made
    recipe = (
        ["phonon", "--set", "zstd.level=1"] if wrap == "phonon" else [wrapped_in(wrap, tmp_path)]
    )
    (archive,) = written(old, source, tmp_path, "--recipe", *recipe)
    assert_restored(wm, old, [archive], source, tmp_path)
    wm("unpack", "-", "-o", tmp_path / "piped", input=Path(archive).read_bytes())
    assert state_of(tmp_path / "piped") == state_of(source)


@pytest.mark.parametrize("wrap", [None, *WRAPS])
def test_release_1_0_refuses_format_2_and_says_why(wm, old, made, tmp_path, wrap):
    source, _ = made
    recipe = wrapped_in(wrap, tmp_path) if wrap else "default"
    (archive,) = written(wm, source, tmp_path, "--recipe", recipe)
    out = ["-o", tmp_path / "out"]
    for command in (
        ["inspect", archive],
        ["verify", archive],
        ["unpack", archive, *out],
        ["unpack", archive, "--salvage", *out],
        ["unpack", "-", *out],
        ["convert", archive, "--recipe", "safetensors", *out],
        ["pack", source, "--base", archive, *out],
    ):
        message = old(*command, input=Path(archive).read_bytes(), status=3).stderr
        assert "the archive has format 2" in message and "a newer weightmill is needed" in message
        assert not (tmp_path / "out").exists()
