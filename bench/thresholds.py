#!/usr/bin/env python3
"""Fits the catalogue's thresholds: those that make an answer confident without a calibration.

    bench/thresholds.py DATA --models starter minilm --keep answers

DATA is as for bench/accuracy.py. For each model or pair that answers, and each type of question,
this finds the thresholds that pass the most answers while every set stays within the error. It
prints how each set fares with them and with those of the other sets alone, then the catalogue's
"thresholds". A type with only one set gets none, since nothing shows that it would carry over.
"""

import hashlib
import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from statistics import mean
from typing import Any

from accuracy import ROOT, Answer, common_arguments, prepared, print_header, print_row

MAX_ERROR = 0.1
LEAST_PASSED = 30  # over all sets; fewer show nothing
MANY_OPTIONS = 10
# None passes an answer that itself states a chance of error above MAX_ERROR.
STEPS = [*(n / 100 for n in range(90, 100)), 0.993, 0.995, 0.997, 0.999]
ABOUT_THRESHOLDS = {"low_confidence", "uncalibrated"}
CATALOGUE = json.loads((ROOT / "models/catalogue.json").read_text("utf-8"))

Threshold = dict[str, float]


@dataclass
class Outcome:
    """An answer, as a threshold sees it."""

    p: list[float]
    right: bool
    held_back: bool  # for a reason that no threshold changes

    @classmethod
    def of(cls, p: list[float], label: int, reasons: set[str]) -> "Outcome":
        return cls(p, p.index(max(p)) == label, bool(reasons - ABOUT_THRESHOLDS))

    def passes(self, threshold: Threshold) -> bool:
        if self.held_back:
            return False
        if "min_confidence" in threshold:
            count = len(self.p)
            return (count * max(self.p) - 1) / (count - 1) >= threshold["min_confidence"]
        return not threshold.get("no_below", -1) < self.p[1] < threshold.get("yes_above", 2)


Sets = dict[str, list[Outcome]]


def tally(outcomes: Sequence[Outcome], threshold: Threshold) -> tuple[int, int]:
    """How many pass, and how many of those are wrong."""
    passed = [outcome for outcome in outcomes if outcome.passes(threshold)]
    return len(passed), sum(not outcome.right for outcome in passed)


def is_safe(sets: Sets, threshold: Threshold) -> bool:
    """The margin is two standard errors of a set's count of wrong answers."""
    return all(
        wrong + 2 * math.sqrt(wrong) <= MAX_ERROR * passed
        for passed, wrong in (tally(outcomes, threshold) for outcomes in sets.values())
    )


def candidates(kind: str, sets: Sets) -> Iterator[Threshold]:
    """Strictest first. A side of a noul must have passed enough answers by itself."""

    def shown(key: str, values: list[float]) -> list[Threshold]:
        everything = [outcome for outcomes in sets.values() for outcome in outcomes]
        return [{key: v} for v in values if tally(everything, {key: v})[0] >= LEAST_PASSED]

    if kind == "choice":
        yield from shown("min_confidence", STEPS[::-1])
    elif kind == "noul":
        yeses = shown("yes_above", STEPS[::-1])
        noes = shown("no_below", [round(1 - step, 3) for step in STEPS[::-1]])
        yield from (yes | no for yes, no in product([{}, *yeses], [{}, *noes]))


def fit(kind: str, sets: Sets) -> Threshold:
    """Each set's share that passes counts the same. Empty if none is safe."""
    return max(
        (threshold for threshold in candidates(kind, sets) if is_safe(sets, threshold)),
        key=lambda t: mean(tally(outcomes, t)[0] / len(outcomes) for outcomes in sets.values()),
        default={},
    )


def own_answers(model: str, answer: Answer, shortlist: int) -> Iterator[tuple[str, Outcome]]:
    """Under the name of who gave it. A pair's answer also holds one from each of its models,
    unless that one read only a shortlist."""
    reasons = set(answer.notes["reasons"])
    views = answer.notes.get("models", [])
    yield "+".join(v["model"] for v in views) or model, Outcome.of(answer.p, answer.label, reasons)
    for index, view in enumerate(views if len(views) > 1 else []):
        if index > 0 or not shortlist or len(answer.p) <= shortlist:
            p = list(view["probabilities"].values())
            yield view["model"], Outcome.of(p, answer.label, reasons - {"disagreement"})


def measured_with(who: str, kind: str) -> str:
    """A digest of the data that moves these models' probabilities for this type of question."""
    parts = []
    for name in who.split("+"):
        entry = CATALOGUE["models"][name]
        path = ROOT / f"models/wordings/{entry['family']}.json"
        file = json.loads(path.read_text("utf-8")) if path.exists() else None
        wording = file and file["wordings"][file["default"]]
        temperature = entry.get("temperatures", {}).get(kind)
        parts.append([entry["sha256"], entry.get("settings"), temperature, wording])
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


def described(outcomes: Sequence[Outcome], threshold: Threshold) -> list[str]:
    passed, wrong = tally(outcomes, threshold)
    return [f"{passed / len(outcomes):.0%}", f"{wrong} of {passed}" if passed else ""]


def report(name: str, kind: str, sets: Sets, threshold: Threshold) -> None:
    for left_out, outcomes in sets.items():
        others = fit(kind, {key: value for key, value in sets.items() if key != left_out})
        print_row(
            *(name, left_out, len(outcomes), *described(outcomes, threshold)),
            *(", ".join(map(str, others.values())) or "none", *described(outcomes, others)),
        )


def fit_many_options(who: str, sets: Sets) -> Threshold:
    """A second threshold for a choice, from the sets with many options alone."""
    many = {name: outcomes for name, outcomes in sets.items() if len(outcomes[0].p) >= MANY_OPTIONS}
    threshold = fit("choice", many) if len(many) > 1 else {}
    if threshold:
        report(f"{who}, many options", "choice", many, threshold)
    return {f"{key}_from_{MANY_OPTIONS}_options": value for key, value in threshold.items()}


def pair_settings(model: str, kind: str) -> dict[str, Any]:
    """What a profile sets for its pair. A threshold holds only for these."""
    pair = CATALOGUE["profiles"].get(model, {}).get("by_type", {}).get(kind, {})
    return {key: value for key, value in pair.items() if key != "models"}


def main() -> None:
    args = common_arguments(__doc__).parse_args()
    found: dict[tuple[str, str], Sets] = {}
    settings: dict[tuple[str, str], dict[str, Any]] = {}
    with prepared(args) as (umpire, sets):
        for model, (name, tasks) in product(args.models or ["starter"], sets.items()):
            kind = tasks[0].question["type"]
            shortlist = pair_settings(model, kind).get("shortlist", 0)
            own: Sets = {}
            for answer in umpire.unlabelled(model, tasks) if tasks[0].suits(model) else []:
                for who, outcome in own_answers(model, answer, shortlist):
                    own.setdefault(who, []).append(outcome)
            for who, outcomes in own.items():
                found.setdefault((who, kind), {})[name] = outcomes
                settings[who, kind] = pair_settings(model, kind) if "+" in who else {}

    print_header(
        *("model", "set", "answers", "confident", "wrong"),
        *("the others' threshold", "confident", "wrong"),
    )
    thresholds: dict[str, dict[str, Any]] = {}
    for (who, kind), outcomes_by_set in found.items():
        threshold = fit(kind, outcomes_by_set) if len(outcomes_by_set) > 1 else {}
        if threshold:
            report(who, kind, outcomes_by_set, threshold)
            many = fit_many_options(who, outcomes_by_set) if kind == "choice" else {}
            threshold |= {
                key: value for key, value in many.items() if value not in threshold.values()
            }
            held_for = settings[who, kind] | {"measured_with": measured_with(who, kind)}
            thresholds.setdefault(who, {})[kind] = threshold | held_for
    print(json.dumps(thresholds))


if __name__ == "__main__":
    main()
