from support.reviewing import (
    LABELS,
    QUESTIONS,
    count,
    decide,
    error_of,
    fetch,
    label,
    waiting,
)

ROWS = "SELECT label, source, reviewer, given_at FROM labels ORDER BY label"


def test_it_can_be_repeated_corrected_and_undone(daemon, store):
    id = decide(daemon, "late")
    fetch(daemon)
    assert label(daemon, id, {"desk": "bills"}, reviewer="a'b") == {"desk": "bills"}
    assert (waiting(daemon), fetch(daemon)) == (1, [])  # still leased, for its other questions
    assert label(daemon, id, reviewer="a'b") == LABELS
    rows = store.sql(ROWS)
    assert [row[:3] for row in rows] == [[v, "person", "a'b"] for v in ("2", "bills", "false")]
    assert label(daemon, id, reviewer="a'b") == LABELS
    assert (store.sql(ROWS), waiting(daemon)) == (rows, 0)

    assert label(daemon, id, {"refund": True}) == LABELS | {"refund": True}
    assert label(daemon, id, {"refund": None}) == {"desk": "bills", "urgency": 2}
    assert (waiting(daemon), fetch(daemon)) == (1, [])
    daemon.post("/v1/reviews/release", {"ids": [id]})
    assert [list(item["questions"]) for item in fetch(daemon)] == [["refund"]]


def test_a_model_never_overrules_a_person(daemon, store):
    id = decide(daemon, "late")
    assert label(daemon, id, {"desk": "tech"}, source="model") == {"desk": "tech"}
    assert label(daemon, id, {"desk": "bills"}) == {"desk": "bills"}
    for attempt in ("tech", None):
        assert label(daemon, id, {"desk": attempt}, source="model") == {"desk": "bills"}
    label(daemon, decide(daemon, "late"), {"desk": "tech"}, source="model")
    repeat = decide(daemon, "late")
    inherited = f"SELECT label, source FROM labelled_answers WHERE decision = '{repeat}'"
    assert store.sql(inherited) == [["bills", "person"]]
    assert daemon.metrics()['umpire_labels_total{source="person"}'] == 1


def test_a_text_can_come_with_its_questions(daemon, store):
    decide(daemon, {"text": "late"})
    body = {"state": {"text": "late"}, "questions": QUESTIONS, "labels": LABELS}
    first, second = (daemon.post("/v1/feedback", body).json for _ in range(2))
    assert first == second
    assert first["labels"] == LABELS
    assert (count(store, "decisions"), count(store, "labels"), waiting(daemon)) == (2, 3, 0)
    assert count(store, f"answers WHERE decision = '{first['id']}' AND audited = 0") == 3
    assert label(daemon, first["id"], {"urgency": 0}) == LABELS | {"urgency": 0}


def test_what_does_not_suit_is_refused_whole(daemon, store):
    id = decide(daemon, "late")
    good = {"id": id, "labels": LABELS}
    text = {"state": "new", "questions": QUESTIONS}
    for body, cause in [
        (good | {"labels": {"refund": True, "desk": "sales"}}, "labels.desk"),
        (good | {"labels": {"desk": ""}}, "labels.desk"),
        (good | {"labels": {"desk": ["bills"]}}, "labels.desk"),
        (good | {"labels": {"urgency": 3}}, "from 0 to 2"),
        (good | {"labels": {"urgency": 0.5}}, "from 0 to 2"),
        (good | {"labels": {"refund": "maybe"}}, "true or false"),
        (good | {"labels": {"mood": "good"}}, "labels.mood"),
        (good | {"labels": {}}, "labels"),
        (good | {"reviewer": "x" * 201}, "reviewer"),
        (good | {"reviewer": "a\0b"}, "reviewer"),
        (good | {"source": "robot"}, "source"),
        (good | {"reveiwer": "x"}, "reveiwer"),
        (good | text, "not both"),
        ({"labels": LABELS}, "id"),
        ({"state": "new", "labels": LABELS}, "questions"),
        (text | {"labels": {"desk": "sales"}}, "labels.desk"),
    ]:
        response = daemon.post("/v1/feedback", body)
        assert error_of(response) == (400, "api_usage_error"), body
        assert cause in response.json["error"]["message"]
    for unknown in ("0" * 32, "x' OR '1'='1", ""):
        assert error_of(daemon.post("/v1/feedback", good | {"id": unknown})) == (404, "not_found")
    for broken in (b"{", b"[]", b""):
        assert daemon.post("/v1/feedback", broken).status == 422
    assert (count(store, "decisions"), count(store, "labels"), waiting(daemon)) == (1, 0, 1)
