"""The SDK's answers, with the `x_umpire` fields that it drops."""

from typing import Annotated, Literal

import typesafe_sdk as sdk
from pydantic import AliasPath, BaseModel, Field


class View(BaseModel):
    """What one model of a pair answered. A noul's options are "false" and "true"."""

    model: str
    probabilities: dict[str, float]


class Verdict(BaseModel):
    verdict: Literal["confident", "review"]
    reasons: list[str]
    """Why it needs review, such as "low_confidence". Later daemons may add more."""
    calibration: str
    """The id of a calibration file, or "default" or "none"."""
    windows: int
    tokens_dropped: int
    cleaned: list[str] = []
    """What was set aside before the state was read, such as "quoted_history"."""
    advice: str | None = None
    min_confidence: float | None = None
    yes_above: float | None = None
    no_below: float | None = None
    check: Literal["agreed", "disagreed", "skipped", "failed"] | None = None
    models: list[View] = []


class _Judged(BaseModel):
    x_umpire: Verdict

    @property
    def confident(self) -> bool:
        """Whether the answer is safe to act on without review."""
        return self.x_umpire.verdict == "confident"

    @property
    def reasons(self) -> list[str]:
        return self.x_umpire.reasons


class ChoiceAnswer(sdk.ChoiceAnswer, _Judged):
    pass


class ScoreAnswer(sdk.ScoreAnswer, _Judged):
    pass


class NoulAnswer(sdk.NoulAnswer, _Judged):
    pass


Answer = Annotated[ChoiceAnswer | ScoreAnswer | NoulAnswer, Field(discriminator="type")]


class Reply(BaseModel):
    model: str
    answers: dict[str, Answer]
    usage: sdk.Usage
    fingerprint: str = Field(validation_alias=AliasPath("x_umpire", "fingerprint"))
    """Changes whenever the models, calibrations or the server's thresholds do."""
    id: str | None = Field(None, validation_alias=AliasPath("x_umpire", "id"))
    """What feedback names this decision by. None if it was not stored."""
    not_stored: str | None = Field(None, validation_alias=AliasPath("x_umpire", "not_stored"))
    """Why a daemon that has a store gave no id: "slow" or "unavailable"."""

    @property
    def confident(self) -> bool:
        """Whether every answer is."""
        return all(answer.confident for answer in self.answers.values())

    @property
    def choices(self) -> dict[str, ChoiceAnswer]:
        return {name: a for name, a in self.answers.items() if isinstance(a, ChoiceAnswer)}

    @property
    def scores(self) -> dict[str, ScoreAnswer]:
        return {name: a for name, a in self.answers.items() if isinstance(a, ScoreAnswer)}

    @property
    def nouls(self) -> dict[str, NoulAnswer]:
        return {name: a for name, a in self.answers.items() if isinstance(a, NoulAnswer)}


class Failure(BaseModel):
    """Takes the place of a reply in a batch, for a state that was refused."""

    status: int = Field(validation_alias=AliasPath("error", "code"))
    message: str = Field(validation_alias=AliasPath("error", "message"))


class BatchReply(BaseModel):
    results: list[Reply | Failure]
