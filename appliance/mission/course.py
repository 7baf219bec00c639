"""A line that lies on the map, and is walked in the odometry frame.

As odometry drifts, or a loop is closed, the line comes to lie elsewhere in that frame. The robot is eased over to it:
what is just ahead moves by a few centimetres at a time, and what is further off by more. So no correction jerks it.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from appliance.control.polyline import Polyline
from appliance.mission.detours import stretch
from firmware_bridge.geometry import Point

NEAR_M = 0.8  # Twice as far as the follower looks.
NEAR_SHIFT_M = 0.03
SHIFT_SLOPE = 0.15
NOTICED_M = 0.02
NOTICED_WITHIN_M = 3.0

Lie = Callable[[], Sequence[Point] | None]
"""Where its points lie in odometry now; None if that cannot be said. They are always as many, and close together."""


class Course:
    def __init__(self, lie: Lie) -> None:
        self.replace(lie)
        self.is_new = False

    def replace(self, lie: Lie) -> None:
        """With another that starts at the robot."""
        self.is_new = True  # The walker has yet to take it up.
        self._lie = lie
        self._points = np.array(lie() or (), float).reshape(-1, 2)

    @property
    def points(self) -> tuple[Point, ...]:
        return tuple((x, y) for x, y in self._points.tolist())

    def moved_end(self, beyond_m: float) -> Point | None:
        """Where its end should be, if that is so far from where it is."""
        wanted = self._lie()
        return wanted[-1] if wanted and math.dist(wanted[-1], self._points[-1]) > beyond_m else None

    def eased(self, left_m: float) -> Polyline | None:
        """Its last `left_m`, a step nearer to where that should be. None if it is there already."""
        if (wanted := self._lie()) is None:
            return None
        to_end_m = _to_end_m(self._points)
        ahead_m = left_m - to_end_m
        offsets = np.array(wanted) - self._points
        offsets_m = np.hypot(*offsets.T)
        if not (offsets_m[(ahead_m > 0) & (ahead_m < NOTICED_WITHIN_M)] > NOTICED_M).any():
            return None
        allowed_m = NEAR_SHIFT_M + SHIFT_SLOPE * np.maximum(ahead_m - NEAR_M, 0.0)
        # The limit is soft, as a hard one would leave a corner where the line reaches its place.
        self._points += offsets * (allowed_m / np.hypot(offsets_m, allowed_m))[:, None]
        along_m = float(np.interp(0.0, ahead_m, (after_m := _to_end_m(self._points))[0] - after_m))
        line = Polyline.through(self.points)
        return Polyline.through(stretch(line, along_m)) if line else None


def _to_end_m(points: NDArray[np.float64]) -> NDArray[np.float64]:
    along_m = np.r_[0.0, np.hypot(*np.diff(points, axis=0).T).cumsum()]
    return np.asarray(along_m[-1] - along_m)
