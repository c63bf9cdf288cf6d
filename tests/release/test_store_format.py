"""A store of version 1 opens whole: its labels, its queue, its history and its version.

store-1.sql is never to be changed. It is a dump of a store whose model was tuned-1/, and
store-1.jsonl is the export that it first gave. tests/unit/test_api.c holds the reasons' bits."""

import contextlib
import json
import re
import shutil
import sqlite3

import pytest
from release.test_tuned_format import STORED, write_weights
from support.daemon import serve
from support.learning import learn, versions
from support.program import run
from support.reviewing import decide, fetch
from support.stores import postgres, store  # noqa: F401

DUMP = STORED.with_name("store-1.sql")
QUESTIONS = json.loads(STORED.with_suffix(".json").read_text())["questions"]


@pytest.fixture
def restored(store):  # noqa: F811
    dump = DUMP.read_text(encoding="utf-8")
    if store.kind == "sqlite":
        with contextlib.closing(sqlite3.connect(store.location)) as db:
            db.executescript(dump)
        return store.location
    for sqlite, postgresql in {
        "INTEGER PRIMARY KEY AUTOINCREMENT": "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY",
        '"answers" VALUES': "answers OVERRIDING SYSTEM VALUE VALUES",
        r"X'(\w+)'": r"'\\x\1'",
        '.*"sqlite_sequence".*': "",
    }.items():
        dump = re.sub(sqlite, postgresql, dump)
    store.sql(dump + "SELECT setval('answers_seq_seq', max(seq)) FROM answers")
    return store.location


def test_it_opens_whole(restored, tmp_path):
    then = DUMP.with_suffix(".jsonl").read_text(encoding="utf-8").splitlines()
    now = run("store", "export", "--store", restored).stdout.splitlines()
    for old, new in zip(map(json.loads, then), map(json.loads, now), strict=True):
        assert {key: new[key] for key in old} == old
    [version] = versions(restored)
    assert (version["id"], version["labels"], version["in_force"]) == ("desk", 24, True)

    model = write_weights(shutil.copytree(STORED, tmp_path / "tuned"))
    flags = ("--threads", 1, "--precision", "f32", "--store", restored, "--retention-days", 36500)
    with serve(model, *flags) as daemon:
        quality = {
            q["id"]: (q["state"], q["decisions"], q["labels"]["all"], q["labels"]["random"])
            for q in daemon.get("/v1/quality").json["questions"]
        }
        assert quality == {
            "desk": ("serving", 26, 25, 24),
            "urgent": ("collecting", 3, 1, 1),
            "mood": ("collecting", 1, 2, 1),
        }

        # The keys of a text and of a question are as they were, so this is no new item.
        urgent = {"urgent": QUESTIONS["urgent"]}
        decide(daemon, "hello again", urgent)
        items = [(item["state"], item["questions"]) for item in fetch(daemon)]
        assert sorted(items) == [("", urgent), ("hello again", urgent)]

        answer = daemon.ask({"state": "refund invoice today", "questions": QUESTIONS})["answers"]
        assert answer["desk"]["x_umpire"]["calibration"] == "c13d745ef1c6"
        assert answer["desk"]["x_umpire"]["verdict"] == "confident"
        assert answer["desk"]["probabilities"]["billing"] == pytest.approx(0.985249, abs=1e-4)
    log = learn(restored, "--precision", "f32", "--force", model=model, max_error=0.3)
    assert 'fitting "desk" on 25 labels' in log
