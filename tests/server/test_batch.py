from support.wire import QUESTIONS, refusal, validator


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
