"""The recipe language, and the commands that explain it."""

import pytest
from models import folder_of, layers, model_in, recipe_in, state_of

PLANES = '{ use = "byte-planes" }'


def rule(*steps, match=""):
    return f"[[rule]]\nmatch = {{ {match} }}\nsteps = [{', '.join(steps)}]\n"


def plugins_used(wm, source, recipe, *options):
    archive = recipe.parent / "a.mill"
    wm("convert", source, "--recipe", recipe, "-o", archive, "--force", *options)
    wm("verify", archive, "--against", source)
    return [plugin["name"] for plugin in wm.json("inspect", archive)["archives"][0]["plugins"]]


@pytest.mark.parametrize(
    ("rules", "line", "words"),
    [
        ("[[rules]]", 3, "unknown key 'rules'; did you mean 'rule'?"),
        (rule(match='typ = "f32"'), 4, "did you mean 'type'?"),
        (rule('{ use = "zsdt" }'), 5, "unknown plugin 'zsdt'; did you mean 'zstd'?"),
        (rule('{ use = "tar" }'), 5, "not a transform or codec"),
        (rule('{ use = "zstd", with = { levl = 1 } }'), 5, "did you mean 'level'?"),
        (rule('{ use = "zstd", with = { level = 99 } }'), 5, "to 22, not 99"),
        (rule('{ use = "zstd", level = 1 }'), 5, "unknown key 'level'"),
        (
            rule(PLANES, '{ use = "zstd", in = "plane_1" }', match='type = "bf16"'),
            5,
            "mean 'plane1'",
        ),
        (
            rule(PLANES, '{ use = "zstd", each = "lane*" }', match='type = "bf16"'),
            5,
            "unknown stream",
        ),
        (rule(PLANES, '{ use = "zstd" }', match='type = "bf16"'), 5, "choose with 'in' or 'each'"),
        (rule(PLANES, '{ use = "zstd", in = "data" }', match='type = "bf16"'), 5, "consumed"),
        (rule('{ use = "xz", context = "data" }'), 5, "context stream"),
        (rule('{ use = "zstd", context = "data" }'), 5, "has no input"),
        (rule('{ use = "zstd", in = "@earlier" }'), 5, "can only be borrowed"),
        (rule() + "forecast = 3", 6, "only a rule with trial = true"),
        (rule() + "trial = true\nforecast = 0", 7, "from 1 to 99"),
        ('window = "1G"', 3, "up to 64M"),
        ('pattern_chunk_size = "1M"', 3, "needs a window"),
        ('pattern_chunk_size = "1K"', 3, "from 4K to 64M"),
        (
            rule(
                PLANES,
                '{ use = "zstd", in = "plane1" }',
                '{ use = "entropy", in = "plane0", context = "plane1" }',
            ),
            5,
            "consumed by an earlier codec",
        ),
        ('chunk_size = "4 parsecs"', 3, "not a size"),
        ('chunk_size = "1G"', 3, "from 4K to 64M"),
        ('[[view]]\nuse = "cast"', 5, "needs exact files"),
        ("[[rule]\n", 3, ""),
    ],
)
def test_a_mistake_is_named_with_its_file_and_line(wm, tmp_path, rules, line, words):
    recipe = recipe_in(tmp_path, rules)
    source = model_in(tmp_path / "in")
    before = state_of(tmp_path)
    message = wm("convert", source, "--recipe", recipe, "-o", tmp_path / "a.mill", status=2).stderr
    assert f"recipe.toml:{line}: " in message and words in message
    assert state_of(tmp_path) == before


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--recipe", "planes-zsdt"], "did you mean 'planes-zstd'?"),
        (["--recipe", "absent.toml"], "no recipe file"),
        (["--set", "zstd.levl=1"], "did you mean 'level'?"),
        (["--set", "zstd"], "PLUGIN.PARAM=VALUE"),
        (["--set", "chunk_size=1K"], "from 4K to 64M"),
        (["--recipe", "store", "--set", "zstd.level=1"], "does not use 'zstd'"),
        (["--tensor", "*"], "needs exact files"),
        (["--thread", "2"], "did you mean '--threads'?"),
        (["--threads", "-1"], "whole number"),
        (["--check", "none"], "full or fast"),
        (["--part", "3/2"], "I <= N"),
        (["--base", ""], "empty"),
    ],
)
def test_a_wrong_flag_is_wrong_usage(wm, tmp_path, options, words):
    source = model_in(tmp_path / "in")
    assert words in wm("convert", source, "-o", tmp_path / "a.mill", *options, status=2).stderr


@pytest.mark.parametrize(
    ("match", "is_match"),
    [
        ('type = "BF16"', True),
        ('type = ["f32", "bf*"]', True),
        ('type = "f32"', False),
        ('tensor = "layers.[01].*", file = "*.safetensors"', True),
        ('tensor = "layers.0.*", file = "*.gguf"', False),
        ('min_size = "128K", max_size = 131072', True),
        ('min_size = "129 KB"', False),
    ],
)
def test_the_first_rule_that_matches_wins(wm, tmp_path, match, is_match):
    rules = rule('{ use = "zstd" }', match=match) + rule(PLANES, match='tensor = "layers.0.*"')
    recipe = recipe_in(tmp_path, rules)
    source = model_in(tmp_path / "in")
    assert plugins_used(wm, source, recipe) == (["zstd"] if is_match else ["byte-planes"])
    warning = wm("convert", source, "--recipe", recipe, "-o", tmp_path / "b.mill").stderr
    assert f"recipe.toml:{6 if is_match else 3}: this rule matched nothing" in warning


def test_a_codec_may_borrow_a_stream_that_is_coded_later(wm, tmp_path):
    steps = [PLANES, '{ use = "entropy", in = "plane1", context = "plane0" }', '{ use = "xz" }']
    recipe = recipe_in(tmp_path, rule(*steps, match='type = "bf16"'))
    assert "entropy" in plugins_used(wm, model_in(tmp_path / "in"), recipe)


def test_a_trial_is_stored_only_where_it_is_smaller(wm, tmp_path):
    source = folder_of(tmp_path / "in", {"zeros": bytes(100_000)})
    trial = "[[rule]]\ntrial = true\nsteps = [%s]\n"
    wins = recipe_in(tmp_path, trial % '{ use = "zstd" }')
    assert plugins_used(wm, source, wins) == ["zstd"]
    loses = recipe_in(tmp_path, trial % '{ use = "nibbles" }' + rule('{ use = "xz" }'))
    assert plugins_used(wm, source, loses) == ["xz"]


def test_set_overrides_every_use_of_a_plugin(wm, tmp_path):
    source = model_in(tmp_path / "in")

    def packed(level, *options):
        step = f'{{ use = "zstd", with = {{ level = {level} }} }}'
        recipe = recipe_in(tmp_path, rule(step, match='type = "bf16"') + rule(step))
        return wm("pack", source, "--recipe", recipe, "-o", "-", *options, binary=True).stdout

    assert packed(-5, "--set", "zstd.level=7") == packed(7) != packed(-5)


def test_other_spellings_of_a_recipe_give_the_same_archive(wm, tmp_path):
    source = folder_of(tmp_path / "in", {"m.safetensors": layers(count=1, shape=(3000, 1024))})

    def packed(size, type_name="bf16", encode=str.encode):
        steps = rule(PLANES, match=f'type = "{type_name}"')
        recipe = recipe_in(tmp_path, steps, top=f"chunk_size = {size}")
        recipe.write_bytes(encode(recipe.read_text()))
        return wm("pack", source, "--recipe", recipe, "-o", "-", binary=True).stdout

    clean = packed(4 << 20)
    assert packed('"4M"') == packed('"4MiB"') == packed('"4 MB"', "BF16") == clean != packed('"1M"')
    assert (
        packed('"4M"', encode=lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")) == clean
    )


def test_a_printed_recipe_is_the_bundled_one(wm, tmp_path):
    source = model_in(tmp_path / "in")
    names = [row["name"] for row in wm.json("recipes")]
    assert {"default", "max", "store", "unpack", "planes-zstd"} <= set(names)
    (tmp_path / "mine.toml").write_text(wm("recipes", "planes-zstd").stdout)
    mine, bundled = (
        wm("pack", source, "--recipe", recipe, "-o", "-", binary=True).stdout
        for recipe in (tmp_path / "mine.toml", "planes-zstd")
    )
    assert mine == bundled


def test_every_command_has_help_with_examples(wm):
    overview = wm("--help").stdout
    for command in ("convert", "pack", "unpack", "verify", "inspect", "recipes", "plugins"):
        assert f"  {command} " in overview
        assert f"Examples:\n  weightmill {command}" in wm(command, "--help").stdout
    assert wm("--version").stdout.startswith("weightmill 1.")
    assert "did you mean 'unpack'?" in wm("unpak", status=2).stderr


def test_a_name_that_is_near_none_gets_the_choices_and_no_guess(wm):
    message = wm("recipes", "qqqqqqq", status=2).stderr
    assert "the choices are" in message and "'default'" in message and "did you" not in message


def test_a_version_in_quotes_is_told_to_be_a_number(wm, tmp_path):
    (tmp_path / "r.toml").write_text('recipe = "1"')
    assert "without quotes" in wm("recipes", tmp_path / "r.toml", status=2).stderr
