"""The published Laya and GLiNER weights against their published outputs. Skips without them."""

import pytest
from support.families import reported_probabilities, reports
from support.golden import gliner_cases, laya_cases
from support.sources import hub_folder

pytestmark = pytest.mark.full


@pytest.mark.parametrize(
    ("variant", "repository"),
    [
        ("english", "convaiinnovations/laya"),
        ("typed-decisions", "convaiinnovations/laya-typed-decisions"),
        ("multilingual", "convaiinnovations/laya-multilingual"),
    ],
)
def test_laya(variant, repository):
    cases = laya_cases(variant)
    found = reports(hub_folder(repository), [case["request"] for case in cases])
    assert cases
    for case, ours in zip(cases, found, strict=True):
        [sequence] = ours["sequences"]
        assert sequence["ids"] == case.get("input_ids", sequence["ids"]), case["id"]
        published = case.get("probabilities") or [1 - case["noul"], case["noul"]]
        tolerance = 2e-4 if case["decimals"] == 4 else 1e-4
        assert reported_probabilities(ours)["q"] == pytest.approx(published, abs=tolerance), case[
            "id"
        ]


@pytest.mark.parametrize(
    "name",
    [
        "GLiNER2.5-Decide",
        "GLiNER2.5-multi-Decide",
        "GLiNER2.5-Decide-1B",
        "gliner2.5-small-v1",
        "gliner2-base-v1",
    ],
)
def test_gliner(name):
    cases = gliner_cases(f"fastino/{name}")
    found = reports(hub_folder(f"fastino/{name}"), [case["request"] for case in cases], joint=True)
    assert cases
    for case, ours in zip(cases, found, strict=True):
        [sequence] = ours["sequences"]
        assert len(sequence["ids"]) == case["n_tokens"], case["id"]
        assert sequence["ids"] == case.get("input_ids", sequence["ids"]), case["id"]
        for task, p in zip(case["tasks"], reported_probabilities(ours).values(), strict=True):
            if "top" in task:
                assert task["labels"][p.argmax()] == task["top"]["label"], case["id"]
                assert p.max() == pytest.approx(task["top"]["probability"], abs=1e-4), case["id"]
            else:
                published = task.get("probabilities") or task["probabilities_from_logits"]
                assert p == pytest.approx(published, abs=1e-4), case["id"]
