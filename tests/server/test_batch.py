import json
import random

import pytest
from support.wire import QUESTIONS, encoded, refusal, validator


def batch(daemon, states, **rest):
    return daemon.post("/v1/batch", {"states": states, "questions": QUESTIONS, **rest})


def test_results_equal_single_calls_and_a_bad_state_fails_alone(daemon):
    states = [None, "late", {"days": 3}, 7, "word " * 500_000, "", ["a"], None]
    reply = batch(daemon, states, model="laya+embed").json
    validator("reply", "BatchReply").validate(reply)
    for index, (state, result) in enumerate(zip(states, reply["results"], strict=True)):
        request = {"model": "laya+embed", "state": state, "questions": QUESTIONS}
        single = daemon.post("/v1/systemone", request)
        if single.status == 422:
            assert result["detail"][0]["loc"] == ["body", "states", index]
        else:
            assert result == single.json
    codes = [result.get("error", {}).get("code") for result in reply["results"]]
    assert codes == [422, None, None, 422, 400, None, None, 422]


def raw_batch(daemon, states, questions=None):
    questions = questions or encoded(QUESTIONS)
    body = b'{"user": {"states": [1]}, "states" : [\n%s ],\n"questions": %s}' % (states, questions)
    return daemon.post("/v1/batch", body)


@pytest.mark.parametrize(
    "bad",
    [
        rb'"so happy \ud83d"',
        rb'{"text": ["\ude42, and"]}',
        b'"caf\xe9"',
        b'"cut \xf0\x9f"',
        b'"two\nlines"',
        b'"a\0b"',
        rb'"C:\Users"',
        b'{"id": 1, "id": 2}',
        rb'{"a\u0000": 1}',
        b'{"id": 18446744073709551615}',
        b'{"mean": NaN}',
        b"NaN",
        b"[" * 3000 + b"]" * 3000,
    ],
    ids=range(13),
)
def test_a_state_that_is_not_valid_json_fails_alone(daemon, bad):
    good = ['late, "[again\\', {"a": ["}", {}]}]
    first, second = batch(daemon, good).json["results"]
    reply = raw_batch(daemon, b",".join([bad, encoded(good[0]), bad, encoded(good[1]), bad])).json
    validator("reply", "BatchReply").validate(reply)
    assert reply["results"][1::2] == [first, second]
    single = daemon.post("/v1/systemone", b'{"state": %s}' % bad)
    for index in (0, 2, 4):
        error = reply["results"][index]["error"]
        assert error["code"] == single.status
        assert error["message"].startswith(f"states[{index}]: ")


def test_any_neighbours_of_a_bad_state_keep_their_places(daemon):
    rng = random.Random(1)

    def content(depth):
        text = "".join(rng.choices('"\\[]{},: \né', k=rng.randrange(6)))
        items = [content(depth - 1) for _ in range(rng.randrange(3) if depth else 0)]
        return rng.choice([text, items, {f"{text}{i}": item for i, item in enumerate(items)}])

    states = [content(2) for _ in range(60)]
    expected = batch(daemon, states).json["results"]
    texts = [json.dumps(state, indent=rng.choice([None, 1])).encode() for state in states]
    assert raw_batch(daemon, b", ".join([rb'"\ud83d"', *texts])).json["results"][1:] == expected


@pytest.mark.parametrize(
    "states",
    [b'"he said "no, thanks" twice", "b"', b'"a", , "b"', b'"a",', b'"a" "b"', b'{"a", "b"'],
)
def test_states_that_cannot_be_told_apart_fail_the_whole_request(daemon, states):
    assert "Bad JSON" in refusal(raw_batch(daemon, states), 422)


def test_bad_json_outside_the_states_is_named_by_its_line(daemon):
    response = raw_batch(daemon, b'"\\ud83d",\n"b"', b"{oops}")
    assert "Bad JSON at line 4" in refusal(response, 422)


def test_a_states_failure_is_logged(start_held):
    daemon = start_held()
    daemon.remote.refuse = lambda body: b"private" in body and 500
    daemon.gate.set()
    response = batch(daemon, ["late", "private", None], model="held")
    assert [r.get("error", {}).get("code") for r in response.json["results"]] == [None, 502, 422]
    id = response.headers["x-typesafe-request-id"]
    cause, request = (line for line in daemon.log.splitlines() if id in line)
    assert cause.startswith(f"umpire: error: {id}: states[1]: ") and "500" in cause
    assert " error=remote_error " in request and " states=3 failed=2 " in request
    assert "private" not in daemon.log


def test_no_states_give_no_results(daemon):
    assert batch(daemon, []).json == {"results": []}


def test_faults_of_the_whole_request(daemon):
    assert refusal(batch(daemon, "late"), 422).startswith("states:")
    assert refusal(batch(daemon, ["x"], questions={}), 422).startswith("questions:")
    assert "Unknown model" in refusal(batch(daemon, ["x"], model="gpt"), 400)
    assert "check itself" in refusal(batch(daemon, ["x"], model="laya+laya"), 400)
    assert "umpire calibrate" in refusal(batch(daemon, [7, "x"], model="embed"), 400)
    assert "Unknown model" in refusal(batch(daemon, [7], model="gpt"), 400)
    assert "max_states" in refusal(batch(daemon, ["x"] * 1025), 400)


def test_the_deadline_holds_even_if_no_state_reaches_a_model(start):
    daemon = start("--timeout", 0.001, "--max-request-tokens", 500)
    results = batch(daemon, ["word " * 1000] * 1000).json["results"]
    assert results[-1]["detail"]["error_type"] == "deadline_exceeded"


def test_a_reply_too_large_to_hold_is_refused_before_any_work(daemon):
    questions = {str(i): QUESTIONS["late"] for i in range(1000)}
    before = daemon.metrics()["umpire_passes_total"]
    assert "max_buffered_bytes" in refusal(batch(daemon, ["x"] * 1000, questions=questions), 413)
    assert daemon.metrics()["umpire_passes_total"] == before
