"""The VLA as the rest of navd sees it: frames and an instruction in, waypoints out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from engines.errors import BadInput

MAX_INSTRUCTION_BYTES = 4096  # A token holds at least a byte, so this bounds the prompt too.

Frames = Sequence[NDArray[np.uint8]]
"""One HxWx3 RGB image from each camera: front, right, back, left. Or the front alone, for a whole episode."""


@dataclass(frozen=True)
class PolicyInfo:
    name: str
    """What is driving, in plain words."""
    backend: str
    digest: str
    """Changes when the model does."""
    simulator_only: bool = False
    """The model has seen nothing but the built-in simulator, and must never drive a robot."""


@dataclass(frozen=True)
class Prediction:
    waypoints: NDArray[np.float64]
    """Eight (x, y, theta), each relative to where the frames were taken: metres forward and left, and radians."""
    inputs: dict[str, Any]
    """What the model was given, ready for JSON."""


class Policy(Protocol):
    """One episode at a time, from one thread at a time."""

    @property
    def info(self) -> PolicyInfo: ...

    def reset(self, seed: int | None = None) -> None:
        """Forget the history. The seed fixes which steps a long episode retains."""

    def observe(self, frames: Frames) -> None:
        """Add a step to the history without predicting."""

    def prepare(self) -> bool:
        """Use a moment of idle time to shorten the next `act`. Returns whether more is left. It changes no result."""

    def act(self, frames: Frames, instruction: str, *, keep: bool = True) -> Prediction:
        """Predict from the history and these frames, which then join the history if `keep` is set."""

    def close(self) -> None: ...


def check_instruction(instruction: str) -> None:
    try:
        size = len(instruction.encode())
    except UnicodeEncodeError as error:
        raise BadInput("The instruction is not valid Unicode.", "Type it again as UTF-8 text.") from error
    if size > MAX_INSTRUCTION_BYTES:
        raise BadInput(
            f"The instruction has {size} bytes; the limit is {MAX_INSTRUCTION_BYTES}.", "Split it into shorter ones."
        )
    if not instruction.strip():
        raise BadInput("The instruction is empty.", "Say where the robot should go.")
