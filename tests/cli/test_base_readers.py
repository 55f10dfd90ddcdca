"""A delta finds its base's tensors by name, whichever readers are installed when it is read."""

import numpy as np
import pytest
from conftest import BUILD
from models import state_of, weights

GREEDY = ("--plugin-dir", BUILD / "test-plugins" / "greedy")


@pytest.fixture
def run(wm, tmp_path):
    """Runs the program beside the folders `base` and `tuned`."""
    values = weights(0, dtype=np.float32)
    for name in ("base", "tuned"):
        (tmp_path / name).mkdir()
        np.save(tmp_path / name / "w.npy", values)
        values[::9, ::9] += 1
    return lambda *arguments, **options: wm(*arguments, cwd=tmp_path, **options)


@pytest.mark.parametrize("base", ["base", "base.mill"])
@pytest.mark.parametrize(
    ("packer", "env"), [(GREEDY, {"GREEDY_LOSES": "1"}), ((), {})], ids=["plugin", "bundled"]
)
def test_a_reader_that_has_been_outbid_still_names_its_tensors(run, tmp_path, base, packer, env):
    run("pack", "tuned", "--base", "base", *packer)
    assert (tmp_path / "tuned.mill").stat().st_size < 50_000
    run("pack", "base", *GREEDY, env=env)
    run("unpack", "tuned.mill", "--base", base, "-o", "out", *GREEDY, env=env)
    assert state_of(tmp_path / "out") == state_of(tmp_path / "tuned")


def test_a_reader_that_named_the_base_is_a_need(wm, run, tmp_path):
    notes = run("pack", "tuned", "--base", "base", *GREEDY).stderr
    assert "'greedy', which is not bundled" in notes
    needs = wm.json("inspect", tmp_path / "tuned.mill")["archives"][0]["plugins"]
    assert {"name": "greedy", "wire_version": 0, "installed": False} in needs
    refusal = run("verify", "tuned.mill", "--base", "base", status=3).stderr
    assert "the plugin 'greedy', which is not installed" in refusal
    run("verify", "tuned.mill", "--base", "base", *GREEDY)
