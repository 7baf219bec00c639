"""What has been bolted onto the robot, as its LiDAR sees it: how far it reaches, and which floor it hides.

Returns from over the footprint are always taken for the robot's own. So a part that sticks out is masked by growing the
footprint, and the stop zone then keeps that part clear as well: nothing is ignored that is not also protected.
"""

import dataclasses
import math
from typing import Annotated, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field

from firmware_bridge.bodies import Body

BIN = math.radians(5)  # Directions below the horizon are told apart this finely.
AZIMUTHS, ELEVATIONS = 72, 18

_Row = Annotated[str, Field(pattern=rf"^[.#]{{{AZIMUTHS}}}$")]


class SelfMask(BaseModel):
    """The default is a robot as it left the factory."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    version: Literal[1] = 1
    length_m: float = Field(default=0.0, ge=0, le=2)  # Of the rectangle around the base that holds all of the robot.
    width_m: float = Field(default=0.0, ge=0, le=2)
    # The view from the LiDAR, "#" where it is blocked. Rows go from the horizon down; straight ahead is in the middle.
    shadows: tuple[_Row, ...] = Field(
        default=("." * AZIMUTHS,) * ELEVATIONS, min_length=ELEVATIONS, max_length=ELEVATIONS
    )

    def on(self, body: Body) -> Body:
        """The body that mapper and gate must both be given."""
        length_m, width_m = max(body.length_m, self.length_m), max(body.width_m, self.width_m)
        return dataclasses.replace(body, length_m=length_m, width_m=width_m)

    def hidden(self) -> NDArray[np.bool_]:
        return np.array([[sign == "#" for sign in row] for row in self.shadows])
