"""bench and --dry-run."""

import csv
import hashlib
import io
import os
from html.parser import HTMLParser

import numpy as np
import pytest
from models import folder_of, layers, model_in, noise, state_of, weights

PLANES = '[[rule]]\nsteps = [{ use = "byte-planes" }, { use = "zstd", each = "*" }]'


def recipe(folder, name, rules, top="", output=""):
    path = folder / name
    path.write_text(f'recipe = 1\n{top}\n{rules}\n[output]\nwriter = "tar"\n{output}\n')
    return path


def choose(*recipes):
    return [word for name in recipes for word in ("--recipe", name)]


def bench(wm, source, recipes, *options, **keywords):
    report = wm.json("bench", source, *choose(*recipes), "--repeats", 1, *options, **keywords)
    return report, {row["recipe"]: row for row in report["results"]}


def converted_size(wm, source, *options):
    return len(wm("convert", source, "-o", "-", *options, binary=True).stdout)


def entropy_bits(symbols):
    counts = np.unique(symbols, return_counts=True)[1]
    return float(-(counts * np.log2(counts / counts.sum())).sum())


def file_of(folder, tensors):
    return folder_of(folder, {"model.safetensors": tensors}) / "model.safetensors"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    tensors = {
        "embed_tokens.weight": weights(1),
        "lm_head.weight": weights(1),
        "layers.0.self_attn.q_proj.weight": weights(2),
        "layers.0.mlp.up_proj.weight": weights(3, dtype=np.float32),
        "layers.0.norm.weight": weights(4, (256,)),
    }
    files = {"model.safetensors": tensors, "config.json": b"{}" * 500, "empty": b""}
    return folder_of(tmp_path_factory.mktemp("bench") / "model", files)


@pytest.fixture(scope="module")
def uneven(tmp_path_factory):
    """200 chunks, of which a tenth are zeros that their names do not give away, and its recipe."""
    folder = tmp_path_factory.mktemp("uneven")
    tensors = layers(count=50, shape=(128, 256))
    for name in list(tensors)[3::10]:
        tensors[name] = np.zeros_like(tensors[name])
    return file_of(folder, tensors), recipe(folder, "small.toml", PLANES, 'chunk_size = "16K"')


def test_every_size_is_that_of_the_archive_that_convert_writes(wm, model, tmp_path):
    wrapped = recipe(tmp_path, "wrapped.toml", "", output='wrap = "zstd"')
    report, rows = bench(wm, model, ["default", "phonon", wrapped], "--set", "zstd.level=2")
    assert report["input_bytes"] == sum(path.stat().st_size for path in model.iterdir())
    for row in rows.values():
        settings = [word for setting in row["settings"] for word in ("--set", setting)]
        assert row["archive_bytes"] == converted_size(wm, model, *choose(row["source"]), *settings)
        assert row["verified"] and row["encode_mb_s"] > 0 and row["decode_mb_s"] > 0
        is_whole = row["source"] in ("phonon", str(wrapped))
        assert row["timing"] == ("whole-process" if is_whole else "in-memory")
    assert {name for name, row in rows.items() if row["baseline"]} == {"store", "zstd"}
    default = rows["default zstd.level=2"]
    assert default["duplicate_bytes"] == weights(1).nbytes
    assert default["measured_bytes"] == report["input_bytes"]


def test_without_recipes_it_takes_every_bundled_one_that_makes_an_archive(wm, tmp_path):
    source = file_of(tmp_path, layers(count=1, shape=(16, 256)))
    report, rows = bench(wm, source, [], "--threads", 1)
    assert {"default", "max", "planes-xz", "q4k-split", "phonon", "store", "zstd"} <= set(rows)
    assert not {"unpack", "safetensors"} & set(rows)
    assert all(row["verified"] for row in rows.values())
    assert report["input_sha256"] == hashlib.sha256(source.read_bytes()).hexdigest()
    assert report["threads"] == 1 and report["cpu"] and report["versions"]["weightmill"]


def test_sweeps_are_crossed_over_the_recipes_that_use_their_plugins(wm, model):
    sweeps = ["--set", "zstd.level=1,3", "--set", "zstd.search=full,sampled"]
    _, rows = bench(wm, model, ["planes-zstd", "store"], *sweeps)
    swept = {
        f"planes-zstd zstd.level={n} zstd.search={s}" for n in (1, 3) for s in ("full", "sampled")
    }
    assert set(rows) == swept | {"store", "zstd"}


def test_speeds_are_medians_and_the_front_follows_the_figures(wm, model):
    rows = wm.json("bench", model, *choose("default", "planes-zstd"), "--repeats", 3)["results"]
    figures = [(-row["archive_bytes"], row["encode_mb_s"], row["decode_mb_s"]) for row in rows]
    for row, ours in zip(rows, figures, strict=True):
        beaten = any(
            theirs != ours and np.all(np.greater_equal(theirs, ours)) for theirs in figures
        )
        assert row["pareto"] == (not beaten)
        assert row["peak_memory_bytes"] > 0
        for way in ("encode", "decode"):
            low, median, high = sorted(row[way]["runs_mb_s"])
            assert row[f"{way}_mb_s"] == median
            runs = {one["recipe"]: one[way]["runs_mb_s"] for one in rows if one is not row}
            overlapping = {
                name for name, its in runs.items() if min(its) <= high and low <= max(its)
            }
            assert set(row["within_noise"][way]) == overlapping


def test_a_candidate_that_fails_is_reported_and_the_others_go_on(wm, tmp_path):
    # One plugin crashes on 7 bytes. Another spoils constant bytes, which a rehearsal misses here.
    source = folder_of(tmp_path / "in", {"a": noise(4096 * 30) + bytes(4096), "b": b"7 bytes"})
    recipes = [
        recipe(tmp_path, name, f'[[rule]]\nsteps = [{{ use = "{name}" }}]', 'chunk_size = "4K"')
        for name in ("crashes", "wrong_on_constants", "sound")
    ]
    plugins = ["--plugin-dir", wm.build / "test-plugins" / "broken", "--threads", 2]
    for options in (["--check", "fast"], ["--sample", "64K"]):
        _, rows = bench(wm, source, recipes, *plugins, *options, status=1)
        crashing, wrong, sound = (rows[str(path)] for path in recipes)
        assert "crashed" in crashing["error"] and "checksum" in wrong["error"]
        assert not crashing["verified"] and not wrong["verified"] and wrong["archive_bytes"] is None
        assert sound["verified"] and rows["zstd"]["verified"]
        assert [step["step"] for step in sound["breakdown"]["step"]] == ["sound"]


def test_a_recipe_that_cannot_run_does_not_stop_the_rest(wm, model):
    done = wm(
        "bench", model, *choose("defualt", "safetensors", "default"), "--repeats", 1, status=2
    )
    assert "FAILED defualt" in done.stdout and "FAILED safetensors" in done.stdout
    assert "The smallest is default" in done.stdout


def test_breakdowns_add_up_and_give_the_order_0_entropy(wm, model, tmp_path):
    path = recipe(tmp_path, "planes.toml", PLANES)
    report, rows = bench(wm, model, [path])
    parts = rows[str(path)]["breakdown"]
    totals = [
        sum(row["stored_bytes"] for row in parts[by]) for by in ("type", "category", "stream")
    ]
    assert max(totals) - min(totals) < 8
    assert 0 < rows[str(path)]["archive_bytes"] - totals[0] < 8192
    assert sum(row["input_bytes"] for row in parts["type"]) == report["input_bytes"]
    assert {"attention", "mlp", "norm", "embedding"} <= {
        row["category"] for row in parts["category"]
    }

    values = weights(2).view(np.uint16)
    row = next(row for row in parts["tensor"] if "q_proj" in row["tensor"])
    assert row["entropy_bits_per_weight"] == pytest.approx(
        entropy_bits(values) / values.size, abs=1e-4
    )
    assert row["bits_per_weight"] == pytest.approx(8 * row["stored_bytes"] / values.size, abs=1e-3)

    planes = weights(3, dtype=np.float32).view(np.uint8).reshape(-1, 4)
    streams = [row for row in parts["stream"] if row["type"] == "f32" and row["input_bytes"]]
    assert [row["input_bytes"] for row in streams] == [len(planes)] * 4
    low = entropy_bits(planes[:, 0]) / len(planes)
    assert streams[0]["entropy_bits_per_weight"] == pytest.approx(low, abs=1e-4)
    assert [row["runs"] for row in parts["step"] if row["type"] == "f32"] == [1, 4]


def test_a_base_is_measured_as_convert_uses_it(wm, tmp_path):
    tensors = layers()
    base = file_of(tmp_path / "base", tensors)
    tensors["layers.0.weight"][::7, ::5] = 0.5
    tuned = file_of(tmp_path / "tuned", tensors)
    _, rows = bench(wm, tuned, ["default"], "--base", base)
    assert rows["default"]["archive_bytes"] == converted_size(wm, tuned, "--base", base)
    assert rows["default"]["archive_bytes"] < tuned.stat().st_size / 10
    assert rows["zstd"]["archive_bytes"] == converted_size(
        wm, tuned, "--base", base, *choose("zstd")
    )


def test_batches_give_the_same_breakdown_as_one(wm, tmp_path):
    source = file_of(tmp_path, layers(count=3, shape=(2048, 512)))
    whole, batched = (
        bench(wm, source, ["store"], "--threads", 1, *cap)[1]["store"]
        for cap in ([], ["--memory", "40M"])
    )
    assert batched["breakdown"]["tensor"] == whole["breakdown"]["tensor"]
    assert len(batched["decode"]["runs_mb_s"]) == 1


def test_a_sample_is_seeded_close_and_within_its_interval(wm, uneven):
    source, small = uneven
    size = converted_size(wm, source, *choose(small))
    rows = [
        bench(wm, source, [small], "--sample", "512K", "--seed", seed)[1][str(small)]
        for seed in (1, 1, 2, 3)
    ]
    assert rows[0]["archive_bytes"] == rows[1]["archive_bytes"] != rows[2]["archive_bytes"]
    for row in rows:
        assert row["estimated"] and row["verified"] and row["measured_bytes"] <= 512 * 1024
        assert row["archive_bytes"] == pytest.approx(size, rel=0.005)
        assert row["archive_bytes_low"] <= size <= row["archive_bytes_high"] < 1.01 * size


def test_a_sample_does_not_tell_equal_recipes_apart(wm, uneven, tmp_path):
    source, small = uneven
    twin = tmp_path / "twin.toml"
    twin.write_text(small.read_text())
    _, rows = bench(wm, source, [small, twin, "phonon"], "--sample", "256K")
    assert rows[str(small)]["archive_bytes"] == rows[str(twin)]["archive_bytes"]
    assert rows[str(small)]["within_noise"]["size"] == [str(twin)]
    assert "a sample cannot predict" in rows["phonon"]["skipped"]


def test_a_sample_as_large_as_the_input_is_a_full_run(wm, model):
    report, rows = bench(wm, model, ["default"], "--sample", "1G")
    assert report["sample"] is None
    assert rows["default"]["archive_bytes"] == converted_size(wm, model)


def test_a_link_ranks_by_transfer_plus_decode(wm, model):
    report, _ = bench(wm, model, ["default"], "--link", "8kbit")
    assert report["link"]["worth_compressing"] and report["results"][0]["recipe"] == "default"
    for row in report["results"]:
        seconds = row["archive_bytes"] / 1000 + report["input_bytes"] / 1e6 / row["decode_mb_s"]
        assert row["link_seconds"] == pytest.approx(seconds)
    fast = wm("bench", model, *choose("default"), "--repeats", 1, "--link", "1000TB/s")
    assert "not worth compressing" in fast.stdout


def test_the_saved_recipe_takes_each_types_best_and_reproduces_its_size(wm, model, tmp_path):
    def only(glob, codec):
        steps = f'{{ use = "byte-planes" }}, {{ use = "{codec}", each = "*" }}'
        return f'[[rule]]\nmatch = {{ type = "{glob}" }}\nsteps = [{steps}]'

    halves = recipe(tmp_path, 'a "1".toml', only("b*16", "zstd"))
    singles = recipe(tmp_path, "b.toml", only("f32", "brotli"))
    best = tmp_path / "best.toml"
    report, rows = bench(wm, model, [halves, singles], "--save-best", best)
    assert report["best"]["by_type"] == {"bf16": str(halves), "f32": str(singles), "bytes": "zstd"}
    assert report["best"]["archive_bytes"] == converted_size(wm, model, *choose(best))
    assert all(
        row["archive_bytes"] > report["best"]["archive_bytes"] for row in report["results"][1:]
    )

    assert "exists" in wm("bench", model, "--save-best", best, status=2).stderr
    report, rows = bench(
        wm, model, ["max"], "--set", "zstd.level=4", "--save-best", best, "--force"
    )
    assert report["best"]["archive_bytes"] == converted_size(wm, model, *choose(best))
    assert report["best"]["archive_bytes"] <= rows["max zstd.level=4"]["archive_bytes"]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.texts = set(), set(), set()
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, data):
        self.texts.add(data.strip())


def test_names_stay_text_in_html_and_in_a_spreadsheet(wm, tmp_path):
    names = [
        "<script>alert(1)</script>",
        '"><img src=x>&amp;',
        '=SUM(1,"2")',
        "@a",
        "-1",
        "1e5",
        "0.w",
    ]
    source = file_of(tmp_path, {name: weights(i, (64, 256)) for i, name in enumerate(names)})
    marked = recipe(tmp_path, "=<b>.toml", "# </pre><script>\n" + PLANES).name
    options = [source, *choose(marked), "--repeats", 1, "--csv"]
    table = wm(
        "bench", *options, "--breakdown", "tensor", "--html", "page.html", cwd=tmp_path
    ).stdout
    page = Page((tmp_path / "page.html").read_text())
    assert {*names, marked} <= page.texts and "svg" in page.tags
    assert not {"script", "img", "b", "link"} & page.tags and not {"src", "href"} & page.attributes

    cells = {row["tensor"] for row in csv.DictReader(io.StringIO(table))}
    assert cells == {*names[:2], *("'" + name for name in names[2:6]), "0.w"}
    rows = list(csv.DictReader(io.StringIO(wm("bench", *options, cwd=tmp_path).stdout)))
    assert [row["recipe"] for row in rows] == ["'" + marked, "zstd", "store"]
    assert int(rows[1]["archive_bytes"]) == converted_size(wm, source, *choose("zstd"))


def test_an_archive_is_measured_by_its_files_and_no_scratch_is_left(wm, model, tmp_path):
    wm("pack", model, "-o", tmp_path / "model.mill", *choose("store"))
    _, rows = bench(wm, tmp_path / "model.mill", ["default"], env={"TMPDIR": str(tmp_path)})
    assert rows["default"]["archive_bytes"] == converted_size(wm, model)
    assert os.listdir(tmp_path) == ["model.mill"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--link", "1G"], "--link takes a rate"),
        (["--link", "0Gbit"], "--link takes a rate"),
        (["--set", "zstd.level=1,99"], "not 99"),
        (["--set", "zstd.levle=1"], "did you mean 'level'"),
        (["--set", "zstd.level=1", "--set", "zstd.level=2"], "in one --set"),
        (["--recipe", "store", "--set", "xz.level=1"], "no recipe uses 'xz'"),
        (["--recipe", "defualt"], "did you mean 'default'"),
        (["--breakdown", "tensors"], "did you mean 'tensor'"),
        (["--csv", "--json"], "not both"),
        (["--exclude", "*"], "no bytes"),
    ],
)
def test_wrong_usage_is_refused_before_any_measurement(wm, model, options, cause):
    done = wm("bench", model, *options, status=2)
    assert cause in done.stderr and not done.stdout


def test_a_report_never_replaces_the_input(wm, tmp_path):
    source = file_of(tmp_path, layers(count=1))
    before = state_of(tmp_path)
    wm("bench", source, "--html", source, "--force", status=2)
    assert state_of(tmp_path) == before


def test_a_dry_run_shows_steps_size_and_room_and_writes_nothing(wm, model, tmp_path):
    text = wm("pack", model, "-o", tmp_path / "new" / "model.mill", "--dry-run").stdout
    assert "float-model" in text and "left out as duplicates" in text and "it fits" in text
    assert f"({converted_size(wm, model)} bytes)" in text
    assert not os.listdir(tmp_path)


def test_a_dry_run_of_a_large_input_takes_a_sample(wm, uneven):
    source, small = uneven
    plan = wm.json("convert", source, *choose(small), "--dry-run", "--sample", "512K")
    size = converted_size(wm, source, *choose(small))
    assert plan["basis"] == "sample" and plan["fits"]
    assert plan["expected_bytes_low"] <= size <= plan["expected_bytes_high"] < 1.01 * size


def test_a_dry_run_covers_exports_parts_and_restoring(wm, tmp_path):
    source = model_in(tmp_path / "model")
    widen = [*choose("safetensors"), "--set", "cast.to=f32"]
    for options in (widen, ["--part", "2/2"]):
        plan = wm.json("convert", source, *options, "--dry-run")
        assert plan["expected_bytes"] == pytest.approx(
            converted_size(wm, source, *options), abs=512
        )
    plan = wm.json("convert", source, *widen, "--dry-run", "--sample", "4K")
    assert (plan["basis"], plan["expected_bytes"]) == ("bound", 4 * 256 * 256 * 4)

    wm("pack", source, "-o", tmp_path / "model.mill")
    plan = wm.json("convert", tmp_path / "model.mill", *choose("unpack"), "--dry-run")
    assert plan["expected_bytes"] == sum(path.stat().st_size for path in source.iterdir())


def test_a_dry_run_says_when_the_disk_is_too_small(wm, tmp_path):
    disk = os.statvfs(tmp_path)
    with open(tmp_path / "sparse", "wb") as file:
        file.truncate(2 * disk.f_bavail * disk.f_frsize)
    options = [*choose("store"), "-o", tmp_path / "out.mill", "--dry-run", "--sample", "4M"]
    assert "does not fit" in wm("convert", tmp_path / "sparse", *options, status=3).stdout
