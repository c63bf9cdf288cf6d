import random

import pytest
from pytest import approx
from support.asking import FAMILIES, answer_of, refusal_of, request_to
from support.program import probabilities
from support.samples import choice_of, prose

STATE = "My card was charged twice."


@pytest.mark.parametrize("family", FAMILIES)
def test_255_options_each_get_a_probability(tiny, family):
    question = choice_of(255)
    answer = answer_of(tiny, family, STATE, question)
    p = answer["probabilities"]
    assert list(p) == list(question["criteria"])
    assert sum(p.values()) == approx(1, abs=1e-9)
    assert p[answer["choice"]] == max(p.values())
    assert len(set(p.values())) > 20
    assert (answer["windows"], answer["tokens_dropped"]) == (1, 0)


@pytest.mark.parametrize("count", [7, 8, 50, 255])
def test_rounds_keep_a_consistent_models_odds(tiny, remote, count):
    draw = random.Random(count)
    weights = [draw.uniform(1, 30) for _ in range(count)]
    remote.models_asked()
    answer = answer_of(tiny, "narrow", {"a": weights}, choice_of(count))
    asked = [len(q["criteria"]) for r in remote.requests for q in r["questions"].values()]
    assert max(asked) <= 7 and (len(asked) == 1) == (count == 7)
    assert probabilities(answer) == approx([w / sum(weights) for w in weights], abs=2e-6)


@pytest.mark.parametrize("family", FAMILIES)
def test_the_last_word_of_a_long_option_is_read(tiny, family):
    """Twelve such options do not fit at once, and clipped to fit they would be alike."""

    def asked(last_word):
        names = [f"{prose(18)} {word}" for word in [*"abcdefghijk", last_word]]
        question = {"type": "choice", "criteria": dict.fromkeys(names)}
        return probabilities(answer_of(tiny, family, STATE, question))

    assert asked("refund") != asked("team")


@pytest.mark.parametrize("family", FAMILIES)
def test_an_option_that_cannot_fit_is_refused_by_its_questions_name(tiny, family):
    question = {"type": "choice", "criteria": {"short": None, prose(4000): None}}
    message = refusal_of(tiny, request_to(family, STATE, question), "max_tokens_exceeded")
    assert f'question "q" is too long for {family}' in message


def test_a_score_with_long_levels_goes_in_rounds(tiny):
    question = {"type": "score", "criteria": [prose(30, seed) for seed in range(10)]}
    answer = answer_of(tiny, "t5", STATE, question)
    p = probabilities(answer)
    assert answer["score"] == approx(sum(i * p[i] for i in range(10)), abs=1e-6)


def test_rounds_and_windows_together(tiny):
    answer = answer_of(tiny, "t5+embed", prose(300), choice_of(40))
    assert answer["windows"] > 1
    assert sum(probabilities(answer)) == approx(1, abs=1e-9)
