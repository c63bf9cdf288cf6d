"""Each job's one command, as its README gives it, on the real models."""

import json
import math
import os
import re
import subprocess
import sys

import pytest
from support.host import downloaded
from support.program import ROOT, UMPIRE

pytestmark = pytest.mark.full


def run_job(name, folder, *flags):
    """What it printed under each heading."""
    for model in ["nli-base", "flan-t5-base", "minilm", "toxic-bert"]:
        downloaded(model)
    done = subprocess.run(
        [ROOT / "examples" / name / "run", *flags],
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
    return [json.loads(line[line.index("{") :]) for line in section.splitlines() if line.strip()]


@pytest.mark.parametrize("replicas", [1, 2])
def test_ticket_routing(tmp_path, request, replicas):
    flags = ["-s", request.getfixturevalue("postgres").new_store().location] if replicas > 1 else []
    day_one, queue, _, *fitted, _, tuned = run_job("ticket-routing", tmp_path, *flags)
    right = [("billing", "urgent"), ("technical", "normal"), ("shipping", "urgent")]
    right += [("sales", "normal"), ("triage", None)]

    *read, foreign = objects(day_one)
    assert [route["suggestion"] for route in read] == [queue for queue, _ in right[:4]]
    assert sum(route["queue"] == route["suggestion"] for route in read) >= 2
    assert (
        foreign["queue"] == "triage" and "unsupported_language" in foreign["review"]["department"]
    )
    assert "300 mails came, and 300 were labelled" in queue
    assert len(fitted) == replicas
    for section in [*fitted, tuned]:
        assert [(route["queue"], route["priority"]) for route in objects(section)] == right


def test_moderation(tmp_path):
    day_one, fitting, own, stopped = run_job("moderation", tmp_path)

    *harmless, insult, threat, _ = objects(day_one)
    assert [post["decision"] for post in harmless] == ["allow"] * 3  # spam is not built in
    assert (insult["decision"], insult["why"]) == ("block", ["harassment"])
    assert threat["decision"] != "allow"
    assert "confident no to at most 15% of all true cases" in fitting
    assert len(re.findall(r"no_below: 0\.\d+ passes", fitting)) == 3
    assert [(post["decision"], post["why"]) for post in objects(own)[:-1]] == [
        *[("allow", [])] * 2,
        ("block", ["spam"]),
        ("block", ["insult"]),
        ("block", ["threat"]),
    ]
    assert [objects(each)[-1]["decision"] for each in (day_one, own, stopped)] == ["review"] * 3


def test_merge_risk(tmp_path):
    young, _, typo, lock, session = run_job("merge-risk", tmp_path)

    assert "No history was learnt" in young and "Exit code 4" in young
    assert "Merge risk: low" in typo and "Exit code 0" in typo
    assert "Merge risk: high" in lock and "`lock`" in lock and "Exit code 3" in lock
    assert "always-review list: `auth/session.py`" in session and "Exit code 4" in session


def test_swapping_out_jev(tmp_path):
    refusals, learning, application = run_job("swap-jev", tmp_path)

    assert "line 17: images" in refusals and "would refuse 1 of 49" in refusals
    for name in ("topic", "sentiment"):
        rounds = re.findall(rf"{name} +\d+% alone, (\d+) of (\d+) as Jev", learning)
        agreed, alone = ([int(n) for n in column] for column in zip(*rounds, strict=True))
        assert alone[-1] >= alone[0] + 10, learning
        spread = math.sqrt(0.9 * 0.1 * sum(alone))  # the audits are drawn at random, so runs differ
        assert sum(agreed) >= 0.9 * sum(alone) - 3 * spread, learning
    lines = [line.split() for line in application.strip().splitlines()]
    assert [(topic, round(float(score))) for topic, score, *_ in lines] == [
        ("food", 2),
        ("service", 0),
        ("price", 0),
    ]
