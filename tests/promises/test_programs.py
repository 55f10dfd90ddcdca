"""The examples of release 1.0, unchanged, with today's build."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from models import folder_of, layers, state_of


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, **options)
    assert done.returncode == 0, (done.stdout + done.stderr).decode(errors="replace")
    return done.stdout


@pytest.fixture(scope="module")
def plugins(wm):
    """Built with the SDK of 1.0."""
    return ["--plugin-dir", wm.build / "example-plugins"]


@pytest.mark.parametrize("name", ["exponents", "npy", "sparse"])
def test_a_built_plugin_conforms(wm, name):
    checks = wm.json("plugins", "check", wm.build / "example-plugins" / f"{name}.so")["checks"]
    assert checks[0]["result"] == "passed"


@pytest.mark.parametrize("name", ["exponents", "sparse"])
def test_a_built_transform_restores_what_either_release_packed(
    wm, old, release, plugins, tmp_path, name
):
    pruned = {key: np.where(value > 0, value, value * 0 + 0) for key, value in layers().items()}
    source = folder_of(tmp_path / "in", {"m.safetensors": pruned})
    recipe = release / "examples/plugin" / f"{name}.toml"
    for label, program in {"old": old, "new": wm}.items():
        archive = tmp_path / f"{label}.mill"
        program("pack", source, "--recipe", recipe, "-o", archive, *plugins)
        assert name in {
            one["name"] for one in wm.json("inspect", archive)["archives"][0]["plugins"]
        }
        assert "it needs the plugin" in wm("verify", archive, status=3).stderr
        wm("unpack", archive, "-o", tmp_path / label, *plugins)
        assert state_of(tmp_path / label) == state_of(source)


def test_a_built_reader_and_writer_agree_with_numpy(wm, release, plugins, tmp_path):
    array = np.arange(24, dtype=np.int16).reshape(2, 3, 4)
    np.save(tmp_path / "a.npy", array)
    recipe = release / "examples/plugin/npy.toml"
    wm("convert", tmp_path / "a.npy", "--recipe", recipe, "-o", tmp_path / "out", *plugins)
    np.testing.assert_array_equal(np.load(tmp_path / "out/a.npy"), array, strict=True)


def test_the_cpp_example_builds_and_reads_a_tensor(wm, release, tmp_path):
    prefix, build = tmp_path / "prefix", tmp_path / "build"
    run("cmake", "--install", wm.build, "--prefix", prefix)
    run("cmake", "-S", release / "examples/library", "-B", build, f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", build)
    source = folder_of(tmp_path / "in", {"m.safetensors": layers()})
    printed = run(build / "pack-and-read", source, tmp_path / "m.mill", "layers.1.weight")
    assert printed == layers()["layers.1.weight"].tobytes()


def test_the_python_example_gets_the_same_logits(wm, release, real_model):
    python = Path(os.environ["WEIGHTMILL_ECOSYSTEM"], "bin/python")
    environment = {**os.environ, "PYTHONPATH": str(wm.build / "python")}
    printed = run(python, release / "examples/python/same_logits.py", real_model, env=environment)
    assert printed.endswith(b"logits: identical\n")
