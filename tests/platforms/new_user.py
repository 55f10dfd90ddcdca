"""A first hour with the portable packages. portable.sh runs this inside each of its roots.

It adds to that root's certificates. Its folder holds model/, model.mill, cert.pem and key.pem.
"""

import argparse
import os
import ssl
import subprocess
import tempfile
import threading
import time
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import weightmill

WEIGHTS = Path("model/model.safetensors")


def run(*command, status=0):
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == status, done
    return done


def read_last_tensor(source):
    with weightmill.safe_open(source) as model:
        tensor = model.get_tensor("layers.5.mlp.weight")
    assert (tensor.shape, tensor.dtype.name) == ((512, 512), "bfloat16")
    assert tensor.tobytes() == WEIGHTS.read_bytes()[-tensor.nbytes :]


def pack_and_verify(program):
    with tempfile.TemporaryDirectory() as folder:
        run(program, "pack", "model", "-o", f"{folder}/again.mill")
        run(program, "verify", f"{folder}/again.mill", "--against", "model")


def mount(program):
    shown = Path("mounted") / WEIGHTS.name
    with subprocess.Popen([program, "mount", "model.mill", shown.parent]) as process:
        try:
            deadline = time.monotonic() + 60
            while not shown.exists() and process.poll() is None and time.monotonic() < deadline:
                time.sleep(0.05)
            assert shown.read_bytes() == WEIGHTS.read_bytes()
        finally:
            process.terminate()
    assert not shown.parent.exists()


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


def read_over_tls(programs, certificates):
    """The server is refused until the system trusts it."""
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("cert.pem", "key.pem")
    server = ThreadingHTTPServer(("127.0.0.1", 0), QuietHandler)
    server.socket = tls.wrap_socket(server.socket, server_side=True)
    server.handle_error = lambda *_: None  # It ignores ranges, so its clients hang up early.
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = f"https://127.0.0.1:{server.server_port}/model.mill"

    for program in programs:
        assert "certificate" in run(program, "list", url, status=3).stderr
    certificates.parent.mkdir(parents=True, exist_ok=True)
    with certificates.open("a") as file:
        file.write(Path("cert.pem").read_text())
    for program in programs:
        run(program, "verify", url, "--against", "model")
    read_last_tensor(url)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", nargs="+")
    parser.add_argument("--certificates", type=Path, required=True, help="the system's file")
    parser.add_argument("--no-libfuse", action="store_true")
    arguments = parser.parse_args()

    read_last_tensor("model.mill")
    for program in arguments.programs:
        pack_and_verify(program)
        if arguments.no_libfuse:
            assert "fuse3" in run(program, "mount", "model.mill", "mounted", status=3).stderr
        elif os.path.exists("/dev/fuse"):
            mount(program)
            print(f"{program} mounts")
        else:
            print(f"This machine has no /dev/fuse, so {program} was not asked to mount")
    read_over_tls(arguments.programs, arguments.certificates)


if __name__ == "__main__":
    main()
