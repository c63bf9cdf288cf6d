"""A client for the umpire daemon: the official SDK, plus verdicts, batches and reviews."""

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
from umpire_client.review import (
    Audited,
    Feedback,
    Label,
    Labeller,
    Labels,
    Period,
    Quality,
    QuestionQuality,
    ReviewItem,
    Reviews,
    Version,
)
from umpire_client.settings import QuestionSettings, Settings, with_settings

__all__ = [
    "Answer",
    "AsyncUmpire",
    "Audited",
    "Choice",
    "ChoiceAnswer",
    "Failure",
    "Feedback",
    "Label",
    "Labeller",
    "Labels",
    "Noul",
    "NoulAnswer",
    "Period",
    "Quality",
    "QuestionQuality",
    "QuestionSettings",
    "Reply",
    "RetryPolicy",
    "ReviewItem",
    "Reviews",
    "Score",
    "ScoreAnswer",
    "Settings",
    "TypeSafeError",
    "Umpire",
    "Verdict",
    "Version",
    "View",
    "with_settings",
]
