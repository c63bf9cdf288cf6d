"""Reaches a family below the verdicts, through tests/probes/family.c, and compares answers."""

import json
import shutil
import subprocess

import numpy as np

from support.daemon import serve
from support.program import probabilities, probe
from support.sources import scratch

# The largest difference in any probability that each precision may have from upstream.
TOLERANCES = {"f32": 1e-4, "int16": 0.005}


def run_family(folder, requests, settings):
    return subprocess.run(
        [probe("family"), folder, json.dumps(settings)],
        input="".join(json.dumps(request) + "\n" for request in requests),
        capture_output=True,
        encoding="utf-8",
        timeout=600,
    )


def reports(folder, requests, **settings):
    """For each request, its "sequences", "operations", "allocations" and "questions"."""
    done = run_family(folder, requests, settings)
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def report(folder, request, **settings):
    return reports(folder, [request], **settings)[0]


def refusal(folder, **settings):
    """Why a model does not load."""
    done = run_family(folder, [], settings)
    assert done.returncode == 1, done.stderr
    return done.stderr


def unsupported(folder):
    """Why a model would be refused before its weights are downloaded; "" if it would not."""
    command = [probe("family"), folder, "{}", "supported"]
    return subprocess.run(command, capture_output=True, encoding="utf-8", timeout=60).stderr


def edited(folder, name, **changes):
    """A copy of a checkpoint, with keys of one JSON file changed."""
    copy = shutil.copytree(folder, scratch("edited"), dirs_exist_ok=True)
    (copy / name).write_text(json.dumps(json.loads((copy / name).read_text()) | changes))
    return copy


def softmax(logits):
    powers = np.exp(np.subtract(logits, np.max(logits, axis=-1, keepdims=True)))
    return powers / powers.sum(axis=-1, keepdims=True)


def reported_probabilities(report):
    return {
        name: softmax(np.divide(question["logits"], question["temperature"]))
        for name, question in report["questions"].items()
    }


def serving(folder, *flags, **settings):
    """A daemon with one model, with these settings and without the catalogue's temperatures."""
    config = scratch("config") / "umpire.json"
    model = {"source": str(folder), "settings": settings, "temperatures": {}}
    config.write_text(json.dumps({"models": {"m": model}}))
    return serve("m", "--config", config, *flags)


def served(folder, requests, precision, **settings):
    """The daemon's {question id: probabilities} for each request, each from one whole window."""
    flags = ["--precision", precision, "--long-state", "refuse", "--max-request-tokens", "jev"]
    with serving(folder, *flags, "--timeout", 600, **settings) as daemon:
        replies = [daemon.ask(request) for request in requests]
    return [{name: probabilities(a) for name, a in reply["answers"].items()} for reply in replies]


def drift(ours, theirs):
    """The largest difference between two lists of {question id: probabilities}."""
    assert [list(answers) for answers in ours] == [list(answers) for answers in theirs]
    return max(
        np.abs(np.subtract(a[name], b[name])).max()
        for a, b in zip(ours, theirs, strict=True)
        for name in a
    )
