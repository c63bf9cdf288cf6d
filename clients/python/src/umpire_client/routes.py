"""The SDK posts to one path only. A call to another is marked, and redirected on its way out."""

from typing import Any

import httpx2
from pydantic_core import to_json
from typesafe_sdk import Noul

PATH_MARK = "x-umpire-path"
_BODY_MARK = "x-umpire-body"


def redirect(request: httpx2.Request) -> None:
    if path := request.headers.pop(PATH_MARK, None):
        request.url = request.url.join(path)
    if (body := request.headers.pop(_BODY_MARK, None)) is not None:
        content = bytes.fromhex(body)
        request.method = "POST" if content else "GET"
        request.stream = httpx2.ByteStream(content)
        request.headers["Content-Length"] = str(len(content))


async def redirect_async(request: httpx2.Request) -> None:
    redirect(request)


def call_to(path: str, body: object = None) -> dict[str, Any]:
    """The arguments that make `system_one` post this body in place of its own, or else GET."""
    content = b"" if body is None else to_json(body)
    return {
        "state": "",
        "questions": {"unsent": Noul(instructions="unsent")},
        "extra_headers": {PATH_MARK: path, _BODY_MARK: content.hex()},
    }
