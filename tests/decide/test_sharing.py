"""An answer depends on the state and its own question, and on nothing else in or near a request."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from pytest import approx
from support.asking import FAMILIES, NOUL, request_to
from support.daemon import serve, wait_until
from support.program import probabilities
from support.samples import QUESTIONS, STATES, choice_of, prose
from support.wire import begin, receive

MODELS = [*FAMILIES, "embed+t5", "cascade-to-t5"]


def questions_for(model):
    questions = QUESTIONS | {"many": choice_of(40)}
    return {k: q for k, q in questions.items() if model != "embed" or q["type"] != "noul"}


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("state", [STATES[1], prose(260)], ids=["short", "windowed"])
def test_neither_id_nor_position_nor_neighbours_matter(tiny, model, state):
    def answers(questions):
        return tiny.ask({"model": model, "state": state, "questions": questions})["answers"]

    questions = questions_for(model)
    together = answers(questions)
    assert list(together) == list(questions)
    assert answers(dict(reversed(questions.items()))) == together
    for name, question in questions.items():
        assert answers({"say yes": question})["say yes"] == together[name]
        assert sum(probabilities(together[name])) == approx(1, abs=1e-9)


def requests(count):
    for i in range(count):
        model = MODELS[i % len(MODELS)]
        name = list(questions_for("embed"))[i % 2]
        yield request_to(model, prose(3 + i, seed=i), QUESTIONS[name])


def test_requests_that_wait_together_share_passes_and_keep_their_bytes(tiny, config):
    alone = [tiny.post("/v1/systemone", request).body for request in requests(56)]
    assert all("answers" in json.loads(body) for body in alone)

    flags = ["--config", config, "--threads", 3, "--max-request-tokens", 1 << 24]
    with serve(*flags) as daemon, ThreadPoolExecutor(56) as pool, begin(daemon, endless()):
        wait_until(lambda: daemon.metrics()["umpire_passes_total"], "the long request")
        together = pool.map(lambda r: daemon.post("/v1/systemone", r).body, requests(56))
        assert list(together) == alone


def endless():
    """Minutes of work."""
    questions = {f"q{i}": NOUL for i in range(60)}
    return {"model": "laya", "state": "card " * 60000, "questions": questions}


def endless_batch():
    questions = {f"q{i}": NOUL for i in range(20)}
    return {"model": "laya", "states": ["card " * 400] * 1000, "questions": questions}


@pytest.mark.parametrize(
    ("path", "body"), [("/v1/systemone", endless()), ("/v1/batch", endless_batch())], ids=["1", "n"]
)
def test_long_work_lets_short_requests_by_and_ends_when_its_client_goes(config, path, body):
    with serve("laya", "t5", "--config", config, "--max-request-tokens", 1 << 24) as daemon:
        with begin(daemon, body, path):
            wait_until(lambda: daemon.metrics()["umpire_passes_total"], "the long request")
            for model in ["laya", "t5"]:
                assert receive(begin(daemon, request_to(model, "card", NOUL))).status == 200
            assert daemon.metrics()["umpire_requests_in_flight"] >= 1
        wait_until(lambda: daemon.metrics()["umpire_requests_in_flight"] == 0, "it to be dropped")
        assert daemon.metrics()["umpire_computed_tokens_total"] < 1_000_000
        assert daemon.metrics()["umpire_queue_tokens"] == 0
