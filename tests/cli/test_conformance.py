"""`plugins check` passes every bundled library, and finds each fault in tests/plugins/broken*.c."""

import json

import pytest
from conftest import BUILD, ROOT
from gguf import GGUFWriter
from models import folder_of, weights

BUNDLED = sorted((BUILD / "lib/weightmill/plugins").glob("*.so"))
BROKEN = BUILD / "test-plugins/broken/broken.so"
BROKEN_MODELS = BUILD / "test-plugins/broken_models/broken_models.so"
CRASH = "it crashed: Segmentation fault"
PASS_ON = "did not return at once the status of a host function"

# A plugin, then words of the cause and of the case that it must fail with.
FAULTS = [
    ("declines", "it declined every case", "all cases"),
    ("crashes", "it crashed: Aborted", "7 "),
    ("exits", "it ended the process with status 0", "7 "),
    ("wrong_at_one_length", "byte 0 of input 0", "257 "),
    ("wrong_when_long", "byte 0 of input 0", "float-like"),
    ("wrong_on_constants", "byte 0 of input 0", "constant"),
    ("wrong_with_rows", "byte 0 of input 0", "in rows of"),
    ("wrong_with_choice", "byte 0 of input 0", "with way=third"),
    ("wrong_with_flag", "byte 0 of input 0", "with hurry=true"),
    ("wrong_with_context", "byte 0 of input 0", "a context of"),
    ("wrong_for_one_type", "byte 0 of input 0", "of type odd"),
    ("skips_zeros", "decode left unwritten", "bytes"),
    ("leaks_dirt", "depends on what dirty memory held", "1 "),
    ("needs_alignment", "depends on the alignment", "2 "),
    ("overruns", "wrote past the end of allocated memory", "1 "),
    ("underruns", "wrote before the start of the input that it restores", "1 "),
    ("reads_past_input", CRASH, "1 "),
    ("changes_input", "it changed an input", "1 "),
    ("changes_stream", "it changed a stream", "1 "),
    ("emits_scratch", "neither in allocated memory nor in an input", "1 "),
    ("emits_undeclared", "the stream 'surprise', which its outputs do not list", "1 "),
    ("counts_calls", "differs between two equal calls", "1 "),
    ("remembers", "depends on what its state did before", "1 "),
    ("races", "differs from that of one thread", "several threads"),
    ("trusts_header", CRASH, "the header cut to 0"),
    ("trusts_size", CRASH, "stream 0 cut to 0"),
    ("trusts_count", CRASH, "with only 0 streams"),
    ("misreports_damage", "another status than WM_DAMAGED", "the header with a byte added"),
    ("spoilt_by_damage", "byte 0 of input 0", "a state that has met damage"),
    ("boasts", "after it had reported them as restored", "1 "),
    ("wrap_wrong", "does not restore what it encoded", "random"),
    ("wrap_follows_threads", "depends on how the input is cut, on threads", "constant"),
    ("wrap_takes_cut", "took a truncated stream", "cut to"),
    ("wrap_stalls", "neither makes progress nor ends", "its stream"),
    ("reader_trusts_head", CRASH, "0 constant bytes"),
    ("reader_trusts_count", CRASH, "'valid.toy' with"),
]
MODEL_FAULTS = [
    ("view_skips_a_byte", "depends on what dirty memory held", "computing 'vector'"),
    ("view_overruns", CRASH, "computing 'vector'"),
    ("view_follows_cuts", "depends on where it is cut", "cut after block 1"),
    ("view_reads_too_far", "past the end of the tensor", "computing 'vector'"),
    ("view_trusts_rank", CRASH, "planning 'scalar'"),
    ("view_trusts_type_name", "past the end of the tensor", "other geometries"),
    ("view_misfits", "the planned type does not fit", "planning 'vector'"),
    ("view_races", "differs from that of one thread", "several threads"),
    ("view_ignores_failure", PASS_ON, "of the host fails"),
    ("view_derives_from_absent", "asked for entry", "planning a model"),
    ("view_plans_by_turns", "differs between two equal calls", "planning a model"),
    ("records_skips_summary", "stopped before the end", "a model"),
    ("records_pulls", "pull against its declared needs", "a model"),
    ("folder_stops_early", "stopped before the end", "a tree of odd files"),
    ("folder_misdeclares", "it declared", "a model"),
    ("folder_takes_files_in_turn", "it declared", "a tree of odd files"),
    ("ranges_pulls_too_much", "bytes that do not exist", "a model"),
    ("ranges_trusts_count", "asked for entry 0 of 0", "no files"),
    ("tensors_follows_cuts", "how its input is cut", "a model"),
    ("tensors_keeps_piece", "depends on what dirty memory held", "a model"),
    ("tensors_changes_piece", "it changed a piece", "a model"),
    ("tensors_counts_calls", "differs between two equal calls", "a model"),
    ("tensors_ignores_failure", PASS_ON, "of the host fails"),
    ("tensors_crashes_on_parts", "it crashed: Aborted", "several parts"),
    ("convention_trusts_count", "asked for entry 0 of 0", "no files"),
    ("convention_counts_calls", "differs between two equal calls", "a model"),
    ("convention_ignores_failure", PASS_ON, "of the host fails"),
    ("reader_omits_silently", "without a cause", "'valid.toy'"),
    ("reader_check_misreports", "another status than WM_DAMAGED", "checking 'valid.toy' "),
    ("reader_link_trusts_find", "asked for entry", "linking 'valid.toy' alone"),
    ("reader_link_misses_growth", "it crashed: Aborted", "among the samples"),
]
STORAGE_FAULTS = {
    "storage_sound": "",
    "storage_has_capitals": "no scheme in lower case",
    "storage_ends_badly": "it crashed: Aborted",
    "storage_counts_versions": "version is not the same",
    "storage_keeps_other_bytes": "the start that it handed over",
    "storage_overruns": "past the end of its buffer",
    "storage_ignores_offset": "differ between two reads",
    "storage_skips_a_byte": "differ between two reads",
}
# The cases must reach these, or a pass would show nothing.
SURE_TO_WORK = {("cast", "view"), ("dequantize", "view"), ("tar", "writer"), ("files", "writer")}
SURE_TO_WORK |= {("safetensors", "writer"), ("model-folder", "convention")}


@pytest.fixture(scope="module")
def samples(wm, tmp_path_factory):
    """Flags that give the readers a valid file of each format."""
    index = json.dumps({"weight_map": {"w": "model.safetensors"}}).encode()
    model = {"model.safetensors": {"w": weights(0, (4, 8))}, "model.safetensors.index.json": index}
    folder = folder_of(tmp_path_factory.mktemp("samples"), model)
    wm("pack", folder / "model.safetensors", "-o", folder / "model.mill", "--recipe", "store")
    writer = GGUFWriter(folder / "model.gguf", "llama")
    writer.add_tensor("w", weights(0, (4, 8), "float32"))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    (folder / "valid.toy").write_bytes(b"TOY\x02ab")
    fixtures = ["views.pt", "small-student.d7pdst", "padded.walb1"]
    files = [*folder.iterdir(), *(ROOT / "tests/fixtures/formats" / name for name in fixtures)]
    return [word for file in files for word in ("--sample", file)]


@pytest.mark.parametrize("library", BUNDLED, ids=lambda path: path.stem)
def test_a_bundled_library_conforms(wm, samples, library):
    done = wm("plugins", "check", library, *samples, "--json", status=None)
    assert done.returncode == 0, done.stdout + done.stderr
    for check in json.loads(done.stdout)["checks"]:
        assert check["result"] == "passed"
        if (check["plugin"], check["kind"]) in SURE_TO_WORK:
            assert check["accepted"] > 0 and check["notes"] == []
        if check["kind"] in ("transform", "codec", "wrap"):
            assert check["accepted"] > 0 and check["notes"] == []


def test_every_bundled_library_is_on_the_list(wm):
    assert {plugin["library"] for plugin in wm.json("plugins")} == set(map(str, BUNDLED)) != set()


@pytest.mark.parametrize("fault", FAULTS + MODEL_FAULTS, ids=lambda fault: fault[0])
def test_a_fault_is_reported_with_its_case(wm, samples, fault):
    name, cause, case = fault
    library = BROKEN if fault in FAULTS else BROKEN_MODELS
    report = wm.json("plugins", "check", library, name, *samples, status=1)
    (check,) = report["checks"]
    assert not report["ok"] and check["result"] == "failed"
    assert cause in check["cause"] and case in check["case"]


def test_the_same_code_passes_without_its_faults(wm, samples):
    report = wm.json("plugins", "check", BROKEN, "sound", "wrap_sound", "reader_sound", *samples)
    assert report["ok"]
    assert [(check["result"], check["notes"]) for check in report["checks"]] == [("passed", [])] * 3


@pytest.mark.parametrize(
    "kind", ["view", "records", "folder", "ranges", "tensors", "convention", "reader"]
)
def test_the_same_code_for_models_passes_without_its_faults(wm, samples, kind):
    (check,) = wm.json("plugins", "check", BROKEN_MODELS, f"{kind}_sound", *samples)["checks"]
    assert (check["result"], check["notes"]) == ("passed", []) and check["accepted"] > 0


def test_each_fault_of_a_storage_is_reported(wm):
    library = BUILD / "test-plugins/broken_storage/broken_storage.so"
    checks = wm.json("plugins", "check", library, "--sample", "toy://a", status=1)["checks"]
    assert [check["result"] for check in checks] == ["passed"] + ["failed"] * 7
    assert all(STORAGE_FAULTS[check["plugin"]] in check.get("cause", "") for check in checks)
    assert "it read no file" in wm("plugins", "check", library, "storage_sound").stdout


def test_a_writer_that_refuses_everything_passes_with_a_note(wm):
    (check,) = wm.json("plugins", "check", BROKEN_MODELS, "tensors_refuses")["checks"]
    assert (check["result"], check["accepted"]) == ("passed", 0)
    assert "it refused every case" in check["notes"][0]


def test_a_hang_is_reported_and_the_next_plugin_is_still_checked(wm):
    out = wm("plugins", "check", BROKEN, "hangs", "exits", "--timeout", 1, status=1).stdout
    assert "hangs (transform): it hung: no answer in 1 s\n  case: 7 " in out
    assert "exits (transform): it ended the process" in out


def test_a_reader_that_saw_no_valid_file_says_so(wm):
    assert "it saw no valid file" in wm("plugins", "check", BROKEN, "reader_sound").stdout


def test_set_takes_the_place_of_a_default(wm):
    arguments = ("wrong_with_choice", "--set", "wrong_with_choice.way=third")
    (check,) = wm.json("plugins", "check", BROKEN, *arguments, status=1)["checks"]
    assert check["case"].startswith("2 ") and "way=" not in check["case"]


def test_a_library_that_crashes_as_it_loads_fails(wm):
    done = wm("plugins", "check", BUILD / "test-plugins/crashing/crashing.so", status=1)
    assert "crashing.so': it crashed" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ((), 2, "name the library"),
        (("absent.so",), 3, "absent.so"),
        ((BROKEN, "soud"), 2, "did you mean 'sound'"),
        ((BROKEN, "--set", "sound.way=fourth"), 2, "one of first, second, third"),
        ((BROKEN, "--set", "way"), 2, "PLUGIN.PARAM=VALUE"),
        ((BROKEN, "--sample", "absent"), 3, "absent"),
    ],
)
def test_a_wrong_request_is_refused(wm, arguments, status, words):
    assert words in wm("plugins", "check", *arguments, status=status).stderr
