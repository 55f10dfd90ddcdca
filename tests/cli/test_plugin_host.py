"""How the host meets plugins that are not its own. They are built from tests/plugins."""

import shutil
import subprocess

import pytest
from conftest import BUILD
from models import folder_of, model_in, noise, recipe_in, state_of

PLUGINS = BUILD / "test-plugins"


def having(name):
    return "--plugin-dir", PLUGINS / name


def recipe_using(folder, step):
    return "--recipe", recipe_in(folder, f'[[rule]]\nsteps = [{{ use = "{step}" }}]')


def pack_by_halves(wm, folder, variant):
    """Packs folder/model into folder/a.mill, which then needs the plugin "halve"."""
    model = folder_of(folder / "model", {"twice": 2 * noise(50_000)})
    arguments = ("-o", folder / "a.mill", *recipe_using(folder, "halve"), *having(variant))
    done = wm("convert", model, *arguments)
    assert (folder / "a.mill").stat().st_size < 70_000
    return done


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("abi_2", "it was built for plugin ABI version 2, and this weightmill has version 1"),
        ("no_entry", "it is no weightmill plugin"),
        ("unresolved", "undefined symbol: function_that_nobody_defines"),
        ("no_library", "it failed to start"),
        ("bad_default", "a default that 'mood' may take"),
        ("bad_type", "a type's name or geometry"),
    ],
)
def test_a_library_that_cannot_be_used_is_named_with_the_cause(wm, name, words):
    listing = wm("plugins", *having(name), status=3)
    checking = wm("plugins", "check", PLUGINS / name / f"{name}.so", status=3)
    for done in (listing, checking):
        assert f"{name}.so" in done.stderr and words in done.stderr
    assert "zstd" in listing.stdout


def test_a_file_that_is_no_library_does_not_stop_other_work(wm, tmp_path):
    plugins = folder_of(tmp_path / "plugins", {"notes.so": b"not a library"})
    done = wm("pack", model_in(tmp_path / "m"), "-o", tmp_path / "a.mill", "--plugin-dir", plugins)
    assert "notes.so': it cannot be loaded" in done.stderr


def test_of_two_plugins_with_one_name_the_first_is_used_and_both_are_named(wm):
    done = wm("plugins", "xz", *having("duplicate"), status=3)
    assert "Stores one of two equal halves" in done.stdout
    assert "duplicate plugin name 'xz': using the one in" in done.stderr
    assert done.stderr.index("duplicate.so") < done.stderr.index("xz.so")


def test_a_declaration_is_shown_as_the_plugin_gave_it(wm):
    plugin = wm.json("plugins", "halve", *having("wire_2"))
    assert (plugin["wire_version"], plugin["bundled"], plugin["kinds"]) == (2, False, ["codec"])
    assert plugin["parameters"][0]["choices"] == ["calm", "keen"]
    assert wm.json("plugins", "throwing", *having("throwing"))["types"] == ["listed"]


@pytest.mark.parametrize(
    ("standard", "words"), [("true", "the table has no such row"), ("false", "unknown exception")]
)
def test_a_plugin_that_throws_is_named_and_leaves_no_output(wm, tmp_path, standard, words):
    model = model_in(tmp_path / "model")
    arguments = (*recipe_using(tmp_path, "throwing"), "--set", f"throwing.standard={standard}")
    before = state_of(tmp_path)
    done = wm("convert", model, "-o", tmp_path / "a", *arguments, *having("throwing"), status=1)
    assert "the plugin 'throwing' failed" in done.stderr and words in done.stderr
    assert state_of(tmp_path) == before


@pytest.mark.parametrize(
    ("step", "words"),
    [
        ("wrong_with_rows", "step 'wrong_with_rows' does not restore what it encoded"),
        ("emits_scratch", "step 'emits_scratch': it emitted bytes that lie neither"),
    ],
)
def test_a_faulty_step_is_caught_and_named_while_packing(wm, tmp_path, step, words):
    model = model_in(tmp_path / "model")
    steps = f'[{{ use = "{step}" }}, {{ use = "sound" }}, {{ use = "zstd" }}]'
    recipe = recipe_in(tmp_path, f"[[rule]]\nsteps = {steps}")
    done = wm(
        "convert", model, "-o", tmp_path / "a", "--recipe", recipe, *having("broken"), status=1
    )
    assert words in done.stderr and not (tmp_path / "a").exists()


def test_convert_says_when_an_archive_will_need_a_plugin_that_is_not_bundled(wm, tmp_path):
    notes = pack_by_halves(wm, tmp_path, "plain").stderr
    assert "'halve', which is not bundled" in notes and "plain.so" in notes
    done = wm("pack", tmp_path / "model", "-o", tmp_path / "b.mill", *having("plain"))
    assert "not bundled" not in done.stderr


@pytest.mark.parametrize("piped", [False, True], ids=["file", "pipe"])
@pytest.mark.parametrize(
    ("installed", "words"),
    [((), "which is not installed"), (having("plain"), "which is installed only up to version 1")],
)
def test_a_missing_decoder_is_named_before_any_output(wm, tmp_path, installed, words, piped):
    pack_by_halves(wm, tmp_path, "wire_2")
    archive = tmp_path / "a.mill"
    source, data = ("-", archive.read_bytes()) if piped else (archive, None)
    before = state_of(tmp_path)
    done = wm("unpack", source, "-o", tmp_path / "out", *installed, input=data, status=3)
    assert f"it needs the plugin 'halve' with wire version 2, {words}" in done.stderr
    for folder in (BUILD / "lib/weightmill/plugins", *installed[1:]):
        assert str(folder) in done.stderr
    assert state_of(tmp_path) == before
    wm("verify", source, *installed, input=data, status=3)


def test_an_archive_can_be_inspected_without_its_plugin(wm, tmp_path):
    pack_by_halves(wm, tmp_path, "plain")
    report = wm.json("inspect", tmp_path / "a.mill")
    assert report["files"][0]["size"] == 100_000
    assert "halve" in str(report["archives"][0]["plugins"])


@pytest.mark.parametrize(
    ("packer", "unpacker"), [("older", "newer"), ("newer", "older"), ("plain", "wire_2")]
)
def test_older_and_newer_builds_of_a_plugin_read_each_other(wm, tmp_path, packer, unpacker):
    pack_by_halves(wm, tmp_path, packer)
    path = {"WEIGHTMILL_PLUGIN_PATH": f"/absent:{PLUGINS / unpacker}"}
    wm("unpack", tmp_path / "a.mill", "-o", tmp_path / "out", env=path)
    assert state_of(tmp_path / "out") == state_of(tmp_path / "model")


def test_nothing_beyond_a_struct_size_is_read(wm):
    assert "choices" not in wm.json("plugins", "halve", *having("older"))["parameters"][0]


@pytest.mark.parametrize("path", ["", ":", "/absent::"])
def test_nothing_is_loaded_from_the_working_folder(wm, tmp_path, path):
    for folder in ("", "plugins", "lib/weightmill/plugins"):
        (tmp_path / folder).mkdir(parents=True, exist_ok=True)
        shutil.copy(PLUGINS / "plain/plain.so", tmp_path / folder / "halve.so")
    options = {"cwd": tmp_path, "env": {"WEIGHTMILL_PLUGIN_PATH": path}}
    assert "unknown plugin" in wm("plugins", "halve", status=2, **options).stderr
    wm("plugins", "halve", "--plugin-dir", ".", **options)


def test_each_bundled_library_exports_one_symbol(wm):
    libraries = {plugin["library"] for plugin in wm.json("plugins")}
    assert libraries
    for library in libraries:
        command = ["nm", "--dynamic", "--defined-only", "--format=just-symbols", library]
        assert subprocess.check_output(command, text=True).split() == ["weightmill_plugins_v1"]
