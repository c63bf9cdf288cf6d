"""The published Laya and GLiNER weights against their published outputs. Skips without them."""

import pytest
from support.families import reported_probabilities, reports
from support.golden import gliner_cases, laya_cases
from support.host import CATALOGUE
from support.sources import hub_folder

pytestmark = pytest.mark.full


def pinned(name):
    entry = CATALOGUE["models"][name]
    return hub_folder(entry["repository"], revision=entry["revision"])


@pytest.mark.parametrize(
    ("name", "variant"),
    [("laya", "english"), ("laya-typed", "typed-decisions"), ("laya-multilingual", "multilingual")],
)
def test_laya(name, variant):
    cases = laya_cases(variant)
    assert any("input_ids" in case for case in cases)
    found = reports(pinned(name), [case["request"] for case in cases])
    for case, ours in zip(cases, found, strict=True):
        [sequence], p = ours["sequences"], reported_probabilities(ours)["q"]
        if "input_ids" in case:
            assert sequence["ids"] == case["input_ids"], case["id"]
        published = case.get("probabilities") or [1 - case["noul"], case["noul"]]
        tolerance = 2e-4 if case["decimals"] == 4 else 1e-4
        assert p == pytest.approx(published, abs=tolerance), case["id"]


@pytest.mark.parametrize("name", ["gliner", "gliner-multi", "gliner-1b", "gliner-small"])
def test_gliner(name):
    cases = gliner_cases(CATALOGUE["models"][name]["repository"])
    assert cases
    found = reports(pinned(name), [case["request"] for case in cases], joint=True)
    for case, ours in zip(cases, found, strict=True):
        [sequence] = ours["sequences"]
        assert len(sequence["ids"]) == case["n_tokens"], case["id"]
        if "input_ids" in case:
            assert sequence["ids"] == case["input_ids"], case["id"]
        for task, p in zip(case["tasks"], reported_probabilities(ours).values(), strict=True):
            if "top" in task:
                assert task["labels"][p.argmax()] == task["top"]["label"], case["id"]
                assert p.max() == pytest.approx(task["top"]["probability"], abs=1e-4), case["id"]
            else:
                published = task.get("probabilities") or task["probabilities_from_logits"]
                assert p == pytest.approx(published, abs=1e-4), case["id"]
