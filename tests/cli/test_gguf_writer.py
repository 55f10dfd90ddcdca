"""The recipes gguf and gguf-split on GGUF files, which are built byte by byte on both sides."""

import numpy as np
import pytest
from gguf_files import ARRAY, F32, Q4_K, Q8_0, SCALARS, STRING, U32, Tensor, build
from llama_folders import files_of
from models import shards_in

U16, I32, REAL, BOOL = 2, 5, 6, 7
noise = np.random.default_rng(0).bytes
TENSORS = [
    Tensor("a", [256, 2], Q4_K, noise(288)),
    Tensor("fork", [8, 3], 200, noise(192)),
    Tensor("empty", [0], F32, b""),
    Tensor("b", [32, 3], Q8_0, noise(102)),
    Tensor("c", [3], F32, noise(12)),
]
KEYS = [
    ("general.name", STRING, b"not \xff UTF-8"),
    *((f"scalar.{kind}", kind, 1) for kind in SCALARS),
    *((f"array.{kind}", ARRAY, (kind, [0, 1, 1])) for kind in SCALARS),
    ("nested", ARRAY, (ARRAY, [(STRING, ["a", ""]), (U16, [258]), (U32, [])])),
]


@pytest.fixture
def rewrite(wm, tmp_path):
    """The file that the recipe makes of a file, or with another status the message."""

    def run(data, *flags, status=0):
        source, out = tmp_path / "in.gguf", tmp_path / "out.gguf"
        source.write_bytes(data)
        done = wm("convert", source, "--recipe", "gguf", "-o", out, *flags, status=status)
        assert out.exists() == (status == 0)
        return out.read_bytes() if status == 0 else done.stderr

    return run


@pytest.mark.parametrize("version", [1, 2, 3])
@pytest.mark.parametrize(("order", "alignment"), [("<", 32), (">", 32), ("<", 24), (">", 64)])
def test_keys_and_tensors_come_through_as_version_3(rewrite, version, order, alignment):
    form = {"order": order, "alignment": alignment}
    source = build(TENSORS, KEYS, version=version, pad=b"x", pad_end=False, **form)[0]
    assert rewrite(source) == build(TENSORS, KEYS, **form)[0]


def test_tensors_are_selected_and_renamed(wm, rewrite, tmp_path):
    rename = '[[view]]\nuse = "rename"\nwith = { rules = ["b=d"] }\n[output]'
    (tmp_path / "r.toml").write_text(wm("recipes", "gguf").stdout.replace("[output]", rename))
    (tmp_path / "m.gguf").write_bytes(build(TENSORS, KEYS)[0])
    flags = ["--recipe", tmp_path / "r.toml", "--tensor", "[bc]", "-o", "-"]
    got = wm("convert", tmp_path / "m.gguf", *flags, binary=True).stdout
    assert got == build([Tensor("d", [32, 3], Q8_0, TENSORS[3].data), TENSORS[4]], KEYS)[0]


def test_edits_keep_the_type_and_place_of_a_key(rewrite):
    keys = [
        ("n", U16, 1),
        ("x.a", STRING, ""),
        ("f", 12, 1.0),
        ("l", ARRAY, (1, [])),
        ("t", U32, 1),
    ]
    edits = (
        'n = 65535, f = 2, l = [-128], t = "now", z = {a = 1, b = -1, c = 0.5, d = true, e = ["s"]}'
    )
    got = rewrite(
        build(TENSORS, keys)[0], "--set", f"gguf.set={edits}", "--set", "gguf.drop=x.*, t"
    )
    kept = [("n", U16, 65535), ("f", 12, 2.0), ("l", ARRAY, (1, [-128])), ("t", STRING, "now")]
    new = [("z.a", U32, 1), ("z.b", I32, -1), ("z.c", REAL, 0.5), ("z.d", BOOL, True)]
    assert got == build(TENSORS, [*kept, *new, ("z.e", ARRAY, (STRING, ["s"]))])[0]


def test_a_new_alignment_moves_the_tensors(rewrite):
    got = rewrite(build(TENSORS, KEYS)[0], "--set", "gguf.set=general.alignment=64")
    assert got == build(TENSORS, KEYS, alignment=64)[0]


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("set=scalar.0=256", "its type is u8, which cannot hold 256"),
        ("set=scalar.4=-1", "its type is u32"),
        ("set=scalar.1=-129", "its type is i8"),
        ("set=nested=1", "its type is array"),
        ("set=general.name=Mine", 'as in general.name = "Mine"'),
        ('set=new=[1, "a"]', "no type"),
        ("set=split.no=1", "the writer's own"),
        ("set=general.alignment=0", "must be a u32 from 1"),
        ("type=f16", "llama-quantize"),
    ],
)
def test_an_edit_that_cannot_be_made_is_refused(rewrite, setting, cause):
    assert cause in rewrite(build(TENSORS, KEYS)[0], "--set", f"gguf.{setting}", status=2)


def test_metadata_past_the_limit_is_refused(rewrite):
    source = build(TENSORS, [("long", STRING, bytes(48 << 20))])[0]
    assert "'in.gguf': its metadata is past the limit" in rewrite(source, status=1)


def test_parts_have_llama_cpps_layout_and_merge_from_an_archive(wm, tmp_path):
    (tmp_path / "m.gguf").write_bytes(build(TENSORS, KEYS)[0])
    sets = ["--set", "gguf-split.max_part_size=300", "--set", "gguf-split.name=p"]
    wm("convert", tmp_path / "m.gguf", "--recipe", "gguf-split", "-o", tmp_path / "parts", *sets)

    def part(number, tensors, keys=()):
        split = [
            ("split.no", U16, number),
            ("split.count", U16, 3),
            ("split.tensors.count", I32, 5),
        ]
        return f"p-{number + 1:05}-of-00003.gguf", build(tensors, [*keys, *split])[0]

    parts = [part(0, TENSORS[:1], KEYS), part(1, TENSORS[1:4]), part(2, TENSORS[4:])]
    assert files_of(tmp_path / "parts") == dict(parts)

    wm("pack", tmp_path / "parts", "-o", tmp_path / "p.mill")
    merge = ["convert", tmp_path / "p.mill", "--recipe", "gguf", "-o", "-"]
    assert wm(*merge, binary=True).stdout == build(TENSORS, KEYS)[0]
    assert wm(*merge, "--tensor", "c", binary=True).stdout == build(TENSORS[4:], KEYS)[0]


def test_two_models_in_one_folder_are_not_merged(wm, tmp_path):
    for name, tensor in (("llama", TENSORS[0]), ("clip", TENSORS[3])):
        data = build([tensor], [("general.architecture", STRING, name)])[0]
        (tmp_path / f"{name}.gguf").write_bytes(data)
    command = ["convert", tmp_path, "--recipe", "gguf", "-o", "-"]
    assert "'general.architecture' has two values" in wm(*command, status=2).stderr
    assert wm(*command, "--model", "clip.gguf", binary=True).stdout == data


@pytest.mark.parametrize("recipe", ["gguf", "gguf-split", "huggingface"])
def test_a_model_that_loads_is_not_written_in_shares(wm, tmp_path, recipe):
    source = shards_in(tmp_path / "in")
    flags = ("--recipe", recipe, "--part", "1/2", "-o", tmp_path / "out")
    assert "one whole model" in wm("convert", source, *flags, status=2).stderr
    assert not (tmp_path / "out").exists()
