"""Other people's clients and conformance suite, with only the base URL changed."""

import json
import subprocess
import sys

import pytest
from support.checkpoints.gliner import tiny_gliner
from support.checkpoints.laya import tiny_laya
from support.daemon import serve
from support.node import run_script
from support.sources import hub_folder
from support.wire import QUESTIONS

pytestmark = pytest.mark.full

LARGE = {"state": {"note": "My parcel is late again. " * 45}, "questions": QUESTIONS}


def test_the_official_python_sdk(start, monkeypatch):
    import typesafe_sdk as sdk

    daemon = start(key="secret")
    monkeypatch.setenv("TYPESAFE_BASE_URL", daemon.url)
    monkeypatch.setenv("TYPESAFE_API_KEY", "secret")
    expected = daemon.ask(LARGE)["answers"]
    with sdk.TypeSafeClient() as client:
        reply = client.system_one(**LARGE)
        assert reply.answers["desk"].probabilities == expected["desk"]["probabilities"]
        assert reply.answers["mood"].score == expected["mood"]["score"]
        assert reply.answers["late"].noul == expected["late"]["noul"]
        assert reply.request_id in daemon.log
        assert [model.name for model in client.models.list().models] == ["laya"]
        with pytest.raises(sdk.TypeSafeBadRequestError, match="max_tokens_exceeded"):
            client.system_one("word " * 500_000, QUESTIONS)
    with sdk.TypeSafeClient(api_key="no") as client, pytest.raises(sdk.TypeSafeAuthenticationError):
        client.system_one(**LARGE)


def test_the_javascript_clients(start):
    daemon = start(key="secret")
    got = run_script(
        "clients.mjs", json.dumps(LARGE), TYPESAFE_BASE_URL=daemon.url, TYPESAFE_API_KEY="secret"
    )
    assert got["clients"]["official"]["encoding"] == "zstd"
    assert [model["name"] for model in got["models"]] == ["laya"]
    assert len(got["clients"]) == 5
    for name, client in got["clients"].items():
        # OpenRouter's provider passes the state on as the Vercel AI SDK has wrapped it.
        expected = daemon.ask({**LARGE, "state": client["state"]})["answers"]
        desk, mood, late = (client["answers"][id] for id in QUESTIONS)
        assert desk["probabilities"] == expected["desk"]["probabilities"], name
        assert mood["score"] == expected["mood"]["score"], name
        assert late.get("noul", late.get("probability")) == expected["late"]["noul"], name
        assert client["status"] == 400, name
        assert "Unknown model: gpt" in client["message"], name


def starter():
    hub_folder("google/flan-t5-base")
    hub_folder("sentence-transformers/all-MiniLM-L6-v2")
    return "starter"


@pytest.mark.parametrize(
    ("model", "key"), [(starter, "secret"), (tiny_laya, None), (tiny_gliner, "secret")]
)
def test_jevcompat(model, key, tmp_path):
    report = tmp_path / "report.json"
    # The default limit on a request's tokens grows with the threads.
    with serve(model(), "--threads", 2, key=key) as daemon:
        command = [sys.executable, "-m", "jevcompat.cli", "test", daemon.url, "--json", report]
        done = subprocess.run(command + ["--key", key] * bool(key), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    results = json.loads(report.read_text())["results"]
    missed = {
        result["id"]: result["level"]
        for result in results
        if result["status"] != "pass"
        and not (result["status"] == "skip" and result["id"].startswith("auth."))
    }
    assert len(results) == 48
    assert missed == {"errors.validation-shape": "SHOULD"}, done.stdout
