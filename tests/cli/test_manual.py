"""The man page and the bash completion, which both come from --help."""

import gzip
import re
import subprocess
from pathlib import Path

import pytest

PACKAGING = Path(__file__).resolve().parents[2] / "packaging"


@pytest.fixture(scope="module")
def flags_by_command(wm):
    listing = wm("--help").stdout.split("Commands:")[1].split("\n\n")[0]
    commands = re.findall(r"^  (\S+)", listing, re.MULTILINE)
    assert {"pack", "unpack", "verify"} <= set(commands)
    sections = {c: wm(c, "--help").stdout.split("Flags:")[1].split("\n\n")[0] for c in commands}
    return {c: re.findall(r"^  (?:-. \[ )?(--\S+)", s, re.MULTILINE) for c, s in sections.items()}


def complete(wm, *words):
    script = """source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        _weightmill "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}" """
    command = ["bash", "-c", script, PACKAGING / "completion.bash", wm.program, *words]
    return subprocess.check_output(command, text=True).split()


def test_the_man_page_has_an_entry_for_every_flag(wm, flags_by_command):
    page = gzip.decompress((wm.build / "share/man/man1/weightmill.1.gz").read_bytes()).decode()
    commands = page.replace("\\-", "-").split(".SH ENVIRONMENT")[0]
    sections = dict(part.split("\n", 1) for part in commands.split("\n.SS ")[1:])
    entries = {c: re.findall(r"\.TP\n\.B (?:-., )?(\S+)", text) for c, text in sections.items()}
    assert entries == flags_by_command
    assert ".B -o, --output PATH\n\\&where to write" in sections["pack"]


def test_completion_offers_every_command_and_flag(wm, flags_by_command):
    assert complete(wm, "") == ["--help", "--version", *flags_by_command]
    for command, flags in flags_by_command.items():
        assert complete(wm, command, "--") == flags


def test_completion_offers_recipes_and_plugins_and_leaves_files_to_bash(wm):
    assert complete(wm, "pack", "--recipe", "def") == ["default"]
    assert complete(wm, "pack", "--recipe", "=", "def") == ["default"]
    assert complete(wm, "plugins", "zs") == ["zstd"]
    assert complete(wm, "pack", "-o", "") == []
