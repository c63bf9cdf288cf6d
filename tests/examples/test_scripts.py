"""The examples' Python programs when things go wrong, against a daemon with a tiny model."""

import contextlib
import json
import os
import random
import runpy
import subprocess
import sys
from urllib.error import HTTPError
from urllib.request import urlopen

import pytest
from support.checkpoints.embed import tiny_embed
from support.checkpoints.t5 import tiny_t5
from support.cleaning import clean
from support.daemon import serve
from support.labelled import DESKS, FILLER, Desk
from support.program import ROOT, run

pytestmark = pytest.mark.full

EXAMPLES = ROOT / "examples"
CATEGORIES = json.loads((EXAMPLES / "moderation/questions.json").read_text())
TELLS = dict(zip(CATEGORIES, (words[0] for words in DESKS.values()), strict=True))
HARMLESS = " ".join(FILLER[:4])


def python_env(url):
    paths = [ROOT / "clients/python/src", EXAMPLES / "swap-jev"]
    return {**os.environ, "UMPIRE_URL": url, "PYTHONPATH": os.pathsep.join(map(str, paths))}


def screen(url, posts):
    script = [EXAMPLES / "moderation" / name for name in ("screen.py", "questions.json")]
    output = subprocess.check_output([sys.executable, *script], input=posts, env=python_env(url))
    return [(post["decision"], *post["why"]) for post in map(json.loads, output.splitlines())]


def fit_moderation(folder, *flags):
    draw, rows = random.Random(0), []
    for broken in [*CATEGORIES, None] * 40:
        words = draw.choices(FILLER, k=4) + [TELLS.get(broken, "")] * 4
        labels = {name: name == broken for name in CATEGORIES}
        rows.append({"state": " ".join(words), "labels": labels})
    desk = Desk(folder, tiny_embed(), CATEGORIES)
    desk.calibrate(rows, *flags)
    return desk.file


def test_the_screen_allows_only_what_it_read_and_got_an_answer_on(tmp_path):
    profile = {
        "models": [str(tiny_embed())],
        "calibrations": [str(fit_moderation(tmp_path, "--max-miss", 0.2))],
        "long_state": "cut",
        "allow_reasons": ["truncated"],
    }
    config = tmp_path / "umpire.json"
    config.write_text(json.dumps({"version": 1, "profiles": {"lenient": profile}}))
    spam = HARMLESS + f" {TELLS['spam']}" * 4
    posts = ["\ufeff" + HARMLESS + "\r", spam, f"{HARMLESS} " * 200 + spam, ""]

    with serve("lenient", "--config", config) as daemon:
        allowed, blocked, cut, empty = screen(daemon.url, "\n".join([*posts, ""]).encode())
        garbled = screen(daemon.url, f"{HARMLESS}\n{HARMLESS}".encode("utf-16"))
    assert (allowed, blocked) == (("allow",), ("block", "spam"))
    assert cut[0] == "review" and "truncated" in cut[1]
    assert empty[0] == "review" and "empty_state" in empty[1]
    assert garbled == [("review", "the post is not UTF-8 text")] * 2

    ((decision, why),) = screen(daemon.url, HARMLESS.encode())
    assert decision == "review" and why.startswith("no answer")


def test_the_screen_allows_nothing_without_a_threshold(tmp_path):
    calibration = fit_moderation(tmp_path, "--max-error", 0.001)
    with serve(tiny_embed(), "--calibration", calibration) as daemon:
        (result,) = screen(daemon.url, HARMLESS.encode())
    assert result == ("review", *(f"{name}: no_threshold" for name in CATEGORIES))


def test_the_screen_allows_nothing_without_labels_or_a_measured_model():
    with serve(tiny_t5()) as daemon:
        (result,) = screen(daemon.url, HARMLESS.encode())
    assert result == ("review", *(f"{name}: uncalibrated" for name in CATEGORIES))


@contextlib.contextmanager
def webhook(daemon_url):
    command = [sys.executable, EXAMPLES / "ticket-routing/webhook.py", "--port", "0"]
    with subprocess.Popen(command, env=python_env(daemon_url), stdout=subprocess.PIPE) as process:
        try:
            url = process.stdout.readline().split()[-1].decode()
            yield lambda body: json.load(urlopen(url, body))
        finally:
            process.kill()


def test_the_webhook_leaves_doubts_and_failures_to_a_person():
    ticket = b"From: customer@example.com\nMIME-Version: 1.0\n\ncard lost"
    with serve(tiny_t5(), "--min-confidence", 1) as daemon, webhook(daemon.url) as post:
        doubts = {"department": ["low_confidence"], "urgency": ["low_confidence"]}
        route = post(ticket)
        assert (route["queue"], route["priority"], route["review"]) == ("triage", None, doubts)
        assert post(ticket + b" \xff")["queue"] == "triage"
        with pytest.raises(HTTPError, match="400"):
            post(b"")

        daemon.process.terminate()
        daemon.process.wait()
        route = post(ticket)
    assert (route["queue"], list(route["review"])) == ("triage", ["no_answer"])


def test_the_webhook_loses_no_letter_of_a_mail_and_still_takes_json(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "clients/python/src")
    read_mail = runpy.run_path(EXAMPLES / "ticket-routing/webhook.py")["read_mail"]
    raw = "From: customer@example.com\nContent-Type: text/plain; charset=koi8-r\n\nПосылка"
    assert clean(read_mail(raw.encode("koi8-r")), "email")["state"] == "Посылка"
    assert read_mail(b'{"message": "card lost"}') == "card lost"


def test_a_recording_replays(tmp_path):
    program = """
import sys
from app import QUESTIONS
from record import recording_client

with recording_client(sys.argv[1], base_url=sys.argv[2], api_key="secret-key") as client:
    for state in ["good", "bad", "thanks " * 200]:
        client.system_one(state, QUESTIONS)
"""
    recording = tmp_path / "replay.jsonl"
    with serve(tiny_t5(), key="secret-key") as daemon:
        command = [sys.executable, "-c", program, recording, daemon.url]
        subprocess.run(command, env=python_env(daemon.url), check=True)

    assert "secret-key" not in recording.read_text()
    report = run("eval", "-m", tiny_t5(), "--replay", recording).stdout
    assert "on 3 recorded requests" in report and report.count("agreement   1.000") == 2
