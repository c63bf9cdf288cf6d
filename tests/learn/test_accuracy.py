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
