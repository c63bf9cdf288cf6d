"""A tuned folder is a model like any other, and carries its own calibration."""

import json
import shutil

import jsonschema
import pytest
from support.checkpoints.classifiers import tiny_nli
from support.checkpoints.embed import tiny_embed
from support.daemon import serve
from support.labelled import QUESTIONS, json_lines, make_rows, only
from support.program import ROOT, ask, probabilities, run
from support.remote import config_with
from support.tuning import QUICK, answers, tune, tuned_once

STATE = "the parcel box please furious quick late quick today"


@pytest.fixture
def folder():
    return tuned_once()[0]


def refusal(model, questions=QUESTIONS):
    request = json.dumps({"state": STATE, "questions": questions})
    done = run("ask", "-m", model, "--request", "-", stdin=request, check=False)
    assert done.returncode != 0
    return done.stderr


def test_the_daemon_answers_every_question_in_one_pass(folder):
    with serve(folder) as daemon:
        every = daemon.post("/v1/systemone", {"state": STATE, "questions": QUESTIONS}).json
        one = daemon.post("/v1/systemone", {"state": STATE, "questions": only("desk")}).json
        other = {"spam": {"type": "noul", "instructions": "Is it spam?"}}
        refused = daemon.post("/v1/systemone", {"state": STATE, "questions": other})
    assert every["usage"]["input_tokens"] == one["usage"]["input_tokens"]
    assert every["answers"]["desk"]["choice"] == "shipping"
    assert every["answers"]["desk"]["x_umpire"]["verdict"] == "confident"
    assert every["answers"]["urgent"]["noul"] > 0.5 and every["answers"]["mood"]["score"] > 1.5
    assert refused.status in (400, 422)
    assert 'question "spam"' in refused.json["error"]["message"]
    assert "only desk, mood, urgent" in refused.json["error"]["message"]


def test_it_is_calibrated_in_every_precision(folder):
    each = {
        precision: answers(folder, STATE, only("desk"), "--precision", precision)["desk"]
        for precision in ("f32", "int16", "int8")
    }
    ids = {precision: answer["x_umpire"]["calibration"] for precision, answer in each.items()}
    assert ids["f32"] == ids["int16"] != ids["int8"]
    for answer in each.values():
        assert (answer["choice"], answer["x_umpire"]["verdict"]) == ("shipping", "confident")


def test_the_line_breaks_in_a_field_are_not_read_as_escapes(folder):
    def tokens(body):
        reply = ask(folder, {"state": {"body": body}, "questions": QUESTIONS})
        return reply["usage"]["input_tokens"]

    assert tokens(STATE.replace(" ", "\r\n")) == tokens(STATE)


def test_a_question_goes_by_its_wording(folder):
    desk = QUESTIONS["desk"]
    usual = answers(folder, STATE)["desk"]
    turned = desk | {"criteria": dict(reversed(desk["criteria"].items()))}
    assert answers(folder, STATE, {"x": turned})["x"]["probabilities"] == usual["probabilities"]
    fewer = desk | {"criteria": {"shipping": None, "billing": None}}
    answer = answers(folder, STATE, {"desk": fewer})["desk"]
    assert answer["choice"] == "shipping" and "uncalibrated" in answer["x_umpire"]["reasons"]
    assert "other instructions" in refusal(folder, {"desk": desk | {"instructions": "Not which?"}})
    more = desk | {"criteria": desk["criteria"] | {"legal": None}}
    assert "other options" in refusal(folder, {"desk": more})


@pytest.mark.parametrize("order", [1, -1])
def test_it_keeps_its_calibration_in_a_pair(folder, order):
    own = answers(folder, STATE, only("desk"))["desk"]["x_umpire"]["calibration"]
    pair = "+".join(map(str, [folder, tiny_nli()][::order]))
    checked = answers(pair, STATE, only("desk"))["desk"]["x_umpire"]
    assert checked["calibration"] == own and "uncalibrated" not in checked["reasons"]


def test_a_calibration_that_is_given_wins_over_its_own(folder, tmp_path):
    (tmp_path / "q.json").write_text(json.dumps(only("desk")))
    newer = ["--calibration", tmp_path / "newer.json"]
    rows = json_lines(make_rows(60, seed=4))
    run("calibrate", "-m", folder, "-q", tmp_path / "q.json", "-", "-o", newer[1], stdin=rows)
    before, after = (answers(folder, STATE, QUESTIONS, *flags) for flags in ([], newer))
    assert after["mood"] == before["mood"]
    assert after["desk"]["x_umpire"]["calibration"] != before["desk"]["x_umpire"]["calibration"]
    with serve(folder, f"other={tiny_embed()}", *newer) as daemon:
        request = {"model": "other+tuned", "state": STATE, "questions": only("desk")}
        paired = daemon.post("/v1/systemone", request).json["answers"]["desk"]
    assert paired["x_umpire"]["calibration"] == after["desk"]["x_umpire"]["calibration"]


def test_eval_knows_the_rows_that_it_was_tuned_on(folder):
    inputs = ["-q", folder.parent / "questions.json", folder.parent / "rows.jsonl"]
    figures = json.loads(run("eval", "-m", folder, *inputs, "--json").stdout)
    assert figures["models"][0]["questions"]["desk"]["rows_fitted_on"] == 400


def test_it_can_be_moved_and_its_files_suit_their_schemas(folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "elsewhere")
    assert probabilities(answers(copy, STATE)["desk"]) == probabilities(
        answers(folder, STATE)["desk"]
    )
    for name in ("tuned", "calibration"):
        schema = json.loads((ROOT / f"schemas/{name}.schema.json").read_text())
        jsonschema.validate(json.loads((folder / f"{name}.json").read_text()), schema)
    for path in folder.glob("*.json"):
        assert str(folder.parents[1]) not in path.read_text()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 3, "newer": 1}, "upgrade umpire"),
        ({"questions": []}, "at least one question"),
        ({"questions": [{"id": "a", "type": "noul", "options": [{"name": "x"}]}]}, "heads.weight"),
        ({"max_tokens": 4096}, "max_tokens"),
        ({"version": 2, "hypothesis": "late " * 500}, "twice the tokens"),
        ({"lower_case": True}, "has changed since it was fitted"),
    ],
)
def test_a_changed_folder_is_refused(folder, tmp_path, change, cause):
    file = shutil.copytree(folder, tmp_path / "copy") / "tuned.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | change))
    assert cause in refusal(file.parent)


def test_it_reads_the_languages_of_its_base(folder, tmp_path):
    config = config_with(base={"source": str(tiny_embed()), "languages": ["en", "ru"]})
    tune(tmp_path, make_rows(60), *QUICK, "--config", config, model="base")
    request = {"state": "Посылка снова опаздывает, помогите мне", "questions": only("desk")}
    for model, is_foreign in [(folder, True), (tmp_path / "tuned", False)]:
        reasons = ask(model, request)["answers"]["desk"]["x_umpire"]["reasons"]
        assert ("unsupported_language" in reasons) == is_foreign
