"""Runs `weightmill mount` for the length of a `with`, and never leaves it behind."""

import contextlib
import json
import os
import select
import shutil
import signal
import subprocess

import pytest

needs_fuse = pytest.mark.skipif(
    not os.access("/dev/fuse", os.R_OK | os.W_OK) or not shutil.which("fusermount3"),
    reason="mounting needs /dev/fuse and fusermount3",
)


def is_mounted(folder):
    with open("/proc/self/mounts") as mounts:
        return any(line.split()[1] == str(folder) for line in mounts)


class NotMountedError(Exception):
    def __init__(self, status, messages):
        super().__init__(messages)
        self.status = status


class Mount:
    def __init__(self, process, folder):
        self.process, self.folder, self.files = process, folder, None

    def wait(self):
        """Gives the exit status and the messages."""
        messages = self.process.communicate(timeout=60)[1]
        assert "Sanitizer" not in messages and "runtime error:" not in messages, messages
        return self.process.returncode, messages

    def stop(self, number=signal.SIGINT):
        self.process.send_signal(number)
        return self.wait()


@contextlib.contextmanager
def mounted(wm, folder, *arguments, env=None):
    process = subprocess.Popen(
        [wm.program, "mount", *map(str, arguments), folder, "--json"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env={**os.environ, **(env or {})},
    )
    mount = Mount(process, folder)
    try:
        assert select.select([process.stdout], [], [], 60)[0]
        if not (line := process.stdout.readline()):
            status, messages = mount.wait()
            if "Operation not permitted" in messages:
                pytest.skip("this container may not mount")
            raise NotMountedError(status, messages)
        mount.files = json.loads(line)["files"]
        yield mount
        if process.returncode is None:
            status, messages = mount.stop()
            assert status == 0, messages
    finally:
        process.kill()
        process.wait()
        if is_mounted(folder):
            subprocess.run(["fusermount3", "-uzq", folder])
