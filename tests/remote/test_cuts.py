"""A remote that read only part of the state gives `truncated`."""

import json

import pytest
from support.program import ask, run
from support.remote import completion, config_with, mock

NOUL = {"type": "noul", "instructions": "Is it spam?"}


def request_of(state, **questions):
    return {"model": "far", "state": state, "questions": questions or {"q": NOUL}}


def verdicts(server, request, **settings):
    reply = ask("far", request, "--config", config_with(far={"url": server.url, **settings}))
    return [answer["x_umpire"] for answer in reply["answers"].values()]


def ollama(context, cut_to, named=True):
    """Counts a word as a token."""

    def script(body):
        count = len(body["messages"][0]["content"].split())
        reply = completion({"Yes": 0.99, "No": 0.01})
        reply["usage"] = {"prompt_tokens": count if count < context else cut_to}
        return reply | ({"system_fingerprint": "fp_ollama"} if named else {})

    return script


@pytest.mark.parametrize(
    "context, cut_to, named",
    [(4096, 4096, True), (4096, 4095, False), (4096, 2051, False), (3000, 1502, True)],
)
def test_a_silent_cut_is_worked_out(context, cut_to, named):
    with mock(ollama(context, cut_to, named)) as server:
        for words in (5, cut_to // 2, context - 100, context - 14, context + 1, 3 * context):
            [verdict] = verdicts(server, request_of("a " * words))
            assert ("truncated" in verdict["reasons"]) == (words > context), words


def test_a_whole_prompt_of_a_round_size_is_not_taken_for_cut():
    with mock(ollama(8192, 8192, named=False)) as server:
        [verdict] = verdicts(server, request_of("a " * (2048 - 12)))
        assert "truncated" not in verdict["reasons"] and len(server.seen) == 2
        verdicts(server, request_of("a " * 1900))
        assert len(server.seen) == 3


def test_a_cut_is_refused_if_the_request_says_so():
    request = request_of("a " * 600) | {"x_umpire": {"long_state": "refuse"}}
    with mock(ollama(512, 512)) as server:
        args = ["-m", "far", "--config", config_with(far={"url": server.url}), "--request", "-"]
        done = run("ask", *args, stdin=json.dumps(request), check=False)
    assert done.returncode == 1 and "too long for the server, which cut it" in done.stderr


@pytest.mark.parametrize(
    "usage, dropped",
    [
        ({"truncated": False, "state_tokens_dropped": 0, "truncated_questions": []}, [0, 0]),
        ({"truncated": True, "state_tokens_dropped": 70, "truncated_questions": ["1"]}, [0, 70]),
        ({"truncated": 2, "state_tokens_dropped": 70, "truncated_questions": []}, [70, 70]),
    ],
)
def test_layas_usage_says_what_it_cut(usage, dropped):
    request = request_of("Win a prize", a=NOUL, b=NOUL | {"instructions": "Is it a scam?"})
    with mock({"answers": {"0": {"noul": 0.99}, "1": {"noul": 0.99}}, "usage": usage}) as server:
        got = verdicts(server, request, api="systemone")
    assert [verdict["tokens_dropped"] for verdict in got] == dropped
    assert ["truncated" in verdict["reasons"] for verdict in got] == [n > 0 for n in dropped]


@pytest.mark.full
def test_layas_own_code_takes_our_questions_and_its_cut_is_seen():
    import laya
    from support.checkpoints.laya import tiny_laya
    from support.samples import prose

    agent = laya.Agent(str(tiny_laya()), device="cpu")
    questions = {
        "desk": {"type": "choice", "criteria": {"billing": "refunds", "tech": None}},
        "urgency": {"type": "score", "criteria": ["low", "high"]},
        "spam": {"type": "noul", "criteria": {"true": "an advert"}},
    }
    with mock(
        lambda body: agent.predict(body["state"], body["questions"]), on_trial=True
    ) as server:
        for state, cut in [("Billed twice", False), (prose(900), True)]:
            got = verdicts(server, request_of(state, **questions), api="systemone", timeout=60)
            assert ["truncated" in verdict["reasons"] for verdict in got] == [cut] * 3
