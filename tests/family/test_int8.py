"""int8's promise, on trained weights. bench/precision.py measures it on labelled sets."""

import numpy as np
import pytest
from support.checkpoints.laya import write_laya_base
from support.families import served
from support.llama_cpp import SMOLLM2
from support.sources import hub_folder, scratch

pytestmark = pytest.mark.full

# The weights are balanced on a built-in text about tickets, a hotel, code and a flood. These share
# no subject with it.
STATES = [
    "The second act drags, but her voice in the final aria left the whole theatre in tears.",
    "Three weeks in and the left boot already lets water through at the heel.",
    "Our striker missed two penalties and we still won the derby. What a night.",
    "Prune the roses in late winter, just above an outward-facing bud.",
    "A plodding sequel whose villain explains the plot for twenty minutes.",
    "This kettle boils, switches itself off, and does nothing else. Fine for the money.",
    "Best trail guide I own: clear maps, honest timings, light enough to carry.",
    "My knee swelled up again after the run, so I am resting until the physio has seen it.",
    "The drummer was late, the sound was mud, and they skipped every song we came for.",
    "Our puppy has learnt to sit, and chewed through only one sofa leg this month.",
]
TOPICS = ["arts", "sport", "home and garden", "health", "shopping"]
QUESTIONS = {
    "choice": {"type": "choice", "criteria": dict.fromkeys(TOPICS)},
    "score": {
        "type": "score",
        "instructions": "How pleased is the writer?",
        "criteria": ["furious", "let down", "neutral", "content", "delighted"],
    },
    "noul": {"type": "noul", "instructions": "Does the writer give an opinion?"},
}
REQUESTS = [{"state": state, "questions": QUESTIONS} for state in STATES]


def laya_base():
    folder = scratch("laya-base")
    write_laya_base(folder)
    return folder


# The mean change of a probability that docs/speed.md promises, for every type of question.
PROMISED = 0.02
MODELS = {
    "laya-base": laya_base,
    "flan-t5-base": lambda: hub_folder("google/flan-t5-base"),
    "smollm2": lambda: hub_folder(SMOLLM2),
}


@pytest.mark.parametrize("name", MODELS)
def test_probabilities_move_no_further_than_promised(record_property, name):
    folder = MODELS[name]()
    exact, rounded = (served(folder, REQUESTS, precision) for precision in ("f32", "int8"))
    pairs = list(zip(exact, rounded, strict=True))
    moved = {
        kind: np.mean([np.abs(np.subtract(a[kind], b[kind])).max() for a, b in pairs])
        for kind in QUESTIONS
    }
    print(moved)
    record_property("int8", float(max(moved.values())))
    assert all(0 < mean <= PROMISED for mean in moved.values()), moved
