"""Runs weightmill and other programs as whole processes, and times them."""

import json
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import cache

Command = Sequence[str | Path]
PASSES = 3


@dataclass(frozen=True)
class Result:
    """A compressor's size and in-memory speeds on one file."""

    peer: str
    setting: str
    size: int
    encode_mb_s: float
    decode_mb_s: float
    version: str = ""
    estimated: bool = False
    remembered: bool = False  # Timed in an earlier run.

    @property
    def label(self) -> str:
        return f"{self.peer} {self.setting}"

    def speed(self, direction: str) -> float:
        return {"encode": self.encode_mb_s, "decode": self.decode_mb_s}[direction]


@dataclass(frozen=True)
class Usage:
    seconds: float
    peak_mib: float


def weightmill(*arguments: str | Path, threads: int = 2) -> Command:
    return [os.environ["WEIGHTMILL"], *arguments, "--threads", str(threads), "--quiet"]


def output_of(command: Command) -> str:
    environment = {key: text for key, text in os.environ.items() if not key.startswith("MALLOC_")}
    done = subprocess.run(command, check=False, capture_output=True, text=True, env=environment)
    if done.returncode != 0:
        line = " ".join(map(str, command))
        raise RuntimeError(f"{line} ended with status {done.returncode}:\n{done.stderr}")
    return done.stdout


def in_ecosystem(script: str, *arguments: str | Path) -> Command:
    """Runs a script of this folder in the environment of tests/ecosystem, which has PyTorch."""
    here = Path(__file__).parent
    programs = Path(os.environ.get("WEIGHTMILL_ECOSYSTEM", here / "../../build/ecosystem"), "bin")
    search = f"PATH={programs}:{os.environ['PATH']}"
    return ["env", search, programs / "python", "-B", here / script, *arguments]


def timed(command: Command) -> Usage:
    # A direct child would report this process's own peak, which Linux carries across exec.
    with tempfile.NamedTemporaryFile("r") as peak:
        start = time.perf_counter()
        output_of(["time", "--format=%M", f"--output={peak.name}", *command])
        return Usage(time.perf_counter() - start, int(peak.read()) / 1024)


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def race(commands: Mapping[str, Command], output: Path) -> dict[str, Usage]:
    """Each command's best time and worst peak, taking turns. Each may write `output`."""
    runs: dict[str, list[Usage]] = {name: [] for name in commands}
    for _ in range(PASSES):
        for name, command in commands.items():
            runs[name].append(timed(command))
            remove(output)
    return {
        name: Usage(min(run.seconds for run in some), max(run.peak_mib for run in some))
        for name, some in runs.items()
    }


def digests(path: Path) -> dict[str, str]:
    """The SHA-256 of a file or of a folder's files, under the names that `unpack` gives them."""
    if path.is_file():
        return {path.name: cache.sha256(path)}
    files = {str(file.relative_to(path)): file for file in path.rglob("*") if file.is_file()}
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return dict(zip(files, pool.map(cache.sha256, files.values()), strict=True))


def packed_size(source: Path, *options: str | Path, recipe: str = "default") -> int:
    """The size of an archive that has been restored and compared. `options` go to both."""
    with cache.ram_folder() as folder:
        archive, restored = folder / "model.mill", folder / "restored"
        output_of(weightmill("convert", source, "-o", archive, "--recipe", recipe, *options))
        output_of(weightmill("unpack", archive, "-o", restored, *options))
        if digests(restored) != digests(source):
            raise RuntimeError(f"{source} was not restored from its archive")
        return archive.stat().st_size


def bench(
    source: Path, recipes: Sequence[str], *options: str | Path, threads: int = 1, wall: bool = False
) -> dict[str, Result]:
    """Speeds are the best pass by CPU time, like the peers', or else the median by the `wall`."""
    choices = [word for recipe in recipes for word in ("--recipe", recipe)]
    choices += ["--repeats", str(PASSES), "--breakdown", "none", "--json"]
    command = weightmill("bench", source, *choices, *options, threads=threads)
    rows = {row["recipe"]: row for row in json.loads(output_of(command))["results"]}
    results = {}
    for recipe in recipes:
        row = rows[recipe]
        if not row["verified"]:
            raise RuntimeError(f"the recipe {recipe} did not restore {source}")
        encode, decode = (
            row[f"{way}_mb_s"] if wall else row[way]["best_cpu_mb_s"]
            for way in ("encode", "decode")
        )
        results[recipe] = Result("weightmill", recipe, row["archive_bytes"], encode, decode)
    return results
