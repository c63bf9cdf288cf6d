"""What eval concludes, in its JSON and in the terminal."""

import json

import pytest
from support.asking import NOUL
from support.checkpoints.embed import tiny_embed
from support.checkpoints.t5 import tiny_t5
from support.labelled import QUESTIONS, Desk, make_rows, only
from support.samples import choice_of

YES, NO, UNSURE = {"a": 0.99}, {"a": 0.01}, {"a": 0.6}
SURE = ["--min-confidence", 0.8]


def figures(output, model=0):
    return json.loads(output)["models"][model]["questions"]["q"]


@pytest.mark.parametrize(
    ("groups", "result", "why", "warnings"),
    [
        ([(15, True, YES), (14, False, NO)], "ready", "0 of those 29 wrong", []),  # as calibrate
        ([(14, True, YES), (14, False, NO)], "not_proven", "may be luck", []),
        ([(5, True, YES), (5, False, NO), (10, True, UNSURE)], "not_proven", "about 60 ", []),
        ([(4, True, YES), (4, False, NO), (1, False, YES)], "not_proven", "may be chance", []),
        ([(9, True, YES), (6, False, NO), (6, False, YES)], "not_ready", "limit of 10%.", []),
        ([(40, False, NO)], "not_proven", "the same label", ["no_better_than_guessing"]),
        (
            [(2, True, UNSURE), (1, False, UNSURE)],
            "not_ready",
            "below the threshold",
            ["no_better_than_guessing"],
        ),
        (
            [(70, False, NO), (2, True, NO)],  # few mistakes, and of no use
            "not_ready",
            "Of the 2 rows labelled yes, it confidently gives the opposite on 2",
            ["misses", "no_better_than_guessing"],
        ),
    ],
)
def test_readiness(evaluate, groups, result, why, warnings):
    found = figures(evaluate(NOUL, groups, *SURE, "--json"))
    assert (found["readiness"]["result"], found["readiness"]["warnings"]) == (result, warnings)
    assert why in found["readiness"]["why"]


def test_the_terminal_opens_with_readiness_and_gives_the_threshold(evaluate):
    groups = [(1, True, YES), (1, False, NO), (1, True, UNSURE)]
    printed = evaluate(NOUL, groups, *SURE)
    assert printed.splitlines()[3].startswith("  Not proven  It answers 67% on its own")
    assert "at least 90% for a yes, and at most 10% for a no" in printed
    assert "low_confidence 1: the confidence is below the threshold" in printed

    found = figures(evaluate({**NOUL, "x_umpire": {"no_below": 0.02}}, groups, *SURE, "--json"))
    assert found["thresholds"] == {"yes_above": 0.9, "no_below": 0.02}


def test_levels_have_their_own_words(evaluate):
    stars = {"type": "score", "criteria": ["1", "2", "3", "4", "5"]}
    printed = evaluate(stars, [(1, "5", {"a": [9, 1, 1, 1, 1]})])
    assert "1 × 5 taken for 1" in printed and "line 1: 5 taken for 1" in printed


@pytest.mark.parametrize(
    ("only_a", "only_b", "is_clear"), [(7, 1, False), (9, 1, True), (0, 0, False)]
)
def test_a_lead_is_clear_only_by_mcnemars_test(evaluate, only_a, only_b, is_clear):
    """Its two-sided p is 18/256 for 7 against 1, and 22/1024 for 9."""
    right, wrong = [3, 1], [1, 3]
    groups = [
        (only_a, "n0", {"a": right, "b": wrong}),
        (only_b, "n0", {"a": wrong, "b": right}),
        (3, "n0", {"a": right, "b": right}),
    ]
    assert figures(evaluate(choice_of(2), groups, "-m", "b", "--json"), 1)["behind"] == {
        "model": "a",
        "clearly": is_clear,
        "only_it_right": only_a,
        "only_this_right": only_b,
    }
    assert ("Too close to a to call" in evaluate(choice_of(2), groups, "-m", "b")) != is_clear


def test_a_mistake_is_listed_once_with_its_row_in_the_spreadsheet(tmp_path):
    desk = Desk(tmp_path, tiny_t5(), only("urgent"))
    head = 'An export\n"the\nid",text,urgent\n'
    rows = '1,"one\ntwo\nthree",{0}\n\n2,late,{0}\n3,late,{0}\n4,late,{0}\n5,"a\nb",{0}\n'
    places = set()
    for label in ("yes", "no"):
        found = desk.eval(desk.write("a.csv", head + rows.format(label)))["urgent"]
        places |= {(m["line"], m["row"], m["copies"]) for m in found["worst_mistakes"]}
    assert places == {(4, 3, 0), (8, 5, 2), (11, 8, 0)}


def test_a_question_that_one_model_cannot_answer_is_left_out_for_it_alone(tmp_path):
    desk, rows = Desk(tmp_path, tiny_embed(), QUESTIONS), make_rows(4)
    for questions, answered in [(QUESTIONS, ["desk", "mood"]), (only("urgent"), [])]:
        done = desk.run("eval", rows, "-m", tiny_t5(), "--json", questions=questions)
        embed, t5 = json.loads(done.stdout)["models"]
        assert (list(embed["questions"]), embed["questions_refused"]) == (answered, ["urgent"])
        assert list(t5["questions"]) == list(questions)
        assert "cannot tell yes from no" in done.stderr
    assert "cannot tell yes from no" in desk.fails("eval", rows, questions=only("urgent"))


def test_a_calibration_is_held_to_its_own_targets_on_rows_that_it_has_not_seen(tmp_path):
    desk, rows = Desk(tmp_path, tiny_embed(), only("urgent")), make_rows(300)
    desk.calibrate(rows[:200], "--max-error", 0.2, "--max-miss", 0.25)
    own, new = (
        desk.eval(part, "--calibration", desk.file)["urgent"]["readiness"]
        for part in (rows[:200], rows[200:])
    )
    assert (own["result"], own["warnings"]) == ("not_proven", ["fitted_rows"])
    assert (new["result"], new["warnings"]) == ("ready", [])
    assert "limit of 20%" in new["why"] and "limit of 25%" in new["why"]


def test_a_mistake_on_a_raw_mail_is_shown_decoded(tmp_path):
    raw = "From: a@example.com\nSubject: Box\nContent-Type: text/html\n"
    raw += "Content-Transfer-Encoding: base64\n\nPHA+bGF0ZTwvcD4="
    rows = [{"text": raw, "desk": label} for label in ("billing", "shipping")]
    desk, page = Desk(tmp_path, tiny_embed(), only("desk")), tmp_path / "report.html"
    printed = desk.run("eval", rows, "--text-format", "email", "--html", page).stdout
    assert "Box late" in printed and "Box\nlate" in page.read_text()
    assert "example.com" not in printed + page.read_text()
