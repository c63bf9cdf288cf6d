"""What each key of a version 1 calibration means."""

import json
import math
from pathlib import Path

import pytest
from support.checkpoints.embed import tiny_embed
from support.checkpoints.t5 import tiny_t5
from support.labelled import QUESTIONS, Desk, make_rows, only
from support.program import ask, probabilities
from support.sources import hub_folder

STORED = Path(__file__).with_name("version-1")


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    desk = Desk(tmp_path_factory.mktemp("pair"), f"{tiny_t5()}+{tiny_embed()}", only("urgent"))
    desk.calibrate(make_rows(10))
    models = json.loads(desk.file.read_text())["models"]
    for model in models:
        model.pop("files", None)
        del model["wording"]
        model["prompt_version"] = 1
    stored = json.loads((STORED / "invented.json").read_text())
    desk.file.write_text(json.dumps({**stored, "models": models}))
    return desk


def answer_to(desk, question, state):
    request = {"state": state, "questions": {"q": question}}
    return ask(desk.model, request, "--calibration", desk.file)["answers"]["q"]


@pytest.mark.parametrize(
    ("lines", "p", "reason"),
    [(0, 1 / 3, "no_threshold"), (900, 2 / 3, None), ("many", 1 / 2, "uncalibrated")],
)
def test_fields_and_thresholds_mean_what_the_manual_says(pair, lines, p, reason):
    answer = answer_to(pair, QUESTIONS["urgent"], {"size": {"lines": lines}})
    assert answer["noul"] == pytest.approx(p, abs=1e-6)
    assert reason in (answer["x_umpire"]["reasons"] or [None])
    assert answer["x_umpire"]["check"] == "skipped"


def test_so_does_a_pool(pair):
    question = {
        "type": "choice",
        "instructions": {"ask": "Which side?"},
        "criteria": {"right": None, "left": "port"},
        "x_umpire": {"combine": "any"},
    }
    answer = answer_to(pair, question, "late parcel")
    log_odds = 2 * (0.25 * 2 + 0.75 * 1)
    assert answer["probabilities"]["left"] == pytest.approx(1 / (1 + math.exp(log_odds)), abs=1e-6)
    assert answer["x_umpire"]["reasons"] == ["low_confidence"]


def test_a_fitted_state_is_known_by_its_digest(pair):
    rows = [{"state": state, "labels": {"urgent": True}} for state in ("A b c", "abd")]
    assert pair.eval(rows, "--calibration", pair.file)["urgent"]["rows_fitted_on"] == 1


@pytest.mark.full
def test_a_head_on_a_real_model_gives_the_answers_that_it_gave():
    """So the weights' digest, the settings' text and the features are what they were."""
    model = hub_folder("sentence-transformers/all-MiniLM-L6-v2")
    request = {
        "state": "the invoice page gives an error, quick",
        "questions": only("desk", "urgent"),
    }
    flags = ["--calibration", STORED / "minilm.json", "--precision", "f32"]
    desk, urgent = ask(model, request, *flags)["answers"].values()
    assert probabilities(desk) == pytest.approx([0.863861, 0.128062, 0.008077], abs=1e-4)
    assert urgent["noul"] == pytest.approx(0.870209, abs=1e-4)
    assert desk["x_umpire"]["calibration"] == "4a7587f49c9f"
