"""An episode, and what came of playing it.

Positions are in the world's own frame, in metres with z up, and lie on the floor. A Habitat position (x, y, z) is
(-z, -x, y) here, with the same yaw.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol

from pydantic import BaseModel, ConfigDict

from appliance.link.messages import Usage
from firmware_bridge.geometry import Pose

Position = tuple[float, float, float]
Task = Literal["route", "object", "question"]
Failure = Literal["provider", "policy", "crash"]
"""Why an attempt says nothing about navigation: the planner's model or the VLA could not be had, or navd broke."""


LETTERS = "ABCDEFGH"
OBJECT_SUCCESS_M = 0.1  # From a view point.


class Errand(NamedTuple):
    """All that is known while an episode is played. It leaves out the goal, so no planner can be shown that."""

    id: str
    instruction: str
    world: str  # As `load_world` takes it. On a viewpoint graph, the scan's name.
    start: Pose
    floor_m: float = 0.0  # The z of the start, which chooses the storey.
    viewpoint: str = ""  # The start, on a viewpoint graph.
    question_steps: int | None = None  # If it is a question, its step budget, which is known once its scene is open.
    letters: str = ""  # Of a question's options.

    @property
    def position(self) -> Position:
        return self.start.x, self.start.y, self.floor_m


@dataclass(frozen=True)
class Question:
    text: str
    options: tuple[str, ...]  # Empty for an open question.
    answers: tuple[str, ...]  # Each is right. With options, it is the words of one.
    category: str = ""


@dataclass(frozen=True)
class Target:
    """A category of object. There may be thousands of view points, so a record keeps only their digest."""

    category: str
    digest: str
    view_points: tuple[Position, ...] = field(default=(), compare=False)

    @classmethod
    def of(cls, category: str, view_points: Sequence[Position]) -> "Target":
        return cls(category, hashlib.sha256(repr(list(view_points)).encode()).hexdigest()[:16], tuple(view_points))


@dataclass(frozen=True)
class Episode:
    errand: Errand
    goal: Position
    reference: tuple[Position, ...]  # From the start to the goal, as nDTW takes it.
    success_m: float = 3.0
    viewpoints: tuple[str, ...] = ()  # The reference, on a viewpoint graph. The episode is then scored on that graph.
    success_turn: tuple[float, float] | None = None  # If set, the robot must also have turned this far to the left.
    question: Question | None = None  # Its goal and its reference are then only the start.
    target: Target | None = None  # So are these, until it is played: then they lead to the nearest view point.

    @property
    def id(self) -> str:
        return self.errand.id

    @property
    def task(self) -> Task:
        return "question" if self.question else "object" if self.target else "route"

    def is_same_as(self, other: "Episode") -> bool:
        return (self.errand, self.target) == (other.errand, other.target) if self.target else self == other


def posed(name: str, question: Question, world: str, start: Pose, floor_m: float = 0.0) -> Episode:
    letters = LETTERS[: len(question.options)]
    options = (f"{letter}) {option}" for letter, option in zip(letters, question.options, strict=True))
    errand = Errand(name, "\n".join([question.text, *options]), world, start, floor_m, letters=letters)
    return Episode(errand, errand.position, (errand.position,), question=question)


def sought(name: str, target: Target, world: str, start: Pose, floor_m: float = 0.0) -> Episode:
    instruction = f"Find any {target.category.replace('_', ' ')}, and stop within 1 m of it."
    errand = Errand(name, instruction, world, start, floor_m)
    return Episode(errand, errand.position, (errand.position,), OBJECT_SUCCESS_M, target=target)


class Visit(NamedTuple):
    """The truth about where the robot was."""

    x: float
    y: float
    z: float
    yaw: float
    viewpoint: str = ""

    @property
    def position(self) -> Position:
        return self.x, self.y, self.z


class Attempt(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    route: tuple[Visit, ...]  # The start, a visit for each step of 0.25 m or 15 degrees, and the end.
    stopped: bool  # The planner declared the goal reached. Giving up or running out of budget is no stop.
    reason: str  # Why it ended, in words.
    failure: Failure | None = None
    contacts: int = 0
    seconds: float = 0.0  # On the robot's clock.
    turns: int = 0  # Of the planner.
    policy_steps: int = 0
    answer: str | None = None  # To a question, as are the next four.
    choice: str = ""
    cited: tuple[str, ...] = ()  # The pictures' names.
    steps: int = 0
    step_budget: int = 0
    lost_reviews: int = 0  # Route reviews that the planner's model did not answer.
    usage: Usage = Usage()
    journal: tuple[dict[str, Any], ...] = ()  # Calls, results and the planner's notes, each with its "topic".


class Way(Protocol):
    """A way to move through episodes. It is made once in each worker, and plays one errand at a time."""

    def play(self, errand: Errand, seed: int) -> Attempt:
        """Nothing of one call may change the next. A `NavdError` ends the run, and anything else only this episode."""

    def close(self) -> None: ...
