"""A build of an earlier commit, to measure beside today's."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cache
from programs import output_of

RELEASE_1_0 = "f51c79d"


def build(folder: Path) -> None:
    with cache.ram_folder() as work:
        output_of(["git", "clone", "--quiet", Path(__file__).parents[2], work / "source"])
        output_of(["git", "-C", work / "source", "checkout", "--quiet", RELEASE_1_0])
        output_of(["cmake", "-S", work / "source", "-B", work / "build", "-DWEIGHTMILL_TESTS=OFF"])
        output_of(["cmake", "--build", work / "build", "--parallel", str(os.cpu_count())])
        output_of(["cmake", "--install", work / "build", "--prefix", folder])


def program() -> str:
    chosen = os.environ.get("WEIGHTMILL_BASELINE")
    return chosen or str(cache.entry(f"release-{RELEASE_1_0}", build) / "bin/weightmill")


@contextmanager
def in_use() -> Iterator[None]:
    """Meanwhile the functions of `programs` run the baseline."""
    today = os.environ["WEIGHTMILL"]
    os.environ["WEIGHTMILL"] = program()
    try:
        yield
    finally:
        os.environ["WEIGHTMILL"] = today
