"""Kills, outages, full disks, and tables of other versions."""

import concurrent.futures
import contextlib
import resource
import signal
import sqlite3

import pytest
from support.checkpoints.laya import tiny_laya
from support.daemon import wait_until
from support.program import ROOT, probe, run
from support.reviewing import (
    LABELS,
    QUESTIONS,
    count,
    decide,
    decide_all,
    error_of,
    fetch,
    label,
    texts,
)
from support.wire import validator

REQUEST = {"state": "late", "questions": QUESTIONS}
SCRIPTS = [path.read_text() for path in sorted(ROOT.glob("src/store/schema-*.sql"))]


def kill(daemon):
    daemon.process.kill()
    daemon.process.wait()


def wait_until_it_stores(daemon):
    return wait_until(lambda: daemon.ask(REQUEST)["x_umpire"].get("id"), "the store", 60)


def check_that_it_answers_without_storing(daemon, why):
    for _ in range(3):
        reply = daemon.ask(REQUEST)
        validator("reply").validate(reply)
        assert len(reply["answers"]) == 3
        assert (reply["x_umpire"].get("id"), reply["x_umpire"]["not_stored"]) == (None, why)
    assert daemon.metrics()[f'umpire_store_decisions_total{{outcome="{why}"}}'] >= 3


def test_labels_and_the_queue_survive_a_kill(start):
    daemon = start()
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        ids = list(pool.map(lambda text: decide(daemon, text), texts(40)))
        list(pool.map(lambda id: label(daemon, id), ids[:20]))
    kill(daemon)
    daemon = start()
    assert sorted(item["id"] for item in fetch(daemon)) == sorted(ids[20:])
    assert label(daemon, ids[19], {"urgency": 2}) == LABELS


@contextlib.contextmanager
def stalled(store):
    if store.kind == "sqlite":
        with contextlib.closing(sqlite3.connect(store.location, 30, isolation_level=None)) as db:
            db.execute("BEGIN IMMEDIATE")
            yield
        return
    try:
        store.server.signal_all(signal.SIGSTOP)
        yield
    finally:
        store.server.signal_all(signal.SIGCONT)


def test_a_stalled_store_stops_no_answer_however_many_reviewers_wait(start, store):
    daemon = start("--max-requests", 12)
    id = decide(daemon, "lost")
    with concurrent.futures.ThreadPoolExecutor(10) as pool, stalled(store):
        body = {"id": id, "labels": LABELS}
        sent = [pool.submit(daemon.post, "/v1/feedback", body) for _ in range(10)]
        refused = next(concurrent.futures.as_completed(sent)).result()
        assert error_of(refused) == (503, "store_unavailable")
        check_that_it_answers_without_storing(daemon, "slow")
        assert daemon.metrics()["umpire_store_up"] == 0
    assert sorted(future.result().status for future in sent) == [200] * 9 + [503]
    wait_until_it_stores(daemon)


def test_a_full_disk_stops_no_answer(start_on, tmp_path):
    daemon = start_on(tmp_path / "store.db")
    id = decide(daemon, "lost")
    _, most = resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE)
    full = (tmp_path / "store.db-wal").stat().st_size
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (full, most))
    check_that_it_answers_without_storing(daemon, "unavailable")
    refused = daemon.post("/v1/feedback", {"id": id, "labels": LABELS})
    assert error_of(refused) == (503, "store_unavailable")
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (most, most))
    wait_until_it_stores(daemon)
    assert label(daemon, id) == LABELS
    assert daemon.log.count("not stored") == daemon.log.count("stored again") == 1


def test_three_replicas_lose_no_label_when_one_and_then_the_database_are_killed(start_on, postgres):
    store = postgres.new_store()
    replicas = [start_on(store.location) for _ in range(3)]
    ids = decide_all(replicas[0], texts(30))
    for i, id in enumerate(ids[:15]):
        label(replicas[i % 3], id)
    kill(replicas.pop())
    for i, id in enumerate(ids[15:29]):
        label(replicas[i % 2], id)

    postgres.kill()
    try:
        replicas.append(start_on(store.location))
        for replica in replicas:
            check_that_it_answers_without_storing(replica, "unavailable")
            assert replica.get("/ready").status == 200
        refused = replicas[0].post("/v1/feedback", {"id": ids[29], "labels": LABELS})
        assert (*error_of(refused), refused.headers["Retry-After"]) == (
            503,
            "store_unavailable",
            "1",
        )
    finally:
        postgres.start()
    assert count(store, "labels") == 3 * 29
    assert [item["id"] for item in fetch(replicas[1])] == ids[29:]
    for replica in replicas:
        assert label(replica, wait_until_it_stores(replica)) == LABELS


def test_replicas_that_start_together_make_the_tables_once(store):
    with concurrent.futures.ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda _: run(store.location, *SCRIPTS, program=probe("migrate")), range(6)))
    assert store.sql("SELECT version FROM umpire_schema") == [[str(len(SCRIPTS))]]


def test_a_migration_is_whole_or_nothing_and_a_later_schema_is_refused(daemon, store):
    label(daemon, decide(daemon, "late"))
    kill(daemon)
    column = "ALTER TABLE labels ADD COLUMN note $key; -- a; b\n UPDATE labels SET note = label;"

    def migrate(*scripts):
        return run(store.location, *SCRIPTS, *scripts, program=probe("migrate"), check=False)

    assert "nowhere" in migrate(column, "DROP TABLE nowhere;").stderr
    assert store.sql("SELECT version FROM umpire_schema") == [[str(len(SCRIPTS))]]
    assert [migrate(column).returncode for _ in range(2)] == [0, 0]
    assert count(store, "labels WHERE note = label") == 3
    for command in (["serve", tiny_laya(), "--listen", "127.0.0.1:0"], ["store", "export"]):
        refused = run(*command, "--store", store.location, check=False, timeout=60)
        assert (refused.returncode, "upgrade umpire" in refused.stderr) == (1, True)


@pytest.mark.parametrize("kind", ["text", "database", "no folder"])
def test_a_file_that_is_no_store_is_refused_and_left_alone(tmp_path, kind):
    path = tmp_path / "other"
    if kind == "database":
        with contextlib.closing(sqlite3.connect(path)) as db:
            db.execute("CREATE TABLE customers (name)")
    else:
        path.write_text("text,label\n" * 50)
    before = path.read_bytes()
    location = tmp_path / "absent/store.db" if kind == "no folder" else path
    flags = ["--listen", "127.0.0.1:0", "--store", location]
    refused = run("serve", tiny_laya(), *flags, check=False, timeout=60)
    assert (refused.returncode, str(location) in refused.stderr) == (1, True)
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (before, [path])
