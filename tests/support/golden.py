"""What others published of Laya's and GLiNER's real weights, each case with a Jev "request"."""

import itertools
import json

from support.samples import as_text
from support.sources import reference


def _published(name):
    return json.loads(reference(f"golden/{name}.json").read_text(encoding="utf-8"))


def laya_file(variant, name):
    """One of a checkpoint's small JSON files."""
    return json.loads(_published("laya")["checkpoint_files"][f"{variant}/{name}"]["text"])


def _as_jev(question):
    """Jev has no list of labels, and no bare number or boolean for a description."""
    criteria = question.get("criteria")
    if question["type"] == "choice" and isinstance(criteria, list):
        criteria = dict.fromkeys(criteria)
    if isinstance(criteria, dict):
        criteria = {
            name: text if text is None else as_text(text) for name, text in criteria.items()
        }
    return question | {"criteria": criteria}


def laya_cases(*variants):
    """One for each question. None narrows head_max_len, since upstream then clips the options."""
    return [
        published
        | {
            "id": f"{case['id']}: {published['id']}",
            "decimals": case["decimals"],
            "request": {"state": request["state"], "questions": {"q": _as_jev(question)}},
        }
        for case in _published("laya")["cases"]
        if case["variant"] in variants
        if (request := case["request"]) and "head_max_len" not in request
        for question, published in zip(
            request["questions"].values(), case["questions"], strict=True
        )
    ]


def gliner_cases(repository):
    """Those whose tasks all have a prompt, as every question of ours has. Ask them jointly."""
    cases = [
        case
        for case in _published("gliner")["cases"]
        if case["model"] == repository and all("prompt" in task for task in case["tasks"])
    ]
    for case in cases:
        questions = {
            task["name"]: {
                "type": "choice",
                "instructions": task["prompt"],
                "criteria": dict(
                    itertools.zip_longest(task["labels"], task.get("descriptions", []))
                ),
            }
            for task in case["tasks"]
        }
        case["request"] = {"state": case["text"], "questions": questions}
    return cases
