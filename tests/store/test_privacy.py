"""Who can read the stored texts, and how they are removed."""

import json
import stat

import pytest
from support.checkpoints.laya import tiny_laya
from support.daemon import free_port, serve, wait_until
from support.program import run
from support.reviewing import (
    DESK,
    LABELS,
    QUESTIONS,
    count,
    decide,
    decide_all,
    error_of,
    label,
    texts,
    waiting,
)

ROUTES = {
    ("POST", "/v1/systemone"): "ask",
    ("GET", "/v1/models"): "ask",
    ("GET", "/v1/reviews"): "review",
    ("POST", "/v1/reviews/release"): "review",
    ("POST", "/v1/feedback"): "review",
    ("POST", "/v1/forget"): "admin",
}
STORE_ROUTES = [route for route, scope in ROUTES.items() if scope != "ask"]


def test_nothing_is_stored_unless_a_store_is_named():
    with serve(tiny_laya(), "--threads", 1) as daemon:
        assert list(daemon.ask({"state": "a", "questions": QUESTIONS})["x_umpire"]) == [
            "fingerprint"
        ]
        for method, path in STORE_ROUTES:
            assert error_of(daemon.request(method, path)) == (404, "no_store")


@pytest.mark.parametrize("is_touched", [False, True])
def test_the_files_are_the_owner_s_alone(tmp_path, is_touched):
    config = tmp_path / "config.json"
    config.write_text(json.dumps({"version": 1, "server": {"store": "store.db"}}))
    if is_touched:
        (tmp_path / "store.db").touch(0o644)
    with serve(tiny_laya(), "--threads", 1, "--config", config) as daemon:
        decide(daemon, "late")
        modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in tmp_path.glob("store*")}
    assert modes == dict.fromkeys(["store.db", "store.db-wal", "store.db-shm"], 0o600)


def test_a_key_opens_only_its_scopes(start_on, tmp_path):
    keys = tmp_path / "keys"
    keys.write_text("old\nreader review\nboth\task, review\nroot admin\n")
    daemon = start_on(tmp_path / "store.db", "--api-key-file", keys, key="environment")
    scopes = {"old": ["ask"], "environment": ["ask"], "reader": ["review"]}
    scopes |= {"both": ["ask", "review"], "root": ["ask", "review", "admin"]}
    for (method, path), scope in ROUTES.items():
        assert daemon.request(method, path, None, {"Authorization": "Bearer review"}).status == 401
        assert daemon.request(method, path, None, {"Authorization": None}).status == 403
        for key, allowed in scopes.items():
            response = daemon.request(method, path, None, {"Authorization": f"Bearer {key}"})
            assert response.status in ((200, 422) if scope in allowed else (403,)), (key, path)

    keys.write_text("two halves\n")
    assert not daemon.reload()
    assert "line 1" in daemon.log
    assert "halves" not in daemon.log


def test_other_sites_pages_are_refused(start_on, tmp_path):
    daemon = start_on(tmp_path / "store.db")
    decide(daemon, "late")
    for method, path in STORE_ROUTES:
        for headers in ({"Origin": "https://other.example"}, {"Host": "other.example"}):
            assert error_of(daemon.request(method, path, None, headers)) == (
                403,
                "permission_error",
            )
    assert daemon.get("/v1/reviews", {"Sec-Fetch-Site": "cross-site"}).status == 403
    own = daemon.get("/v1/reviews", {"Sec-Fetch-Site": "same-origin"})
    assert (len(own.json["items"]), own.headers["Cache-Control"]) == (1, "no-store")


def test_no_message_has_a_url_s_password(postgres, start_on, tmp_path):
    server = f"127.0.0.1:{postgres.port}"
    for location in [
        f"postgresql://umpire:hunter2@{server}/postgres",
        f"postgresql://umpire@{server}/postgres?password=hunter2",
        f"postgresql://umpire:hunter2@{server}/postgres?sslmood=1",
        f"postgresql://umpire:hunter2%zz@{server}/postgres",
        f"postgresql://umpire:a@hunter2@{server}/postgres",
        f"postgresql://umpire:hunter2/a@{server}/postgres",
        f"postgres:/umpire:hunter2@{server}/postgres",
        f"postgresq://umpire:hunter2@{server}/postgres",
        f"host=127.0.0.1 port={postgres.port} password=hunter2",
    ]:
        done = run("store", "export", "--store", location, check=False, cwd=tmp_path)
        assert done.returncode != 0
        assert "hunter2" not in done.stderr
    daemon = start_on(f"postgresql://umpire:hunter2@127.0.0.1:{free_port()}/postgres")
    assert b"hunter2" not in daemon.get("/v1/reviews").body + daemon.get("/metrics").body
    assert "Connection refused" in daemon.log
    assert "hunter2" not in daemon.log


def test_forgetting_removes_every_copy_of_the_text(daemon, store, tmp_path):
    secret = "my card is 4929-1234 " * 300
    own = {"desk": DESK | {"criteria": {"card 4929-1234": None, "other": None}}}
    kept = decide(daemon, "late")
    ids = [
        decide(daemon, secret),
        decide(daemon, secret, own),
        *decide_all(daemon, ["4929-1234"] * 201),
    ]
    label(daemon, kept)
    label(daemon, ids[0])
    label(daemon, ids[1], {"desk": "card 4929-1234"})

    def is_on_disk():
        return any(b"4929-1234" in path.read_bytes() for path in tmp_path.glob("store.db*"))

    assert is_on_disk() == (store.kind == "sqlite")
    assert daemon.post("/v1/forget", {"id": ids[2]}).json == {"forgotten": 201}
    assert error_of(daemon.post("/v1/forget", {"id": ids[2]})) == (404, "not_found")
    assert "Forgot 2 " in run("store", "forget", "--store", store.location, "--id", ids[0]).stdout
    assert not is_on_disk()
    tables = {"decisions": 1, "answers": 3, "labels": 3, "questions": 3, "queue": 0}
    assert {table: count(store, table) for table in tables} == tables
    assert daemon.post("/v1/feedback", {"id": ids[0], "labels": LABELS}).status == 404


def test_retention_spares_labelled_decisions_and_forgetting_does_not(start, store):
    daemon = start("--audit-rate", 1)
    old = decide_all(daemon, [*texts(250), "twice", "twice"], {"desk": DESK})
    for id in (old[0], old[-1]):
        label(daemon, id, {"desk": "tech"})
    store.sql("UPDATE decisions SET created_at = created_at - 8 * 86400")
    new = decide(daemon, "late")

    def stored():
        return {row[0] for row in store.sql("SELECT id FROM decisions")}

    start("--retention-days", 7).wait_for_log("removed 249 decisions")
    assert (stored(), waiting(daemon)) == ({old[0], *old[-2:], new}, 1)
    run("store", "forget", "--store", store.location, "--older-than", 7)
    assert (stored(), count(store, "labels")) == ({new}, 0)


def test_the_metrics_by_option_are_bounded(start_on, tmp_path):
    daemon = start_on(tmp_path / "store.db")
    odd = 'a"\\\n' + "é" * 100
    choice = daemon.ask({"state": "a", "questions": {odd: DESK}})["answers"][odd]["choice"]
    for first in range(0, 1100, 100):
        only = {"type": "choice", "criteria": {"a": None}}
        decide(daemon, "a", {f"q{first + i}": only for i in range(100)})
    series = {k: v for k, v in daemon.metrics().items() if k.startswith("umpire_question_answers")}
    assert (len(series), sum(series.values())) == (2 * 1025, 1101)
    assert any(f'question="a___{"é" * 30}",option="{choice}"' in name for name in series)


def test_the_metrics_name_questions_and_options_only_to_a_key(start_on, tmp_path):
    keys = tmp_path / "keys"
    keys.write_text("root admin\n")
    daemon = start_on(tmp_path / "store.db", "--api-key-file", keys, key="scraper")
    daemon.key = "root"
    question = {"secret_id": {"type": "choice", "criteria": {"secret_a": None, "secret_b": None}}}
    label(daemon, decide(daemon, "late", question), {"secret_id": "secret_a"})
    key = daemon.get("/v1/quality").json["questions"][0]["key"]

    daemon.key = "scraper"
    stale = 'umpire_question_stale{{question="{}",key="{}"}}'
    wait_until(lambda: stale.format("secret_id", key) in daemon.metrics(), "the question")
    assert any('option="secret_' in name for name in daemon.metrics())
    for daemon.key in (None, "wrong"):
        assert b"secret" not in daemon.get("/metrics").body
        assert {stale.format(key[:8], key), "umpire_store_up"} <= set(daemon.metrics())
