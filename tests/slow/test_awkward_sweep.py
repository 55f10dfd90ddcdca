"""The sweep of cli/test_awkward_data.py, with more seeds and inputs of several chunks."""

import os
import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).parents[1] / "cli"))

import awkward

BUILD = Path(os.environ.get("WEIGHTMILL_BUILD", Path(__file__).resolve().parents[2] / "build"))


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("kind", awkward.KINDS)
def test_neither_recipe_is_much_larger_than_zstd(tmp_path, kind, seed):
    files = awkward.files_of(kind, seed, *awkward.WIDE_SIZES)
    assert awkward.excesses(BUILD / "bin" / "weightmill", files, tmp_path) == {}
