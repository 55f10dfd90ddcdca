"""What a build for another processor packs, the native build restores. aarch64.sh runs this."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

TESTS = Path(__file__).parents[1]
sys.path += [str(TESTS), str(TESTS / "cli")]

from goldens.generate import GOLDENS, add_golden  # noqa: E402
from models import state_of  # noqa: E402

RELEASED = TESTS / "goldens" / "archives"


def facts_of(folder, name):
    return json.loads((folder / f"{name}.json").read_text())


@pytest.mark.parametrize(("name", "source", "flags"), GOLDENS, ids=[row[0] for row in GOLDENS])
def test_the_native_program_restores_what_the_other_packs(tmp_path, name, source, flags):
    base = facts_of(RELEASED, name)["base"]
    bases = list(facts_of(RELEASED, base)["archives"]) if base else []
    for file in [*bases, f"{base}.json"] if base else []:
        shutil.copy(RELEASED / file, tmp_path)
    other = Path(os.environ["WEIGHTMILL_BUILD"]) / "bin" / "weightmill"
    add_golden(other, tmp_path, name, source, flags)
    facts = facts_of(tmp_path, name)

    inputs = [tmp_path / archive for archive in facts["archives"]]
    inputs += [f"--base={tmp_path / archive}" for archive in bases]
    native = os.environ["WEIGHTMILL_NATIVE"]
    subprocess.run([native, "unpack", *inputs, "-o", tmp_path / "out"], check=True)
    assert state_of(tmp_path / "out") == {
        path: state and tuple(state) for path, state in facts["files"].items()
    }
