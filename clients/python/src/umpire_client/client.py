"""The SDK's clients, pointed at a daemon. Retries, compression and errors remain the SDK's."""

import itertools
import os
from collections.abc import AsyncIterator, Iterable, Iterator
from typing import Any, Unpack

import httpx2
from typesafe_sdk import AsyncTypeSafeClient, Content, Questions, TypeSafeClient
from typesafe_sdk.constants import DEFAULT_MODEL, DEFAULT_TIMEOUT

from umpire_client.replies import BatchReply, Failure, Reply
from umpire_client.review import Feedback, Forgotten, Labeller, Labels, Quality, Released, Reviews
from umpire_client.routes import PATH_MARK, call_to, redirect, redirect_async
from umpire_client.settings import Settings

DEFAULT_URL = "http://127.0.0.1:8080"
BATCH_SIZE = 16
BATCH_TIMEOUT = 120.0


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
            "extra_headers": {PATH_MARK: "batch"},
            "extra_body": {"x_umpire": settings, "states": part},
        }


def _release_call(ids: Iterable[str], skip: bool) -> dict[str, Any]:
    if isinstance(ids, str):
        raise TypeError("ids is a single string; pass a list of them")
    return call_to("reviews/release", {"ids": list(ids), "skip": skip})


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
        http.event_hooks["request"].append(redirect)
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

    def reviews(self, limit: int = 10) -> Reviews:
        """The items that most need a label. Nobody else gets them while their lease lasts."""
        return self.system_one(**call_to(f"reviews?limit={limit:d}"), response_model=Reviews)

    def release(self, ids: Iterable[str], *, skip: bool = False) -> int:
        """Gives leased items back, with `skip` to the end of the queue. Returns how many."""
        return self.system_one(**_release_call(ids, skip), response_model=Released).released

    def feedback(self, id: str, labels: Labels, **labeller: Unpack[Labeller]) -> Feedback:
        """Gives, corrects or withdraws the labels of a reply or an item."""
        body = {"id": id, "labels": dict(labels), **labeller}
        return self.system_one(**call_to("feedback", body), response_model=Feedback)

    def feedback_on(
        self, state: Content, questions: Questions, labels: Labels, **labeller: Unpack[Labeller]
    ) -> Feedback:
        """Labels a text that has no id."""
        body = {"state": state, "questions": dict(questions), "labels": dict(labels), **labeller}
        return self.system_one(**call_to("feedback", body), response_model=Feedback)

    def forget(self, id: str) -> int:
        """Deletes every decision that has this one's text. Returns how many."""
        return self.system_one(**call_to("forget", {"id": id}), response_model=Forgotten).forgotten

    def quality(self) -> Quality:
        return self.system_one(**call_to("quality"), response_model=Quality)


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
        http.event_hooks["request"].append(redirect_async)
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

    async def reviews(self, limit: int = 10) -> Reviews:
        return await self.system_one(**call_to(f"reviews?limit={limit:d}"), response_model=Reviews)

    async def release(self, ids: Iterable[str], *, skip: bool = False) -> int:
        reply = await self.system_one(**_release_call(ids, skip), response_model=Released)
        return reply.released

    async def feedback(self, id: str, labels: Labels, **labeller: Unpack[Labeller]) -> Feedback:
        body = {"id": id, "labels": dict(labels), **labeller}
        return await self.system_one(**call_to("feedback", body), response_model=Feedback)

    async def feedback_on(
        self, state: Content, questions: Questions, labels: Labels, **labeller: Unpack[Labeller]
    ) -> Feedback:
        body = {"state": state, "questions": dict(questions), "labels": dict(labels), **labeller}
        return await self.system_one(**call_to("feedback", body), response_model=Feedback)

    async def forget(self, id: str) -> int:
        reply = await self.system_one(**call_to("forget", {"id": id}), response_model=Forgotten)
        return reply.forgotten

    async def quality(self) -> Quality:
        return await self.system_one(**call_to("quality"), response_model=Quality)
