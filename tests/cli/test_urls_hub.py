"""hf:// URLs, against a mock that huggingface_hub reads too."""

import subprocess
import sys

import pytest
from models import folder_of, layers
from safetensors.numpy import save
from servers import Hub, Reply, files_of, servers  # noqa: F401

URL = f"hf://{Hub.REPOSITORY}"
FILES = {
    "config.json": b'{"layers": 4}',
    "empty": b"",
    "model.safetensors": save(layers(shape=(256, 512))),
    "notes/größe + 100%.txt": b"text",
    "notes/more/b.txt": b"b" * 2000,
}


@pytest.fixture(autouse=True)
def hub(request):
    hub = request.getfixturevalue("servers").hub
    hub.commit(FILES)
    return hub


@pytest.fixture
def fetch(wm, tmp_path_factory):
    """What packing a URL stores."""

    def through_archive(url, **options):
        archive = wm("pack", url, "-o", "-", binary=True, **options).stdout
        folder = tmp_path_factory.mktemp("fetched")
        wm("unpack", "-", "-o", folder, input=archive)
        return files_of(folder)

    return through_archive


def test_a_repository_packs_as_its_download_by_huggingface_hub_does(wm, hub, tmp_path, monkeypatch):
    hub.token = "hf_secret"
    folder_of(tmp_path / "home/.cache/huggingface", {"token": b"hf_secret\n"})
    for name in ["XET", "TELEMETRY", "UPDATE_CHECK"]:
        monkeypatch.setenv(f"HF_HUB_DISABLE_{name}", "1")
    script = f"import huggingface_hub as h; print(h.snapshot_download({Hub.REPOSITORY!r}))"
    snapshot = subprocess.check_output([sys.executable, "-c", script], text=True).strip()
    assert files_of(tmp_path / snapshot) == FILES
    hub.store.log.clear()

    wm("pack", URL, env={"TMPDIR": str(tmp_path / "no scratch disk")})
    local = wm("pack", snapshot, "-o", "-", binary=True).stdout
    assert (tmp_path / "model-1.5B.mill").read_bytes() == local
    assert hub.store.bytes_sent() == len(FILES["model.safetensors"]) + 2000
    assert not any("authorization" in request.headers for request in hub.store.log)


def test_a_url_may_name_a_revision_a_folder_or_a_file(hub, fetch):
    first = hub.refs["main"]
    hub.commit({"a": b"pull request"}, "refs/pr/1")
    hub.commit({"a": b"branch"}, "my/branch")
    hub.commit({"a": b"main"})
    assert fetch(f"{URL}@refs/pr/1/a") == {"a": b"pull request"}
    assert fetch(f"{URL}@my%2Fbranch") == {"a": b"branch"}
    assert fetch(f"hf://models/{Hub.REPOSITORY}/a") == {"a": b"main"}
    assert fetch(f"{URL}@{first}/notes/more") == {"b.txt": b"b" * 2000}


@pytest.mark.parametrize("path", ["", "/model.safetensors"])
def test_a_branch_that_moves_is_read_at_one_commit(hub, fetch, path):
    def move(request):
        if len(hub.log) == 2:
            hub.commit({name: data[::-1] for name, data in FILES.items()})

    hub.fault = move
    # Each signed URL serves once, so the Hub is asked again for every range.
    targets = lambda: [request.target for request in hub.store.log]  # noqa: E731
    hub.store.fault = lambda request: targets().count(request.target) > 1 and Reply(403)
    fetched = fetch(URL + path, env={"WEIGHTMILL_CONNECTIONS": "1"})
    assert fetched == {name: data for name, data in FILES.items() if path[1:] in name}
    assert len(hub.commits) == 2


def test_a_file_that_lacks_its_listed_sha256_is_refused(wm, hub, tmp_path):
    def flip(request):
        reply = hub.store.answer(request)
        reply.body = reply.body[:-1] + bytes([reply.body[-1] ^ 1])
        return reply

    hub.store.fault = flip
    assert "SHA-256" in wm("pack", URL, status=1).stderr
    assert not files_of(tmp_path)


def test_the_token_comes_from_where_huggingface_hub_takes_it(wm, hub, tmp_path):
    folder_of(tmp_path, {"a/token": b"a", "b": b"b", "c/huggingface/token": b"c"})
    env = {}
    for name, value, token in [
        ("XDG_CACHE_HOME", "c", "c"),
        ("HF_HOME", "a", "a"),
        ("HF_TOKEN_PATH", "b", "b"),
        ("HF_TOKEN_PATH", "./${XDG_CACHE_HOME}/../$HF_HOME/token", "a"),
        ("HUGGING_FACE_HUB_TOKEN", "d", "d"),
        ("HF_TOKEN", " e\n", "e"),
    ]:
        env[name], hub.token = value, token
        wm("list", URL, env=env)
    env["HF_HUB_DISABLE_IMPLICIT_TOKEN"] = "1"
    assert "no token was sent" in wm("list", URL, env=env, status=3).stderr


def test_a_refused_token_is_not_shown_even_if_the_hub_repeats_it(wm, hub):
    hub.fault = lambda request: Reply(
        401, headers={"X-Error-Message": request.headers["authorization"]}
    )
    message = wm("list", URL, env={"HF_TOKEN": "hf_secret"}, status=3).stderr
    assert URL in message and "came from HF_TOKEN" in message and "hf_secret" not in message


def test_the_token_does_not_follow_a_page_on_another_server(wm, hub):
    link = {"Link": f'<{hub.store.put("page", b"[]")}>; rel="next"'}
    hub.fault = lambda request: "/tree/" in request.path and Reply(200, b"[]", link)
    wm("list", URL, env={"HF_TOKEN": "hf_secret"})
    assert {"authorization" in request.headers for request in hub.store.log} == {False}


@pytest.mark.parametrize(
    ("url", "status", "cause"),
    [
        ("hf://owner/other", 3, "does not exist, or is private"),
        (f"{URL}@v2", 3, "no such revision"),
        (f"{URL}/missing.mill", 3, "no such file"),
        ("hf://owner", 2, "hf://OWNER/REPO"),
        ("hf://buckets/owner/name", 2, "only repositories"),
        (f"{URL}/../other", 2, "hf://OWNER/REPO"),
    ],
)
def test_a_refusal_names_the_url_and_the_cause(wm, tmp_path, url, status, cause):
    message = wm("pack", url, "-o", "a.mill", status=status).stderr
    assert url in message and cause in message and not files_of(tmp_path)


def test_a_listing_cannot_lead_out_of_the_folder(wm, hub):
    hub.commit({"../outside": b"x"})
    assert "../outside" in wm("pack", URL, status=1).stderr


def test_offline_means_no_request(wm, hub):
    assert "HF_HUB_OFFLINE" in wm("list", URL, env={"HF_HUB_OFFLINE": "1"}, status=3).stderr
    assert not hub.log
