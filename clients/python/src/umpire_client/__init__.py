"""A client for the umpire daemon: the official SDK, plus verdicts, thresholds and batches."""

from typesafe_sdk import Choice, Noul, RetryPolicy, Score, TypeSafeError

from umpire_client.client import AsyncUmpire, Umpire
from umpire_client.replies import (
    Answer,
    ChoiceAnswer,
    Failure,
    NoulAnswer,
    Reply,
    ScoreAnswer,
    Verdict,
    View,
)
from umpire_client.settings import QuestionSettings, Settings, with_settings

__all__ = [
    "Answer",
    "AsyncUmpire",
    "Choice",
    "ChoiceAnswer",
    "Failure",
    "Noul",
    "NoulAnswer",
    "QuestionSettings",
    "Reply",
    "RetryPolicy",
    "Score",
    "ScoreAnswer",
    "Settings",
    "TypeSafeError",
    "Umpire",
    "Verdict",
    "View",
    "with_settings",
]
