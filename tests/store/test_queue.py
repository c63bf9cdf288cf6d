"""What is stored, and what the queue shows."""

import concurrent.futures
import math

from support.reviewing import (
    DESK,
    QUESTIONS,
    SURE,
    UNSURE,
    count,
    decide,
    decide_all,
    error_of,
    fetch,
    label,
    texts,
    waiting,
)

ONE = {"desk": DESK}


def test_a_decision_comes_back_as_it_was_asked(daemon):
    states = ["'); DROP TABLE queue; -- $1 \x00 \\ é 😀", {"b": [1.5, None], "a": 2}, ["x"]]
    odd = {'it\'s "odd"' + "x" * 9000: {"type": "choice", "criteria": {"a'; --": None, "$2": None}}}
    for state in states:
        id = decide(daemon, state, QUESTIONS | odd)
        [item] = fetch(daemon)
        assert (item["id"], item["state"], item["questions"]) == (id, state, QUESTIONS | odd)
        assert list(item["questions"]) == [*QUESTIONS, *odd]


def test_each_answered_state_of_a_batch_is_stored(daemon, store):
    body = {"states": ["late", 7, "lost"], "questions": ONE}
    first, failed, last = daemon.post("/v1/batch", body).json["results"]
    assert "error" in failed
    stored = {first["x_umpire"]["id"]: '"late"', last["x_umpire"]["id"]: '"lost"'}
    assert dict(store.sql("SELECT id, state FROM decisions")) == stored
    assert daemon.metrics()['umpire_store_decisions_total{outcome="stored"}'] == 2


def test_audits_are_drawn_at_their_rate_and_cannot_be_told_apart(start, store):
    daemon = start("--audit-rate", 0.2)
    results = {}
    for first, settings in [(0, SURE), (400, UNSURE)]:
        body = {"states": texts(400, first), "questions": ONE, "x_umpire": settings}
        for result in daemon.post("/v1/batch", body).json["results"]:
            results[result["x_umpire"]["id"]] = result["answers"]
    unsure = {id for id, a in results.items() if a["desk"]["x_umpire"]["verdict"] == "review"}
    audited = {row[0] for row in store.sql("SELECT decision FROM answers WHERE audited = 1")}
    assert len(unsure) == 400
    for drawn in (audited & unsure, audited - unsure):
        assert abs(len(drawn) - 80) < 6 * math.sqrt(400 * 0.2 * 0.8)
    assert store.sql("SELECT DISTINCT audit_rate FROM answers") == [["0.2"]]

    items = [item for page in iter(lambda: fetch(daemon), []) for item in page]
    blind = [item for item in items if item["why"] == "blind"]
    assert sorted(item["id"] for item in items) == sorted(audited | unsure)
    assert audited < {item["id"] for item in blind}
    assert items[: len(blind)] == blind
    assert all(item["answers"] == {} for item in blind)
    assert all(item["answers"] == results[item["id"]] for item in items[len(blind) :])
    confidences = [item["answers"]["desk"]["confidence"] for item in items[len(blind) :]]
    assert all(a <= b + 1e-5 for a, b in zip(confidences, confidences[1:], strict=False))


def test_reviewers_on_two_replicas_never_get_the_same_item(start):
    replicas = [start(), start()]
    ids = decide_all(replicas[0], texts(120))

    def review(replica):
        return [item["id"] for page in iter(lambda: fetch(replica, 3), []) for item in page]

    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        seen = [id for some in pool.map(review, replicas * 4) for id in some]
    assert sorted(seen) == sorted(ids)


def test_an_item_returns_when_it_is_released_or_skipped_or_its_lease_ends(daemon, store):
    decide_all(daemon, texts(3))
    assert daemon.request("HEAD", "/v1/reviews").status == 200
    a, b, c = (item["id"] for item in fetch(daemon))
    assert fetch(daemon) == []
    assert waiting(daemon) == 3

    def release(*ids, **more):
        return daemon.post("/v1/reviews/release", {"ids": ids, **more}).json["released"]

    assert release(a, skip=True) == 1
    assert release(b, "0" * 32, "\0") == 1
    assert [item["id"] for item in fetch(daemon)] == [b, a]
    store.sql(f"UPDATE queue SET leased_until = leased_until - 601 WHERE decision = '{c}'")
    assert [item["id"] for item in fetch(daemon)] == [c]


def test_a_repeated_text_is_reviewed_once_and_counts_each_time(start, store):
    daemon = start("--audit-rate", 1)
    reordered = {"other id": DESK | {"criteria": dict(reversed(DESK["criteria"].items()))}}
    decide_all(daemon, ["hello"] * 5, ONE)
    decide(daemon, "hello", reordered)
    [item] = fetch(daemon)
    label(daemon, item["id"], {"desk": "tech"})
    decide(daemon, "hello", ONE)
    assert waiting(daemon) == 0
    assert count(store, "labelled_answers WHERE audited = 1 AND label = 'tech'") == 7

    store.sql("UPDATE labels SET given_at = given_at - 2 * 86400")
    again = decide(daemon, "hello", ONE)
    assert [item["id"] for item in fetch(daemon)] == [again]


def test_bad_parameters_are_refused(daemon):
    for limit in ["0", "101", "-1", "1x", "", "9" * 30]:
        assert error_of(daemon.get(f"/v1/reviews?limit={limit}")) == (400, "api_usage_error")
    for body in [{}, {"ids": [1]}, {"ids": ["a"] * 101}, {"ids": [], "skipp": True}]:
        assert error_of(daemon.post("/v1/reviews/release", body)) == (400, "api_usage_error")
