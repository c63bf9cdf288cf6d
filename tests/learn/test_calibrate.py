import hashlib
import json
import random
import stat

import jsonschema
import pytest
from support.checkpoints.chat import tiny_chat
from support.checkpoints.embed import tiny_embed
from support.checkpoints.t5 import tiny_t5
from support.labelled import DESKS, FILLER, QUESTIONS, SCHEMA, Desk, make_rows, only
from support.program import ask, probabilities

ROWS = make_rows(400)
FITTED, UNSEEN = ROWS[:300], ROWS[300:]


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path, tiny_embed(), only("desk"))


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    """Its calibration file is shared, and must not be changed."""
    desk = Desk(tmp_path_factory.mktemp("fitted"), tiny_embed(), QUESTIONS)
    desk.report = desk.calibrate(FITTED, "--max-error", "0.1")
    return desk


def answer_to(desk, question, *flags, state="late parcel again"):
    request = {"state": state, "questions": {"any id": question}}
    return ask(desk.model, request, "--calibration", desk.file, *flags)["answers"]["any id"]


def test_unseen_rows_get_what_was_promised(fitted):
    found = fitted.eval(UNSEEN, "--calibration", fitted.file)
    jsonschema.validate(json.loads(fitted.file.read_text()), SCHEMA)
    for key, result in fitted.report.items():
        assert result["after"]["log_loss"] < result["before"]["log_loss"]
        assert found[key]["accuracy"] >= result["after"]["accuracy_interval"][0] - 0.05
        assert found[key]["rows_fitted_on"] == 0
    for key in "desk", "urgent":
        assert found[key]["coverage"] > 0.7
        assert found[key]["confident_error"] <= 0.1


def test_eval_warns_of_rows_that_were_fitted_on(fitted):
    shouted = [{**row, "state": row["state"].upper()} for row in FITTED[:7]]
    done = fitted.run("eval", shouted + UNSEEN[:3], "--calibration", fitted.file)
    assert "fitted on 7 of these 10 rows" in done.stderr


def test_the_file_does_not_tell_which_texts_were_fitted_on(desk, monkeypatch):
    monkeypatch.setenv("UMPIRE_CACHE", str(desk.folder / "own"))
    rows, use = FITTED[:20], ["--calibration", desk.file]
    desk.calibrate(rows)
    assert not any(mark(row) in desk.file.read_text() for row in rows)
    (kept,) = (desk.folder / "own/fitted-rows").iterdir()
    assert stat.S_IMODE(kept.stat().st_mode) == 0o600
    assert desk.eval(rows[:1], *use)["desk"]["rows_fitted_on"] == 1

    kept.write_bytes(kept.read_bytes()[:-3])
    assert desk.eval(rows[:-1], *use)["desk"]["rows_fitted_on"] == 0

    monkeypatch.setenv("UMPIRE_CACHE", str(desk.folder / "another's"))
    assert desk.eval(rows[:-1], *use)["desk"]["rows_fitted_on"] == 0
    assert desk.eval(rows[::-1], *use)["desk"]["rows_fitted_on"] == 20


def test_a_cache_that_cannot_be_written_does_not_lose_the_fit(desk, monkeypatch):
    monkeypatch.setenv("UMPIRE_CACHE", str(desk.write("a-file", "")))
    done = desk.run("calibrate", FITTED[:20], "-o", desk.file)
    assert "exactly the same" in done.stderr
    assert desk.eval(FITTED[:20], "--calibration", desk.file)["desk"]["rows_fitted_on"] == 20


@pytest.mark.parametrize(
    ("least", "most", "stored"),
    [(1234, 87654, [1000, 90000]), (-0.37, 0.62, [-0.4, 0.7]), (2011, 2038, [2010, 2040])],
)
def test_nor_the_extreme_values_of_a_field(desk, least, most, stored):
    values = [least, *(least + (most - least) * i / 59 for i in range(1, 59)), most]
    rows = [{"state": {"pay": v}, "labels": {"urgent": i >= 30}} for i, v in enumerate(values)]
    desk.calibrate(rows, questions=only("urgent"))
    (field,) = json.loads(desk.file.read_text())["questions"][0]["state_fields"]
    assert [field["least"], field["most"]] == pytest.approx(stored)


def test_the_file_does_not_depend_on_order_repeats_or_threads(fitted, desk):
    rows = FITTED[::-1] + FITTED[:50]
    report = desk.calibrate(rows, "--max-error", "0.1", "--threads", "1", questions=QUESTIONS)
    assert report["desk"]["rows_repeated"] == 50
    assert desk.file.read_text() == fitted.file.read_text()


def test_a_question_is_known_by_its_content(fitted):
    question = QUESTIONS["desk"]
    usual = answer_to(fitted, question)
    turned = answer_to(fitted, {**question, "criteria": dict.fromkeys(reversed(DESKS))})
    assert turned["probabilities"] == usual["probabilities"]
    assert "uncalibrated" not in usual["x_umpire"]["reasons"]
    for change in (
        {"instructions": "Which desk is it?"},
        {"criteria": {**question["criteria"], "billing": "money"}},
        {"criteria": {**question["criteria"], "other": None}},
        {"x_umpire": {"combine": "any"}},
    ):
        assert "uncalibrated" in answer_to(fitted, {**question, **change})["x_umpire"]["reasons"]


def test_a_renamed_option_keeps_its_calibration(fitted):
    renamed = {**QUESTIONS["desk"], "criteria": dict.fromkeys(["billing", "tech_help", "post"])}
    answer = answer_to(fitted, renamed, "--map-label", "shipping=post")
    assert answer["choice"] == "post"
    assert probabilities(answer) == probabilities(answer_to(fitted, QUESTIONS["desk"]))


def test_the_wrong_model_and_two_files_are_refused(fitted, desk):
    use = ["--calibration", fitted.file]
    assert "it was fitted for" in Desk(desk.folder, tiny_t5(), QUESTIONS).fails("eval", ROWS, *use)
    assert "--precision" in desk.fails("eval", ROWS, *use, "--precision", "int8")
    desk.calibrate(UNSEEN)
    assert "both calibrate" in desk.fails("eval", ROWS, *use, "--calibration", desk.file)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda c: c.update(version=3), "needs a newer umpire"),
        (lambda c: c.update(rows_digest="../other"), "64 hex digits"),
        (lambda c: c.pop("format"), "not a calibration file"),
        (lambda c: c["models"][0].update(wording="unknown"), 'the wording "unknown"'),
        (lambda c: c["models"][0].update(variant="other"), "settings"),
        (lambda c: c["questions"].append(c["questions"][0]), "are the same"),
        (lambda c: c["questions"][0].update(treshold=1), '"treshold" is not a known key'),
        (lambda c: c["questions"][0]["views"][0]["bias"].pop(), '"bias" must hold'),
        (lambda c: c["questions"][0]["views"][0]["feature_weights"][1].pop(), "64 numbers"),
        (lambda c: c["questions"][0]["words"]["terms"].reverse(), "rising whole numbers"),
        (lambda c: c["questions"][0]["words"]["rarities"].pop(), '"rarities" must hold'),
        (lambda c: c["questions"][0]["familiar"]["centre"].pop(), '"centre" must hold'),
        (lambda c: c["questions"][0].update(scarce=["other"]), "names of options"),
        (lambda c: c["questions"][2]["options"].reverse(), "out of place"),
    ],
)
def test_a_damaged_file_is_refused(fitted, desk, damage, cause):
    content = json.loads(fitted.file.read_text())
    damage(content)
    desk.file.write_text(json.dumps(content))
    assert cause in desk.fails("eval", UNSEEN, "--calibration", desk.file)


def test_thirty_rows_and_an_option_with_no_label(desk):
    rows = [row for row in ROWS if row["labels"]["desk"] != "shipping"][:30]
    result = desk.calibrate(rows, "--max-error", "0.05")["desk"]
    assert result["after"]["accuracy"] >= result["before"]["accuracy"]
    assert result["thresholds"]["min_confidence"]["value"] is None
    assert result["thresholds"]["min_confidence"]["more_labels"] >= 29
    answer = answer_to(desk, QUESTIONS["desk"])
    assert "no_threshold" in answer["x_umpire"]["reasons"]
    assert answer["probabilities"]["shipping"] > 0.001


def test_too_few_true_cases_for_a_miss_rate(desk):
    flags = ["--max-miss", "0.05", "-o", desk.file]
    message = desk.fails("calibrate", ROWS[:100], *flags, questions=only("urgent"))
    assert "at least 59 true cases" in message
    assert not desk.file.exists()


def test_random_labels_teach_no_confidence(desk):
    draw = random.Random(1)
    rows = [{**row, "labels": {"desk": draw.choice(list(DESKS))}} for row in FITTED]
    result = desk.calibrate(rows, "--max-error", "0.3")["desk"]
    assert result["after"]["log_loss"] <= result["before"]["log_loss"]
    assert result["after"]["confident"] == 0


def test_a_guess_is_not_confident_though_the_average_could_afford_it(desk):
    draw = random.Random(3)
    vague = [" ".join(draw.sample(FILLER, 6)) for _ in range(30)]
    rows = FITTED + [{"state": s, "labels": {"desk": draw.choice(list(DESKS))}} for s in vague]
    result = desk.calibrate(rows, "--max-error", "0.3")["desk"]
    even_odds = (0.5 - 1 / 3) / (1 - 1 / 3)  # as Jev's confidence
    assert result["thresholds"]["min_confidence"]["value"] >= even_odds - 1e-4
    assert 0.9 < result["after"]["coverage"] < 1


def test_a_head_uses_the_numbers_of_a_state(desk):
    draw = random.Random(2)
    sizes = [int(10 ** draw.uniform(0, 4)) for _ in range(160)]
    rows = [
        {"state": {"title": row["state"], "diff": {"lines": size}}, "labels": {"urgent": size > 99}}
        for row, size in zip(ROWS, sizes, strict=False)
    ]
    desk.questions = only("urgent")
    desk.calibrate(rows[:100])
    assert desk.eval(rows[100:], "--calibration", desk.file)["urgent"]["auroc"] > 0.97


def test_held_out_rows_are_not_fitted(desk):
    result = desk.calibrate(FITTED, "--max-error", "0.1", "--holdout", "0.4")["desk"]
    assert (result["rows_fitted"], result["after"]["rows"]) == (180, 120)
    assert json.loads(desk.file.read_text())["notes"]["bound"] == "exact"


@pytest.mark.parametrize("pair", [False, True])
def test_held_out_figures_are_what_the_daemon_then_answers(tmp_path, pair):
    """For a chat model, with its readout; for a pair, with its pool and its disagreements."""
    desk = Desk(tmp_path, f"{tiny_t5()}+{tiny_embed()}" if pair else tiny_chat(), only("desk"))
    rows = ROWS[:120]
    result = desk.calibrate(rows, "--max-error", "0.3", "--holdout", "0.5")["desk"]
    content = json.loads(desk.file.read_text())
    jsonschema.validate(content, SCHEMA)
    held_out = sorted(rows, key=mark)[60:]
    found = desk.eval(held_out, "--calibration", desk.file)["desk"]
    for figure in "accuracy", "log_loss", "confident", "confident_wrong":
        assert found[figure] == pytest.approx(result["after"][figure], abs=1e-4)
    assert pair or result["models"][0]["readout"] in content["models"][0]["readouts"]


def mark(row):
    return hashlib.sha256(row["state"].replace(" ", "").encode()).hexdigest()[:12]
