"""The log and the metrics."""

import json
import shutil
import subprocess

import pytest
from support.checkpoints.embed import tiny_embed
from support.wire import REQUEST

FORGED = 'late"\n\x1b[31m\x9bumpire: request status=200 \\'


def test_a_text_line_per_request_with_its_id_and_no_state(daemon):
    private = {**REQUEST, "state": "private words"}
    id = daemon.post("/v1/systemone", private).headers["x-typesafe-request-id"]
    daemon.post("/v1/systemone", b'{"state": "private words\n"}')
    daemon.get("/a%0Aumpire:%20forged%FF")
    (line,) = (line for line in daemon.log.splitlines() if id in line)
    assert line.startswith(f"umpire: request id={id} client=127.0.0.1 method=POST ")
    assert " path=/v1/systemone status=200 " in line
    assert 'path="/a\\u000aumpire: forged?"' in daemon.log
    assert "private" not in daemon.log


def test_every_line_is_json_and_states_stay_text(start):
    daemon = start("--log-format", "json", "--log-states")
    response = daemon.post("/v1/systemone", {**REQUEST, "state": FORGED})
    daemon.post("/v1/systemone", {**REQUEST, "state": "é" * 1500, "model": "gpt"})
    daemon.get("/health")
    lines = [json.loads(line) for line in daemon.log.splitlines()]
    answered, refused = (line for line in lines if line["message"] == "request")
    assert answered["id"] == response.headers["x-typesafe-request-id"]
    assert (answered["status"], answered["state"], answered["questions"]) == (200, FORGED, 3)
    assert answered["tokens"] == response.json["usage"]["input_tokens"]
    assert (refused["error"], refused["state"]) == ("api_usage_error", "é" * 1000 + "…")


def test_metrics_count_what_was_answered(start):
    daemon = start(f"embed={tiny_embed()}")
    reply = daemon.ask({**REQUEST, "model": "laya+embed", "x_umpire": {"min_confidence": 1}})
    for i in range(3):
        daemon.get(f"/unknown{i}")
    metrics = daemon.metrics()
    model = 'model="laya+embed"'
    desk = reply["answers"]["desk"]
    assert metrics['umpire_requests_total{route="/v1/systemone",status="200"}'] == 1
    assert metrics['umpire_requests_total{route="other",status="404"}'] == 3
    assert metrics[f"umpire_input_tokens_total{{{model}}}"] == reply["usage"]["input_tokens"]
    assert metrics[f'umpire_answers_total{{{model},type="noul",verdict="review"}}'] == 1
    assert metrics[f'umpire_review_reasons_total{{{model},reason="low_confidence"}}'] == 3
    assert metrics[f'umpire_checks_total{{{model},result="skipped"}}'] == 1
    assert metrics[f'umpire_checks_total{{{model},result="{desk["x_umpire"]["check"]}"}}'] >= 1
    total = metrics[f'umpire_confidence_sum{{{model},type="choice"}}']
    assert total == pytest.approx(desk["confidence"], abs=1e-5)
    assert metrics['umpire_stage_duration_seconds_sum{stage="compute"}'] > 0


def test_model_labels_are_bounded(start, tmp_path):
    profiles = {f"p{i}": {"models": ["laya"]} for i in range(40)}
    (tmp_path / "config.json").write_text(json.dumps({"profiles": profiles}))
    daemon = start("--config", tmp_path / "config.json", *profiles)
    for name in profiles:
        daemon.ask({**REQUEST, "model": name})
    labels = [name for name in daemon.metrics() if name.startswith("umpire_input_tokens_total")]
    assert len(labels) == 33
    assert labels[-1].endswith('{model="other"}')


@pytest.mark.full
def test_promtool_accepts_the_metrics(daemon):
    if not shutil.which("promtool"):
        pytest.skip("promtool is not installed")
    daemon.ask({**REQUEST, "model": "laya+embed"})
    metrics = daemon.get("/metrics").body
    done = subprocess.run(["promtool", "check", "metrics"], input=metrics, capture_output=True)
    assert (done.returncode, done.stdout + done.stderr) == (0, b"")
