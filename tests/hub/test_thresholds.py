"""The catalogue's thresholds, and the script that fits them."""

import importlib
import json

import pytest
from support.host import CATALOGUE
from support.program import ROOT

LISTED = [(who, kind) for who, kinds in CATALOGUE["thresholds"].items() for kind in kinds]


@pytest.fixture
def bench(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "bench")
    return importlib.import_module("thresholds")


@pytest.mark.parametrize(("who", "kind"), LISTED)
def test_a_threshold_was_measured_with_todays_wordings_and_temperatures(bench, who, kind):
    listed = CATALOGUE["thresholds"][who][kind]["measured_with"]
    assert listed == bench.measured_with(who, kind), "run bench/thresholds.py again"


def test_each_built_in_question_has_thresholds_for_its_wording_and_models(bench):
    profile = CATALOGUE["profiles"]["moderation"]
    pair, questions = profile["by_type"]["noul"], CATALOGUE["questions"]["moderation"]
    for name, question in questions.items():
        who = "+".join((pair if name in pair["ids"] else profile)["models"])
        listed = CATALOGUE["question_thresholds"][who][name]
        assert listed["instructions"] == question["instructions"]
        assert listed["measured_with"] == bench.measured_with(who, "noul"), (
            "run bench/moderation.py"
        )
    assert json.loads((ROOT / "examples/moderation/built-in.json").read_text()) == questions


@pytest.mark.parametrize("kind", ["choice", "noul"])
def test_the_starters_pair_has_a_threshold_for_its_settings(kind):
    pair = CATALOGUE["profiles"]["starter"]["by_type"][kind]
    listed = CATALOGUE["thresholds"]["+".join(pair["models"])][kind]
    assert all(listed.get(key) == pair.get(key) for key in ["shortlist", "weight"])


def outcomes(bench, p_yes, right, wrong, reasons=()):
    said = int(p_yes > 0.5)
    labels = [said] * right + [1 - said] * wrong
    return [bench.Outcome.of([1 - p_yes, p_yes], label, set(reasons)) for label in labels]


def test_the_hardest_set_decides(bench):
    easy = outcomes(bench, 0.972, 900, 0) + outcomes(bench, 0.999, 900, 0)
    hard = outcomes(bench, 0.972, 10, 10) + outcomes(bench, 0.999, 40, 1)
    assert bench.fit("choice", {"easy": easy})["min_confidence"] == 0.94
    assert bench.fit("choice", {"easy": easy, "hard": hard})["min_confidence"] > 0.94


def test_an_error_of_one_in_ten_leaves_no_margin(bench):
    assert bench.fit("choice", {"close": outcomes(bench, 0.999, 90, 10)}) == {}
    assert bench.fit("choice", {"clear": outcomes(bench, 0.999, 95, 5)}) != {}


def test_a_choice_among_many_options_gets_a_threshold_of_its_own(bench):
    def answers(right, wrong, options):
        p = [0.97] + [0.03 / (options - 1)] * (options - 1)
        return [bench.Outcome.of(p, label, set()) for label in [0] * right + [1] * wrong]

    sets = {"few": answers(50, 50, 9), "ten": answers(99, 1, 10), "more": answers(99, 1, 20)}
    assert bench.fit("choice", sets) == {}
    assert bench.fit_many_options("model", sets) == {"min_confidence_from_10_options": 0.96}


def test_a_side_that_is_unsafe_or_always_reviewed_gets_no_threshold(bench):
    yeses = outcomes(bench, 0.999, 50, 0)
    for noes in [outcomes(bench, 0.001, 30, 20), outcomes(bench, 0.001, 50, 0, ["disagreement"])]:
        assert bench.fit("noul", {"set": yeses + noes}).keys() == {"yes_above"}
