"""The `[geofence]` and `[estop]` tables of the configuration. Each adds a rule; nothing turns one off."""

import math
from pathlib import Path
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

_CIRCLE_CORNERS = 24

Metres = Annotated[float, Field(ge=-100_000, le=100_000)]


class GeofenceSettings(BaseModel):
    """In the odometry frame: x ahead of and y to the left of where the robot was switched on."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    corners: Annotated[tuple[tuple[Metres, Metres], ...], Field(min_length=3, max_length=64)] | None = None
    radius_m: Annotated[float, Field(ge=1, le=100_000)] | None = None

    @model_validator(mode="after")
    def _one_shape(self) -> Self:
        if (self.corners is None) == (self.radius_m is None):
            raise ValueError("set either corners or radius_m")
        return self

    @property
    def outline(self) -> tuple[tuple[float, float], ...]:
        radius_m = self.radius_m or 0.0
        angles = (math.tau * corner / _CIRCLE_CORNERS for corner in range(_CIRCLE_CORNERS))
        return self.corners or tuple((radius_m * math.cos(angle), radius_m * math.sin(angle)) for angle in angles)


class EstopSettings(BaseModel):
    """A loop through a normally closed button. Only a loop that is seen to be closed allows motion."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    device: Path
    """A GPIO chip, with `line`; an input device, with `key`; or alone, a file that holds 0 while the loop is closed."""
    line: Annotated[int, Field(ge=0, lt=4096)] | None = None
    """The closed loop pulls this line to ground."""
    key: Annotated[int, Field(ge=1, lt=0x300)] | None = None
    """The closed loop holds down the key with this code, as `evtest` shows it."""

    @model_validator(mode="after")
    def _one_input(self) -> Self:
        if self.line is not None and self.key is not None:
            raise ValueError("set either line or key, not both")
        return self
