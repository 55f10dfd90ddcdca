"""Prints the translation units of a build that hold any of the given sources, largest first."""

import json
import re
import sys
from pathlib import Path


def members(unit: Path) -> set[Path]:
    """A unity file stands for the sources that it includes."""
    if not unit.name.startswith("unity_"):
        return {unit}
    return {Path(name) for name in re.findall(r'#include "(.+)"', unit.read_text())}


def main(build: str, *sources: str) -> None:
    wanted = {Path(source).resolve() for source in sources}
    commands = json.loads(Path(build, "compile_commands.json").read_text())
    units = {Path(command["file"]) for command in commands}
    held = {unit: members(unit) for unit in units}
    unseen = wanted.difference(*held.values())
    if missed := sorted(str(source) for source in unseen if source.suffix in (".c", ".cpp")):
        sys.exit(f"clang-tidy cannot check what {build} does not compile: {', '.join(missed)}")
    for unit in sorted(units, key=lambda unit: -len(held[unit])):
        if held[unit] & wanted:
            print(unit)


if __name__ == "__main__":
    main(*sys.argv[1:])
