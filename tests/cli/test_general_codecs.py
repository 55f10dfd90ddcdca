"""The recipes of zstd, xz and brotli, and their wraps against the stock commands."""

import os
import random
import re
import resource
import subprocess
from pathlib import Path

import numpy as np
import pytest
from containers import read_tree, stock, write_tree
from format_checks import converted, entry, framed
from models import folder_of, noise, recipe_in

CODECS = {"zstd": "zst", "xz": "xz", "brotli": "br"}
MIB = 1 << 20
unsanitized = pytest.mark.skipif(
    bool(os.environ.get("WEIGHTMILL_SANITIZE")), reason="the sanitizers take memory of their own"
)


def model():
    """BF16 weights, and an F32 causal mask of four times their size."""
    normal = np.random.default_rng(1).normal(0, 0.02, 1 << 17).astype("<f4")
    weights = normal.view("<u2")[1::2].tobytes()
    mask = np.tril(np.ones((512, 512), "<f4")).tobytes()
    header = {
        "w": entry("BF16", [256, 512], 0, len(weights)),
        "mask": entry("F32", [512, 512], len(weights), len(weights) + len(mask)),
    }
    return {"model.safetensors": framed(header, weights + mask)}


@pytest.mark.parametrize("codec", CODECS)
def test_byte_planes_beat_plain_zstd_and_restore(wm, tmp_path, codec):
    files, archive = model(), tmp_path / "a.mill"
    wm("convert", write_tree(tmp_path / "in", files), "--recipe", f"planes-{codec}", "-o", archive)
    framing = 5 * 1024
    plain = len(stock("zstd", "-3", data=files["model.safetensors"]))
    assert archive.stat().st_size - framing < 0.9 * plain
    wm("unpack", archive, "-o", tmp_path / "out")
    assert read_tree(tmp_path / "out") == files


@pytest.mark.parametrize("codec", CODECS)
def test_wraps_and_the_stock_commands_read_each_other(wm, tmp_path, codec):
    files = model()
    folder = write_tree(tmp_path / "in", files)
    plain = 'recipe = 1\n[[rule]]\nsteps = []\n[output]\nwriter = "tar"\n'
    wrapped = plain + f'wrap = {{ use = "{codec}", with = {{ level = 1 }} }}\n'
    write_tree(tmp_path, {"plain.toml": plain.encode(), "wrapped.toml": wrapped.encode()})
    tar = converted(wm, folder, tmp_path / "plain.toml")
    assert stock(codec, "-d", data=converted(wm, folder, tmp_path / "wrapped.toml")) == tar

    theirs = tmp_path / f"a.mill.{CODECS[codec]}"
    theirs.write_bytes(stock(codec, "-1", data=tar[:999]) + stock(codec, "-1", data=tar[999:]))
    wm("unpack", theirs, "-o", tmp_path / "out")
    assert read_tree(tmp_path / "out") == files


def test_zstd_that_skips_noise_still_finds_the_short_matches_of_text(wm, tmp_path):
    generator = random.Random(1)
    words = [generator.randbytes(3).hex() for _ in range(200)]
    text = " ".join(generator.choices(words, k=40_000)).encode()
    source = folder_of(tmp_path / "in", {"text": text, "noise": noise(100_000)})

    def packed(search):
        archive = tmp_path / f"{search}.mill"
        wm("pack", source, "-o", archive, "--recipe", "zstd", "--set", f"zstd.search={search}")
        wm("verify", archive, "--against", source)
        return archive.stat().st_size

    assert packed("skip-noise") <= packed("full") < packed("sampled")


def recipe_with(folder, role, codec, settings):
    use = f'{{ use = "{codec}", with = {{ {settings} }} }}'
    if role == "wrap":
        return recipe_in(folder, "[[rule]]\nsteps = []", output=f'writer = "tar"\nwrap = {use}')
    return recipe_in(folder, f"[[rule]]\nsteps = [{use}]", top='chunk_size = "4M"')


@unsanitized
@pytest.mark.parametrize("role", ["codec", "wrap"])
@pytest.mark.parametrize(
    ("codec", "settings"),
    [
        ("brotli", "level = 11, window_log = 24, block_log = 24"),
        ("xz", "level = 9, dictionary_kib = 65536"),
        ("zstd", "level = 22, hash_log = 28"),
    ],
)
def test_a_failed_allocation_is_an_error_that_leaves_nothing(wm, tmp_path, role, codec, settings):
    source = folder_of(tmp_path / "in", {"data": noise(1000) * 4200})
    recipe, out = recipe_with(tmp_path, role, codec, settings), folder_of(tmp_path / "out", {})

    def pack(*options, status):
        def cap():
            resource.setrlimit(resource.RLIMIT_DATA, (44 * MIB, 44 * MIB))

        flags = ["-o", out / "a", "--threads", 1, "--memory", "8G", *options]
        return wm("pack", source, *flags, preexec_fn=cap, status=status)

    assert "out of memory" in pack("--recipe", recipe, status=3).stderr
    assert os.listdir(out) == []
    pack("--recipe", "store", status=0)  # So it was the codec that ran out.


def peak_of(command):
    """The most memory in use by the time of the last output. A child's rusage would count ours."""
    peak = 0
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, bufsize=0) as process:
        while True:
            status = Path(f"/proc/{process.pid}/status").read_text()
            peak = max([peak, *(int(kib) << 10 for kib in re.findall(r"VmHWM:\s*(\d+)", status))])
            if not process.stdout.read(16384):
                break
    assert process.returncode == 0
    return peak


@unsanitized
@pytest.mark.parametrize(
    "settings",
    ["window_log = 26", "window_log = 26, long = true", 'window_log = 24, strategy = "btultra2"'],
)
def test_small_zstd_jobs_keep_to_the_least_memory_that_is_accepted(wm, tmp_path, settings):
    # The noise is last and more than a pipe holds, so the program is seen at its largest.
    source = folder_of(tmp_path / "in", {"a": b"", "z": noise(MIB)})
    os.truncate(source / "a", 100 * MIB)
    recipe = recipe_with(tmp_path, "wrap", "zstd", f"level = 1, job_mib = 1, {settings}")
    command, limit = ["pack", source, "--recipe", recipe, "-o", "-", "-q", "--memory"], 1
    while (done := wm(*command, f"{limit}M", status=None, binary=True)).returncode:
        limit = int(re.search(r"at least (\d+) MiB", done.stderr)[1])
    assert 16 * MIB < peak_of([wm.program, *command, f"{limit}M"]) <= (limit + 24) * MIB
