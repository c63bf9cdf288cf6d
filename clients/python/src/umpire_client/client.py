"""The SDK's clients, pointed at a daemon. Retries, compression and errors remain the SDK's."""

import itertools
import os
from collections.abc import AsyncIterator, Iterable, Iterator
from typing import Any, Unpack

import httpx2
from typesafe_sdk import AsyncTypeSafeClient, Content, Questions, TypeSafeClient
from typesafe_sdk.constants import DEFAULT_MODEL, DEFAULT_TIMEOUT

from umpire_client.replies import BatchReply, Failure, Reply
from umpire_client.settings import Settings

DEFAULT_URL = "http://127.0.0.1:8080"
BATCH_SIZE = 16
BATCH_TIMEOUT = 120.0

# The SDK posts to one path only, so a batch is a marked request that is redirected on its way out.
_BATCH_MARK = "x-umpire-batch"


def _redirect_batch(request: httpx2.Request) -> None:
    if request.headers.pop(_BATCH_MARK, None):
        request.url = request.url.join("batch")


async def _redirect_batch_async(request: httpx2.Request) -> None:
    _redirect_batch(request)


def _connection(base_url: str | None, api_key: str | None) -> dict[str, Any]:
    """Never left to the SDK, whose defaults would send the text to the hosted service."""
    return {
        "base_url": base_url or os.environ.get("UMPIRE_URL") or DEFAULT_URL,
        "api_key": api_key or os.environ.get("UMPIRE_API_KEY") or "none",
    }


def _ask_options(model: str | None, settings: Settings) -> dict[str, Any]:
    return {"model": model, "extra_body": {"x_umpire": settings}}


def _batch_options(
    states: Iterable[Content], size: int, timeout: float, model: str | None, settings: Settings
) -> Iterator[dict[str, Any]]:
    if isinstance(states, str):
        raise TypeError("states is a single string; pass a list of them")
    if size < 1:
        raise ValueError("size must be at least 1")
    remaining = iter(states)
    while part := list(itertools.islice(remaining, size)):
        yield {
            "model": model,
            "timeout": timeout,
            "extra_headers": {_BATCH_MARK: "1"},
            "extra_body": {"x_umpire": settings, "states": part},
        }


class Umpire(TypeSafeClient):
    """Takes the options of `TypeSafeClient`. Its defaults are UMPIRE_URL and UMPIRE_API_KEY."""

    def __init__(
        self,
        base_url: str | None = None,
        *,
        api_key: str | None = None,
        model: str = DEFAULT_MODEL,
        http_client: httpx2.Client | None = None,
        **options: Any,
    ) -> None:
        http = http_client or httpx2.Client(timeout=DEFAULT_TIMEOUT)
        http.event_hooks["request"].append(_redirect_batch)
        super().__init__(**_connection(base_url, api_key), model=model, http_client=http, **options)

    def ask(
        self,
        state: Content,
        questions: Questions,
        *,
        model: str | None = None,
        **settings: Unpack[Settings],
    ) -> Reply:
        options = _ask_options(model, settings)
        return self.system_one(state, questions, response_model=Reply, **options)

    def batch(
        self,
        states: Iterable[Content],
        questions: Questions,
        *,
        model: str | None = None,
        size: int = BATCH_SIZE,
        timeout: float = BATCH_TIMEOUT,
        **settings: Unpack[Settings],
    ) -> Iterator[Reply | Failure]:
        """One result for each state, in order. States are read and sent `size` at a time."""
        for options in _batch_options(states, size, timeout, model, settings):
            yield from self.system_one("", questions, response_model=BatchReply, **options).results


class AsyncUmpire(AsyncTypeSafeClient):
    """`Umpire` for asyncio."""

    def __init__(
        self,
        base_url: str | None = None,
        *,
        api_key: str | None = None,
        model: str = DEFAULT_MODEL,
        http_client: httpx2.AsyncClient | None = None,
        **options: Any,
    ) -> None:
        http = http_client or httpx2.AsyncClient(timeout=DEFAULT_TIMEOUT)
        http.event_hooks["request"].append(_redirect_batch_async)
        super().__init__(**_connection(base_url, api_key), model=model, http_client=http, **options)

    async def ask(
        self,
        state: Content,
        questions: Questions,
        *,
        model: str | None = None,
        **settings: Unpack[Settings],
    ) -> Reply:
        options = _ask_options(model, settings)
        return await self.system_one(state, questions, response_model=Reply, **options)

    async def batch(
        self,
        states: Iterable[Content],
        questions: Questions,
        *,
        model: str | None = None,
        size: int = BATCH_SIZE,
        timeout: float = BATCH_TIMEOUT,
        **settings: Unpack[Settings],
    ) -> AsyncIterator[Reply | Failure]:
        for options in _batch_options(states, size, timeout, model, settings):
            reply = await self.system_one("", questions, response_model=BatchReply, **options)
            for result in reply.results:
                yield result
