"""What is kept of one episode."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, field_validator

from appliance.evaluation.episode import Attempt, Episode
from appliance.evaluation.scoring.judging import Mark
from appliance.evaluation.scoring.metrics import Score
from firmware_bridge.geometry import Point


class Record(BaseModel):
    """An episode was either set apart, or has an attempt and a score."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    version: Literal[1] = 1
    episode: Episode
    set_apart: str = ""  # Why it was not played.
    attempt: Attempt | None = None
    score: Score | None = None
    mark: Mark | None = None  # Of the answer to an open question.
    other_marks: tuple[Mark, ...] = ()  # By the judges of earlier commands, who need not be asked again.
    failed_before: tuple[Attempt, ...] = ()  # Attempts that ended in a failure, after which it was played again.
    surroundings: tuple[tuple[Point, ...], ...] = ()  # To draw the route on: the floor's outline, or a graph's edges.
    release: str = ""  # Of the code that played it.
    wall_s: float = 0.0

    @field_validator("episode", mode="before")
    @classmethod
    def _without_instruction_id(cls, episode: object) -> object:
        """Older records have this key, and it is always empty."""
        if isinstance(episode, dict):
            return {key: value for key, value in episode.items() if key != "instruction_id"}
        return episode

    @property
    def success(self) -> float | None:
        """None if it was not played, or its answer has yet to be judged."""
        return self.score.success if self.score else None

    @property
    def has_failed(self) -> bool:
        return self.attempt is not None and self.attempt.failure is not None
