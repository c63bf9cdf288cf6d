import pytest
from pytest import approx
from support.asking import NOUL, answer_of, request_to, score_of, with_terms
from support.checkpoints.embed import tiny_embed
from support.daemon import serve
from support.labelled import QUESTIONS, Desk, make_rows, only
from support.program import ask
from support.samples import choice_of

TWO = choice_of(2)
LOW = ["low_confidence"]


@pytest.mark.parametrize(
    ("question", "script", "confidence"),
    [
        (TWO, [76, 24], 0.52),
        (TWO, [74, 26], 0.48),
        (choice_of(4), [64, 12, 12, 12], 0.52),
        (choice_of(4), [61, 13, 13, 13], 0.48),
        (score_of(3), [16, 68, 16], 0.52),
        (score_of(3), [80, 0, 20], 0.4),
    ],
)
def test_min_confidence_is_held_to_jevs_confidence(tiny, question, script, confidence):
    answer = answer_of(tiny, "a", {"a": script}, question, min_confidence=0.5)
    assert answer["confidence"] == approx(confidence, abs=1e-5)
    assert answer["reasons"] == (LOW if confidence < 0.5 else [])
    assert answer["min_confidence"] == 0.5
    assert "check" not in answer and "models" not in answer


@pytest.mark.parametrize(
    ("kind", "criteria", "is_unclear"),
    [
        ("choice", {"billing": "refunds"}, True),
        ("choice", {"billing": None, "billing ": "refunds"}, True),
        ("choice", {"lost card": None, "other": None, "\u200blost \u00a0card": None}, True),
        ("choice", {"billing": None, " ": None}, True),
        ("choice", {"billing": None, "": "none of these"}, False),
        ("choice", {"now here": None, "nowhere": None, "Nowhere": None}, False),
        ("score", ["good"], True),
        ("score", ["bad", "good", "good\n"], True),
        ("score", ["bad", " "], True),
        ("noul", {"true": "\t"}, True),
        ("noul", {"true": "it is spam"}, False),
    ],
)
def test_a_question_that_cannot_be_answered_is_never_confident(tiny, kind, criteria, is_unclear):
    question = {"type": kind, "instructions": " ", "criteria": criteria}
    answer = answer_of(tiny, "laya", "my card", question, min_confidence=0)
    assert answer["reasons"] == ["unclear_question"] * is_unclear


@pytest.mark.parametrize(
    ("terms", "confident", "unsure"),
    [
        ({"min_confidence": 0.5}, [0, 0.24, 0.76, 1], [0.26, 0.5, 0.74]),
        ({"min_confidence": 0.9}, [0.04, 0.96], [0.06, 0.94]),
        ({"yes_above": 0.9, "no_below": 0.02}, [0.01, 0.91], [0.03, 0.89]),
        ({"yes_above": 0.6}, [0.61], [0.59]),
        ({"no_below": 0.4}, [0.39], [0.41]),
        ({"yes_above": 0.6, "min_confidence": 0.8}, [0.91], [0.7]),
        ({"yes_above": 0.95, "min_confidence": 0.1}, [0.4, 0.96], [0.9]),
    ],
)
def test_a_noul_has_a_threshold_for_each_side(tiny, terms, confident, unsure):
    for p in confident + unsure:
        for answer in [
            answer_of(tiny, "a", {"a": p}, with_terms(NOUL, **terms)),
            answer_of(tiny, "a", {"a": p}, NOUL, **terms),
        ]:
            assert answer["noul"] == approx(p, abs=1e-6)
            assert answer["reasons"] == (LOW if p in unsure else []), p


@pytest.mark.parametrize(
    ("question", "script", "terms"),
    [
        (TWO, [1, 0], {}),
        (score_of(3), [0, 0, 1], {"yes_above": 0.5}),
        (NOUL, 1, {"no_below": 0.5}),
        (NOUL, 0, {"yes_above": 0.5}),
    ],
)
def test_with_no_threshold_for_it_even_a_sure_answer_needs_review(tiny, question, script, terms):
    answer = answer_of(tiny, "a", {"a": script}, question, **terms)
    assert answer["reasons"] == ["uncalibrated"] and "min_confidence" not in answer
    assert "umpire calibrate" in answer["advice"] and "min_confidence" in answer["advice"]


def test_a_threshold_that_is_met_exactly_passes(tiny):
    assert answer_of(tiny, "a", {"a": [3, 1]}, TWO, min_confidence=0.5)["reasons"] == []
    assert answer_of(tiny, "a", {"a": [1, 1]}, TWO, min_confidence=0)["reasons"] == []
    for p in [0.51, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99]:
        assert answer_of(tiny, "a", {"a": p}, NOUL, yes_above=p)["reasons"] == [], p
        low = round(1 - p, 2)
        assert answer_of(tiny, "a", {"a": low}, NOUL, no_below=low)["reasons"] == [], low
        least = round(2 * p - 1, 2)
        assert answer_of(tiny, "a", {"a": [p, low]}, TWO, min_confidence=least)["reasons"] == [], p


def test_the_strictest_level_holds(config):
    """The server has 0.6, and the profile `strict` 0.8."""
    with serve("a", "strict", "--config", config, "--min-confidence", 0.6) as daemon:
        for model, in_request, in_question, applied in [
            ("a", None, None, 0.6),
            ("a", 0.1, 0.2, 0.6),
            ("a", 0.75, 0.65, 0.75),
            ("a", 0.65, 0.75, 0.75),
            ("strict", None, None, 0.8),
            ("strict", 0.1, 0.1, 0.8),
            ("strict", None, 0.9, 0.9),
        ]:
            question = with_terms(TWO, min_confidence=in_question)
            answer = answer_of(daemon, model, {"a": [85, 15]}, question, min_confidence=in_request)
            assert answer["min_confidence"] == applied
            assert answer["reasons"] == (LOW if applied > 0.7 else [])

        answer = answer_of(daemon, "strict", {"a": 0.05}, NOUL, no_below=0.1)
        assert (answer["no_below"], answer["reasons"]) == (0.02, LOW)


def test_a_temperature_softens_only_its_type(tiny):
    choice = answer_of(tiny, "cool", {"a": [9, 1]}, TWO)
    score = answer_of(tiny, "cool", {"a": [9, 1]}, score_of(2))
    assert (choice["probabilities"]["n0"], choice["calibration"]) == (approx(0.75), "default")
    assert (score["probabilities"]["0"], score["calibration"]) == (approx(0.9), "none")


def reasons(daemon, model, state, question=TWO, **terms):
    """Those that no confidence would lift."""
    return answer_of(daemon, model, state, question, min_confidence=0, **terms)["reasons"]


CHINESE = "我的卡被重复扣款了两次，请尽快退款。"


@pytest.mark.parametrize(
    ("state", "supported"),
    [
        (CHINESE, False),
        ("С моей карты дважды списали деньги, верните их.", False),
        ("تم خصم المبلغ مرتين من بطاقتي", False),
        ("Ich möchte mein Geld zurück, das Paket ist nicht angekommen.", False),
        ({"from": "customer", "text": CHINESE}, False),
        ("My card was charged twice, and 王伟 from billing never wrote back.", True),
        ("Thanks, that fixed it 😀👍", True),
        ("The café in São Paulo charged me €12 twice.", True),
        ({"主题": "My card was charged twice."}, True),
    ],
)
def test_another_language_needs_review_but_a_name_or_an_emoji_does_not(tiny, state, supported):
    for model in ["laya", "gliner"]:  # the second lists no languages, and so is taken for English
        assert ("unsupported_language" not in reasons(tiny, model, state)) == supported
    assert "unsupported_language" not in reasons(tiny, "t5", state)


def test_a_models_own_languages_count(tiny):
    assert "unsupported_language" not in reasons(tiny, "embed", CHINESE)
    assert "unsupported_language" in reasons(tiny, "embed+laya", CHINESE)


def test_the_question_must_be_legible_too(tiny):
    question = {"type": "choice", "criteria": {"账单问题": None, "技术故障": None}}
    assert reasons(tiny, "laya", "My card was charged twice.", question) == ["unsupported_language"]


@pytest.mark.parametrize(("hint", "listed"), [("en", True), ("en-GB", True), ("de", False)])
def test_a_language_hint(tiny, hint, listed):
    found = reasons(tiny, "laya", "Die Karte", language=hint)
    assert found == ([] if listed else ["unsupported_language"])


@pytest.mark.parametrize("state", ["", " \n\t\u00a0\u200b", {}, [], {"text": "", "to": [None]}])
def test_an_empty_state(tiny, state):
    assert reasons(tiny, "laya", state) == ["empty_state"]


def test_numbers_are_a_state(tiny):
    assert reasons(tiny, "laya", {"files": 0}) == []


def test_unknown_tokens(tiny):
    assert reasons(tiny, "t5", "{ a } < b { c }") == ["unknown_tokens"]
    assert reasons(tiny, "t5", CHINESE) == ["unknown_tokens"]
    assert reasons(tiny, "t5", "Thanks, that fixed it 😀") == ["unknown_tokens"]
    assert reasons(tiny, "t5", "Thanks, that fixed it { and the card works") == []


def test_a_models_own_reason_is_passed_on(tiny):
    assert reasons(tiny, "a", {"a": [9, 1], "reasons": ["off_format"]}) == ["off_format"]


def test_a_calibration_fails_closed(tmp_path):
    """Forty rows cannot bound the error at 1%."""
    desk = Desk(tmp_path, tiny_embed(), only("desk"))
    desk.calibrate(make_rows(40), "--max-error", 0.01)
    request = request_to("", "refund the invoice", QUESTIONS["desk"], min_confidence=0)
    request["questions"]["other"] = TWO
    answers = ask(tiny_embed(), request, "--calibration", desk.file)["answers"]
    assert answers["q"]["x_umpire"]["reasons"] == ["no_threshold"]
    assert answers["other"]["x_umpire"]["reasons"] == ["uncalibrated"]
