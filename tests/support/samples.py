"""Requests that reach every branch of an encoder's prompt, and how their parts read as text."""

import json
import random

QUESTIONS = {
    "desk": {
        "type": "choice",
        "instructions": "Which team should take this?",
        "criteria": {
            "card_billing": "charges, invoices and refunds",
            "Outage": {"signs": ["errors", 503], "since": 1.50},
            "other": None,
            "spam (unwanted)": "",
        },
    },
    "urgency": {"type": "score", "criteria": ["can wait", "today", "at once: money is lost"]},
    "leaving": {"type": "noul", "instructions": "Will the customer leave?"},
    "polite": {
        "type": "noul",
        "instructions": {"check": "tone", "language": "café English"},
        "criteria": {"true": "calm and  friendly "},
    },
}
STATES = [
    "My card was charged twice in May, and I want a refund!",
    {"from": "Ann.Lee@example.org", "total": 1e5, "paid": False, "note": 'naïve\n"quote"'},
    ["Hello  there,\n\n\tsee https://example.com/a?b=c", "ΟΔΟΣ İstanbul 你好 😀 re-send @ann_lee"],
]
WORDS = (
    "the card was charged twice and this account is not urgent please refund that billing team "
    "with our order for March, which never came. We wrote 3 times! Nobody answers; why?"
)


def prose(words, seed=0):
    return " ".join(random.Random(seed).choices(WORDS.split(), k=words))


def request_about(state, *names):
    return {"state": state, "questions": {name: QUESTIONS[name] for name in names or QUESTIONS}}


def choice_of(count, description=None):
    return {"type": "choice", "criteria": {f"n{i}": description for i in range(count)}}


def as_text(content):
    return content if isinstance(content, str) else json.dumps(content, ensure_ascii=False)


def instructions(question):
    defaults = {
        "choice": "Which of the following applies?",
        "score": "Rate this on the scale below.",
        "noul": "Is this true?",
    }
    return as_text(question.get("instructions") or defaults[question["type"]])


def option_texts(question):
    """As an embedding model reads them."""
    if question["type"] == "score":
        return [as_text(level) for level in question["criteria"]]
    return [
        name.replace("_", " ") + (f": {as_text(description)}" if description else "")
        for name, description in question["criteria"].items()
    ]
