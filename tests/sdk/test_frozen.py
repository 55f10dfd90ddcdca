"""What was written against a release keeps working. See docs/compatibility.md."""

import hashlib
import json
import re
from pathlib import Path

import pytest
from frozen import BUILD, CXX, LIBRARIES, PAYLOAD, TODAY, C, layout_of, program_in, run
from surface import GOLDENS, recorded, surface_of

V1 = Path(__file__).parent / "v1"


@pytest.fixture(scope="module")
def plugins(tmp_path_factory):
    folder = tmp_path_factory.mktemp("v1")
    run(*C, f"-I{V1}", "-shared", "-fPIC", V1 / "plugin.c", "-o", folder / "v1.so")
    return folder


@pytest.fixture
def wm(plugins, tmp_path):
    (tmp_path / "one.v1").write_bytes(b"V1TENSOR" + PAYLOAD)
    return program_in(tmp_path, plugins)


def test_the_header_keeps_every_offset_size_and_constant(tmp_path):
    released = layout_of(V1, [f"-I{V1}"], tmp_path)
    assert {"offsetof(wm_call, scratch) 32", "sizeof(wm_type) 16", "WM_CODEC codec/1"} < {*released}
    assert layout_of(V1, TODAY, tmp_path) == released


def test_the_c_plugin_compiles_with_the_header_of_today():
    # Its tables are filled by position, which leaves the fields of later releases zero.
    run(*C, "-Wno-missing-field-initializers", *TODAY, "-fsyntax-only", V1 / "plugin.c")


def test_the_cpp_plugin_compiles_with_the_wrapper_of_today():
    run(*CXX, "-fsyntax-only", V1 / "wrapper.cpp")


def test_the_program_builds_and_runs_with_the_library_of_today(wm, tmp_path):
    run(*CXX, V1 / "program.cpp", *LIBRARIES, "-lweightmill", "-o", tmp_path / "program")
    model = (tmp_path / "m.safetensors").read_bytes()
    printed = run("./program", "m.safetensors", "m.mill", cwd=tmp_path).stdout
    assert [line.strip() for line in printed.splitlines()] == [
        f"packed {len(model)} 1 m.mill 0",
        "verified 1 1 1 w",
        "archive m.mill tar 0 zstd",
        f"file m.safetensors {len(model)} safetensors {hashlib.sha256(model).hexdigest()}",
        "attribute m.safetensors k v",
        "tensor w u8 U8 1 1 10240 plain m.safetensors 10240",
        f"part data u8 {len(model)}",
        f"read 1 5 10240 {hashlib.sha256(PAYLOAD).hexdigest()}",
        "through 1",
        "error 3",
    ]


STEPS = """
output.writer = "tar"
[[rule]]
steps = [{ use = "v1-add", with = { notes = ["hello"] } }, { use = "v1-constant", in = "sums" }]
"""


def test_a_built_transform_and_codec_still_run(wm, tmp_path):
    (tmp_path / "same").write_bytes(b"x" * 100_000)
    assert "hello" in wm("convert same one.v1 -o a.mill --set v1-add.key=9", STEPS).stderr
    assert (tmp_path / "a.mill").stat().st_size < 20_000
    wm("unpack a.mill -o out")
    for name in ("same", "one.v1"):
        assert (tmp_path / "out" / name).read_bytes() == (tmp_path / name).read_bytes()
    refusal = "convert same -o b.mill --set v1-add.refuse=true --set v1-add.excuse=busy"
    assert "busy" in wm(refusal, STEPS, status=2).stderr


JOIN = """
output.writer = "tar"
[[rule]]
steps = [
  { use = "byte-planes", with = { width = "2" } },
  { use = "v1-join", in = ["plane1", "plane0"] },
]
"""


def test_a_built_transform_of_two_streams_still_runs(wm, tmp_path):
    (tmp_path / "pairs").write_bytes(b"\x01\x02" * 5000)
    wm("convert pairs -o a.mill", JOIN)
    assert b"\x02" * 5000 + b"\x03" * 5000 in (tmp_path / "a.mill").read_bytes()
    wm("verify a.mill --against pairs")


def test_a_built_reader_view_and_writer_still_run(wm, tmp_path):
    found = json.loads(wm("inspect one.v1 --json").stdout)
    assert [(row["name"], row["dtype"]) for row in found["tensors"]] == [("kept", "byte")]
    assert [row["key"] for row in found["attributes"]] == ["release"]
    (tmp_path / "other.v1").write_bytes(b"V1TENSOR")
    assert "a second file is linked" in wm("inspect one.v1 other.v1").stderr
    wm("convert one.v1 -o two.v1", 'view = [{ use = "v1-invert" }]\noutput.writer = "v1-tensor"')
    assert (tmp_path / "two.v1").read_bytes() == b"V1TENSOR" + bytes(255 - b for b in PAYLOAD)


@pytest.mark.parametrize(
    ("writer", "magic", "name"),
    [("v1-records", b"V1RECORD", "one.v1"), ("v1-ranges", b"V1RANGES", "first")],
)
def test_a_built_archive_wrap_and_folder_writer_still_run(wm, tmp_path, writer, magic, name):
    wm("convert one.v1 -o a.not", f'output = {{ writer = "{writer}", wrap = "v1-invert" }}')
    assert (tmp_path / "a.not").read_bytes().startswith(bytes(255 - b for b in magic))
    (tmp_path / "a.not").rename(tmp_path / "unmarked")
    wm("convert unmarked -o out", 'output.writer = "v1-folder"')
    assert (tmp_path / "out" / name).read_bytes() == b"V1TENSOR" + PAYLOAD


def test_a_recipe_with_every_key_still_runs(wm, tmp_path):
    wm(
        "convert m.safetensors -o a.mill.xz",
        (V1 / "every-key.toml").read_text().replace("recipe = 1", ""),
    )
    wm("verify a.mill.xz --against m.safetensors")
    used = json.loads(wm("inspect a.mill.xz --json").stdout)["archives"][0]["plugins"]
    assert {"byte-planes", "entropy", "xz", "zstd"} <= {plugin["name"] for plugin in used}


def test_exit_statuses_keep_their_meanings(wm, tmp_path):
    archive = (GOLDENS / "folder.mill").read_bytes()
    (tmp_path / "whole.mill").write_bytes(archive)
    (tmp_path / "cut.mill").write_bytes(archive[:-2000])
    for status, arguments in enumerate(["whole.mill", "cut.mill", "--no-such-flag", "absent.mill"]):
        wm(f"verify {arguments}", status=status)


def is_kept(line, surface):
    """A range may have grown."""
    if line in surface:
        return True
    ranges = (re.fullmatch(r"(.*) from (\S+) to (\S+)", text) for text in (line, *surface))
    old = next(ranges)
    return old and any(
        new and new[1] == old[1] and int(new[2]) <= int(old[2]) and int(new[3]) >= int(old[3])
        for new in ranges
    )


def test_every_released_symbol_flag_key_recipe_parameter_and_python_name_remains():
    released, surface = recorded(), surface_of(BUILD)
    assert {"flag pack --base", "flag pack --family"} < released
    assert sorted(line for line in released if not is_kept(line, surface)) == []
