"""What a request may say under `x_umpire`. Every threshold that is set, at any level, must pass."""

from typing import Literal, TypedDict, Unpack, cast

from pydantic import BaseModel
from typesafe_sdk import Question


class Thresholds(TypedDict, total=False):
    min_confidence: float
    """Less confident answers need review. A noul's confidence is |2p - 1|."""
    yes_above: float
    """A noul is a confident yes only from here up."""
    no_below: float
    """A noul is a confident no only from here down."""


class Settings(Thresholds, total=False):
    long_state: Literal["windows", "cut", "refuse"]
    """What to do with a state that the model cannot read at once."""
    text_format: Literal["auto", "plain", "email", "html"]
    """How the state is read: "plain" as it is, "email" without quoted history, and so on."""
    language: str
    """The state's language, such as "en". A model that lacks it asks for review."""


class QuestionSettings(Thresholds, total=False):
    combine: Literal["any", "all", "mean"]
    """How the answers from a long state's windows become one."""


def with_settings(question: Question, **settings: Unpack[QuestionSettings]) -> Question:
    """A copy of the question with thresholds of its own."""
    fields = question.model_dump() if isinstance(question, BaseModel) else dict(question)
    earlier = cast(QuestionSettings, fields.get("x_umpire") or {})
    return cast(Question, {**fields, "x_umpire": {**earlier, **settings}})
