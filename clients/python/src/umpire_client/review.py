"""The replies of the review loop's routes. A daemon has them only with `--store`."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, Literal, TypedDict

from pydantic import BaseModel

from umpire_client.replies import Answer

Label = str | int | bool
"""A choice's option by name, a score's level from 0, or a noul's True or False."""

Labels = Mapping[str, Label | None]
"""By question. None withdraws a label."""


class Labeller(TypedDict, total=False):
    reviewer: str
    source: Literal["person", "model"]
    """The default is "person". A model's label never replaces a person's."""


class Feedback(BaseModel):
    id: str
    labels: dict[str, Label]
    """All that now stand for the decision."""


class ReviewItem(BaseModel):
    id: str
    state: str | dict[str, Any] | list[Any]
    mail: dict[str, str] | None = None
    """If the state is a raw mail: its `subject` and `body`, decoded."""
    questions: dict[str, dict[str, Any]]
    """Those that need a label, as they were sent."""
    answers: dict[str, Answer]
    """Empty if the item is blind."""
    why: Literal["unsure", "blind"]


class Reviews(BaseModel):
    items: list[ReviewItem]
    waiting: int
    """Items in the queue, leased ones and these included. Counting stops at 10,000."""
    lease_seconds: int


class Released(BaseModel):
    released: int


class Forgotten(BaseModel):
    forgotten: int


class Audited(BaseModel):
    """Confident answers that were drawn at random and labelled. The interval is Wilson's 95%."""

    count: int
    wrong: int
    error: float | None
    low: float | None
    high: float | None


class Drift(BaseModel):
    score: float
    """From 0 to 2. An alarm begins at 1."""
    alarm: bool


class LabelCounts(BaseModel):
    all: int
    random: int


class Version(BaseModel):
    """A learnt version, and how it did on the random sample at the time."""

    number: int
    created: datetime
    kind: Literal["fit", "tuned"]
    model: str
    labels: int
    random: int
    accuracy: float
    automated: float
    error: float | None


class Period(BaseModel):
    """One version's answers in an hour, or in a day when older than two days."""

    time: datetime
    version: int | None
    decisions: int
    automated: float
    audited: Audited
    drift: float


class QuestionQuality(BaseModel):
    key: str
    """Tells apart two wordings that share an id."""
    id: str
    type: Literal["choice", "score", "noul"]
    instructions: str
    state: Literal["collecting", "serving", "stale"]
    """Collecting: it has no version yet. Stale: it missed its target, so all need review."""
    max_error: float | None
    audit_rate: float
    decisions: int
    automated: float | None
    """The share of the latest answers that was confident."""
    audited: Audited
    drift: Drift
    labels: LabelCounts
    version: Version | None
    history: list[Period]


class Quality(BaseModel):
    learning: bool
    """Whether a refit is due or under way."""
    questions: list[QuestionQuality]
