"""`umpire serve --max-error`: it refits, notices drift and falls back by itself."""

import contextlib
import fcntl
import json
import os
import random
import signal
import sqlite3
from pathlib import Path

import pytest
from support.checkpoints.embed import tiny_embed
from support.daemon import serve, wait_until
from support.labelled import DESKS
from support.learning import STATES, TRUTH, Desk, desk_at, is_confident, learn, versions
from support.scripted import scripted
from support.stores import SqliteStore

SWAP = {"billing": "shipping", "shipping": "billing", "tech_help": "tech_help"}


def swapped(state):
    return SWAP[TRUTH[state]]


def foreign(count):
    draw = random.Random(0)
    words = [
        "a",
        "an",
        "is",
        "of",
        "to",
        "it",
        "in",
        "we",
        "you",
        "not",
        "no",
        "can",
        "will",
        "with",
        "was",
        "for",
        "on",
        "at",
        "be",
        "and",
    ]
    return [" ".join(draw.choices(words, k=30)) for _ in range(count)]


def test_swapped_labels_end_in_a_fallback_and_then_a_new_version(store):
    flags = (store.location, "--max-error", 0.1, "--audit-rate", 0.5)
    with desk_at(*flags) as desk, desk_at(*flags) as other:
        desk.work(STATES[:150])
        assert desk.quality()["state"] == "serving"

        # Texts that were labelled before come again, and new ones.
        for start in range(140, 400, 20):
            desk.work(STATES[start : start + 20], swapped)
            if (quality := desk.quality())["state"] == "stale":
                break
        assert quality["audited"]["error"] > 0.1 and quality["audit_rate"] == 1
        other.wait_for("stale", 1)
        assert all("stale" in a["x_umpire"]["reasons"] for a in other.ask(STATES[:5]))
        assert other.review(swapped) == 5

        other.work(STATES[5:100], swapped)
        quality = desk.quality()
        assert (quality["state"], quality["audited"]["count"]) == ("serving", 0)
        assert quality["version"]["random"] <= 120
        answers = zip(desk.ask(STATES[500:600]), STATES[500:], strict=False)
        wrong = [a["choice"] != swapped(state) for a, state in answers if is_confident(a)]
        assert len(wrong) > 60 and sum(wrong) <= 0.1 * len(wrong)
        assert desk.daemon.metrics()['umpire_refits_total{result="failed"}'] == 0


def test_foreign_traffic_raises_the_audit_rate_on_every_replica(store):
    with desk_at(store.location) as desk, desk_at(store.location) as other:
        desk.work(STATES[:150])
        learn(store.location)
        desk.quality()
        desk.ask(STATES[150:1150])
        desk.ask(foreign(1) * 100)
        quality = desk.quality()
        assert (quality["drift"]["alarm"], quality["audit_rate"]) == (False, 0.02)

        desk.ask(foreign(50))
        quality = desk.quality()
        assert (quality["drift"]["alarm"], quality["audit_rate"]) == (True, 0.25)
        assert max(period["drift"] for period in quality["history"]) >= 1
        other.wait_for("audit_rate", 0.25)
        assert other.gauge("drift_alarm") == 1


def test_versions_serve_while_the_store_is_down_and_learning_goes_on_after(postgres):
    with desk_at(postgres.new_store().location, "--max-error", 0.1) as desk:
        desk.work(STATES[:80])
        first = desk.quality()["version"]["number"]
        answers = desk.ask(STATES[80:100])
        postgres.kill()
        try:
            assert desk.daemon.get("/v1/quality").status == 503
            assert desk.ask(STATES[80:100]) == answers and any(map(is_confident, answers))
        finally:
            postgres.start()
        wait_until(lambda: desk.daemon.get("/v1/quality").status == 200, "the store")
        desk.teach(STATES[100:140])
        assert desk.quality()["version"]["number"] > first


def test_a_strict_target_passes_nothing_before_its_first_version(tmp_path):
    with desk_at(tmp_path / "store.db", "--max-error", 0.05, "--min-confidence", 0) as desk:
        assert desk.ask(STATES[:1])[0]["x_umpire"]["reasons"] == ["uncalibrated"]


@pytest.mark.full  # a tuning waits for idle time
def test_a_daemon_tunes_and_leaves_nothing_of_the_texts_outside_the_store(tmp_path):
    file, cache = tmp_path / "store.db", tmp_path / "cache"
    with desk_at(file) as desk:
        desk.work(STATES[:300])
    flags = ("--threads", 1, "--store", file, "--max-error", 0.3, "--tune", "--audit-rate", 0.5)
    with serve(tiny_embed(), *flags, env={"UMPIRE_CACHE": str(cache)}) as daemon:
        desk = Desk(daemon)
        daemon.wait_for_log("has version 2, tuned|gets no tuned version|cannot refit|start again")
        assert [v["kind"] for v in versions(file)] == ["fit", "tuned"], daemon.log
        desk.wait_for("version", 2)
        answers = zip(desk.ask(STATES[300:400]), STATES[300:], strict=False)
        assert sum(a["choice"] == TRUTH[state] for a, state in answers) > 70
        assert desk.quality()["audit_rate"] == 0.5
        wait_until(lambda: not list(cache.glob("version-*")), "the tuning's folder to go")
    assert not [*cache.glob("features/*"), *cache.glob("fitted-rows/*")]


def test_a_refit_from_remembered_features_is_as_one_from_new_ones(tmp_path):
    file, fresh = SqliteStore(tmp_path / "store.db"), SqliteStore(tmp_path / "fresh.db")
    with desk_at(file.location) as desk:
        desk.work(STATES[:100])
    with desk_at(file.location, "--max-error", 0.2) as follower:
        follower.wait_for("version", 1)
        with open(f"{file.location}-learn") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            follower.teach(STATES[100:125])
            file.sql(f"VACUUM INTO '{fresh.location}'")
        follower.wait_for("version", 2)
    learn(fresh.location, max_error=0.2)
    query = "SELECT summary, sample FROM versions WHERE version = 2"
    assert file.sql(query) == fresh.sql(query)


def test_only_a_target_overrides_a_given_audit_rate_before_the_first_version(tmp_path):
    cases = {(): 1, ("--audit-rate", 0): 0, ("--audit-rate", 0, "--max-error", 0.1): 1}
    for number, (flags, rate) in enumerate(cases.items()):
        store = SqliteStore(tmp_path / f"{number}.db")
        with desk_at(store.location, *flags) as desk:
            desk.ask(STATES[:20])
        assert store.sql("SELECT sum(audited) FROM answers") == [[str(20 * rate)]]


def test_it_takes_over_from_a_teacher(tmp_path):
    names = {desk: f"n{index}" for index, desk in enumerate(DESKS)}
    questions = {"desk": {"type": "choice", "criteria": dict.fromkeys(names.values())}}
    states = [{"text": s, "big": [1 + 98 * (d == TRUTH[s]) for d in DESKS]} for s in STATES]
    config = tmp_path / "umpire.json"
    with scripted() as remote:
        models = {"small": {"source": str(tiny_embed())}, "big": remote.model("big")}
        profiles = {"front": {"models": ["small", "big"], "mode": "cascade", "weight": 0}}
        config.write_text(json.dumps({"models": models, "profiles": profiles}))
        flags = ("--config", config, "--max-error", 0.1, "--teacher", "big", "--audit-rate", 0)
        with desk_at(tmp_path / "store.db", *flags, model="front", questions=questions) as desk:
            passed_on = [a for a in desk.ask(states[:100]) if not is_confident(a)]
            assert all(max(a["probabilities"].values()) == 0.980198 for a in passed_on)
            wait_until(lambda: desk.quality()["labels"]["all"] == 100, "the teacher")
            assert sum(r["state"] in states for r in remote.requests) == 100  # once each
            remote.models_asked()
            views = [a["x_umpire"]["models"][0]["probabilities"] for a in passed_on]
            with contextlib.closing(sqlite3.connect(tmp_path / "store.db")) as db:
                kept = db.execute("SELECT answer FROM answers WHERE reasons <> 0").fetchall()
            assert sorted(kept) == sorted((max(view, key=view.get),) for view in views)
            wait_until(lambda: desk.quality()["version"], "a version")
            assert desk.quality()["version"]["model"] == "small"

            answers = desk.ask(states[100:200])
            assert sum(map(is_confident, answers)) > 60 and len(remote.models_asked()) < 80
            right = [
                a["choice"] == names[TRUTH[s]] for a, s in zip(answers, STATES[100:], strict=False)
            ]
            assert sum(right) >= 90

            (long,) = desk.ask([{"text": "late " * 300_000, "big": [1, 99, 1]}])
            assert [view["model"] for view in long["x_umpire"]["models"]] == ["big"]


def test_a_reviewer_is_shown_a_raw_mail_decoded(tmp_path):
    raw = "From: a@example.com\nSubject: Box\nMIME-Version: 1.0\nContent-Type: text/html\n"
    raw += "Content-Transfer-Encoding: base64\n\nPHA+bGF0ZTwvcD4="
    with desk_at(tmp_path / "store.db", "--text-format", "email") as desk:
        desk.ask([raw, "late"])
        items = desk.daemon.get("/v1/reviews").json["items"]
    shown = {item["state"]: item.get("mail") for item in items}
    assert shown == {raw: {"subject": "Box", "body": "late"}, "late": None}


def test_the_learner_is_a_child_that_gives_way_and_ends_with_the_daemon(tmp_path):
    def is_gone(pid):
        status = Path(f"/proc/{pid}/status")
        return not status.exists() or "zombie" in status.read_text()

    def learner(daemon):
        lists = Path(f"/proc/{daemon.process.pid}/task").glob("*/children")
        return int(next((pid for each in lists for pid in each.read_text().split()), 0))

    with desk_at(tmp_path / "store.db", "--max-error", 0.1, "--log-format", "json") as desk:
        pid = wait_until(lambda: learner(desk.daemon), "the learner")
        wait_until(lambda: os.getpriority(os.PRIO_PROCESS, pid) >= 10, "its priority")
        assert b"store.db" not in Path(f"/proc/{pid}/cmdline").read_bytes()
        os.kill(pid, signal.SIGKILL)
        desk.daemon.wait_for_log("the learner will start again")
        desk.work(STATES[:60])
        assert desk.quality()["state"] == "serving"
        assert desk.daemon.metrics()['umpire_refits_total{result="failed"}'] == 1
        desk.work(STATES[60:100])
        desk.teach(STATES[100:640])
        assert desk.quality()["version"]["labels"] >= 500  # such a fit waits for idle time
        assert all(json.loads(line) for line in desk.daemon.log.splitlines())

        pid = learner(desk.daemon)
        desk.daemon.process.kill()
        desk.daemon.process.wait()
        wait_until(lambda: is_gone(pid), "the learner to end")
