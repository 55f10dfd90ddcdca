"""The folder outside the checkout that holds the corpus, the peers and the results."""

import hashlib
import json
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any


def root() -> Path:
    if chosen := os.environ.get("WEIGHTMILL_BENCH_CACHE"):
        return Path(chosen)
    home = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(home) / "weightmill-benchmarks"


def entry(name: str, build: Callable[[Path], object]) -> Path:
    """Returns a cached file, building it under another name so that no half file is ever seen."""
    path = root() / name
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f".{path.name}.partial")
        build(partial)
        partial.rename(path)
    return path


def remembered(key: str, compute: Callable[[], object]) -> Any:
    """The JSON value of a slow computation, which `key` must determine."""
    name = hashlib.sha256(key.encode()).hexdigest()[:32]
    path = entry(f"figures/{name}.json", lambda path: path.write_text(json.dumps(compute())))
    return json.loads(path.read_bytes())


def sha256(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="weightmill-bench-", dir=parent) as folder:
        yield Path(folder)


def ram_folder() -> AbstractContextManager[Path]:
    return scratch_folder(Path("/dev/shm"))
