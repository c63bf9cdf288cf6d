from pathlib import Path

import numpy as np
import pytest
from pytest import approx
from support.asking import (
    FAMILIES,
    NOUL,
    answer_of,
    refusal_of,
    request_to,
    score_of,
    with_terms,
)
from support.checkpoints.vocabularies import WORDS
from support.daemon import serve
from support.program import probabilities
from support.samples import choice_of, prose

THREE = choice_of(3)
LONG = prose(1500)
TOO_LONG = "max_tokens_exceeded"


@pytest.mark.parametrize("family", FAMILIES)
def test_the_last_sentence_counts_unless_the_text_is_cut(tiny, family):
    texts = [f"{LONG}. {last}" for last in ["Please refund my card.", "This is urgent, team!"]]
    a, b = (answer_of(tiny, family, text, THREE) for text in texts)
    assert probabilities(a) != probabilities(b)
    assert a["windows"] > 1 and a["tokens_dropped"] == 0
    assert "windowed" in a["reasons"] and "truncated" not in a["reasons"]

    a, b = (answer_of(tiny, family, text, THREE, long_state="cut") for text in texts)
    assert probabilities(a) == probabilities(b)
    assert a["windows"] == 1 and a["tokens_dropped"] > 0
    assert "truncated" in a["reasons"] and "windowed" not in a["reasons"]

    request = request_to(family, LONG, THREE, long_state="refuse")
    assert "long_state" in refusal_of(tiny, request, TOO_LONG)


def one_token_words(count):
    """For the tiny embedding model, which has room for 254."""
    return list(np.random.default_rng(count).choice(WORDS, count))


def test_the_edge_is_counted_in_real_tokens(tiny):
    fits, over = " ".join(one_token_words(254)), " ".join(one_token_words(255))
    modes = ["windows", "cut", "refuse"]
    whole = [answer_of(tiny, "embed", fits, THREE, long_state=mode) for mode in modes]
    assert whole[0] == whole[1] == whole[2]
    assert (whole[0]["windows"], whole[0]["tokens_dropped"]) == (1, 0)
    assert answer_of(tiny, "embed", over, THREE)["windows"] == 2
    assert answer_of(tiny, "embed", over, THREE, long_state="cut")["tokens_dropped"] == 1


@pytest.mark.parametrize("rule", [None, "mean", "any", "all"])
def test_windows_are_answered_as_texts_and_combined(tiny, rule):
    words = one_token_words(632)  # three windows of 232, which overlap by 32

    def asked(part, question):
        return np.array(probabilities(answer_of(tiny, "embed", " ".join(part), question)))

    for question in [THREE, score_of(3)]:
        each = np.array([asked(words[at : at + 232], question) for at in (0, 200, 400)])
        if rule in (None, "mean"):
            expected = each.mean(axis=0)
        elif question is THREE:
            expected = each.max(axis=0) if rule == "any" else each.min(axis=0)
        else:
            expected = each[(np.argmax if rule == "any" else np.argmin)(each @ [0, 1, 2])]
        combined = asked(words, with_terms(question, combine=rule))
        assert combined == approx(expected / expected.sum(), abs=5e-6)


def test_a_noul_is_true_if_any_window_says_so(tiny):
    usual, highest, mean, lowest = (
        answer_of(tiny, "laya", prose(500), with_terms(NOUL, combine=rule))["noul"]
        for rule in [None, "any", "mean", "all"]
    )
    assert usual == highest > mean > lowest


def test_windows_are_sized_for_each_question(tiny):
    questions = {"brief": NOUL, "wordy": NOUL | {"instructions": prose(55)}}
    answers = tiny.ask({"model": "t5", "state": prose(500), "questions": questions})["answers"]
    assert answers["brief"]["x_umpire"]["windows"] < answers["wordy"]["x_umpire"]["windows"]


def test_laya_cuts_the_start_of_a_conversation(tiny):
    def asked(*turns):
        return answer_of(tiny, "laya", turns, NOUL, long_state="cut")["noul"]

    assert asked("hello", LONG, "bye") == asked("well", LONG, "bye") != asked("well", LONG, "no")


def test_a_request_overrides_its_profiles_mode(tiny):
    usual = answer_of(tiny, "cutting", LONG, NOUL, min_confidence=0)
    assert usual["tokens_dropped"] > 0 and usual["reasons"] == []
    assert answer_of(tiny, "cutting", LONG, NOUL, long_state="windows")["tokens_dropped"] == 0


@pytest.fixture(scope="module")
def frugal(config):
    with serve(*FAMILIES, "--config", config, "--max-request-tokens", 1000) as daemon:
        yield daemon


def passes(daemon):
    return daemon.metrics()["umpire_passes_total"]


@pytest.mark.parametrize(
    "request_",
    [
        request_to("t5", prose(400), NOUL),
        request_to("t5", "card", choice_of(255)),
        request_to("embed", "card", choice_of(255, "the card")),
        request_to("t5+laya", prose(150), choice_of(2)),
        {"model": "t5", "state": prose(50), "questions": dict.fromkeys("abcdefgh", NOUL)},
    ],
    ids=["windows", "rounds", "options", "a pair", "questions"],
)
def test_one_budget_covers_everything_and_refuses_before_any_work(tiny, frugal, request_):
    before = passes(frugal)
    message = refusal_of(frugal, request_, TOO_LONG)
    assert "1000 tokens" in message and "--max-request-tokens jev" in message
    assert passes(frugal) == before
    assert tiny.ask(request_)["usage"]["input_tokens"] > 1000


def test_the_budget_is_what_usage_reports(frugal):
    def request(count):
        return request_to("embed", " ".join(one_token_words(count)), THREE)

    spare = 1000 - frugal.ask(request(800))["usage"]["input_tokens"]
    assert frugal.ask(request(800 + spare))["usage"]["input_tokens"] == 1000
    refusal_of(frugal, request(801 + spare), TOO_LONG)


def test_jev_counts_the_text_once_however_often_it_is_read(config):
    with serve("embed", "--config", config, "--max-request-tokens", "jev") as daemon:
        reply = daemon.ask(request_to("embed", "card " * 65000, THREE))
        assert reply["usage"]["input_tokens"] > 65536
        assert "65536" in refusal_of(daemon, request_to("embed", "card " * 65537, THREE), TOO_LONG)


@pytest.mark.parametrize("piece", ["card ", " ", "你"])
def test_a_huge_state_is_refused_by_its_size(frugal, piece):
    """Tokenized, the blanks would make nothing and the Chinese one unknown token."""
    assert frugal.ask(request_to("t5", piece * 200, NOUL))
    state = piece * (5 << 20)
    refusal_of(frugal, request_to("t5", state, NOUL), TOO_LONG)
    if piece == "你":
        request = request_to("t5", state, NOUL, long_state="cut")
        assert "even to cut" in refusal_of(frugal, request, TOO_LONG)


@pytest.mark.parametrize("family", FAMILIES)
def test_work_grows_linearly_with_the_text(tiny, family):
    def computed(words):
        before = tiny.metrics()["umpire_computed_tokens_total"]
        tiny.ask(request_to(family, "card " * words, THREE))
        return tiny.metrics()["umpire_computed_tokens_total"] - before

    assert 3.5 < computed(8000) / computed(2000) < 4.5


@pytest.mark.full
def test_memory_grows_by_a_few_words_for_each_token(config):
    def peak_after(words):
        daemon.ask(request_to("embed", "card " * words, THREE))
        status = Path(f"/proc/{daemon.process.pid}/status").read_text()
        return 1024 * int(status.split("VmHWM:")[1].split()[0])

    with serve("embed", "--config", config, "--max-request-tokens", 1 << 20) as daemon:
        start = peak_after(10_000)
        assert peak_after(410_000) - start < 100 * 400_000
