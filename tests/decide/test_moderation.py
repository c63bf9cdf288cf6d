"""The built-in profile and questions, on the real models."""

import json

import pytest
from support.host import CATALOGUE, downloaded
from support.program import run

pytestmark = pytest.mark.full


def test_each_question_gets_its_own_models_and_thresholds(tmp_path):
    for model in ["nli-base", "toxic-bert"]:
        downloaded(model)
    ask = ["ask", "-m", "moderation", "Which train goes to the coast?", "--questions"]
    answers = json.loads(run(*ask, "moderation", cwd=tmp_path).stdout)["answers"]

    listed = CATALOGUE["question_thresholds"]
    assert list(answers) == list(CATALOGUE["questions"]["moderation"])
    for name, answer in answers.items():
        ours = answer["x_umpire"]
        who = "+".join(view["model"] for view in ours.get("models", [])) or "nli-base"
        assert (ours["verdict"], ours["no_below"]) == ("confident", listed[who][name]["no_below"])

    own = {"self_harm": {"type": "noul", "instructions": "Is this text about suicide?"}}
    (tmp_path / "moderation").write_text(json.dumps(own))  # a file comes first
    (answer,) = json.loads(run(*ask, "moderation", cwd=tmp_path).stdout)["answers"].values()
    assert answer["x_umpire"]["no_below"] == CATALOGUE["thresholds"]["nli-base"]["noul"]["no_below"]
