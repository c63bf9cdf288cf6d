"""What a client is told when a remote model refuses its request."""

import pytest
from support.wire import REQUEST, refusal


@pytest.mark.parametrize(
    ("theirs", "ours", "kind"),
    [
        (413, 400, "max_tokens_exceeded"),
        (422, 400, "api_usage_error"),
        (429, 529, "system_overloaded"),
        (401, 502, "remote_error"),
    ],
)
def test_a_refusal_keeps_its_meaning(start_held, theirs, ours, kind):
    daemon = start_held("--timeout", 2 if theirs == 429 else 60)
    daemon.remote.refuse = lambda body: b"parcel" in body and theirs
    daemon.gate.set()
    response = daemon.post("/v1/systemone", {**REQUEST, "model": "held"})
    refusal(response, ours)
    assert response.json["detail"]["error_type"] == kind
