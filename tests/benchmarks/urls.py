"""Reading an archive through a server on 127.0.0.1 that adds 20 ms to each request and caps the
rate, against curl on the raw model. It exits with 1 if a target is missed."""

import argparse
import contextlib
import filecmp
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

LATENCY = 0.020
SLICE = 64 << 10
PASSES = 3


class Cap:
    """Spaces out the bytes that pass it. Time that goes unused is saved up for 20 ms at most."""

    def __init__(self, rate: float) -> None:
        self.rate, self.free_at, self.lock = rate, 0.0, threading.Lock()

    def wait_for(self, size: int) -> None:
        with self.lock:
            now = time.monotonic()
            self.free_at = max(self.free_at, now - LATENCY) + size / self.rate
            pause = self.free_at - now
        time.sleep(max(pause, 0))


class Server(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, rate: float, caps_each_connection: bool) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.rate, self.cap = rate, None if caps_each_connection else Cap(rate)
        self.files: list[Path] = []
        self.sizes: list[int] = []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def url_of(self, path: Path) -> str:
        self.files.append(path)
        return f"http://127.0.0.1:{self.server_port}/{len(self.files) - 1}"


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Server

    def do_GET(self) -> None:
        time.sleep(LATENCY)
        path = self.server.files[int(self.path[1:])]
        size = path.stat().st_size
        wanted = self.headers.get("Range")
        first, last = map(int, wanted[6:].split("-")) if wanted else (0, size)
        end = min(last + 1, size)
        self.server.sizes.append(end - first)
        self.send_response(206 if wanted else 200)
        self.send_header("ETag", '"1"')
        self.send_header("Content-Length", str(end - first))
        if wanted:
            self.send_header("Content-Range", f"bytes {first}-{end - 1}/{size}")
        self.end_headers()
        cap = self.server.cap or Cap(self.server.rate)
        cap.free_at = max(cap.free_at, 0 if self.server.cap else time.monotonic())
        with path.open("rb") as file, contextlib.suppress(ConnectionError):
            for offset in range(first, end, SLICE):
                cap.wait_for(count := min(SLICE, end - offset))
                self.connection.sendfile(file, offset, count)

    def log_message(self, format: str, *arguments: object) -> None:
        pass


class Bench:
    def __init__(self, program: str, model: Path, work: Path) -> None:
        self.program, self.model, self.out = program, model, work / "out"
        self.raw = max(model.glob("*.safetensors"), key=lambda path: path.stat().st_size)
        self.weights, self.whole = work / "weights.mill", work / "whole.mill"
        self.run(program, "pack", "--quiet", self.raw, "-o", self.weights)
        self.run(program, "pack", "--quiet", model, "-o", self.whole)
        self.has_missed = False

    def run(self, *command: str | Path, connections: int = 16) -> float:
        shutil.rmtree(self.out, ignore_errors=True)
        self.out.mkdir()
        env = {"PATH": os.environ["PATH"], "WEIGHTMILL_CONNECTIONS": str(connections)}
        start = time.monotonic()
        subprocess.run(command, env=env, check=True)
        return time.monotonic() - start

    def restore(self, url: str, connections: int = 16) -> float:
        command = [self.program, "unpack", "--quiet", url, "-o", str(self.out)]
        seconds = self.run(*command, connections=connections)
        if not filecmp.cmp(self.raw, self.out / self.raw.name, shallow=False):
            sys.exit("the restored model differs")
        return seconds

    def judge(self, is_met: bool, sentence: str) -> None:
        print("met   " if is_met else "MISSED", sentence, flush=True)
        self.has_missed |= not is_met

    def against_curl(self, rate: float) -> None:
        server = Server(rate, caps_each_connection=False)
        curl = ["curl", "-qsSf", server.url_of(self.raw), "-o", str(self.out / "raw")]
        url = server.url_of(self.weights)
        pairs = [(self.run(*curl), self.restore(url)) for _ in range(PASSES)]
        theirs, ours = map(statistics.median, zip(*pairs, strict=True))
        self.judge(
            theirs >= 1.4 * ours,
            f"at {rate / 1e6:g} MB/s in all: curl {theirs:.2f} s, unpack {ours:.2f} s, "
            f"{theirs / ours:.2f}x (target 1.4x)",
        )

    def connections(self, rate: float) -> None:
        url = Server(rate, caps_each_connection=True).url_of(self.weights)
        one = self.restore(url, connections=1)
        many = statistics.median(self.restore(url) for _ in range(PASSES))
        self.judge(
            one >= 12 * many,
            f"at {rate / 1e6:g} MB/s each: 1 connection {one:.2f} s, 16 {many:.2f} s, "
            f"{one / many:.1f}x (target 12x)",
        )

    def fetch_part(self, name: str, most_own: float, archive: Path, *command: str | Path) -> None:
        server = Server(1e9, caps_each_connection=False)
        self.run(self.program, *command, "--quiet", server.url_of(archive))
        extra = sum(server.sizes) - most_own
        self.judge(
            len(server.sizes) <= 6 and extra <= 1 << 20,
            f"{name}: {len(server.sizes)} requests, {sum(server.sizes):,} bytes, "
            f"{extra:,.0f} beyond its own (targets 6 and 1 MiB)",
        )

    def tensors(self, archive: Path) -> None:
        """A tensor's own bytes are those of an archive of it alone."""
        lines = subprocess.check_output([self.program, "inspect", "--jsonl", archive])
        rows = sorted(map(json.loads, lines.splitlines()), key=lambda row: row["raw_size_bytes"])
        for row in rows[0], rows[len(rows) * 3 // 4], rows[-1]:
            flags = ["--tensor", row["name"], "-o", self.out / "one.safetensors"]
            self.run(self.program, "convert", "--quiet", archive, *flags)
            alone = subprocess.check_output([self.program, "pack", "--quiet", flags[-1], "-o", "-"])
            self.fetch_part(row["name"], len(alone), archive, "convert", *flags)

    def parts(self) -> None:
        flags: list[str | Path] = ["--include", "config.json", "-o", self.out]
        self.fetch_part("config.json", 0, self.whole, "unpack", *flags)
        self.tensors(self.whole)
        gguf, archive = self.whole.with_name("model.gguf"), self.whole.with_name("gguf.mill")
        self.run(self.program, "convert", "--quiet", self.model, "-o", gguf)
        self.run(self.program, "pack", "--quiet", gguf, "-o", archive)
        self.tensors(archive)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program")
    parser.add_argument("model", type=Path, help="a folder with config.json and BF16 safetensors")
    parser.add_argument("--rate", type=float, default=25, help="MB/s for all connections")
    parser.add_argument("--rate-each", type=float, default=3, help="MB/s for each connection")
    parser.add_argument("--folder", default="/dev/shm", help="for the archives and the outputs")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=arguments.folder) as work:
        bench = Bench(arguments.program, arguments.model, Path(work))
        bench.parts()
        bench.against_curl(arguments.rate * 1e6)
        bench.connections(arguments.rate_each * 1e6)
    return int(bench.has_missed)


if __name__ == "__main__":
    sys.exit(main())
