"""s3:// URLs, against a mock that fails on demand."""

import itertools
import json
import signal
import subprocess
import threading
from dataclasses import replace
from pathlib import Path

import pytest
from models import folder_of, model_in, noise
from servers import S3, Reply, files_of, servers  # noqa: F401
from test_faults import STRIDE

URL = "s3://bucket/runs/a b+c.mill"
KEY = URL.removeprefix("s3://bucket/")


@pytest.fixture(autouse=True)
def s3(request):
    return request.getfixturevalue("servers").s3


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = model_in(tmp_path_factory.mktemp("model"))
    return folder_of(folder, {"empty": b"", "notes/größe + 100%.txt": b"text"})


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """It takes two parts."""
    return folder_of(tmp_path_factory.mktemp("large"), {"noise": noise(9 << 20)})


def completes(request):
    return request.method == "POST" and "uploadId" in request.query


def test_an_archive_goes_up_in_parts_and_comes_back(wm, s3, large, tmp_path):
    def fail_once(request):
        is_first = [r.target for r in s3.log].count(request.target) == 1
        return is_first and request.query.get("partNumber") == "2" and s3.error(503, "SlowDown")

    s3.fault = fail_once
    wm("pack", large, "-o", URL, env={"TMPDIR": str(tmp_path / "no scratch disk")})
    assert s3.files == {KEY: wm("pack", large, "-o", "-", binary=True).stdout}
    assert s3.etags[KEY].endswith("-2") and not s3.uploads
    wm("verify", URL, "--against", large)


def test_a_folder_goes_up_and_is_listed_in_pages(wm, s3, model):
    archive = wm("pack", model, "-o", "-", binary=True).stdout
    wm("unpack", "-", "-o", "s3://bucket/m", input=archive)
    assert s3.files == {f"m/{name}": data for name, data in files_of(model).items()}
    s3.files["m2/other"] = b""
    for url in ["s3://bucket/m", "s3://bucket/m/"]:
        assert wm("pack", url, "-o", "-", binary=True).stdout == archive


def test_the_files_of_a_folder_are_opened_side_by_side_and_once(wm, s3):
    """The third is held back until the last has been asked for."""
    s3.files = {f"m/{letter}.txt": letter.encode() for letter in "abcdefgh"} | {"m/c.log": b"no"}
    last_came, waits = threading.Event(), []

    def hold(request):
        if request.path.endswith("h.txt"):
            last_came.set()
        if request.path.endswith("c.txt"):
            s3.lock.release()
            waits.append(last_came.wait(30))
            s3.lock.acquire()

    s3.fault = hold
    wm("pack", "s3://bucket/m/", "--include", "*.txt", "-o", "m.mill")
    assert waits == [True]
    asked = sorted(request.path for request in s3.log if "list-type" not in request.query)
    assert asked == [f"/bucket/m/{letter}.txt" for letter in "abcdefgh"]


def test_volumes_go_up_and_a_rerun_keeps_them(wm, s3, model):
    wm("pack", model, "-o", "s3://bucket/v.mill", "--volume-size", "100K")
    assert len(s3.files) > 1
    wm("verify", *(f"s3://bucket/{key}" for key in s3.files), "--against", model)
    s3.log.clear()
    wm("pack", model, "-o", "s3://bucket/v.mill", "--volume-size", "100K")
    assert {request.method for request in s3.log} == {"GET"}


def test_a_family_may_lie_in_a_bucket_or_on_the_web(wm, s3, model, request):
    tuned = folder_of(model_in(Path("tuned")), {"config.json": b"{}"})
    for name, source in [("a", model), ("b", tuned)]:
        wm("pack", source, "--family", "s3://bucket/run/", "-o", f"s3://bucket/run/{name}.mill")
    assert [row["needs"] for row in wm.json("list", "s3://bucket/run")["archives"]] == [
        [],
        ["a.mill"],
    ]
    web = request.getfixturevalue("servers").web
    web.files = s3.files
    for url in ["s3://bucket/run/b.mill", f"{web.url}/run/b.mill?key=secret"]:
        wm("verify", url, "--against", tuned)
    assert "remote" in wm("remove", "s3://bucket/run/a.mill", status=2).stderr
    del s3.files["run/a.mill"]
    assert "'a.mill'" in wm("unpack", f"{web.url}/run/b.mill", status=2).stderr


def test_only_force_replaces_an_object_and_never_an_input(wm, s3, model):
    s3.files[KEY] = b"old"
    assert "--force" in wm("pack", model, "-o", URL, status=2).stderr
    assert s3.files[KEY] == b"old"
    wm("pack", model, "-o", URL, "--force")
    assert "input" in wm("pack", URL, "-o", URL, "--force", status=2).stderr
    assert "--rm" in wm("pack", URL, "-o", "s3://bucket/b.mill", "--rm", status=2).stderr
    wm("verify", URL, "--against", model)


def test_an_object_that_appears_meanwhile_is_not_replaced(wm, s3, model):
    s3.fault = lambda request: completes(request) and s3.files.update({KEY: b"theirs"})
    assert "--force" in wm("pack", model, "-o", URL, status=2).stderr
    assert s3.files == {KEY: b"theirs"} and not s3.uploads


@pytest.mark.parametrize(
    ("fails", "reply"),
    [
        (lambda request: request.query.get("partNumber") == "2", S3.error(403, "AccessDenied")),
        (completes, S3.error(200, "InvalidPart")),
    ],
)
def test_an_upload_that_fails_is_aborted(wm, s3, large, fails, reply):
    s3.fault = lambda request: fails(request) and reply
    message = wm("pack", large, "-o", URL, status=3).stderr
    assert URL in message and "refused" in message
    assert not s3.files and not s3.uploads


@pytest.mark.parametrize("verb", ["pack", "unpack"])
def test_whichever_request_is_refused_an_upload_is_whole_or_leaves_nothing(wm, s3, model, verb):
    archive = wm("pack", model, "-o", "-", binary=True).stdout
    given = model if verb == "pack" else "-"
    whole = (
        {KEY: archive} if verb == "pack" else {f"{KEY}/{k}": v for k, v in files_of(model).items()}
    )
    for at in itertools.count(1, STRIDE):
        s3.files, s3.log = {}, []
        s3.fault = lambda _, at=at: len(s3.log) == at and s3.error(403, "AccessDenied")
        done = wm(verb, given, "-o", URL, input=archive, status=None)
        assert done.returncode in (0, 3) and not s3.uploads, at
        assert s3.files == (whole if done.returncode == 0 else {}), at
        if len(s3.log) < at:
            break
    assert at > 3 and done.returncode == 0


def test_a_damaged_input_aborts_the_upload(wm, s3, model):
    archive = bytearray(wm("pack", model, "-o", "-", binary=True).stdout)
    archive[len(archive) // 2] ^= 1
    wm("unpack", "-", "-o", "s3://bucket/m", input=archive, status=1)
    assert s3.log[-1].method == "DELETE" and not s3.files and not s3.uploads


def test_a_folder_that_fails_at_its_last_file_is_taken_back(wm, s3, model):
    s3.fault = lambda request: completes(request) and "notes" in request.path and Reply(403)
    archive = wm("pack", model, "-o", "-", binary=True).stdout
    wm("unpack", "-", "-o", "s3://bucket/m", input=archive, status=3)
    assert not s3.files and not s3.uploads


def test_ctrl_c_aborts_the_upload(wm, s3, model):
    s3.fault = lambda request: request.method == "PUT" and Reply(200, b"x", cut=0, stalls=True)
    command = [wm.program, "pack", model, "-o", URL]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        assert s3.has_stalled.wait(60)
        process.send_signal(signal.SIGINT)
    assert process.returncode == -signal.SIGINT and not s3.files and not s3.uploads


@pytest.mark.parametrize("end", [{"cut": 1}, {"body": b"  "}])
def test_a_completion_whose_reply_is_lost_still_counts(wm, s3, model, end):
    def lose(request):
        return completes(request) and s3.uploads and replace(s3.answer(request), **end)

    s3.fault = lose
    wm("pack", model, "-o", URL)
    assert sum(map(completes, s3.log)) == 2
    wm("verify", URL, "--against", model)


@pytest.mark.parametrize("code", ["InternalError", "ServiceUnavailable"])
def test_a_completion_that_fails_within_a_200_is_made_again(wm, s3, model, code):
    errors = [s3.error(200, code)]
    s3.fault = lambda request: completes(request) and errors and errors.pop()
    wm("pack", model, "-o", URL)
    assert not errors and KEY in s3.files


def test_keys_that_lapse_early_are_renewed(wm, s3, tmp_path, monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    keys = {"Version": 1, "AccessKeyId": S3.KEY_ID, "SecretAccessKey": S3.SECRET}
    config = b"[default]\ncredential_process = cat keys"
    old = json.dumps({**keys, "SessionToken": "old"}).encode()
    folder_of(tmp_path, {"home/.aws/config": config, "keys": old})

    def lapse(request):
        Path("keys").write_text(json.dumps({**keys, "SessionToken": "new"}))
        return request.headers["x-amz-security-token"] == "old" and s3.error(400, "ExpiredToken")

    s3.files["a"], s3.fault = b"a", lapse
    wm("inspect", "s3://bucket/a")
    assert [request.headers["x-amz-security-token"] for request in s3.log] == ["old", "new"]


def test_the_region_of_the_bucket_is_learned(wm, s3):
    s3.files["a"] = b"a"
    wm("inspect", "s3://bucket/a", env={"AWS_REGION": "us-east-1"})
    assert len(s3.log) == 2


def test_keys_come_from_a_profile_or_its_process(wm, s3, tmp_path, monkeypatch):
    for name in ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_REGION"]:
        monkeypatch.delenv(name)
    s3.files["a"] = b"a"
    assert "no credentials were found" in wm("inspect", "s3://bucket/a", status=3).stderr
    keys = {"Version": 1, "AccessKeyId": S3.KEY_ID, "SecretAccessKey": S3.SECRET}
    keys |= {"SessionToken": "session", "Expiration": "2999-01-01T00:00:00Z"}
    files = {
        "credentials": f"[default]\naws_access_key_id={S3.KEY_ID}\n"
        f"aws_secret_access_key = {S3.SECRET}",
        "config": f"[default]\nregion = {S3.REGION}\n"
        "[profile run]\ncredential_process = cat 'home/.aws/my keys'\n"
        "[profile fails]\ncredential_process = false\n"
        "[profile role]\nrole_arn = arn:aws:iam::1:role/a\n",
        "my keys": json.dumps(keys),
    }
    folder_of(tmp_path / "home/.aws", {name: text.encode() for name, text in files.items()})
    s3.log.clear()
    wm("inspect", "s3://bucket/a")
    assert len(s3.log) == 1
    wm("inspect", "s3://bucket/a", env={"AWS_PROFILE": "run"})
    assert s3.log[-1].headers["x-amz-security-token"] == "session"
    s3.log.clear()
    for profile, status, cause in [
        ("fails", 3, "failed with status 1"),
        ("role", 2, "export-credentials"),
        ("other", 2, "profile 'other'"),
    ]:
        env = {"AWS_PROFILE": profile}
        assert cause in wm("inspect", "s3://bucket/a", env=env, status=status).stderr
    assert not s3.log


@pytest.mark.parametrize(
    ("url", "env", "cause"),
    [
        (URL, {}, "no such key"),
        ("s3://other/a.mill", {}, "NoSuchBucket"),
        (URL, {"AWS_SECRET_ACCESS_KEY": "wrong-secret"}, "SignatureDoesNotMatch"),
        (URL, {"AWS_ACCESS_KEY_ID": "other"}, "came from AWS_ACCESS_KEY_ID"),
    ],
)
def test_a_refusal_names_the_url_and_the_cause(wm, tmp_path, url, env, cause):
    message = wm("unpack", url, "-o", "out", env=env, status=3).stderr
    assert url in message and cause in message and "-secret" not in message
    assert not list(tmp_path.iterdir())
