"""What calibration must reach on public data, on rows that it has not seen."""

import json

import pytest
from support.labelled import Desk
from support.sources import hub_folder, reference

pytestmark = pytest.mark.full


@pytest.mark.parametrize(
    ("name", "flags", "floors", "ceilings"),
    [
        ("tickets", ["--max-error", "0.05"], {"accuracy": 0.95, "coverage": 0.9}, {"ece": 0.04}),
        ("banking77", ["--max-error", "0.1"], {"accuracy": 0.76, "coverage": 0.45}, {}),
        ("merge-risk", [], {"auroc": 0.8}, {}),
    ],
)
def test_minilm(tmp_path, name, flags, floors, ceilings):
    questions = json.loads(reference(f"data/{name}/questions.json").read_text())
    desk = Desk(tmp_path, hub_folder("sentence-transformers/all-MiniLM-L6-v2"), questions)
    (result,) = desk.calibrate(reference(f"data/{name}/dev.jsonl"), *flags).values()
    assert all(result["after"][figure] >= floor for figure, floor in floors.items())
    assert all(result["after"][figure] <= ceiling for figure, ceiling in ceilings.items())


def test_issues_are_learnt_and_tickets_are_not_taken_for_them(tmp_path):
    questions = json.loads(reference("data/issues/questions.json").read_text())
    desk = Desk(tmp_path, hub_folder("sentence-transformers/all-MiniLM-L6-v2"), questions)
    (result,) = desk.calibrate(reference("data/issues/dev.jsonl")).values()
    assert result["after"]["accuracy"] >= 0.77 and result["after"]["coverage"] >= 0.35

    lines = reference("data/tickets/dev.jsonl").read_text().splitlines()[:200]
    texts = [json.loads(line)["state"] for line in lines]
    rows = [{"state": {"project": "facebook/react", "title": t, "body": t}} for t in texts]
    answers = [row["answers"]["kind"] for row in desk.batch(rows, "--calibration", desk.file)]
    assert sum(a["x_umpire"]["verdict"] == "confident" for a in answers) < 0.15 * len(rows)
