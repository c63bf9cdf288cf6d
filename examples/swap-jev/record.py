"""Records what an application asks Jev, and Jev's answers, for `umpire eval --replay`.

client = recording_client("replay.jsonl")        # in place of TypeSafeClient()
"""

import json
import threading
from typing import Any

import httpx2
from typesafe_sdk import TypeSafeClient
from typesafe_sdk.constants import DEFAULT_TIMEOUT


def recording_client(path: str, **options: Any) -> TypeSafeClient:
    """The file gets your users' texts, but no headers and so no key."""
    lock = threading.Lock()

    def record(response: httpx2.Response) -> None:
        request = response.request
        is_json = request.headers.get("Content-Type") == "application/json"  # not with images
        if response.is_success and is_json:
            pair = {"request": json.loads(request.content), "response": json.loads(response.read())}
            with lock, open(path, "a", encoding="utf-8") as file:
                file.write(json.dumps(pair) + "\n")

    http = httpx2.Client(timeout=DEFAULT_TIMEOUT, event_hooks={"response": [record]})
    return TypeSafeClient(http_client=http, compression=False, **options)
