"""Pre-screens posts, one to a line on standard input, and prints a decision for each as JSON.

usage: screen.py [QUESTIONS]        the default is questions.json, beside this file

A post is allowed only if it was all read and is a confident no in every category, by thresholds
that were measured. Any doubt or failure gives review.
"""

import json
import sys
from pathlib import Path
from typing import Literal

from umpire_client import NoulAnswer, TypeSafeError, Umpire

QUESTIONS_FILE = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).with_name("questions.json")
QUESTIONS = json.loads(QUESTIONS_FILE.read_bytes())


def doubts(answer: NoulAnswer) -> list[str]:
    """The daemon's reasons, and those that a lenient profile or a bare daemon would not give."""
    found = set(answer.reasons)
    if answer.x_umpire.tokens_dropped > 0:
        found.add("truncated")
    if not found and answer.noul < 0.5 and answer.x_umpire.no_below is None:
        found.add("no_threshold")  # so no error rate has been stated
    return sorted(found)


def screen(umpire: Umpire, post: str) -> tuple[Literal["allow", "review", "block"], list[str]]:
    try:
        answers = umpire.ask(post, QUESTIONS).nouls
    except TypeSafeError as error:
        return "review", [f"no answer: {error}"]

    unsure = {name: found for name, answer in answers.items() if (found := doubts(answer))}
    broken = [name for name in QUESTIONS if name not in unsure and answers[name].noul >= 0.5]
    if broken:
        return "block", broken
    if unsure:
        return "review", [f"{name}: {', '.join(found)}" for name, found in unsure.items()]
    return "allow", []


def main() -> None:
    with Umpire() as umpire:
        for line in sys.stdin.buffer:
            post = line.decode("utf-8-sig", errors="replace").rstrip("\r\n")
            if "\ufffd" in post or "\0" in post:
                decision, why = "review", ["the post is not UTF-8 text"]
            else:
                decision, why = screen(umpire, post)
            print(json.dumps({"decision": decision, "post": post, "why": why}), flush=True)


if __name__ == "__main__":
    main()
