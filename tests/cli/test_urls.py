"""Inputs on a web server that misbehaves in each way that real ones do."""

import base64
import io
import signal
import socket
import ssl
import subprocess
from dataclasses import replace

import gguf_files
import ml_dtypes
import numpy as np
import pytest
import test_onnx
from checkpoints import checkpoint
from models import folder_of, layers, noise
from mounts import mounted, needs_fuse
from safetensors.numpy import load_file
from servers import Reply, Web, files_of, servers  # noqa: F401

pytestmark = pytest.mark.usefixtures("servers")


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    files = {"model.safetensors": layers(count=8, shape=(512, 512)), "config.json": b"{}"}
    files |= {f"{name}.txt": noise(300_000, seed) for seed, name in enumerate(["a", "z"])}
    return folder_of(tmp_path_factory.mktemp("model"), files)


@pytest.fixture(scope="module")
def archive(wm, model):
    return wm("pack", model, "-o", "-", binary=True).stdout


@pytest.fixture
def web(request):
    return request.getfixturevalue("servers").web


@pytest.fixture
def url(web, archive):
    return web.put("a folder/model.mill", archive)


@pytest.fixture
def restores(wm, model, tmp_path):
    def check(*arguments, **options):
        done = wm("unpack", *arguments, "-o", "out", "--force", **options)
        assert files_of(tmp_path / "out") == files_of(model)
        return done

    return check


@pytest.fixture
def refuses(wm, tmp_path):
    def check(url, cause, status=3, **env):
        message = wm("unpack", url, "-o", "out", status=status, env=env).stderr
        assert url in message and cause in message
        assert not list(tmp_path.glob("*out*"))

    return check


@pytest.mark.parametrize("memory", ["1G", "24M"])
def test_a_restore_fetches_each_byte_once(web, url, archive, restores, memory):
    restores(url, "--memory", memory)
    assert web.bytes_sent() <= len(archive) + (128 << 10)
    assert all("if-match" in request.headers for request in web.log[1:])


def test_one_file_or_tensor_takes_few_requests(wm, web, url, model, tmp_path):
    wm("unpack", url, "--include", "config.json")
    assert files_of(tmp_path / "model") == {"config.json": b"{}"}
    assert len(web.log) <= 3 and web.bytes_sent() < 400_000
    web.log.clear()
    for source, output in [(url, "remote.safetensors"), (model, "local.safetensors")]:
        wm("convert", source, "--tensor", "layers.3.weight", "-o", output)
    assert files_of(tmp_path)["remote.safetensors"] == files_of(tmp_path)["local.safetensors"]
    assert len(web.log) <= 5 and web.bytes_sent() < 700_000


def npz(tensors):
    np.savez(file := io.BytesIO(), **tensors)
    return file.getvalue()


def gguf(tensors):
    rows = [
        gguf_files.Tensor(n, [*t.shape], gguf_files.F32, t.tobytes()) for n, t in tensors.items()
    ]
    return gguf_files.build(rows)[0]


def onnx(tensors):
    rows = [
        test_onnx.tensor(n, test_onnx.field(9, t.tobytes()), t.shape) for n, t in tensors.items()
    ]
    return test_onnx.model(test_onnx.graph(*rows))


@pytest.mark.parametrize("write", [checkpoint, npz, gguf, onnx])
def test_a_tensor_of_any_format_costs_no_header(wm, web, tmp_path, write):
    tensors = layers(count=8, shape=(256, 256), dtype=np.float32)
    name = f"model.{write.__name__.replace('checkpoint', 'pt')}"
    others = {f"{letter}.txt": noise(150_000, ord(letter)) for letter in "abyz"}
    folder_of(tmp_path / "m", {name: write(tensors), **others})
    url = web.put("m.mill", wm("pack", "m", "-o", "-", binary=True).stdout)
    assert len(wm.tensors(url)) == 8 and len(web.log) == 2
    web.log.clear()
    wm("convert", url, "--tensor", "layers.3.weight", "-o", "one.safetensors")
    assert (load_file("one.safetensors")["layers.3.weight"] == tensors["layers.3.weight"]).all()
    assert len(web.log) == 3 and web.bytes_sent() < 2 * (256 << 10)


def test_a_remote_archive_says_what_its_source_does(wm, web, tmp_path):
    """Only its content gives away the second file, and the third comes with a reader's note."""
    files = {"model.safetensors": layers(), "weights": b"\x89HDF\r\n\x1a\n" + noise(200_000)}
    files["cut.onnx"] = onnx(layers(count=1, shape=(4, 4), dtype=np.float32))[:-4]
    folder_of(tmp_path / "m", {**files, "flax_model.msgpack": b"weights"})
    url = web.put("m.mill", wm("pack", "m", "-o", "-", binary=True).stdout)
    again = web.put("again.mill", wm("pack", url, "-o", "-", binary=True).stdout)
    said = [wm("convert", m, "-fo", "a.safetensors", "--quiet").stderr for m in ("m", url, again)]
    assert said[0] == said[1] == said[2]
    assert all(words in said[0] for words in ("MessagePack", "HDF5", "operator set"))


def test_a_plain_model_packs_as_it_does_from_disk(wm, web, model, tmp_path):
    path = model / "model.safetensors"
    wm("pack", web.put("m/model.safetensors", path.read_bytes()) + "?key=a.b/c")
    assert (tmp_path / "model.mill").read_bytes() == wm("pack", path, "-o", "-", binary=True).stdout
    assert web.bytes_sent() == path.stat().st_size


def test_what_others_borrow_is_fetched_once(wm, web, tmp_path):
    exact = layers(count=4, shape=(512, 512), dtype=np.float32)
    casts = {
        f"{type.__name__}.safetensors": {
            name: values.astype(type) for name, values in exact.items()
        }
        for type in (np.float32, np.float16, ml_dtypes.bfloat16)
    }
    archive = wm("pack", folder_of(tmp_path / "m", casts), "-o", "-", binary=True).stdout
    assert len(archive) < 4 << 20
    url = web.put("m.mill", archive)
    wm("unpack", url, "-o", "kept")
    assert web.bytes_sent() <= len(archive) + (256 << 10)
    wm("unpack", url, "-o", "fetched again", env={"TMPDIR": str(tmp_path / "no scratch disk")})
    assert (
        files_of(tmp_path / "m")
        == files_of(tmp_path / "kept")
        == files_of(tmp_path / "fetched again")
    )


def test_a_base_may_be_a_url(wm, url, model, restores):
    wm("pack", model, "--base", url, "-o", "delta.mill")
    assert "--base" in wm("unpack", "delta.mill", status=2).stderr
    restores("delta.mill", "--base", url)


def test_volumes_and_wrapped_archives_are_read(wm, web, model, tmp_path, restores):
    wm("pack", model, "-o", "v.mill", "--volume-size", "1M")
    volumes = [web.put(path.name, path.read_bytes()) for path in tmp_path.glob("v-*")]
    assert len(volumes) > 1
    restores(*volumes)
    wrapped = subprocess.check_output(
        ["zstd"], input=wm("pack", model, "-o", "-", binary=True).stdout
    )
    restores(web.put("model.mill.zst", wrapped))


def test_verify_finds_damage_in_the_framing_that_a_restore_has_no_need_of(wm, web, archive):
    damaged = bytearray(archive)
    damaged[archive.index(b"ustar", 2000) - 200] ^= 1
    wm("verify", web.put("good.mill", archive))
    assert "damaged" in wm("verify", web.put("bad.mill", bytes(damaged)), status=1).stderr


@pytest.mark.parametrize("status", [429, 500, 503])
def test_a_busy_server_is_asked_again(web, url, restores, status):
    web.fault = lambda request: Reply(status) if len(web.log) in (1, 4) else None
    restores(url)


def test_a_cut_reply_goes_on_where_it_stopped(web, url, archive, restores):
    web.fault = lambda request: replace(web.answer(request), cut=200_000)
    restores(url)
    assert len(web.log) > len(archive) // 200_000
    assert web.bytes_sent() <= len(archive) + (128 << 10)


def test_a_silent_connection_is_replaced(web, url, restores):
    web.fault = lambda request: (
        len(web.log) == 3 and replace(web.answer(request), cut=9, stalls=True)
    )
    restores(url, env={"WEIGHTMILL_TIMEOUT": "1"})
    assert web.has_stalled.is_set()


def test_ctrl_c_ends_a_wait(wm, web, url, tmp_path):
    web.fault = lambda request: (
        len(web.log) > 2 and replace(web.answer(request), cut=0, stalls=True)
    )
    with subprocess.Popen([wm.program, "unpack", url], stderr=subprocess.DEVNULL) as process:
        assert web.has_stalled.wait(60)
        process.send_signal(signal.SIGINT)
    assert process.returncode == -signal.SIGINT and not files_of(tmp_path)


@needs_fuse
def test_a_url_is_mounted_and_a_silent_server_does_not_hold_up_the_end(
    wm, web, url, model, tmp_path
):
    (folder := tmp_path / "mounted").mkdir()
    with mounted(wm, folder, url):
        assert files_of(folder) == files_of(model)
    with mounted(wm, folder, url) as mount:
        web.fault = lambda request: replace(web.answer(request), cut=0, stalls=True)
        with subprocess.Popen(
            ["cat", folder / "model.safetensors"], stdout=subprocess.DEVNULL
        ) as cat:
            assert web.has_stalled.wait(60)
            mount.stop()
        assert cat.returncode != 0


def test_a_server_that_ignores_ranges_sends_the_file_once(web, url, archive, restores):
    web.fault = lambda request: Reply(200, archive)
    assert "scratch disk" in restores(url).stderr
    assert len(web.log) == 1


def test_ranges_without_a_version_are_not_put_together(web, url, restores):
    def without_etag(request):
        reply = web.answer(request)
        del reply.headers["ETag"]
        return reply

    web.fault = without_etag
    restores(url)
    assert ["range" in request.headers for request in web.log] == [True, False]


@pytest.mark.parametrize("honours_if_match", [True, False])
def test_an_object_that_changes_is_an_error(web, url, archive, refuses, honours_if_match):
    def change(request):
        if len(web.log) == 3:
            web.put("a folder/model.mill", archive[:-1] + b"x")
        if not honours_if_match:
            request.headers.pop("if-match", None)

    web.fault = change
    refuses(url, "changed while", status=1)


def test_an_object_that_is_deleted_is_one_that_changes(web, url, refuses):
    web.fault = lambda request: len(web.log) > 2 and Reply(404)
    refuses(url, "went away", status=1)


def test_a_coding_that_was_not_asked_for_is_warned_of(wm, web):
    web.fault = lambda request: Reply(200, b"coded", {"Content-Encoding": "gzip"})
    assert "coded with gzip" in wm("list", f"{web.url}/config.json").stderr


def test_another_range_than_was_asked_for_is_refused(web, url, refuses):
    def shift(request):
        if len(web.log) > 2:
            request.headers["range"] = "bytes=2000000-2000001"

    web.fault = shift
    refuses(url, "another range", WEIGHTMILL_RETRIES="0", WEIGHTMILL_CONNECTIONS="1")


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (Reply(404), "404 (not found)"),
        (Reply(403), "403 (forbidden)"),
        (Reply(503), "503 (unavailable)"),
        (Reply(302, headers={"Location": "/again"}), "redirects never end"),
        (Reply(302, headers={"Location": "file:///nothing"}), "no http or https URL"),
        (Reply(206, b"x"), "which range"),
    ],
)
def test_a_refusal_names_the_url_and_the_cause(web, url, refuses, reply, cause):
    web.fault = lambda request: reply
    refuses(url, cause, WEIGHTMILL_RETRIES="1")


def test_a_dead_server_is_named(refuses):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        refuses(f"http://127.0.0.1:{deaf.getsockname()[1]}/model.mill", "connect")


def test_a_password_stays_with_its_server_and_out_of_sight(wm, web, url, model, tmp_path):
    with Web() as front:
        front.fault = lambda request: Reply(302, headers={"Location": url})
        secret = f"{front.url.replace('://', '://me:secret@')}/model.mill?token=secret"
        said = [
            wm("pack", model, "--base", secret, "-o", "delta.mill", "--json"),
            wm("verify", "delta.mill", "--base", secret, "--against", secret),
            wm("verify", secret, "--against", secret, status=2),
            wm("inspect", secret, "--json"),
            wm("pack", secret, "--rm", "-o", "other.mill", status=2),
        ]
        front.fault = lambda request: Reply(403)
        said.append(wm("list", secret, status=3))
    login = "Basic " + base64.b64encode(b"me:secret").decode()
    assert {(r.headers["authorization"], r.query["token"]) for r in front.log} == {
        (login, "secret")
    }
    assert web.log and not any("authorization" in request.headers for request in web.log)
    assert not any("secret" in done.stdout + done.stderr for done in said)
    assert b"secret" not in (tmp_path / "delta.mill").read_bytes()


@pytest.mark.parametrize("start", ["http://me:se/cret@", "http://me:se?cret@", "s3://me:secret@"])
def test_a_password_that_is_not_set_apart_is_not_shown(wm, web, start):
    message = wm("list", f"{start}127.0.0.1:{web.server_port}/a", status=2).stderr
    assert "password" in message and ":se" not in message and "cret" not in message


def test_each_storage_passes_its_checks_on_a_server(wm, request):
    there = request.getfixturevalue("servers")
    there.s3.files = {"m/a b": noise(300_000), "m/empty": b""}
    there.hub.commit(there.s3.files)
    urls = {"https": there.web.put("a", noise(300_000)), "s3": "s3://bucket/m"}
    for name, url in {**urls, "hf": f"hf://{there.hub.REPOSITORY}"}.items():
        library = wm.build / f"lib/weightmill/plugins/{name}.so"
        (check,) = wm.json("plugins", "check", library, "--sample", url)["checks"]
        assert (check["result"], check["accepted"], check["notes"]) == ("passed", 1, [])


def test_tls_is_verified(url, archive, restores, refuses):
    make = "openssl req -x509 -newkey ed25519 -nodes -keyout key.pem -out cert.pem -subj /CN=test"
    subprocess.run([*make.split(), "-addext", "subjectAltName=IP:127.0.0.1"], check=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("cert.pem", "key.pem")
    with Web(tls) as secure:
        secure_url = secure.put("model.mill", archive)
        refuses(secure_url, "certificate")
        assert not secure.log
        secure.fault = lambda request: Reply(302, headers={"Location": url})
        refuses(secure_url, "not safe", SSL_CERT_FILE="cert.pem")
        secure.fault = lambda request: None
        restores(secure_url, env={"SSL_CERT_FILE": "cert.pem"})


def test_names_that_cannot_be_served_are_usage_errors(wm, web, model):
    assert "only read" in wm("pack", model, "-o", f"{web.url}/a.mill", status=2).stderr
    assert "name its files" in wm("list", f"{web.url}/folder/", status=2).stderr
    assert "s3://" in wm("list", "other://a/b", status=2).stderr
    assert not web.log
