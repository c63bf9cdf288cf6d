"""Calibrating again: with other rows, another target or an edited question."""

import json
import os
import random
import stat

import pytest
from support.asking import write_config
from support.checkpoints.classifiers import write_classifier
from support.checkpoints.embed import tiny_embed
from support.checkpoints.t5 import tiny_t5
from support.labelled import DESKS, FILLER, QUESTIONS, Desk, make_rows, only
from support.program import ask, probabilities
from support.sources import hub_folder, scratch

ROWS = make_rows(200)


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path, tiny_embed(), only("desk"))


def spoilt(rows, share, seed=0):
    draw = random.Random(seed)
    return [
        {**row, "labels": {"desk": draw.choice(list(DESKS))}} if draw.random() < share else row
        for row in rows
    ]


@pytest.mark.parametrize(
    ("true_cases", "cause"), [(0, 'have one class, "false"'), (3, "only 3 of its 200 rows")]
)
def test_rows_that_teach_nothing_are_refused(desk, true_cases, cause):
    rows = [
        {**row, "labels": {**row["labels"], "urgent": i < true_cases}} for i, row in enumerate(ROWS)
    ]
    message = desk.fails("calibrate", rows, "-o", desk.file, "--force", questions=QUESTIONS)
    assert cause in message and '"urgent"' in message
    assert not desk.file.exists()


def test_with_no_target_the_error_is_a_tenth(desk):
    assert desk.calibrate(ROWS)["desk"]["thresholds"]["min_confidence"]["value"] is not None
    assert json.loads(desk.file.read_text())["notes"]["max_error"] == 0.1


@pytest.mark.parametrize(
    ("rows", "flags", "cause"),
    [
        (ROWS[:20], [], "has no threshold"),
        (ROWS, ["--max-error", "0.001"], "has no threshold"),
        (spoilt(ROWS, 1), [], "has no threshold"),
    ],
)
def test_a_good_file_is_kept(desk, rows, flags, cause):
    desk.calibrate(ROWS)
    good = desk.file.read_text()
    message = desk.fails("calibrate", rows, "-o", desk.file, *flags)
    assert cause in message and "--force" in message
    assert desk.file.read_text() == good
    desk.calibrate(rows, "--force", *flags)
    assert desk.file.read_text() != good


def test_so_it_is_from_one_that_is_worse_on_the_same_rows(desk):
    """Sixty rows are too few to learn so many telling words."""
    draw = random.Random(0)
    telling = {f"{a}{b}{c}": draw.choice(list(DESKS)) for a in "bdg" for b in "aeo" for c in "kmpt"}
    rows = [
        {"state": " ".join([word, *draw.choices(FILLER, k=3)]), "labels": {"desk": telling[word]}}
        for word in draw.choices(list(telling), k=500)
    ]
    desk.calibrate(rows[:400], "--max-error", "0.7")
    desk.questions = {"desk": {**QUESTIONS["desk"], "criteria": dict.fromkeys(reversed(DESKS))}}
    for few in rows[:100], rows[400:]:
        message = desk.fails("calibrate", few, "-o", desk.file, "--max-error", "0.7")
        assert "is worse on the same" in message


def test_so_it_is_from_one_that_lacks_a_question(desk):
    desk.calibrate(ROWS, questions=only("desk", "urgent"))
    good = desk.file.read_text()
    assert 'a fit of "urgent"' in desk.fails("calibrate", ROWS, "-o", desk.file)
    assert desk.file.read_text() == good


def test_a_file_is_replaced_by_its_equal_or_its_better(desk):
    noisy = spoilt(make_rows(400), 0.1)
    for rows, target in (noisy[:200], 0.2), (noisy[:200], 0.2), (noisy, 0.2), (noisy, 0.15):
        desk.calibrate(rows, "--max-error", target)
    assert json.loads(desk.file.read_text())["notes"]["max_error"] == 0.15


@pytest.mark.parametrize("seed", range(4))
def test_more_rows_are_not_promised_to_cure_wrong_labels(desk, seed):
    result = desk.calibrate(spoilt(ROWS, 0.5, seed))["desk"]
    assert result["thresholds"]["min_confidence"] == {"value": None, "more_labels": None}


def test_a_profile_is_calibrated_before_its_file_exists(desk):
    profile = {"models": [str(tiny_embed())], "calibrations": [desk.file.name]}
    config = desk.write("umpire.json", json.dumps({"version": 1, "profiles": {"mine": profile}}))
    desk.model = "mine"
    desk.calibrate(ROWS, "--config", config)
    first = desk.file.read_text()
    assert desk.eval(ROWS[:5], "--config", config)["desk"]["rows_fitted_on"] == 5
    desk.calibrate(ROWS, "--config", config)
    assert desk.file.read_text() == first


def test_a_score_may_have_a_tolerance(desk):
    draw = random.Random(0)
    rows = [
        {**row, "labels": {"mood": 1}} if draw.random() < 0.35 else row for row in make_rows(400)
    ]
    desk.questions = only("mood")
    exact = desk.calibrate(rows[:300], "--max-error", "0.05")["mood"]
    loose = desk.calibrate(rows[:300], "--max-error", "0.05", "--within", "1")["mood"]
    assert exact["after"]["coverage"] < 0.5 and loose["after"]["coverage"] > 0.9
    use = ["--calibration", desk.file]
    assert desk.eval(rows[300:], *use)["mood"]["confident_error"] <= 0.05
    assert desk.eval(rows[300:], *use, "--within", "0")["mood"]["confident_error"] > 0.1
    assert "could be wrong" in desk.fails("calibrate", rows, "--within", "2", "-o", desk.file)


def test_case_spacing_and_punctuation_keep_a_calibration(desk):
    def question(instructions, description, name="tech_help"):
        criteria = {"billing": description, name: None, "shipping": None}
        return {"type": "choice", "instructions": instructions, "criteria": criteria}

    def answer(*wording):
        request = {"state": ROWS[0]["state"], "questions": {"q": question(*wording)}}
        return ask(desk.model, request, "--calibration", desk.file)["answers"]["q"]

    desk.calibrate(ROWS, questions={"desk": question("Which desk?", "over 1.5 euros, C#")})
    usual = answer("Which desk?", "over 1.5 euros, C#")
    edited = answer(" which  DESK", "Over 1.5 euros — c#.", "Tech help")
    assert probabilities(edited) == probabilities(usual)
    assert edited["x_umpire"]["verdict"] == "confident" and "Tech help" in edited["probabilities"]
    for other in "over 15 euros, C#", "over -1.5 euros, C#", "over 1.5 euros, C":
        assert "uncalibrated" in answer("Which desk?", other)["x_umpire"]["reasons"]


def test_an_exact_wording_comes_before_a_loose_one_in_another_file(desk):
    def worded(instructions):
        return {"desk": {**QUESTIONS["desk"], "instructions": instructions}}

    def calibration_of(instructions, *flags):
        request = {"state": "refund", "questions": worded(instructions)}
        return ask(desk.model, request, *flags)["answers"]["desk"]["x_umpire"]["calibration"]

    flags, ids = [], []
    for instructions in "Which desk?", "which desk":
        desk.file = desk.folder / f"{len(ids)}.json"
        desk.calibrate(ROWS[:30], questions=worded(instructions))
        flags += ["--calibration", desk.file]
        ids.append(calibration_of(instructions, *flags[-2:]))
    found = [calibration_of(text, *flags) for text in ("Which desk?", "which desk", "WHICH DESK")]
    assert found[:2] == ids and ids[0] != ids[1] and found[2] in ids


def test_a_real_mismatch_is_logged_once(desk):
    desk.calibrate(ROWS)
    reworded = {"desk": {**QUESTIONS["desk"], "instructions": "Who should take it?"}}
    asked = {**reworded, "mood": QUESTIONS["mood"]}
    done = desk.run("eval", ROWS, "--calibration", desk.file, questions=asked)
    assert done.stderr.count("does not apply") == 1
    assert '"desk" in its instructions' in done.stderr


@pytest.mark.parametrize("labels", [0, 2])
def test_a_scarce_option_has_no_bound(desk, labels):
    rows = [row for row in ROWS if row["labels"]["desk"] != "shipping"]
    rows += [row for row in ROWS if row["labels"]["desk"] == "shipping"][:labels]
    assert desk.calibrate(rows)["desk"]["scarce_options"] == ["shipping"]
    states = [{"state": "shipping"}, *make_rows(50, seed=1)]
    answers = [row["answers"]["desk"] for row in desk.batch(states, "--calibration", desk.file)]
    assert answers[0]["choice"] == "shipping"
    for answer in answers:
        is_a_rival = answer["probabilities"]["shipping"] >= max(probabilities(answer)) / 5
        assert ("no_threshold" in answer["x_umpire"]["reasons"]) == is_a_rival


@pytest.mark.full
def test_a_new_option_is_answered_from_its_description(tmp_path):
    criteria = {**dict.fromkeys(DESKS), "jobs": "applying for a job or an internship"}
    questions = {"desk": {**QUESTIONS["desk"], "criteria": criteria}}
    desk = Desk(tmp_path, hub_folder("sentence-transformers/all-MiniLM-L6-v2"), questions)
    assert desk.calibrate(ROWS)["desk"]["after"]["accuracy"] > 0.95
    states = ["Are you hiring engineers?", "I would like to apply as an intern"]
    for row in desk.batch([{"state": state} for state in states], "--calibration", desk.file):
        assert row["answers"]["desk"]["choice"] == "jobs"
        assert row["answers"]["desk"]["x_umpire"]["verdict"] == "review"


@pytest.fixture
def kept(desk, monkeypatch):
    monkeypatch.setenv("UMPIRE_CACHE", str(desk.folder / "cache"))
    return lambda: sorted((desk.folder / "cache").glob("features/*"))


def test_features_are_kept_privately_and_used_again(desk, kept):
    desk.calibrate(ROWS, "--no-cache")
    fresh = desk.file.read_text()
    assert not kept()
    desk.calibrate(ROWS[:150], "--force")
    (file,) = kept()
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert b"refund" not in file.read_bytes()
    size = file.stat().st_size
    desk.calibrate(ROWS)
    assert desk.file.read_text() == fresh
    assert file.stat().st_size * 150 == size * 200

    written = file.stat().st_ino
    desk.calibrate(ROWS, "--max-error", "0.2")
    assert file.stat().st_ino == written


def test_a_classifier_is_not_given_what_was_kept_for_another_id(desk, kept):
    folder = write_classifier(scratch("classifier"), "bert", ("sad", "calm", "glad"))
    settings = {"questions": {"sad": "sad", "glad": "glad"}}
    config = write_config(models={"m": {"source": folder, "settings": settings}})
    desk.model = "m"

    def fitted(key, *flags):
        rows = [{"state": row["state"], key: row["labels"]["urgent"]} for row in ROWS[:30]]
        asked = {key: QUESTIONS["urgent"]}
        desk.calibrate(rows, "--config", config, "--force", *flags, questions=asked)
        return desk.file.read_text()

    fitted("sad")
    assert kept() and fitted("glad") == fitted("glad", "--no-cache")


def test_damaged_features_are_computed_again(desk, kept):
    desk.calibrate(ROWS)
    fresh, (file,) = desk.file.read_text(), kept()
    whole = file.read_bytes()
    for damaged in whole[:-5], whole[:5000] + b"\xff" * 64 + whole[5064:], b"\xff" * 100:
        file.write_bytes(damaged)
        desk.calibrate(ROWS)
        assert desk.file.read_text() == fresh


def test_features_are_those_of_one_model_and_question_and_do_not_stay_for_ever(desk, kept):
    desk.model = tiny_t5()
    desk.calibrate(ROWS[:30])
    (first,) = kept()
    size = first.stat().st_size
    desk.calibrate(
        ROWS[:30], "--force", questions={"desk": {**QUESTIONS["desk"], "instructions": "Who?"}}
    )
    assert first.stat().st_size == 2 * size
    os.utime(first, (0, 0))
    desk.calibrate(ROWS[:30], "--force", "--precision", "int8")
    assert len(kept()) == 1 and not first.exists()
