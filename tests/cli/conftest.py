"""Fixtures for the tests that drive the built program."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("WEIGHTMILL_BUILD", ROOT / "build")).resolve()

# A shell's background jobs ignore SIGINT, and the program would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


class Weightmill:
    """Calling it runs the program, checks the exit status and returns the finished process."""

    build = BUILD
    program = BUILD / "bin" / "weightmill"

    def __call__(self, *arguments, status=0, input=None, binary=False, env=None, **options):
        done = subprocess.run(
            [self.program, *map(str, arguments)],
            input=input if input is not None else b"",
            capture_output=True,
            env={**os.environ, **(env or {})},
            timeout=300,
            **options,
        )
        done.stderr = done.stderr.decode()
        if not binary:
            done.stdout = done.stdout.decode()
        # A sanitizer also exits with 1, which must not pass for a refusal.
        assert "Sanitizer" not in done.stderr and "runtime error:" not in done.stderr, done.stderr
        assert status is None or done.returncode == status, done.stderr
        return done

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options).stdout)

    def tensors(self, *arguments, **options):
        """The rows of `inspect --jsonl`."""
        lines = self("inspect", *arguments, "--jsonl", **options).stdout.splitlines()
        return [json.loads(line) for line in lines]


@pytest.fixture(scope="session")
def wm():
    return Weightmill()
