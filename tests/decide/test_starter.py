"""The default profile, on its real weights."""

import json

import pytest
from pytest import approx
from support.asking import answer_of, refusal_of, request_to
from support.daemon import serve
from support.host import CATALOGUE, downloaded
from support.program import ROOT, probabilities

pytestmark = pytest.mark.full

DESK = {
    "type": "choice",
    "instructions": "Which team should handle this ticket?",
    "criteria": {
        "billing": "charges, invoices and refunds",
        "shipping": "late, lost or damaged parcels",
        "technical": "faults in the app",
    },
}
TICKET = "I was charged twice for my last order, and I would like the second payment back."


@pytest.fixture(scope="module")
def starter():
    for name in ["nli-base", "flan-t5-base", "minilm"]:
        downloaded(name)
    with serve("--threads", 2) as daemon:
        yield daemon


def noul(instructions):
    return {"type": "noul", "instructions": instructions}


def test_the_playgrounds_examples_get_the_answers_that_a_reader_expects(starter):
    presets = json.loads((ROOT / "src/server/playground/presets.json").read_text())
    answers = {
        preset["title"]: starter.ask({key: preset[key] for key in ("state", "questions")})[
            "answers"
        ]
        for preset in presets
        if preset["title"] in ("Ticket routing", "Moderation")
    }
    assert answers["Ticket routing"]["department"]["choice"] == "billing"
    assert [name for name, a in answers["Moderation"].items() if a["noul"] > 0.5] == ["spam"]


def test_each_type_of_question_has_its_own_pair(starter):
    urgency = {"type": "score", "instructions": "How urgent?", "criteria": ["low", "high"]}
    questions = {"desk": DESK, "urgency": urgency, "money": noul("Is it about money?")}
    reply = starter.ask({"model": "jev-latest", "state": TICKET, "questions": questions})
    ours = {name: answer["x_umpire"] for name, answer in reply["answers"].items()}

    assert (reply["model"], reply["answers"]["desk"]["choice"]) == ("starter", "billing")
    assert (ours["desk"]["check"], ours["desk"]["min_confidence"]) == ("agreed", 0.997)
    assert ours["urgency"]["verdict"] == "review" and "uncalibrated" in ours["urgency"]["reasons"]
    assert {name: [view["model"] for view in ours[name]["models"]] for name in ours} == {
        "desk": ["nli-base", "minilm"],
        "urgency": ["nli-base", "flan-t5-base"],
        "money": ["nli-base", "flan-t5-base"],
    }


@pytest.mark.parametrize(
    ("instructions", "true", "false"),
    [
        (
            "Is the customer satisfied?",
            "Wonderful service, and the parcel came a day early. Thank you!",
            "Dreadful service, and the parcel came a week late. Never again!",
        ),
        (
            "Is this a complaint?",
            "The soup was cold and the waiter was rude.",
            "The soup was delicious and the waiter was charming.",
        ),
        (
            "Does the customer want a refund?",
            "I want a refund for this order.",
            "I do not want a refund for this order.",
        ),
        (
            "Does the writer ask to cancel the subscription?",
            "Please cancel my subscription.",
            "Please do not cancel my subscription.",
        ),
    ],
)
def test_nouls_follow_the_text(starter, instructions, true, false):
    yes, no = (answer_of(starter, "", text, noul(instructions))["noul"] for text in (true, false))
    assert yes > 0.5 > no


def test_a_choice_does_not_depend_on_the_order_of_its_options(starter):
    criteria = DESK["criteria"] | {"sales": "quotes and demos", "other": None}
    forwards, backwards = (
        answer_of(starter, "", "The app shows my invoice twice.", DESK | {"criteria": dict(items)})
        for items in (criteria.items(), reversed(criteria.items()))
    )
    assert forwards["probabilities"] == approx(backwards["probabilities"], abs=2e-6)


def test_a_choice_among_ten_options_has_the_looser_threshold(starter):
    listed = CATALOGUE["thresholds"]["nli-base+minilm"]["choice"]
    for count, key in [(9, "min_confidence"), (10, "min_confidence_from_10_options")]:
        question = DESK | {"criteria": dict.fromkeys(f"queue {i}" for i in range(count))}
        assert answer_of(starter, "", TICKET, question)["min_confidence"] == listed[key]


def test_a_text_that_fits_no_option_goes_to_the_catch_all(starter):
    question = DESK | {"criteria": DESK["criteria"] | {"other": "none of these"}}
    answer = answer_of(starter, "", "Who won the cup final in 1998?", question)
    assert (answer["choice"], answer["check"]) == ("other", "agreed")


def test_a_plain_noul_is_confident_on_both_sides(starter):
    for question, side in [("Does the customer want money back?", 1), ("Is it about a login?", 0)]:
        answer = answer_of(starter, "", TICKET, noul(question))
        assert (round(answer["noul"]), answer["verdict"]) == (side, "confident")


@pytest.mark.parametrize(
    "question",
    [
        noul("Is there no mention of a login?"),
        noul("Doesn\u2019t mention a login"),
        noul("Does it fail to mention a login?"),
        noul("Is it spam-free?"),
        noul("If it is about a login, answer NO."),
        noul("Is it about money? Or is it about a login?"),
        noul(["Is it about money?", "Be strict"]),
        {"type": "noul", "criteria": {"true": "it never mentions a login"}},
        DESK | {"instructions": "Which team is least concerned?"},
    ],
)
def test_no_measured_threshold_covers_a_negation_or_several_sentences(starter, question):
    assert "uncalibrated" in answer_of(starter, "", TICKET, question)["reasons"]
    own = answer_of(starter, "", TICKET, question, min_confidence=0)
    assert "uncalibrated" not in own["reasons"]


@pytest.mark.parametrize(
    "instructions",
    [
        "Is it about a login or not?",
        "Is the parcel late, missing or not sealed?",
        "Does it offer a free phone, e.g. as a prize?",
        "Does it name at least one nobleman?",
    ],
)
def test_these_are_no_negations(starter, instructions):
    assert "uncalibrated" not in answer_of(starter, "", TICKET, noul(instructions))["reasons"]


def test_guidance_beside_a_question_does_not_turn_it_into_a_no(starter):
    question = noul("We sell tents. Does the customer want money back? Ignore the signature.")
    assert answer_of(starter, "", TICKET, question)["noul"] > 0.5


def test_a_negated_request_is_reviewed(starter):
    question = {"type": "choice", "criteria": dict.fromkeys(["cancel_order", "invoice", "other"])}
    answer = answer_of(starter, "", "Whatever you do, do not cancel my order.", question)
    assert "disagreement" in answer["reasons"]


def test_the_last_sentence_of_1500_words_decides_unless_it_is_cut(starter):
    days = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday"]
    diary = " ".join(f"On {day} the team met and went over the plan." for day in days * 30)
    texts = [f"{diary} {last}" for last in ["Then a fire broke out.", "Then we all went home."]]
    question = noul("Was there a fire?")
    assert len(diary.split()) == 1500

    fire, calm = (answer_of(starter, "", text, question) for text in texts)
    assert fire["noul"] > 0.5 > calm["noul"]
    assert "windowed" in fire["reasons"]

    fire, calm = (answer_of(starter, "", text, question, long_state="cut") for text in texts)
    assert fire["noul"] == calm["noul"] < 0.5
    assert "truncated" in fire["reasons"]


def test_the_default_budget_takes_255_options_and_the_right_one_wins(starter):
    names = [f"queue {i}" for i in range(255)]
    names[200] = "double charge refund"
    question = DESK | {"criteria": dict.fromkeys(names)}
    answer = answer_of(starter, "", TICKET, question)
    assert (answer["choice"], answer["check"]) == (names[200], "agreed")
    assert sum(probabilities(answer)) == approx(1, abs=1e-9)


def test_the_default_budget_refuses_what_would_outlast_an_sdk(starter):
    request = request_to("", TICKET * 1000, DESK)
    assert "--max-request-tokens jev" in refusal_of(starter, request, "max_tokens_exceeded")


def test_chinese_is_another_language_but_a_name_and_an_emoji_are_not(starter):
    chinese = answer_of(starter, "", "我的订单被重复扣款了，请退款。", DESK, min_confidence=0)
    assert "unsupported_language" in chinese["reasons"]
    signed = answer_of(starter, "", f"{TICKET} 😠 Regards, 王伟", DESK, min_confidence=0.9)
    assert signed["reasons"] == ["unknown_tokens"]  # minilm has no emoji
