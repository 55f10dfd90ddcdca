"""Today's program as `wm` and that of release 1.0 as `old`. run.sh sets the stage."""

import os
import runpy
import sys
from pathlib import Path

import pytest

TESTS = Path(__file__).resolve().parents[1]
sys.path += [str(TESTS), str(TESTS / "cli")]

# It cannot be imported by name, which is this file's too.
cli = runpy.run_path(str(TESTS / "cli" / "conftest.py"))
wm = cli["wm"]


@pytest.fixture(scope="session")
def old():
    released = cli["Weightmill"]()
    released.program = Path(os.environ["WEIGHTMILL_BASELINE"])
    assert released("--version").stdout.split()[1] == "1.0.0"
    return released


@pytest.fixture(scope="session")
def release():
    """A tree with the docs, examples and tests of 1.0."""
    return Path(os.environ["WEIGHTMILL_RELEASE"])


@pytest.fixture(scope="session")
def real_model():
    return Path(os.environ["WEIGHTMILL_MODEL"])
