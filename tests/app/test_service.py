import base64
import re
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor

import hypothesis
import pytest
import schemathesis
from schemathesis.specs.openapi.checks import positive_data_acceptance
from signals import write_voice
from starlette.testclient import TestClient

from voice_disorder.app import service
from voice_disorder.app.guard import TOKEN_VARIABLE, token_for
from voice_disorder.app.service import Limits, build_service
from voice_disorder.cli.main import main
from voice_disorder.screening.loading import load_pipeline

TOKEN = "sixteen-or-more-characters"
URL = "/v1/screen"
FORM = {"Content-Type": "multipart/form-data; boundary=x"}


@pytest.fixture(scope="module")
def pipe(tiny_model):
    return load_pipeline(tiny_model)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("voices")
    kinds = ("sentence", "vowel")
    return {k: (f"{k}.wav", write_voice(folder / f"{k}.wav", k).read_bytes()) for k in kinds}


def client_of(pipe, token=None, **limits):
    return TestClient(build_service(pipe, token, Limits(**limits)), "http://127.0.0.1:8000")


@pytest.fixture(scope="module")
def client(pipe):
    with client_of(pipe, max_upload_mb=3, max_duration_s=10) as client:
        yield client


def refusal(response):
    return response.status_code, response.json()["error"]["code"]


def test_it_gives_the_pipelines_answer(client, pipe, files):
    session = {kind: {"path": name, "bytes": content} for kind, (name, content) in files.items()}
    assert client.post(URL, files=files).json() == pipe(session)
    untyped = [("recordings", file) for file in files.values()]
    answer = client.post(URL, files=untyped, params={"threshold": 0, "embeddings": True}).json()
    assert answer == pipe(session, threshold=0, embeddings=True)


def test_a_refused_recording_is_a_422_with_its_error(client):
    response = client.post(URL, files={"vowel": ("notes.txt", b"no sound")})
    assert refusal(response) == (422, "not_audio")
    assert response.json()["error"]["recording"] == "notes.txt"


def test_mistakes_are_named_and_a_path_is_never_read(client, files, tmp_path):
    path = str(write_voice(tmp_path / "a.wav", "vowel"))
    for sent, words in [
        ({"files": {"vowel": (None, path)}}, "must be a file"),
        ({"files": {"vowel": (path, b"")}}, "not audio"),
        ({"files": {"vowl": files["vowel"]}}, "not 'vowl'"),
        ({"files": files, "params": {"treshold": 0.3}}, "treshold"),
        ({"files": files, "params": {"prevalence": 0.1}}, "not calibrated"),
        ({"content": b"--x--\r\n", "headers": FORM}, "no recording"),
        ({"content": b"garbage", "headers": FORM}, "cannot be read"),
    ]:
        response = client.post(URL, **sent)
        assert response.status_code == 422 and words in response.json()["error"]["message"]
    assert refusal(client.post(URL, json={})) == (415, "not_a_form")


def test_size_and_duration_are_limited_and_nothing_reaches_the_disk(client, files, monkeypatch):
    monkeypatch.setattr(tempfile, "TemporaryFile", None)
    assert refusal(client.post(URL, files={"vowel": bytes(2_900_000)})) == (422, "not_audio")
    assert refusal(client.post(URL, files={"vowel": bytes(3_000_001)})) == (413, "too_large")
    unstated = client.post(URL, content=iter([bytes(3_000_001)]), headers=FORM)
    assert refusal(unstated) == (413, "too_large")
    assert refusal(client.post(URL, files=[("vowel", files["vowel"])] * 9)) == (422, "too_long")


def test_a_full_queue_refuses_at_once_and_a_long_wait_is_not_scored(pipe, files, monkeypatch):
    started, release, respond = threading.Event(), threading.Event(), service._response

    def held(*arguments):
        started.set()
        release.wait(60)
        return respond(*arguments)

    monkeypatch.setattr(service, "_response", held)
    with client_of(pipe, workers=1, max_waiting=1) as client, ThreadPoolExecutor(3) as pool:
        first = pool.submit(client.post, URL, files=files)
        started.wait(60)
        monkeypatch.setattr(service, "MAX_WAIT_S", 0)
        later = [pool.submit(client.post, URL, files=files) for _ in range(2)]
        for each in later:
            each.add_done_callback(lambda _: release.set())
        assert sorted(each.result().status_code for each in later) == [429, 503]
        assert first.result().status_code == 200
        monkeypatch.undo()
        assert client.post(URL, files=files).status_code == 200


def test_a_failure_logs_no_name(client, pipe, files, monkeypatch, caplog):
    def fail(session, *_):
        raise KeyError(session.recordings[-1][0]["path"])

    monkeypatch.setattr(pipe, "run_single", fail)
    assert refusal(client.post(URL, files=files)) == (500, "failed")
    assert "KeyError" in caplog.text and "vowel.wav" not in caplog.text


def test_other_sites_and_other_names_are_refused(client, files):
    for headers, code in [
        ({"Host": "rebound.test:8000"}, "wrong_host"),
        ({"Origin": "http://127.0.0.1:9999"}, "cross_site"),
        ({"Sec-Fetch-Site": "cross-site"}, "cross_site"),
    ]:
        assert refusal(client.post(URL, files=files, headers=headers)) == (403, code)
    own = {"Host": "[::1]:8000", "Origin": "http://[::1]:8000"}
    assert client.post(URL, files=files, headers=own).status_code == 200


def test_a_token_is_asked_of_all_but_the_health_check(pipe, files):
    basic = base64.b64encode(f"anyone:{TOKEN}".encode()).decode()
    statuses = {f"Bearer {TOKEN}": 200, f"Basic {basic}": 200}
    statuses |= dict.fromkeys(["", "Bearer", f"Bearer {TOKEN}x", "Basic a", TOKEN], 401)
    with client_of(pipe, TOKEN) as client:
        for sent, status in statuses.items():
            headers = {"Authorization": sent, "Host": "clinic.test"}
            assert client.post(URL, files=files, headers=headers).status_code == status
        assert [client.get(path).status_code for path in ("/health", "/docs")] == [200, 401]


@pytest.mark.parametrize("command", ["serve", "app"])
def test_only_loopback_goes_without_a_token(command, monkeypatch, capsys):
    monkeypatch.delenv(TOKEN_VARIABLE, raising=False)
    assert [token_for(host) for host in ("127.0.0.1", "localhost", "::1", "[::1]")] == [None] * 4
    assert main([command, "--host", "0.0.0.0", "--model", "/no/such/model"]) == 1
    assert TOKEN_VARIABLE in capsys.readouterr().err
    monkeypatch.setenv(TOKEN_VARIABLE, "short")
    with pytest.raises(ValueError, match="at least 16"):
        token_for("127.0.0.1")


def test_the_openapi_page_needs_no_other_host(client):
    page = client.get("/docs")
    links = re.findall(r'(?:src|href)="([^"]+)"', page.text)
    assert links and all(":" not in url and client.get(f"/{url}").is_success for url in links)
    assert page.headers["Content-Security-Policy"].startswith("default-src 'none'")


def test_generated_requests_get_the_documented_responses(pipe):
    headers = {"Authorization": f"Bearer {TOKEN}"}
    app = build_service(pipe, TOKEN)
    schema = schemathesis.openapi.from_asgi("/openapi.json", app, headers=headers)
    cases = [
        schema[URL]["POST"].as_strategy(generation_mode=mode)
        for mode in schemathesis.GenerationMode
    ]

    @hypothesis.given(hypothesis.strategies.one_of(cases))
    @hypothesis.settings(
        max_examples=30,
        derandomize=True,
        deadline=None,
        database=None,
        suppress_health_check=hypothesis.HealthCheck,
    )
    def check(case):
        # Random bytes fit the schema, and are rightly refused as no recording.
        case.call_and_validate(headers=headers, excluded_checks=[positive_data_acceptance])

    check()
