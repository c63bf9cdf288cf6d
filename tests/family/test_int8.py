"""int8's promise, on trained weights. bench/precision.py measures it on labelled sets."""

import numpy as np
import pytest
from support.checkpoints.laya import write_laya_base
from support.families import served
from support.llama_cpp import SMOLLM2
from support.sources import hub_folder, scratch

pytestmark = pytest.mark.full

OPENINGS = ["Hello, ", "This is the third time that I write: ", "Quick question. "]
MATTERS = [
    "my card was charged twice for the March invoice.",
    "the export fails with error 504 since Tuesday.",
    "what would forty more seats cost us?",
    "my parcel has not come, and the tracking page is blank.",
    "I cannot log in after changing my password.",
]
QUESTIONS = {
    "desk": {"type": "choice", "criteria": dict.fromkeys(["billing", "technical", "sales"])},
    "angry": {"type": "noul", "instructions": "Is the customer angry?"},
}
REQUESTS = [{"state": a + b, "questions": QUESTIONS} for a in OPENINGS for b in MATTERS]


def laya_base():
    folder = scratch("laya-base")
    write_laya_base(folder)
    return folder


MODELS = {
    "laya-base": laya_base,
    "flan-t5-base": lambda: hub_folder("google/flan-t5-base"),
    "smollm2": lambda: hub_folder(SMOLLM2),
}


@pytest.mark.parametrize("name", MODELS)
def test_probabilities_move_by_at_most_two_points_on_average(record_property, name):
    folder = MODELS[name]()
    exact, rounded = (served(folder, REQUESTS, precision) for precision in ("f32", "int8"))
    moved = [
        np.abs(np.subtract(a[question], b[question])).max()
        for a, b in zip(exact, rounded, strict=True)
        for question in QUESTIONS
    ]
    record_property("int8", np.mean(moved))
    assert 0 < np.mean(moved) <= 0.02
