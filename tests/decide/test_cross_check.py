import itertools
import shutil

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
    write_config,
)
from support.checkpoints.embed import tiny_embed, write_embed
from support.checkpoints.t5 import tiny_t5
from support.daemon import serve
from support.labelled import Desk, make_rows, only
from support.program import ask, probabilities
from support.samples import QUESTIONS, STATES, choice_of, prose
from support.wire import refusal

TWO = choice_of(2)
AGREE = {"a": [9, 1], "b": [8, 2]}
DISAGREE = {"a": [999, 1], "b": [45, 55]}


def views(answer):
    return {view["model"]: list(view["probabilities"].values()) for view in answer["models"]}


@pytest.mark.parametrize(("first", "second"), list(itertools.permutations(FAMILIES, 2)))
def test_any_two_families_show_their_own_views_and_pool_them(tiny, first, second):
    state, question = STATES[0], QUESTIONS["desk"]
    a, b = (probabilities(answer_of(tiny, name, state, question)) for name in (first, second))
    pair = answer_of(tiny, f"{first}+{second}", state, question)
    pooled = np.sqrt(np.multiply(a, b))

    assert list(views(pair).items()) == [(first, a), (second, b)]
    assert probabilities(pair) == approx(pooled / pooled.sum(), abs=2e-3)  # of rounded views
    assert pair["check"] == ("agreed" if np.argmax(a) == np.argmax(b) else "disagreed")
    assert ("disagreement" in pair["reasons"]) == (pair["check"] == "disagreed")


def test_jevs_fields_come_from_the_pool(tiny):
    choice = answer_of(tiny, "a+b", {"a": [16, 9, 1], "b": [1, 9, 9]}, choice_of(3))
    assert probabilities(choice) == approx([4 / 16, 9 / 16, 3 / 16], abs=1e-6)
    assert (choice["choice"], choice["confidence"]) == ("n1", approx(11 / 32, abs=1e-5))

    score = answer_of(tiny, "a+b", {"a": [16, 9, 1], "b": [1, 9, 9]}, score_of(3))
    assert score["score"] == approx(15 / 16, abs=1e-5)
    assert answer_of(tiny, "a+b", {"a": 0.9, "b": 0.5}, NOUL)["noul"] == approx(0.75, abs=1e-6)


def test_disagreement_needs_review_however_sure_the_pool_is(tiny):
    answer = answer_of(tiny, "a+b", DISAGREE, TWO, min_confidence=0.5)
    assert answer["confidence"] > 0.9
    assert (answer["check"], answer["reasons"]) == ("disagreed", ["disagreement"])
    noul = answer_of(tiny, "a+b", {"a": 0.999, "b": 0.45}, NOUL, min_confidence=0.5)
    assert noul["reasons"] == ["disagreement"]


def test_a_remotes_zero_is_no_veto(tiny):
    answer = answer_of(tiny, "a+b", {"a": [0, 1], "b": [1, 0]}, TWO)
    assert probabilities(answer) == [0.5, 0.5]
    assert views(answer) == {"a": [0, 1], "b": [1, 0]}


@pytest.mark.parametrize(
    ("a", "b", "check"),
    [
        ([0, 51, 49, 0, 0], [0, 49, 51, 0, 0], "agreed"),  # other top levels, but close
        ([0, 100, 0, 0, 0], [0, 0, 100, 0, 0], "agreed"),  # a quarter of the scale, exactly
        ([0, 100, 0, 0, 0], [0, 0, 90, 10, 0], "disagreed"),
        ([100, 0, 0, 0, 0], [55, 0, 0, 0, 45], "disagreed"),  # one top level, but far apart
        ([70, 30], [30, 70], "agreed"),
        ([80, 20], [20, 80], "disagreed"),
    ],
)
def test_scores_disagree_by_distance(tiny, a, b, check):
    assert answer_of(tiny, "a+b", {"a": a, "b": b}, score_of(len(a)))["check"] == check


@pytest.mark.parametrize("sure", [[99, 1], [1, 99]])
def test_a_tie_is_not_agreement_whichever_option_comes_first(tiny, sure):
    for question, a, b in [(TWO, sure, [1, 1]), (TWO, [1, 1], sure), (NOUL, sure[1] / 100, 0.5)]:
        assert answer_of(tiny, "a+b", {"a": a, "b": b}, question)["check"] == "disagreed"


def test_a_second_model_that_fails_is_not_agreement(tiny):
    answer = answer_of(tiny, "a+b", {"a": [99, 1], "b": "fail"}, TWO, min_confidence=0.5)
    assert (answer["check"], answer["reasons"]) == ("failed", ["check_failed"])
    assert views(answer) == {"a": [0.99, 0.01]} == {"a": probabilities(answer)}


def test_a_first_model_that_fails_is_an_error(tiny):
    request = request_to("a+b", {"a": "fail", "b": [9, 1]}, TWO)
    assert "500" in refusal(tiny.post("/v1/systemone", request), 502)


def test_a_question_too_long_for_the_second_model_fails_only_its_own_check(tiny):
    wordy = {"type": "choice", "instructions": prose(300), "criteria": TWO["criteria"]}
    questions = {"wordy": wordy, "plain": TWO}
    answers = tiny.ask({"model": "embed+t5", "state": "card", "questions": questions})["answers"]
    assert answers["wordy"]["x_umpire"]["check"] == "failed"
    assert answers["plain"]["x_umpire"]["check"] in ("agreed", "disagreed")

    questions["noul"] = NOUL  # which only the second model answers
    again = tiny.ask({"model": "embed+t5", "state": "card", "questions": questions})["answers"]
    assert again["wordy"] == answers["wordy"]


@pytest.mark.parametrize("pair", ["embed+t5", "t5+embed"])
def test_an_embedding_model_sits_out_a_noul(tiny, pair):
    answer = answer_of(tiny, pair, STATES[0], NOUL)
    assert (answer["check"], list(views(answer))) == ("skipped", ["t5"])
    assert answer["noul"] == answer_of(tiny, "t5", STATES[0], NOUL)["noul"]


def test_it_checks_nothing_if_calibration_taught_it_nothing(tmp_path):
    pair = f"{tiny_embed()}+{tiny_t5()}"
    desk = Desk(tmp_path, pair, {"q": NOUL})
    desk.calibrate([{"state": f"card {i // 2}", "labels": {"q": i % 2 == 0}} for i in range(40)])
    answer = ask(pair, request_to("", "card", NOUL), "--calibration", desk.file)["answers"]["q"]
    assert answer["x_umpire"]["check"] == "skipped"


def test_alone_it_says_why_it_cannot_answer(tiny):
    message = refusal_of(tiny, request_to("embed", STATES[0], NOUL), "api_usage_error")
    assert '"q"' in message and "umpire calibrate" in message


def test_when_the_only_model_with_an_opinion_fails_there_is_no_answer(tiny):
    refusal(tiny.post("/v1/systemone", request_to("embed+b", {"b": "fail"}, NOUL)), 502)


@pytest.mark.parametrize(
    ("state", "terms", "asked", "check"),
    [
        (DISAGREE, {}, ["a"], "skipped"),
        ({"a": [6, 4], "b": [99, 1]}, {}, ["a", "b"], "agreed"),
        ({"a": [6, 4], "b": [1, 99]}, {}, ["a", "b"], "disagreed"),
        (AGREE, {"min_confidence": 0.9}, ["a", "b"], "agreed"),
    ],
)
def test_a_cascade_asks_again_only_when_unsure(tiny, remote, state, terms, asked, check):
    remote.models_asked()
    answer = answer_of(tiny, "cascade", state, TWO, **terms)
    assert (remote.models_asked(), answer["check"]) == (asked, check)
    if len(asked) == 2:
        assert answer == answer_of(tiny, "a+b", state, TWO, **{"min_confidence": 0.5} | terms)


@pytest.mark.parametrize("second", ["t5", "gliner", "chat"])
def test_a_cascade_pays_only_for_its_unsure_questions(tiny, second):
    def tokens(model, **thresholds):
        questions = {k: TWO | {"x_umpire": {"min_confidence": x}} for k, x in thresholds.items()}
        return tiny.ask({"model": model, "state": "card", "questions": questions})["usage"]

    both = tokens(f"cascade-to-{second}", sure=0, unsure=1)["input_tokens"]
    first = tokens("laya", sure=0, unsure=1)["input_tokens"]
    assert both == first + tokens(second, unsure=1)["input_tokens"]


def test_a_calibration_vouches_only_for_answers_that_its_model_had_a_part_in(tmp_path, remote):
    """Forty rows cannot bound the error at 1%, so the fitted model is never sure."""
    desk = Desk(tmp_path, tiny_t5(), {"q": TWO})
    rows = [{"state": f"card {i}", "labels": {"q": f"n{i % 2}"}} for i in range(40)]
    desk.calibrate(rows, "--max-error", 0.01)
    cascade = {"models": ["a", "t5"], "mode": "cascade", "calibrations": [desk.file]}
    config = write_config(
        models={"a": remote.model("a"), "t5": {"source": tiny_t5()}},
        profiles={"strict": cascade, "lenient": cascade | {"allow_reasons": ["uncalibrated"]}},
    )
    with serve("--config", config, "--threads", 1) as daemon:
        strict, lenient = (answer_of(daemon, m, AGREE, TWO) for m in ["strict", "lenient"])
    assert "no_threshold" in strict["reasons"] and "uncalibrated" not in strict["reasons"]
    assert list(views(strict)) == ["a", "t5"] and strict["calibration"] != "none"
    assert (lenient["check"], lenient["calibration"]) == ("skipped", "none")


def test_check_types(tiny, remote):
    remote.models_asked()
    assert answer_of(tiny, "choices-only", DISAGREE, score_of(2))["check"] == "skipped"
    assert remote.models_asked() == ["a"]
    assert answer_of(tiny, "choices-only", DISAGREE, TWO)["check"] == "disagreed"


def test_allow_reasons_waives_only_those(tiny):
    answer = answer_of(tiny, "lenient", DISAGREE, TWO)
    assert (answer["verdict"], answer["check"]) == ("confident", "disagreed")
    unsure = answer_of(tiny, "lenient", {"a": [6, 4], "b": [4, 6]}, TWO)
    assert unsure["reasons"] == ["low_confidence"]


def test_refuse_on_reaches_a_client_that_sees_no_verdict(tiny):
    assert answer_of(tiny, "refusing", AGREE, TWO, min_confidence=1)["verdict"] == "review"
    for state, reason in [(DISAGREE, "disagreement"), (AGREE | {"b": "fail"}, "check_failed")]:
        assert reason in refusal_of(tiny, request_to("refusing", state, TWO), "answer_refused")


def test_a_pair_of_profiles_keeps_the_stricter_terms(tiny):
    assert answer_of(tiny, "b+strict", AGREE, TWO)["min_confidence"] == 0.8
    assert "truncated" in answer_of(tiny, "cutting+t5", prose(900), TWO)["reasons"]


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        ("a+a", "cannot check itself"),
        ("laya+cutting", "cannot check itself"),
        ("jev-latest+laya", "cannot check itself"),
        ("cascade+laya", "a pair already"),
        ("a+b+laya", "Unknown model"),
        ("a+", "Unknown model"),
        (".", "Unknown model"),
    ],
)
def test_names_that_make_no_pair(tiny, model, cause):
    assert cause in refusal_of(tiny, request_to(model, AGREE, TWO), "api_usage_error")


def fingerprint(model, *flags):
    return ask(model, request_to("", "card", TWO), *flags)["x_umpire"]["fingerprint"]


def test_the_fingerprint_follows_all_that_moves_an_answer(tmp_path):
    renamed = ("--map-label", "old=new")

    def configured(**entry):
        config = write_config(models={"m": {"source": tiny_embed(), **entry}})
        return fingerprint("m", "--config", config, "--precision", "f32")

    desk = Desk(tmp_path, tiny_embed(), only("desk"))
    desk.calibrate(make_rows(30), "--precision", "f32")
    plain = configured()
    prints = [
        plain,
        configured(source=write_embed(tmp_path / "other", "xlm-roberta")),
        configured(settings={"state_prefix": "query: "}),
        configured(temperatures={"choice": 2}),
        fingerprint(tiny_embed(), "--precision", "int16"),
        fingerprint(tiny_embed(), "--precision", "f32", "--calibration", desk.file),
        fingerprint(tiny_embed(), "--precision", "f32", "--calibration", desk.file, *renamed),
        fingerprint(tiny_embed(), "--precision", "f32", "--min-confidence", 1),
        fingerprint(tiny_embed(), "--precision", "f32", "--long-state", "cut"),
        fingerprint(f"{tiny_embed()}+{tiny_t5()}", "--precision", "f32"),
        fingerprint(f"{tiny_t5()}+{tiny_embed()}", "--precision", "f32"),
    ]
    assert len(set(prints)) == len(prints)

    copy = shutil.copytree(tiny_embed(), tmp_path / "copy")
    assert fingerprint(copy, "--precision", "f32", "--threads", 3) == plain
