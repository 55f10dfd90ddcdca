"""What a failed download leaves under a model's name."""

import pytest
from format_checks import assert_restored, refusal, written

POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize 548105171\n" % (
    b"0" * 64
)
PAGE = b"\xef\xbb\xbf\n<!DOCTYPE html>\n<html><body>Sign in</body></html>"
NAMES = ["model.safetensors", "model.safetensors.index.json", "Q4.GGUF", "pytorch_model.bin"]


@pytest.mark.parametrize("name", NAMES)
def test_a_pointer_is_refused_with_its_remedy(wm, tmp_path, name):
    message = refusal(wm, written(tmp_path / name, POINTER))
    assert name in message
    assert "git-LFS pointer to a file of 548105171 bytes" in message
    assert "git lfs pull" in message


def test_a_page_is_refused(wm, tmp_path):
    assert "HTML page" in refusal(wm, written(tmp_path / "model.safetensors", PAGE))


def test_both_are_ordinary_files_under_other_names(wm, tmp_path):
    written(tmp_path / "index.html", PAGE)
    written(tmp_path / "figure.png", POINTER)
    assert_restored(wm, tmp_path)
