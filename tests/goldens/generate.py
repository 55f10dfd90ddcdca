"""Adds a golden archive for each entry of GOLDENS that has none yet. See README.md."""

import argparse
import hashlib
import json
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from cli.models import digest_of_tensors, state_of

from . import sources

HERE = Path(__file__).parent

# A name, the source, and the flags of `weightmill convert`. Only ever add to this.
GOLDENS = [
    ("floats-default.mill", sources.floats, "--recipe default"),
    ("floats-max.mill", sources.leaning_floats, "--recipe max"),
    ("floats-odd.mill", sources.odd_floats, "--recipe recipes/float-model.toml"),
    ("floats-fine.mill", sources.fine_floats, "--recipe recipes/float-model.toml"),
    ("quants-default.mill", sources.quants, "--recipe default"),
    ("quants-max.mill", sources.leaning_quants, "--recipe max"),
    ("fields.mill", sources.blocks, "--recipe recipes/fields.toml"),
    ("symbols.mill", sources.symbols, "--recipe recipes/symbols.toml"),
    ("planes-zstd.mill", sources.numbers, "--recipe planes-zstd"),
    ("planes-xz.mill", sources.numbers, "--recipe planes-xz"),
    ("planes-brotli.mill", sources.numbers, "--recipe planes-brotli"),
    ("folder.mill", sources.folder, "--recipe default"),
    ("volumes.mill", sources.shards, "--recipe default --volume-size 1000"),
    ("base.mill", sources.base, "--recipe default"),
    ("delta-default.mill", sources.lightly_tuned, "--recipe default --base base.mill"),
    ("delta-max.mill", sources.tuned, "--recipe max --base base.mill"),
    ("wrap.mill.zst", sources.shards, "--recipe recipes/wrap-zstd.toml"),
    ("wrap.mill.xz", sources.shards, "--recipe recipes/wrap-xz.toml"),
    ("wrap.mill.br", sources.shards, "--recipe recipes/wrap-brotli.toml"),
    ("phonon.bps.tar.zst", sources.shards, "--recipe phonon"),
    ("base-loans.mill", sources.lenders, "--recipe default"),
    ("delta-loans.mill", sources.borrowers, "--recipe recipes/loans.toml --base base-loans.mill"),
    ("packs.mill.zst", sources.long_run, "--recipe recipes/stored-zstd.toml"),
    ("latin1.mill", sources.pickled_arrays, "--recipe recipes/latin1.toml"),
    ("references.mill", sources.checkpoints, "--recipe recipes/twins.toml --preserve"),
    ("member.mill", sources.lightly_tuned, "--recipe default --family ."),
    ("requantized-default.mill", sources.requantised, "--recipe default"),
    ("requantized-max.mill", sources.searched, "--recipe max"),
    ("verdicts.mill", sources.unread_weights, "--recipe default"),
    ("widened.mill", sources.widened, "--recipe recipes/widened.toml"),
    ("repeats.mill", sources.repeats, "--recipe default --set chunk_size=8K"),
    ("quants-wide.mill", sources.some_quants, "--recipe max"),
    ("packed-default.mill", sources.packed_spans, "--recipe default"),
    ("packed-max.mill", sources.packed_matrices, "--recipe max"),
    ("quants-wide-rest.mill", sources.other_quants, "--recipe default"),
    ("preserved.mill", sources.preserved, "--recipe default --preserve --allow-damaged"),
    ("set.mill", sources.large_shards, "--recipe default --volume-size 1000"),
    ("member-of-set.mill", sources.tuned_shards, "--recipe default --family ."),
    ("floats-long.mill.zst", sources.long_floats, "--recipe recipes/long-floats.toml"),
    ("base-kinds.mill", sources.source_kinds, "--recipe zstd"),
    ("requantized-kinds.mill", sources.target_kinds, "--recipe default --base base-kinds.mill"),
    ("widened-kinds.mill", sources.widened_kinds, "--recipe recipes/widened.toml"),
    ("requantized-scales.mill", sources.scaled_weights, "--recipe default --set chunk_size=12K"),
    (
        "requantized-back.mill",
        sources.restored_weights,
        "--recipe default --set chunk_size=12K --base requantized-scales.mill",
    ),
    ("base-readers.mill", sources.read_by_a_plugin, "--recipe default"),
    (
        "delta-readers.mill",
        sources.tuned_beside_a_plugin,
        "--recipe default --base base-readers.mill --plugin-dir greedy",
    ),
]
# The golden that makes the family of each that has one.
FAMILIES = {"member.mill": "base.mill", "member-of-set.mill": "set.mill"}


def write_source(folder, files):
    for name, content in files.items():
        path = folder / name
        (path if content is None else path.parent).mkdir(parents=True, exist_ok=True)
        if isinstance(content, Path):
            path.symlink_to(content)
        elif content is not None:
            path.write_bytes(content)
            path.chmod(0o755 if content.startswith(b"#!") else 0o644)


def add_new(folder, name, content):
    with open(folder / name, "xb") as file:
        file.write(content)


def add_golden(program, folder, name, source, flags):
    with tempfile.TemporaryDirectory() as temporary:
        work = Path(temporary)

        def run(*arguments):
            return subprocess.check_output([program, *arguments], cwd=work, text=True)

        write_source(work / "source", source(np.random.default_rng(0)))
        shutil.copytree(HERE / "recipes", work / "recipes")
        command = ["convert", "source", "-o", name, *flags.split()]
        if "--plugin-dir" in command:
            (work / command[-1]).symlink_to(program.parents[1] / "test-plugins" / command[-1])
        base = command[command.index("--base") + 1] if "--base" in command else FAMILIES.get(name)
        for archive in (
            json.loads((folder / f"{base}.json").read_text())["archives"] if base else ()
        ):
            shutil.copy(folder / archive, work)
        outputs = json.loads(run(*command, "--quiet", "--json"))["outputs"]
        archives = {Path(output).name: (work / output).read_bytes() for output in outputs}
        tolerance = {"--allow-damaged"} & {*command}
        rows = run("inspect", "source", "--jsonl", "--sha256", "--quiet", *tolerance).splitlines()
        facts = {
            "made_by": run("--version").strip(),
            "command": shlex.join(["weightmill", *command]),
            "source": source.__name__,
            "base": base,
            "archives": {key: hashlib.sha256(data).hexdigest() for key, data in archives.items()},
            "files": dict(sorted(state_of(work / "source").items())),
            "tensors": digest_of_tensors(map(json.loads, rows)),
        }
    for key, data in archives.items():
        add_new(folder, key, data)
    add_new(folder, f"{name}.json", as_json(facts).encode())


def as_json(value, indent=""):
    """A line for each key."""
    if not isinstance(value, dict) or not value:
        return json.dumps(value)
    inner = indent + "  "
    lines = [f"{inner}{json.dumps(key)}: {as_json(item, inner)}" for key, item in value.items()]
    return "{\n" + ",\n".join(lines) + f"\n{indent}}}" + ("" if indent else "\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="the built weightmill")
    parser.add_argument("--into", type=Path, default=HERE / "archives", help="another folder")
    arguments = parser.parse_args()
    arguments.into.mkdir(exist_ok=True)
    for name, source, flags in GOLDENS:
        if not (arguments.into / f"{name}.json").exists():
            add_golden(arguments.program.resolve(), arguments.into, name, source, flags)
            print("added", name)


if __name__ == "__main__":
    main()
