"""A busy remote is asked again, and a refusal keeps its cause."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.daemon import serve
from support.program import ask, run
from support.remote import completion, config_with, mock

YES = completion({"Yes": 0.9, "No": 0.1})
STATE = "Card 4111 was billed twice on Monday"
REQUEST = {
    "model": "far",
    "state": STATE,
    "questions": {"q": {"type": "noul", "instructions": "Is it spam?"}},
}
VLLM = "This model's maximum context length is 4096 tokens. However, you requested 5000 tokens."


@pytest.fixture(scope="module")
def served():
    """A daemon, and the remote behind it, whose script each test sets."""
    with mock(YES) as server:
        config = config_with(far={"url": server.url, "timeout": 30})
        with serve("far", "--config", config, "--timeout", 60) as daemon:
            yield daemon, server


def post(served, *replies):
    daemon, server = served
    server.seen.clear()
    server.script = lambda _: replies[min(len(server.seen), len(replies)) - 1]
    return daemon.post("/v1/systemone", REQUEST)


@pytest.mark.parametrize("status", [429, 503, 529])
def test_a_busy_server_is_asked_again(served, status):
    assert post(served, (status, b""), YES).json["answers"]["q"]["noul"] == 0.9
    first, second = (body for _, _, body, _ in served[1].seen)
    assert first == second


def test_a_wait_beyond_the_deadline_is_not_begun(served):
    response = post(served, (429, b"", ("Retry-After", 90)), YES)
    assert response.json["detail"]["error_type"] == "system_overloaded"
    assert len(served[1].seen) == 1


@pytest.mark.parametrize(
    "status, body, error_type, cause",
    [
        (400, {"error": {"message": VLLM, "code": 400}}, "max_tokens_exceeded", "is 4096 tokens"),
        (400, {"object": "error", "message": VLLM}, "max_tokens_exceeded", "is 4096 tokens"),
        (413, {"detail": "state too large (9 > 8 chars)"}, "max_tokens_exceeded", "9 > 8"),
        (422, {"detail": "score level 1 is null"}, "api_usage_error", "level 1 is null"),
        (422, {"detail": [{"msg": "Bad field", "input": STATE}]}, "api_usage_error", "Bad field"),
        (400, {"error": {"message": f"Bad text '{STATE[:20]}...'"}}, "api_usage_error", "400"),
        (429, {"error": {"code": "insufficient_quota", "message": "Pay"}}, "remote_error", "Pay"),
        (404, {"error": {"message": "no such model"}}, "remote_error", "no such model"),
    ],
)
def test_a_refusal_keeps_its_kind_and_cause_but_never_the_state(
    served, status, body, error_type, cause
):
    detail = post(served, (status, body)).json["detail"]
    assert detail["error_type"] == error_type and cause in detail["message"]
    assert "Card 4111" not in detail["message"] + served[0].log and len(served[1].seen) == 1


def test_retry_after_is_honoured_and_does_not_use_up_the_timeout():
    times = []

    def script(_):
        times.append(time.monotonic())
        return (429, b"", ("Retry-After", 3)) if len(times) == 1 else YES

    with mock(script) as server:
        config = config_with(far={"url": server.url, "timeout": 2, "max_in_flight": 1})
        with (
            serve("far", "--config", config, "--timeout", 60) as daemon,
            ThreadPoolExecutor(2) as pool,  # the second waits for the first one's slot
        ):
            replies = list(pool.map(daemon.ask, [REQUEST] * 2))
    assert [reply["answers"]["q"]["noul"] for reply in replies] == [0.9, 0.9]
    assert times[1] - times[0] >= 3


def test_a_server_that_is_still_loading_gets_the_trial_question_again():
    replies = [(503, b""), *[completion({"A": 0.5, "B": 0.5})] * 2, YES]
    with mock(lambda _: replies.pop(0), on_trial=True) as server:
        reply = ask("far", REQUEST, "--config", config_with(far={"url": server.url}))
    assert reply["answers"]["q"]["noul"] == 0.9


@pytest.mark.full
def test_a_daemon_gives_up_after_four_retries_and_a_batch_goes_on(served, tmp_path):
    busy = (429, b"", ("Retry-After", 1))
    assert post(served, busy).json["detail"]["error_type"] == "system_overloaded"
    assert len(served[1].seen) == 5

    (tmp_path / "questions.json").write_text(json.dumps(REQUEST["questions"]))
    (tmp_path / "rows.jsonl").write_text(json.dumps({"state": STATE}))
    replies = [busy] * 6 + [YES]
    with mock(lambda _: replies.pop(0)) as server:
        flags = ["--config", config_with(far={"url": server.url})]
        flags += ["--questions", tmp_path / "questions.json"]
        done = run("batch", "-m", "far", *flags, tmp_path / "rows.jsonl")
    assert json.loads(done.stdout)["answers"]["q"]["noul"] == 0.9
