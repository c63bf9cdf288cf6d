"""What the prompts of T5 and chat models must achieve on real weights, with no calibration."""

import json

import pytest
from support.families import serving
from support.llama_cpp import SMOLLM2
from support.sources import hub_folder, reference

pytestmark = pytest.mark.full

PRAISE = "Thank you so much, the support was wonderful and the product works perfectly."
COMPLAINT = "This is the worst service I have ever had. Nothing works and nobody answers."
# Instructions, the criteria for true and false, and model-labelled texts that are true and false.
NOULS = [
    ("Is the customer happy?", "the customer is satisfied", "the customer is dissatisfied",
     PRAISE, COMPLAINT),
    ("Is this a complaint?", "the customer complains", "the customer does not complain",
     COMPLAINT, PRAISE),
    ("Does the customer want a refund?", "asks for money back", "does not ask for money back",
     "I want a refund.", "I do not want a refund."),
    ("Does the customer ask to cancel?", "wants to cancel", "wants to keep it",
     "Please cancel my subscription.", "Please do not cancel my subscription."),
]  # fmt: skip


@pytest.fixture(scope="module")
def t5():
    with serving(hub_folder("google/flan-t5-base"), "--no-cache", "--timeout", 600) as daemon:
        yield daemon


def accuracy_on_tickets(daemon, count):
    questions = json.loads(reference("data/tickets/questions.json").read_text())
    rows = map(json.loads, reference("data/tickets/dev.jsonl").read_text().splitlines()[:count])
    right = 0
    for row in rows:
        answer = daemon.ask({"state": row["state"], "questions": questions})["answers"]["queue"]
        right += answer["choice"] == row["labels"]["queue"]
    return right / count


@pytest.mark.parametrize(("instructions", "true", "false", "yes", "no"), NOULS)
def test_flan_t5s_nouls_follow_the_text(t5, instructions, true, false, yes, no):
    bare = {"type": "noul", "instructions": instructions}
    described = {"type": "noul", "criteria": {"true": true, "false": false}}
    questions = {"bare": bare, "described": described, "both": bare | described}
    for state, holds in [(yes, True), (no, False)]:
        answers = t5.ask({"state": state, "questions": questions})["answers"]
        assert {name: a["noul"] > 0.5 for name, a in answers.items()} == dict.fromkeys(
            answers, holds
        )


def test_flan_t5_routes_tickets(t5):
    assert accuracy_on_tickets(t5, 80) >= 0.70


def test_smollm2_routes_tickets():
    with serving(hub_folder(SMOLLM2), "--no-cache", "--timeout", 600) as daemon:
        assert accuracy_on_tickets(daemon, 60) >= 0.60
