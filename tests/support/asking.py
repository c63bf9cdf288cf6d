"""One question to a daemon, and config files."""

import json

from support.sources import scratch
from support.wire import refusal

FAMILIES = ["laya", "gliner", "embed", "t5", "chat"]
NOUL = {"type": "noul", "instructions": "Is it urgent?"}


def score_of(count):
    return {"type": "score", "criteria": [f"level {i}" for i in range(count)]}


def with_terms(question, **terms):
    return {**question, "x_umpire": terms}


def request_to(model, state, question, **terms):
    return {"model": model, "state": state, "questions": {"q": question}, "x_umpire": terms}


def answer_of(daemon, model, state, question, **terms):
    """With the keys of its x_umpire beside Jev's."""
    answer = daemon.ask(request_to(model, state, question, **terms))["answers"]["q"]
    ours = answer.pop("x_umpire")
    assert ours["verdict"] == ("review" if ours["reasons"] else "confident")
    return answer | ours


def refusal_of(daemon, request, kind):
    """The message of a 400 that has this error_type."""
    response = daemon.post("/v1/systemone", request)
    message = refusal(response, 400)
    assert response.json["detail"]["error_type"] == kind
    return message


def write_config(**config):
    path = scratch("config") / "umpire.json"
    path.write_text(json.dumps(config, default=str))
    return path
