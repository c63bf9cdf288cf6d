"""Each job's one command, as its README gives it, on the real models."""

import json
import os
import re
import subprocess
import sys

import pytest
from support.host import downloaded
from support.program import ROOT, UMPIRE

pytestmark = pytest.mark.full


def run_job(name, folder):
    """What it printed under each heading."""
    for model in ["nli-base", "flan-t5-base", "minilm"]:
        downloaded(model)
    done = subprocess.run(
        [ROOT / "examples" / name / "run"],
        cwd=folder,
        env={**os.environ, "UMPIRE": str(UMPIRE), "PYTHON": sys.executable},
        capture_output=True,
        encoding="utf-8",
        timeout=900,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert not list(folder.iterdir())
    return re.split(r"^== .*\n", done.stdout, flags=re.MULTILINE)[1:]


def objects(section):
    return [json.loads(line) for line in section.splitlines() if line.strip()]


def before_and_after(figure, section):
    pairs = re.findall(rf"^ +{figure} +([\d.]+) +([\d.]+)$", section, flags=re.MULTILINE)
    return [(float(before), float(after)) for before, after in pairs]


def test_ticket_routing(tmp_path):
    before, calibration, after = run_job("ticket-routing", tmp_path)

    assert all("uncalibrated" in route["review"]["urgency"] for route in objects(before)[1::2])
    accuracies = before_and_after("accuracy", calibration)
    assert len(accuracies) == 2 and all(new > old and new >= 0.9 for old, new in accuracies)
    routes = objects(after)[1::2]
    assert [(route["queue"], route["priority"]) for route in routes] == [
        ("billing", "urgent"),
        ("technical", "normal"),
        ("shipping", "urgent"),
        ("sales", "normal"),
        ("triage", None),
    ]
    assert "unsupported_language" in routes[-1]["review"]["department"]


def test_moderation(tmp_path):
    too_strict, fitting, screening, stopped = run_job("moderation", tmp_path)

    assert "takes at least 59 true cases" in too_strict
    assert "confident no to at most 15% of all true cases" in fitting
    assert len(re.findall(r"no_below: 0\.\d+ passes", fitting)) == 3
    *read, foreign = objects(screening)
    assert [(post["decision"], post["why"]) for post in read] == [
        ("allow", []),
        ("allow", []),
        ("block", ["spam"]),
        ("block", ["insult"]),
        ("block", ["threat"]),
    ]
    assert foreign["decision"] == "review"
    assert [post["decision"] for post in objects(stopped)] == ["review"]


def test_merge_risk(tmp_path):
    _, typo, lock, session = run_job("merge-risk", tmp_path)

    assert "Merge risk: low" in typo and "Exit code 0" in typo
    assert "Merge risk: high" in lock and "Exit code 3" in lock
    assert "always-review list: `auth/session.py`" in session and "Exit code 4" in session


def test_swapping_out_jev(tmp_path):
    replay, learning, application = run_job("swap-jev", tmp_path)

    assert re.findall(r"^(\w+) \(.*\n +agreement", replay, re.MULTILINE) == ["topic", "sentiment"]
    agreements = before_and_after("agreement", learning)
    assert len(agreements) == 2 and all(new >= max(old, 0.9) for old, new in agreements)
    lines = [line.split() for line in application.strip().splitlines()]
    assert [(topic, round(float(score))) for topic, score, *_ in lines] == [
        ("food", 2),
        ("service", 0),
        ("price", 0),
    ]
