#!/usr/bin/env python3
"""Fits the built-in moderation questions' thresholds on half of a set, and judges them on the rest.

    umpire batch -m moderation --questions moderation DATA/moderation/dev.jsonl -o answers.jsonl
    bench/moderation.py answers.jsonl

It prints how each category fares on the other half, then the catalogue's "question_thresholds".
"""

import hashlib
import json
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from accuracy import print_header, print_row
from thresholds import ABOUT_THRESHOLDS, CATALOGUE, measured_with

MOST_MISSED = 0.05  # of the true cases, allowed
MOST_FALSE_ALARMS = 0.01  # of the other rows, blocked
NO_STEPS = [0.5, 0.3, 0.2, 0.1, 0.05, 0.03, 0.02, 0.01, 0.005]  # each list has the loosest first
YES_STEPS = [0.9, 0.95, 0.97, 0.98, 0.99, 0.995, 0.999, 0.9999]


@dataclass
class Case:
    p: float
    label: bool
    was_read: bool  # it has no reason for review but a threshold


def allowed(cases: list[Case], no_below: float) -> int:
    return sum(case.was_read and case.p <= no_below for case in cases)


def blocked(cases: list[Case], yes_above: float) -> int:
    return sum(case.was_read and case.p >= yes_above for case in cases)


def halves(rows: list[dict[str, Any]], name: str, label: bool) -> tuple[list[Case], list[Case]]:
    """The rows with one label, dealt in turn in the order of a hash of their text."""
    mine = [row for row in rows if row["labels"].get(name) is label]
    mine.sort(key=lambda row: hashlib.sha256(row["state"].encode()).digest())
    answers = [row["answers"][name] for row in mine]
    cases = [
        Case(a["noul"], label, set(a["x_umpire"]["reasons"]) <= ABOUT_THRESHOLDS) for a in answers
    ]
    return cases[::2], cases[1::2]


def fit(true: list[Case], false: list[Case]) -> dict[str, float]:
    return {
        "yes_above": next(
            t for t in YES_STEPS if blocked(false, t) <= MOST_FALSE_ALARMS * len(false)
        ),
        "no_below": next(t for t in NO_STEPS if allowed(true, t) <= MOST_MISSED * len(true)),
    }


def auroc(true: list[Case], false: list[Case]) -> float:
    wins = sum((t.p > f.p) + (t.p == f.p) / 2 for t in true for f in false)
    return wins / len(true) / len(false)


def outcomes(cases: list[Case], yes_above: float, no_below: float) -> str:
    allow, block = allowed(cases, no_below), blocked(cases, yes_above)
    return f"{allow} / {len(cases) - allow - block} / {block}"


def main() -> None:
    rows = [json.loads(line) for line in Path(sys.argv[1]).read_text("utf-8").splitlines()]
    profile = CATALOGUE["profiles"]["moderation"]
    listed: dict[str, dict[str, object]] = {}
    print_header("Category", "AUROC", "True: allow / review / block", "False: the same")
    for name, question in CATALOGUE["questions"]["moderation"].items():
        (true, other_true), (false, other_false) = (
            halves(rows, name, True),
            halves(rows, name, False),
        )
        found = fit(true, false)
        judged = [outcomes(cases, **found) for cases in (other_true, other_false)]
        print_row(f"`{name}`", f"{auroc(other_true, other_false):.2f}", *judged)

        pair = profile["by_type"]["noul"]
        who = "+".join((pair if name in pair["ids"] else profile)["models"])
        held_for = {
            "instructions": question["instructions"],
            "measured_with": measured_with(who, "noul"),
        }
        listed.setdefault(who, {})[name] = found | held_for
    print(json.dumps(listed, indent=2))


if __name__ == "__main__":
    main()
