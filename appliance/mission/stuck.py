"""When a VLA that has not arrived should hand back anyway."""

import math
from collections import deque

from appliance.mission.history import STEP_TURN
from appliance.mission.memory import STEP_M
from appliance.mission.outcomes import Halt, Outcome
from appliance.safety.faults import FAULTS, Code
from firmware_bridge.geometry import Point

PATIENCE_S = 5.0
PATIENCE_PREDICTIONS = 3  # A slow model is not stuck while it is only thinking.
MOST_REVERSALS = 4
SPIN = 1.25 * math.tau  # One look around, and a quarter turn to face what it found.
SPIN_WITHIN_M = 1.0
REMEMBERED_POSES = 400


class Headway:
    """Progress is reaching a pose a step away from all earlier ones. Swinging to and fro soon reaches none.

    Headings are not wrapped, so turning on and on does count as progress, and has a rule of its own. So has a VLA that
    keeps changing its mind about a turn, because lag can make a steady creep of that.
    """

    def __init__(self, leniency_s: float = 0.0) -> None:
        self._patience_s = PATIENCE_S + leniency_s
        self._poses: deque[tuple[Point, float]] = deque(maxlen=REMEMBERED_POSES)
        self._idle_s = 0.0
        self._idle_predictions = 0
        self._stood_at: Point = (math.inf, math.inf)
        self._stood_s = 0.0
        self._wanted_turn = 0.0
        self._reversals = 0

    def count_prediction(self, wanted_turn: float) -> None:
        self._idle_predictions += 1
        if abs(wanted_turn) >= STEP_TURN / 2:
            self._reversals += wanted_turn * self._wanted_turn < 0
            self._wanted_turn = wanted_turn

    def judge(self, xy: Point, turned: float, step_s: float) -> Halt | None:
        """`step_s` is the time since the last call during which the robot was free to move."""
        offsets = [(math.dist(xy, then_xy), abs(turned - then_turned)) for then_xy, then_turned in self._poses]
        if any(away_m <= SPIN_WITHIN_M and turn >= SPIN for away_m, turn in offsets):
            return Halt(Outcome.SPINNING, FAULTS[Code.SPINNING].message)
        if all(away_m >= STEP_M or turn >= STEP_TURN for away_m, turn in offsets):
            self._poses.append((xy, turned))
            self._idle_s, self._idle_predictions = 0.0, 0
        if math.dist(xy, self._stood_at) >= STEP_M:
            self._stood_at, self._stood_s, self._reversals = xy, 0.0, 0
        self._idle_s += step_s
        self._stood_s += step_s
        idles = self._idle_s >= self._patience_s and self._idle_predictions >= PATIENCE_PREDICTIONS
        dithers = self._stood_s >= self._patience_s and self._reversals >= MOST_REVERSALS
        return Halt(Outcome.NO_PROGRESS, FAULTS[Code.NO_PROGRESS].message) if idles or dithers else None
