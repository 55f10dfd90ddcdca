"""What was written against release 1.1 keeps working. See docs/compatibility.md."""

import ctypes
import hashlib
import json
import re
from pathlib import Path

import numpy as np
import pytest
from frozen import BUILD, CXX, LIBRARIES, PAYLOAD, TODAY, C, layout_of, program_in, run
from safetensors.numpy import load_file, save_file

V11 = Path(__file__).parent / "v1.1"
THEN = (f"-I{V11}",)


@pytest.fixture(scope="module")
def plugins(tmp_path_factory):
    folder = tmp_path_factory.mktemp("v1.1")
    run(*C, *THEN, "-shared", "-fPIC", V11 / "plugin.c", "-o", folder / "v11.so")
    return folder


@pytest.fixture
def wm(plugins, tmp_path):
    return program_in(tmp_path, plugins)


def save(path, **tensors):
    path.parent.mkdir(exist_ok=True)
    save_file({name: np.array(values, np.uint8) for name, values in tensors.items()}, path)


def exported(path):
    return {name: values.tolist() for name, values in load_file(path).items()}


def test_the_headers_keep_every_offset_size_and_constant(tmp_path):
    released = layout_of(V11, THEN, tmp_path)
    some = {"offsetof(wm_call, abi_minor) 40", "sizeof(weightmill_read) 32", "WEIGHTMILL_PHASE 2"}
    assert some | {"sizeof(wm_loan) 16", "WM_STORAGE storage/1"} < {*released}
    assert layout_of(V11, TODAY, tmp_path) == released


def test_the_sources_compile_with_the_headers_of_today():
    run(*C, *TODAY, "-fsyntax-only", V11 / "plugin.c", V11 / "program.c")
    run(*CXX, "-fsyntax-only", V11 / "source.cpp")


def test_a_built_program_runs_with_the_c_library_of_today(wm, tmp_path):
    run(*C, *THEN, V11 / "program.c", *LIBRARIES, "-lweightmill-c", "-o", tmp_path / "program")
    model = (tmp_path / "m.safetensors").read_bytes()
    (tmp_path / "run").mkdir()
    assert run("./program", cwd=tmp_path).stdout.splitlines() == [
        "version 1",
        "memory ab123 3 memory://a.mill",
        f"packed {len(model)} 1 1 1 run/m.mill zstd 0 0 1",
        f"estimated {len(model)} exact 1",
        "verified 1 1 0 1",
        f"listed 1 m.safetensors {hashlib.sha256(model).hexdigest()}",
        "errors 2 w 6",
        "archive run/m.mill tar 0 zstd 1",
        "contents 1 safetensors k v 0",
        "tensor w u8 U8 10240 m.safetensors 10240",
        f"read 5 7 {hashlib.sha256(PAYLOAD).hexdigest()}",
        "through 1 w",
        "family 2 n.mill m.mill 1 n.mill",
        "plugin codec 1 1",
        "recipe tar 1",
    ]


SHARED = "input base family exclude plugin_dir threads memory check"
CONVERT = f"""{SHARED} model output recipe set include tensor rename name rm part volume_size force
allow_damaged salvage preserve exact_only"""
KEYS = {
    "convert": CONVERT,
    "estimate": f"{CONVERT} sample_bytes",
    "verify": f"{SHARED} model against include part",
    "list_family": "family plugin_dir",
    "remove": "input recipe set base plugin_dir threads memory",
    "list_files": f"{SHARED} include",
    "model_open": f"{SHARED} model allow_damaged",
    "list_plugins": "plugin_dir",
    "list_recipes": "plugin_dir",
}


@pytest.mark.parametrize("function", KEYS)
def test_a_function_of_the_c_library_still_takes_its_keys(function, tmp_path, monkeypatch):
    """Of the keys that it does not take it names the first, and "~" comes after all of these."""
    monkeypatch.chdir(tmp_path)
    library = ctypes.CDLL(BUILD / "lib/libweightmill-c.so.1")
    library.weightmill_options_new.restype = ctypes.c_void_p
    options = ctypes.c_void_p(library.weightmill_options_new())
    for key in [*KEYS[function].split(), "~"]:
        value = {"check": b"fast", "part": b"1/2"}.get(key, b"1")
        library.weightmill_options_set(options, key.encode(), value)
    call = getattr(library, f"weightmill_{function}")
    call.restype = ctypes.POINTER(ctypes.c_char_p)
    error = call(options, ctypes.byref(ctypes.c_void_p()))
    assert re.findall(rb"'(.*?)'", error[1]) == [b"~"]
    for made in (error, options):
        library.weightmill_free(made)


RELATION = """
output.writer = "tar"
relation = [{ use = "v11-keyed" }]
"""


def test_a_built_relation_still_runs(wm, tmp_path):
    noise = np.random.default_rng(0).integers(256, size=100_000)
    save(tmp_path / "two/a.safetensors", w=noise)
    save(tmp_path / "two/b.safetensors", w=noise ^ 1, key=[1])
    wm("convert two -o a.mill", RELATION)
    assert (tmp_path / "a.mill").stat().st_size < 110_000
    wm("verify a.mill --against two")


def test_a_built_reader_still_tiles_omits_and_checks(wm, tmp_path):
    (tmp_path / "tiled").mkdir()
    (tmp_path / "tiled/index").write_bytes(b"V11INDEX!")
    (tmp_path / "tiled/tiles").write_bytes(bytes(range(8)))
    wm("pack tiled -o a.mill")
    for source in ("tiled", "a.mill"):
        done = json.loads(wm(f"convert {source} -o a.safetensors --force --json").stdout)
        assert exported(tmp_path / "a.safetensors") == {"whole": [[0, 1, 4, 5], [2, 3, 6, 7]]}
        assert {row["name"] for row in done["omitted"]} == {"described", "linked"}
    wm("verify tiled")
    (tmp_path / "tiled/index").write_bytes(b"V11INDEX?")
    assert "exclamation" in wm("verify tiled --json", status=1).stdout


def test_a_built_convention_still_chooses_the_model(wm, tmp_path):
    save(tmp_path / "run/average", a=[1], b=[1])
    save(tmp_path / "run/best", a=[2])
    save(tmp_path / "run/best-too", b=[3])
    save(tmp_path / "run/spare", c=[4])
    (tmp_path / "run/broken.safetensors").write_bytes((tmp_path / "run/best").read_bytes()[:-1])
    assert "it is a spare" in wm("convert run -o a.safetensors").stderr
    assert exported(tmp_path / "a.safetensors") == {"a": [2], "b": [3]}
    save(tmp_path / "cut/half", a=[1])
    assert "other-half" in wm("verify cut --json", status=1).stdout


SUM = """
view = [{ use = "v11-sum" }]
output.writer = "safetensors"
"""


def test_a_built_view_still_derives_renames_and_refuses(wm, tmp_path):
    save(tmp_path / "terms.safetensors", a=[1, 2], b=[10, 20], c=[100])
    wm("convert terms.safetensors -o sum.safetensors", SUM)
    assert exported(tmp_path / "sum.safetensors") == {"sum": [111, 122], "bias": [100]}
    assert "no part of a sum" in wm("convert m.safetensors -o b", SUM, status=1).stderr


def test_the_built_writers_still_run(wm, tmp_path):
    save(tmp_path / "two.safetensors", even=[7, 8], odd=[9])
    assert "it is odd" in wm("convert two.safetensors -o one", 'output.writer = "v11-model"').stderr
    start = (tmp_path / "two.safetensors").read_bytes()[:1]
    assert (tmp_path / "one").read_bytes() == start + bytes([7, 8])
    wm("convert m.safetensors -o records", 'output.writer = "v11-records"')
    assert PAYLOAD in (tmp_path / "records").read_bytes()
    wm("pack m.safetensors -o a.mill")
    wm("convert a.mill -o out", 'output.writer = "v11-files"')
    assert exported(tmp_path / "out/m.safetensors") == {"w": list(PAYLOAD)}


def test_a_built_storage_still_lists_reads_and_writes(wm, tmp_path):
    for name in ("a", "unwelcome"):
        save(tmp_path / "model" / name, **{name: list(PAYLOAD)})
    wm("pack v11://model -o v11://a.mill --recipe store")
    wm("verify v11://a.mill --against model")
    assert "v11 lacks it" in wm("verify v11://b.mill", status=3).stderr
    (tmp_path / "out").mkdir()
    assert "it is unwelcome" in wm("unpack a.mill -o v11://out", status=3).stderr
    assert not any((tmp_path / "out").iterdir())


def test_a_recipe_with_every_key_still_runs(wm, tmp_path):
    (tmp_path / "twice").write_bytes(np.random.default_rng(0).bytes(50_000) * 2)
    wm(f"convert twice -o a.mill --recipe {V11}/every-key.toml")
    wm("verify a.mill --against twice")
    assert (tmp_path / "a.mill").stat().st_size < 70_000
