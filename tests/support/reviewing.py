"""Requests for the tests of the store."""

DESK = {"type": "choice", "instructions": "Which desk?", "criteria": {"tech": None, "bills": "Pay"}}
QUESTIONS = {
    "desk": DESK,
    "urgency": {"type": "score", "instructions": "How urgent?", "criteria": ["low", "mid", "high"]},
    "refund": {"type": "noul", "instructions": "Money back?"},
}
LABELS = {"desk": "bills", "urgency": 2, "refund": False}
SURE, UNSURE = {"min_confidence": 0}, {"min_confidence": 1}


def decide(daemon, state, questions=QUESTIONS, settings=UNSURE):
    """The stored decision's id."""
    reply = daemon.ask({"state": state, "questions": questions, "x_umpire": settings})
    return reply["x_umpire"]["id"]


def decide_all(daemon, states, questions=QUESTIONS, settings=UNSURE):
    body = {"states": states, "questions": questions, "x_umpire": settings}
    return [result["x_umpire"]["id"] for result in daemon.post("/v1/batch", body).json["results"]]


def texts(count, start=0):
    return [f"the order {i} is late" for i in range(start, start + count)]


def fetch(daemon, limit=100):
    response = daemon.get(f"/v1/reviews?limit={limit}")
    assert response.status == 200, response.body
    return response.json["items"]


def waiting(daemon):
    """It leases an item to find out, and gives that back."""
    reply = daemon.get("/v1/reviews?limit=1").json
    daemon.post("/v1/reviews/release", {"ids": [item["id"] for item in reply["items"]]})
    return reply["waiting"]


def label(daemon, id, labels=LABELS, **more):
    """The labels that then stand."""
    response = daemon.post("/v1/feedback", {"id": id, "labels": labels, **more})
    assert response.status == 200, response.body
    return response.json["labels"]


def count(store, rows):
    return int(store.sql(f"SELECT count(*) FROM {rows}")[0][0])


def error_of(response):
    return response.status, response.json["detail"]["error_type"]
