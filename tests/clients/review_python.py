"""Run by test_packages.py in a project that has only the built package, on an empty store."""

import asyncio

from refusal import refusal
from umpire_client import AsyncUmpire, Choice, Noul, Score, Umpire

QUESTIONS = {
    "desk": Choice(criteria={"bill": None, "carte volée": "lost or stolen"}),
    "mood": Score(criteria=["bad", "good"]),
    "spam": Noul(instructions="Is it spam?"),
}
LABELS = {"desk": "carte volée", "mood": 1, "spam": True}
LONG_STATE = {"text": "é%20\n" * 2000}


async def review_async():
    async with AsyncUmpire() as umpire:
        reply = await umpire.ask("thanks", QUESTIONS)
        (item,) = (await umpire.reviews()).items
        assert item.id == reply.id and await umpire.release([item.id]) == 1
        assert (await umpire.feedback(item.id, LABELS)).labels == LABELS
        assert await umpire.forget((await umpire.feedback_on("new", QUESTIONS, LABELS)).id) == 1
        assert len((await umpire.quality()).questions) == 3


with Umpire() as umpire:
    reply = umpire.ask(LONG_STATE, QUESTIONS)
    (other,) = umpire.batch(["card lost"], QUESTIONS)
    assert reply.id and other.id and reply.not_stored is None

    first, second = umpire.reviews(1), umpire.reviews(limit=5)
    items = {item.id: item for item in first.items + second.items}
    assert (len(first.items), first.waiting, set(items)) == (1, 2, {reply.id, other.id})
    assert items[reply.id].state == LONG_STATE
    assert items[reply.id].questions["mood"]["criteria"] == ["bad", "good"]
    assert umpire.release(items, skip=True) == 2

    given = umpire.feedback(reply.id, LABELS, reviewer="helpdesk").labels
    assert given == LABELS and [type(given[name]) for name in LABELS] == [str, int, bool]
    assert umpire.feedback(reply.id, {"mood": 0}, source="model").labels == LABELS
    assert "spam" not in umpire.feedback(reply.id, {"spam": None}).labels
    assert umpire.feedback_on([LONG_STATE], QUESTIONS, {"mood": 0}).labels == {"mood": 0}

    quality = {question.id: question for question in umpire.quality().questions}
    assert [quality[name].labels.all for name in LABELS] == [1, 2, 0]
    assert (quality["desk"].state, quality["desk"].version) == ("collecting", None)

    assert "labels.desk" in refusal(lambda: umpire.feedback(reply.id, {"desk": "sales"}))
    assert "limit" in refusal(lambda: umpire.reviews(0))
    assert umpire.forget(reply.id) == umpire.forget(other.id) == 1
    assert reply.id in refusal(lambda: umpire.feedback(reply.id, LABELS))
asyncio.run(review_async())
assert "scope" in refusal(lambda: Umpire(api_key="ask-key").reviews())
print("done")
