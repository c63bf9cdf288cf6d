"""What a fit learns from a state's text: its words, its length, and whether it is familiar."""

import json
import math
import random

import jsonschema
import pytest
from support.checkpoints.embed import tiny_embed
from support.labelled import DESKS, FILLER, QUESTIONS, SCHEMA, Desk, make_rows, only

LETTERS = "abcdefghijklmnopqrstuvwxyz"
YES_NO = only("urgent")
WINDOW = 130  # words, which are more than the tiny model reads at once


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path, tiny_embed(), only("desk"))


def reasons(row, key="desk"):
    return set(row["answers"][key]["x_umpire"]["reasons"])


def words_of(desk):
    return json.loads(desk.file.read_text())["questions"][0]["words"]


def reports(count, seed):
    """The same words are in both fields, and only those of the title count."""
    draw, rows = random.Random(seed), []
    for _ in range(count):
        label, other = draw.choices(list(DESKS), k=2)
        title, body = ([draw.choice(DESKS[d]), *draw.choices(FILLER, k=4)] for d in (label, other))
        state = {"title": " ".join(title), "notes": [{"body": " ".join(body)}]}
        rows.append({"state": state, "labels": {"desk": label}})
    return rows


def test_words_count_by_their_field(desk):
    result = desk.calibrate(reports(250, 0))["desk"]
    jsonschema.validate(json.loads(desk.file.read_text()), SCHEMA)
    assert result["models"][0]["words"]
    assert words_of(desk)["fields"] == [{"path": ["title"]}, {"path": ["notes", "body"]}]
    assert desk.eval(reports(100, 1), "--calibration", desk.file)["desk"]["accuracy"] > 0.97


def test_a_long_field_is_not_drowned_by_a_short_one(desk):
    """A body's many words each say a little, and a title's few are noise."""
    draw = random.Random(0)
    words = ["".join(draw.choices(LETTERS, k=6)) for _ in range(300)]

    def row(urgent):
        body = draw.choices(words, [1 + 0.8 * (i % 2 == urgent) for i in range(300)], k=40)
        state = {"title": " ".join(draw.choices(words[:100], k=2)), "body": " ".join(body)}
        return {"state": state, "labels": {"urgent": urgent}}

    desk.questions = YES_NO
    desk.calibrate([row(i % 2 == 0) for i in range(300)])
    unseen = [row(i % 2 == 0) for i in range(300)]
    loss = desk.eval(unseen, "--calibration", desk.file)["urgent"]["log_loss"]
    assert loss < 0.24  # 0.29 with each field's inputs as they come


@pytest.mark.parametrize(("places", "most"), [(range(7), 1), ([3, 0, 5, 1, 6, 2, 4], 1.2)])
def test_a_score_s_levels_learn_from_their_neighbours_only_if_they_are_alike(desk, places, most):
    """Levels that each learn alone get a log loss of 1.09 in order, and of 1.17 jumbled."""
    draw = random.Random(0)
    words = ["".join(draw.choices(LETTERS, k=6)) for _ in range(70)]

    def row(level):
        near = [math.exp(-((i / 10 - 0.45 - places[level]) ** 2) / 4) for i in range(70)]
        return {"state": " ".join(draw.choices(words, near, k=12)), "labels": {"size": level}}

    levels = [f"size {n}" for n in range(7)]
    desk.questions = {"size": {"type": "score", "instructions": "How big?", "criteria": levels}}
    desk.calibrate([row(i % 7) for i in range(84)])
    unseen = [row(i % 7) for i in range(280)]
    assert desk.eval(unseen, "--calibration", desk.file)["size"]["log_loss"] < most


def test_pairs_count_and_so_do_scripts_without_spaces(desk):
    draw = random.Random(0)

    def row(urgent):
        around = ["".join(draw.choices("天气很好我们去公园", k=4)) for _ in range(2)]
        return {"state": ("上海" if urgent else "海上").join(around), "labels": {"urgent": urgent}}

    desk.questions = YES_NO
    desk.calibrate([row(i % 2 == 0) for i in range(120)])
    unseen = [row(i % 2 == 0) for i in range(40)]
    assert desk.eval(unseen, "--calibration", desk.file)["urgent"]["accuracy"] == 1


def test_a_rare_word_and_a_long_number_leave_no_trace(desk):
    def terms(secret, times):
        rows = make_rows(100)
        rows[:times] = [
            {**row, "state": {"text": row["state"], "x": secret}} for row in rows[:times]
        ]
        rows[times:] = [{**row, "state": {"text": row["state"], "x": ""}} for row in rows[times:]]
        desk.calibrate(rows, "--force")
        assert secret not in desk.file.read_text()
        return words_of(desk)["terms"]

    assert terms("zanzibar", 4) == terms("timbuktu", 4)
    assert terms("zanzibar", 5) != terms("timbuktu", 5)
    assert terms("4111111111111111", 50) == terms("5500005555555559", 50)


def long_rows(count, seed, first, last, key="desk"):
    """Each fills several windows. Its label decides its `first` or `last` words, or both."""
    draw, rows = random.Random(seed), []
    for _ in range(count):
        label = draw.choice(list(DESKS)) if key == "desk" else draw.random() < 0.5
        telling = DESKS[label] if key == "desk" else ["quick"] if label else FILLER
        start, end = (draw.choices(telling if it else FILLER, k=12) for it in (first, last))
        words = start + draw.choices(FILLER, k=WINDOW) + end
        rows.append({"state": " ".join(words), "labels": {key: label}})
    return rows


def test_only_the_start_is_read_if_the_rest_does_not_help(desk):
    result = desk.calibrate(long_rows(100, 0, first=True, last=False))["desk"]
    assert result["long_states"] == {"rows": 100, "read": "start", "combine": None}
    unseen = long_rows(20, 1, first=True, last=False)
    answered = desk.batch(unseen, "--calibration", desk.file)
    found = [row["answers"]["desk"]["x_umpire"] for row in answered]
    assert all(x["windows"] == 1 and x["tokens_dropped"] > 0 for x in found)
    assert sum(x["verdict"] == "confident" for x in found) >= 17
    assert desk.eval(unseen, "--calibration", desk.file)["desk"]["accuracy"] == 1


def test_what_comes_late_in_a_text_is_learnt(desk):
    desk.calibrate(long_rows(100, 0, first=False, last=True))
    found = desk.eval(long_rows(30, 1, first=False, last=True), "--calibration", desk.file)["desk"]
    assert found["accuracy"] == 1 and found["coverage"] > 0.8


def test_all_is_read_if_only_the_model_can_tell_what_comes_late(desk):
    """Signs are no words."""
    draw, signs = random.Random(0), dict(zip(DESKS, ".,:", strict=True))
    labels = draw.choices(list(DESKS), k=100)
    states = [" ".join(draw.choices(FILLER, k=WINDOW) + [signs[label]] * 60) for label in labels]
    rows = [{"state": s, "labels": {"desk": x}} for s, x in zip(states, labels, strict=True)]
    assert desk.calibrate(rows[:80])["desk"]["long_states"]["read"] == "all"
    found = desk.eval(rows[80:], "--calibration", desk.file)["desk"]
    assert found["accuracy"] == 1 and "windowed" not in found["reasons"]


def test_a_noul_reads_all_unless_that_does_harm(desk):
    desk.questions = YES_NO
    result = desk.calibrate(long_rows(100, 0, False, True, "urgent"))["urgent"]
    assert result["long_states"]["read"] == "all"
    answered = desk.batch(long_rows(20, 1, False, True, "urgent"), "--calibration", desk.file)
    assert all(row["answers"]["urgent"]["x_umpire"]["windows"] > 1 for row in answered)
    assert sum(not reasons(row, "urgent") for row in answered) >= 17


@pytest.mark.full
def test_a_head_finds_the_one_window_that_makes_a_yes(desk):
    """A mean would lose it among the others, and signs are no words."""
    draw, rows = random.Random(0), []
    for i in range(160):
        words = draw.choices(FILLER, k=WINDOW * draw.choice([1, 2, 8]))
        at = draw.randrange(len(words))
        words[at:at] = ["."] * 12 * (i % 2)
        rows.append({"state": " ".join(words), "labels": {"urgent": i % 2 == 1}})
    desk.questions = YES_NO
    assert desk.calibrate(rows[:100])["urgent"]["long_states"]["combine"] == "any"
    content = json.loads(desk.file.read_text())
    jsonschema.validate(content, SCHEMA)
    assert content["questions"][0]["views"][0]["by_window"]
    assert desk.eval(rows[100:], "--calibration", desk.file)["urgent"]["accuracy"] > 0.95


@pytest.mark.parametrize(("setting", "read"), [("windows", "all"), ("cut", "start")])
def test_the_user_can_say_how_much_is_read(desk, setting, read):
    result = desk.calibrate(long_rows(30, 0, True, False), "--long-state", setting)["desk"]
    assert result["long_states"]["read"] == read


@pytest.mark.parametrize(("setting", "read"), [("windows", "all"), ("cut", "start")])
def test_so_can_the_questions_file(desk, setting, read):
    asked = {"state": "", "questions": YES_NO, "x_umpire": {"long_state": setting}}
    result = desk.calibrate(long_rows(30, 0, True, False, "urgent"), questions=asked)["urgent"]
    assert (result["long_states"]["read"], result["long_states"]["rows"]) == (read, 30)


def test_a_fit_on_short_rows_does_not_vouch_for_a_long_one(desk):
    desk.calibrate(make_rows(100) + long_rows(3, 0, True, True))
    (answered,) = desk.batch(long_rows(1, 1, True, True), "--calibration", desk.file)
    assert "windowed" in reasons(answered)


def test_a_foreign_text_is_unfamiliar_and_a_usual_one_is_not(desk):
    draw = random.Random(0)
    desk.calibrate(make_rows(200))
    usual = desk.batch(make_rows(200, seed=1), "--calibration", desk.file)
    assert sum("unfamiliar" in reasons(row) for row in usual) <= 6

    def foreign():
        return " ".join(["refund", *("".join(draw.choices(LETTERS, k=4)) for _ in range(6))])

    answered = desk.batch([{"state": foreign()} for _ in range(20)], "--calibration", desk.file)
    assert all("unfamiliar" in reasons(row) for row in answered)


def test_rows_are_cleaned_as_requests_will_be(desk):
    def as_html(rows):
        hidden = "<div style='display:none'>refund invoice charge</div>"
        return [
            {**r, "state": f"<html><body><p>{r['state']}</p>{hidden}</body></html>"} for r in rows
        ]

    desk.calibrate(as_html(make_rows(100)))
    assert json.loads(desk.file.read_text())["text_format"] == "auto"
    found = desk.eval(make_rows(50, seed=1), "--calibration", desk.file)["desk"]
    assert found["accuracy"] > 0.9 and found["coverage"] > 0.8
    desk.calibrate(make_rows(100), "--text-format", "plain", "--force", questions=QUESTIONS)
    assert json.loads(desk.file.read_text())["text_format"] == "plain"
