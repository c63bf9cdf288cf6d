"""A profile's `by_type`, `shortlist`, `weight` and `sort_options`."""

import json
import random

import pytest
from support.asking import NOUL, answer_of, refusal_of, request_to, score_of, write_config
from support.checkpoints.embed import tiny_embed
from support.checkpoints.laya import tiny_laya
from support.checkpoints.t5 import tiny_t5
from support.daemon import serve
from support.program import run
from support.samples import choice_of, prose
from support.wire import validator

MIXED = {"choice": choice_of(6), "score": score_of(3), "noul": NOUL}
LOCAL = {
    "choice": {"models": ["laya", "embed"], "shortlist": 3},
    "noul": {"models": ["laya", "t5"]},
}
PROFILES = {
    "short": {"models": ["a"], "by_type": {"choice": {"models": ["a", "b"], "shortlist": 2}}},
    "weighted": {"models": ["a"], "by_type": {"choice": {"models": ["a", "b"], "weight": 0.75}}},
    "mixed": {"models": ["t5", "embed"], "check_types": ["choice"], "by_type": LOCAL},
    "quick": {"models": ["embed"], "by_type": {"noul": {"models": ["laya"]}}},
    "sorted": {"models": ["t5"], "sort_options": True},
}


@pytest.fixture(scope="module")
def config(remote):
    models = {"laya": tiny_laya(), "embed": tiny_embed(), "t5": tiny_t5()}
    models = {name: {"source": source} for name, source in models.items()}
    models |= {name: remote.model(name) for name in "ab"}
    return write_config(models=models, profiles=PROFILES, threads=1)


@pytest.fixture(scope="module")
def daemon(config):
    with serve("--config", config) as daemon:
        yield daemon


def ask(daemon, model, state="my card was charged twice", questions=MIXED):
    return daemon.ask({"model": model, "state": state, "questions": questions})


def models_of(reply):
    return {
        key: [view["model"] for view in answer["x_umpire"]["models"]]
        for key, answer in reply["answers"].items()
    }


def test_each_type_goes_to_its_own_models(daemon):
    assert validator("config").is_valid({"profiles": PROFILES})
    reply = ask(daemon, "mixed")
    assert models_of(reply) == {
        "choice": ["laya", "embed"],
        "score": ["t5"],
        "noul": ["laya", "t5"],
    }
    assert reply["answers"]["noul"] == ask(daemon, "laya+t5")["answers"]["noul"]
    for key, question in MIXED.items():
        alone = ask(daemon, "mixed", questions={key: question})
        assert alone["answers"][key] == reply["answers"][key]


def test_the_first_model_reads_only_the_shortlist(daemon, remote):
    remote.models_asked()
    state = {"a": [100, 1, 1, 3, 1], "b": [1, 4, 2, 5, 1]}
    answer = answer_of(daemon, "short", state, choice_of(5))
    sent = [list(next(iter(r["questions"].values()))["criteria"]) for r in remote.requests]
    assert sent == [["n0", "n1", "n2", "n3", "n4"], ["n1", "n3"]]
    assert remote.models_asked() == ["b", "a"]
    first = list(answer["models"][0]["probabilities"].values())
    assert first == pytest.approx([1 / 7, 1 / 7, 1 / 7, 3 / 7, 1 / 7], abs=1e-5)
    assert (answer["choice"], answer["check"]) == ("n3", "agreed")


def test_the_weight_is_the_first_models_share_of_the_pool(daemon):
    answer = answer_of(daemon, "weighted", {"a": [16, 1], "b": [1, 16]}, choice_of(2))
    assert list(answer["probabilities"].values()) == pytest.approx([0.8, 0.2], abs=1e-5)
    assert answer["check"] == "disagreed"


def test_a_shortlist_costs_less_and_is_counted_as_it_ran(daemon):
    def tokens(model):
        return ask(daemon, model, questions={"q": choice_of(12, "a b c")})["usage"]["input_tokens"]

    assert tokens("embed") < tokens("mixed") < tokens("laya+embed")


def test_sorted_options_give_one_answer_in_any_order(daemon):
    names = ["refund", "card", "account", "order", "team"]

    def answers(model):
        found = set()
        for seed in range(4):
            criteria = dict.fromkeys(random.Random(seed).sample(names, 5))
            answer = answer_of(daemon, model, "my card", {"type": "choice", "criteria": criteria})
            assert list(answer["probabilities"]) == list(criteria)
            found.add(tuple(answer["probabilities"][name] for name in names))
        return found

    assert len(answers("t5")) > 1 and len(answers("sorted")) == 1


def test_a_request_over_the_budget_falls_back_before_it_is_refused(config, daemon):
    state, nouls = prose(30), {"noul": NOUL}
    cost = {m: ask(daemon, m, state, nouls)["usage"]["input_tokens"] for m in ("laya", "t5")}
    cheaper = min(cost.values())
    with serve("mixed", "--config", config, "--max-request-tokens", max(cost.values())) as tight:
        reply = ask(tight, "mixed", state, nouls)
        assert models_of(reply) == {"noul": ["laya"]}
        assert reply["answers"]["noul"]["x_umpire"]["check"] == "skipped"
        refusal_of(tight, request_to("mixed", prose(10 * cheaper), NOUL), "max_tokens_exceeded")
        batch = {"model": "mixed", "states": ["a", state, prose(900)], "questions": nouls}
        results = tight.post("/v1/batch", batch).json["results"]
        assert results[1]["answers"] == reply["answers"] and "answers" not in results[2]


def test_a_noul_does_not_fall_back_on_a_model_that_cannot_answer_it(config):
    with serve("quick", "--config", config, "--max-request-tokens", 100) as tight:
        refusal_of(tight, request_to("quick", prose(900), NOUL), "max_tokens_exceeded")


def test_a_calibration_keeps_its_questions_on_its_own_models(config, tmp_path):
    questions, rows, fitted = (tmp_path / name for name in ("q.json", "rows.csv", "fit.json"))
    questions.write_text(json.dumps({"noul": NOUL}))
    rows.write_text("text,noul\n" + "".join(f"card {i % 2} of {i},{i % 2}\n" for i in range(80)))
    run(
        "calibrate",
        "-m",
        "t5+embed",
        "--config",
        config,
        "--questions",
        questions,
        rows,
        "-o",
        fitted,
    )
    with serve("mixed", "--config", config, "--calibration", fitted) as daemon:
        reply = ask(daemon, "mixed")
        assert reply["answers"]["noul"] == ask(daemon, "t5+embed")["answers"]["noul"]
        assert models_of(reply)["choice"] == ["laya", "embed"]


@pytest.mark.parametrize(
    "by_type, key",
    [
        ({"choice": {"models": ["x"], "shortlist": 3}}, "shortlist"),
        ({"noul": {"models": ["x", "y"], "shortlist": 3}}, "shortlist"),
        ({"noul": {"models": ["x"], "weight": 0.7}}, "weight"),
        ({"noul": {"models": ["x", "y"], "weight": 7}}, "weight"),
        ({"score": {"models": []}}, "models"),
        ({"nouls": {"models": ["x"]}}, "nouls"),
    ],
)
def test_a_wrong_key_is_named(by_type, key):
    config = {"profiles": {"p": {"models": ["x"], "by_type": by_type}}}
    done = run("plan", "--config", write_config(**config), check=False)
    assert done.returncode == 1 and "by_type" in done.stderr and f'"{key}"' in done.stderr
    assert not validator("config").is_valid(config)
