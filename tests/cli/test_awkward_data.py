"""No data makes a model lose to plain zstd. tests/slow has a wider sweep."""

import sys
from pathlib import Path

import awkward
import numpy as np
import pytest
from models import flip, folder_of, noise, recipe_in, state_of, weights

sys.path.append(str(Path(__file__).parents[1]))

from decoder.archive import read_archive
from decoder.summary import read_summary

KIB, MIB = 1 << 10, 1 << 20


def steps_in(wm, archive):
    return {plugin["name"] for plugin in wm.json("inspect", archive)["archives"][0]["plugins"]}


def packed(wm, source, *options):
    archive = source.with_suffix(".mill")
    wm("pack", source, "-o", archive, "--force", *options)
    return archive


@pytest.mark.parametrize("kind", awkward.KINDS)
def test_neither_recipe_is_much_larger_than_zstd(wm, tmp_path, kind):
    files = awkward.files_of(kind, 0, 64 * KIB, 128 * KIB)
    assert awkward.excesses(wm.program, files, tmp_path) == {}


@pytest.mark.parametrize(("kind", "seed"), [("drifting_rows", 2), ("pruned_blocks", 4)])
def test_a_chunk_that_is_sampled_whole_is_foreseen_as_well(wm, tmp_path, kind, seed):
    files = awkward.files_of(kind, seed, 30_000, 200_000)
    assert awkward.excesses(wm.program, files, tmp_path) == {}


@pytest.mark.parametrize(("forecast", "step"), [(3, "zstd"), (90, "entropy")])
def test_a_trial_runs_only_if_its_forecast_saves_enough(wm, tmp_path, forecast, step):
    rules = f'[[rule]]\ntrial = true\nforecast = {forecast}\nsteps = [{{ use = "zstd" }}]\n'
    recipe = recipe_in(tmp_path, rules + '[[rule]]\nsteps = [{ use = "entropy" }]')
    half = bytes(byte & 127 for byte in noise(50_000))
    source = folder_of(tmp_path / "in", {"twice": half * 2})
    assert steps_in(wm, packed(wm, source, "--recipe", recipe)) == {step}


def test_ordinary_weights_meet_no_general_codec(wm, tmp_path):
    source = folder_of(tmp_path / "in", {"m.safetensors": {"w": weights(0, (512, 512))}})
    options = ["--recipe", "default", "--repeats", 1, "--breakdown", "step"]
    rows = wm.json("bench", source, *options)["results"]
    steps = next(row for row in rows if row["recipe"] == "default")["breakdown"]["step"]
    assert {step["step"] for step in steps if step["type"] == "bf16"} == {"float-model", "widened"}


def test_the_scout_finds_a_period_near_the_window(wm, tmp_path):
    period = 1_900_001
    source = folder_of(tmp_path / "in", {"tiled.dat": noise(period) * 3})
    assert packed(wm, source).stat().st_size < 1.01 * period


def test_short_phrases_from_a_large_stock_are_seen_in_a_large_input(wm, tmp_path):
    stock = np.frombuffer(noise(7 * 20_000), np.uint8).reshape(-1, 7)
    phrases = np.random.default_rng(0).choice(stock, 17 * MIB // 7)
    source = folder_of(tmp_path / "in", {"m.safetensors": {"w": phrases}})
    assert packed(wm, source).stat().st_size < 0.6 * phrases.size


def test_short_runs_are_foreseen(wm, tmp_path):
    runs = weights(0, (40_000,)).repeat(11).reshape(-1, 200)
    source = folder_of(tmp_path / "in", {"m.safetensors": {"w": runs}})
    assert packed(wm, source, "--recipe", "max").stat().st_size < 0.16 * runs.nbytes


def test_smooth_floats_are_tried_by_planes(wm, tmp_path):
    source = folder_of(tmp_path / "in", awkward.files_of("walk", 7, *awkward.WIDE_SIZES))
    assert packed(wm, source).stat().st_size < 1_450_000  # By float-model, 1,700,000.


def test_max_sees_phrases_of_three_bytes(wm, tmp_path):
    stock = np.frombuffer(noise(3 * 8000), np.uint8).reshape(-1, 3)
    phrases = np.random.default_rng(0).choice(stock, 100_000)
    source = folder_of(tmp_path / "in", {"m.safetensors": {"w": phrases}})
    assert packed(wm, source, "--recipe", "max").stat().st_size < 0.9 * phrases.size


def test_small_tensors_spell_a_shared_codebook_once(wm, tmp_path):
    book = np.frombuffer(noise(16 * 2000), np.uint8).reshape(-1, 16)
    rng = np.random.default_rng(0)
    tensors = {f"t{i:02}": rng.choice(book, 2000) for i in range(60)}
    source = folder_of(tmp_path / "in", {"m.safetensors": tensors})
    archive = packed(wm, source)
    assert archive.stat().st_size < 0.2 * 60 * book.size  # Each alone takes 0.7.
    wm("verify", archive, "--against", source)


@pytest.fixture
def near_copies(tmp_path):
    rng = np.random.default_rng(0)
    first = awkward.gaussian(rng, 8000)
    tensors = {f"e{i:02}": awkward.mutated(rng, first, 0.05).astype(float) for i in range(30)}
    return folder_of(tmp_path / "in", {"m.safetensors": tensors})


def test_tensors_of_several_chunks_borrow_from_one_twin_only(wm, near_copies):
    archive = packed(wm, near_copies, "--set", "chunk_size=16K")
    references = read_summary(read_archive(archive.read_bytes())[2]).layout.references
    assert [len(lenders) for range_, lenders in references.items() if range_[2] == 64000] == [
        1
    ] * 29


@pytest.mark.parametrize("depth", [3, 4])
def test_near_copies_borrow_from_several_within_the_depth(wm, tmp_path, near_copies, depth):
    source = near_copies
    text = wm("recipes", "max").stdout.replace("depth = 4", f"depth = {depth}")
    recipe = tmp_path / "r.toml"
    recipe.write_text(text.replace('context = "@earlier", ', ""))
    as_twins = packed(wm, source, "--recipe", recipe).stat().st_size
    recipe.write_text(text)
    archive = packed(wm, source, "--recipe", recipe)
    assert archive.stat().st_size < 0.9 * as_twins
    pins = read_summary(read_archive(archive.read_bytes())[2]).pins
    assert 2 <= max(pin[1] for pin in pins) <= depth
    wm("unpack", "-", "-o", tmp_path / "out", input=archive.read_bytes())
    assert state_of(tmp_path / "out") == state_of(source)
    assert wm.json("bench", source, "--recipe", recipe, "--repeats", 1)["results"][0]["verified"]


def test_in_a_large_input_only_tensors_with_a_pattern_get_the_shorter_chunks(wm, tmp_path):
    top = 'window = "256K"\nchunk_size = "4M"\npattern_chunk_size = "1M"'
    recipe = recipe_in(tmp_path, "[[rule]]\nsteps = []", top=top)
    tensors = {"plain": noise(12 * MIB), "tiled": noise(8 * KIB) * 768}
    tensors = {name: np.frombuffer(data, np.uint8) for name, data in tensors.items()}
    source = folder_of(tmp_path / "in", {"m.safetensors": tensors})
    records = read_archive(packed(wm, source, "--recipe", recipe).read_bytes())[1]
    assert [record.length for record in records[1:]] == [4 * MIB] * 3 + [MIB] * 6


def test_a_short_period_is_spelt_once(wm, tmp_path):
    source = folder_of(tmp_path / "in", {"tiled.dat": noise(900) * 9000})
    records = read_archive(packed(wm, source).read_bytes())[1]
    assert [len(record.data) > 900 for record in records] == [True, False, False, False]


@pytest.fixture
def chain(tmp_path):
    """Each file repeats the half of the one before it that was new."""
    halves = [noise(16 * KIB, seed) for seed in range(13)]
    return folder_of(tmp_path / "in", {f"{i:02}": halves[i] + halves[i + 1] for i in range(12)})


@pytest.mark.parametrize(("depth", "halves"), [(0, 24), (1, 18), (3, 15)])
def test_a_chain_of_repeats_is_no_deeper_than_the_recipe_allows(wm, tmp_path, chain, depth, halves):
    rules = '[[rule]]\nsteps = [{ use = "zstd", context = "@earlier" }]'
    recipe = recipe_in(tmp_path, rules, top=f'window = "1M"\ndepth = {depth}')
    assert packed(wm, chain, "--recipe", recipe).stat().st_size // (16 * KIB) == halves


def test_repeats_are_the_same_on_any_threads_and_come_back_from_a_pipe(wm, tmp_path, chain):
    one, many = (wm("pack", chain, "-o", "-", "-j", n, binary=True).stdout for n in (1, 5))
    assert one == many
    wm("unpack", "-", "-o", tmp_path / "out", input=one)
    assert state_of(tmp_path / "out") == state_of(chain)


def test_damage_to_a_lender_loses_only_its_chain(wm, tmp_path, chain):
    archive = packed(wm, chain)
    flip(archive, archive.read_bytes().index(noise(16 * KIB, 0)[:64]))
    wm("unpack", archive, "-o", tmp_path / "out", "--salvage", status=1)
    whole, restored = state_of(chain), state_of(tmp_path / "out")
    assert [name for name in sorted(whole) if restored.get(name) != whole[name]] == [
        "00",
        "01",
        "02",
        "03",
        "04",
    ]


def test_a_tensor_that_repeats_itself_can_still_lend_to_a_relation(wm, tmp_path):
    tiled = np.tile(weights(0, (50, 256), np.float32), (6, 1))
    files = {"a.safetensors": {"w": tiled}, "b.safetensors": {"w": tiled.astype(np.float16)}}
    source = folder_of(tmp_path / "in", files)
    archive = packed(wm, source, "--set", "chunk_size=64K")
    assert archive.stat().st_size < tiled.nbytes / 4
    wm("verify", archive, "--against", source)
