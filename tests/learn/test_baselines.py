"""A noul's fit beside chance and the state's own numbers, and judged on later rows."""

import random

from support.checkpoints.embed import tiny_embed
from support.labelled import Desk, only


def rows_of(sizes_and_labels):
    return [
        {"state": {"lines": size, "tag": f"t{number}"}, "labels": {"urgent": label}}
        for number, (size, label) in enumerate(sizes_and_labels)
    ]


def calibrate(tmp_path, rows, *flags):
    desk = Desk(tmp_path, tiny_embed(), only("urgent"))
    summary = desk.run("calibrate", rows, "--force", "-o", desk.file, *flags).stdout
    answers = desk.batch(rows[:20], "--calibration", desk.file)
    return summary, [row["answers"]["urgent"]["x_umpire"]["reasons"] for row in answers]


def test_a_no_to_everything_is_not_confident_just_because_true_cases_are_rare(tmp_path):
    draw = random.Random(0)
    labels = draw.sample([True] * 12 + [False] * 288, 300)
    rows = rows_of((draw.randrange(100), label) for label in labels)
    summary, reasons = calibrate(tmp_path, rows, "--max-error", 0.1)
    assert "of which 12 are true, the fit is not clearly better than chance" in summary
    assert all("no_threshold" in each for each in reasons)


def test_later_rows_show_that_a_rule_has_stopped_holding(tmp_path):
    draw = random.Random(0)
    sizes = [draw.randrange(100) for _ in range(200)]
    rows = rows_of((size, size > 60) for size in sizes)
    summary, reasons = calibrate(tmp_path, rows, "--holdout-last", 0.3, "--max-error", 0.2)
    assert "fitted on 140 rows, judged on 60 later ones" in summary
    assert "lines alone has AUROC 1.000" in summary and [] in reasons

    rows = rows_of((size, (size > 60) == (number < 140)) for number, size in enumerate(sizes))
    summary, reasons = calibrate(tmp_path, rows, "--holdout-last", 0.3, "--max-error", 0.2)
    assert "not clearly better than chance" in summary and [] not in reasons
