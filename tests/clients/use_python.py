"""Run by test_packages.py in a project that has only the built package."""

import asyncio
import itertools

from refusal import refusal
from umpire_client import (
    AsyncUmpire,
    Choice,
    Failure,
    Noul,
    Reply,
    Score,
    Umpire,
    with_settings,
)

QUESTIONS = {
    "desk": Choice(criteria={"bill": None, "card": "lost or stolen"}),
    "mood": Score(criteria=["bad", "good"]),
    "spam": with_settings(Noul(instructions="Is it spam?"), yes_above=1, no_below=0),
}
STATES = ["card lost", {"text": "refund"}, "help " * 3000, "thanks", "pay"]


async def ask_async():
    async with AsyncUmpire() as umpire:
        results = [r async for r in umpire.batch(STATES, QUESTIONS, size=2, long_state="refuse")]
        return await umpire.ask(STATES[0], QUESTIONS), results


with Umpire() as umpire:
    reply = umpire.ask("card lost", QUESTIONS, min_confidence=0)
    stock = umpire.system_one("card lost", QUESTIONS)
    assert reply.model == "t5" and reply.fingerprint
    assert reply.choices["desk"].probabilities == stock.choices["desk"].probabilities
    assert reply.scores["mood"].legend == stock.scores["mood"].legend
    assert reply.choices["desk"].confident and not reply.confident
    assert reply.nouls["spam"].reasons == ["low_confidence"]

    pair = umpire.ask("card lost", {"desk": QUESTIONS["desk"]}, model="t5+embed", min_confidence=1)
    verdict = pair.choices["desk"].x_umpire
    assert [view.model for view in verdict.models] == ["t5", "embed"]
    assert (verdict.verdict, verdict.min_confidence) == ("review", 1)

    results = list(umpire.batch(STATES, QUESTIONS, size=2, long_state="refuse"))
    assert [type(result) for result in results] == [Reply, Reply, Failure, Reply, Reply]
    assert results[3].answers == umpire.ask(STATES[3], QUESTIONS).answers
    assert results[2].status == 400 and "max_tokens_exceeded" in results[2].message
    assert isinstance(next(umpire.batch(itertools.repeat("endless"), QUESTIONS)), Reply)
    assert asyncio.run(ask_async()) == (umpire.ask(STATES[0], QUESTIONS), results)

    assert "min_confidnce" in refusal(lambda: umpire.ask("a", QUESTIONS, min_confidnce=0.9))
    assert "gpt" in refusal(lambda: list(umpire.batch(["a"], QUESTIONS, model="gpt")))
assert "API key" in refusal(lambda: Umpire(api_key="wrong").ask("a", QUESTIONS))
print("done")
