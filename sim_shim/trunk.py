"""The stance of a body, the way from one stance to the next, and the heat that each puts into the motors."""

import math

from firmware_bridge.interfaces import Stance

CHANGE_S = 1.2
UNLOCK_S = 0.2
FALL_S = 0.4
FALLEN_ROLL = math.radians(85)
HEIGHT_SHARES = {Stance.READY: 1.0, Stance.LOCKED: 1.0, Stance.SITTING: 0.55, Stance.LYING: 0.35, Stance.DAMPED: 0.35}

# Unitree publishes no thermal figures, only that a long locked stand overheats the motors.
COOL_C = 30.0
SETTLED_C = {Stance.READY: 45.0, Stance.LOCKED: 95.0}
WALKING_C = 58.0
WARMING_S = 900.0


class Trunk:
    def __init__(self, motor_c: float = COOL_C) -> None:
        self.stance = Stance.READY
        self.height_share = 1.0  # Of the standing height.
        self.roll = 0.0
        self.motor_c = motor_c
        self._goal = Stance.READY
        self._goal_roll = 0.0
        self._left_s = 0.0

    def assume(self, goal: Stance) -> None:
        if goal == self._goal:
            return
        upright = self.height_share == HEIGHT_SHARES[goal] == 1
        self._left_s = FALL_S if goal == Stance.DAMPED else UNLOCK_S if upright else CHANGE_S
        self._goal, self._goal_roll, self.stance = goal, 0.0, Stance.BUSY

    def fall(self) -> None:
        """The stance changes only once the body is down, so the IMU is the first to tell."""
        self._goal, self._goal_roll, self._left_s = Stance.DAMPED, FALLEN_ROLL, FALL_S

    @property
    def can_walk(self) -> bool:
        return self.stance == self._goal == Stance.READY

    def advance(self, seconds: float, stepping: bool) -> None:
        settled_c = WALKING_C if stepping else SETTLED_C.get(self.stance, COOL_C)
        self.motor_c += (settled_c - self.motor_c) * seconds / WARMING_S
        if self._left_s > seconds:
            self.height_share += (HEIGHT_SHARES[self._goal] - self.height_share) * seconds / self._left_s
            self.roll += (self._goal_roll - self.roll) * seconds / self._left_s
            self._left_s -= seconds
        else:
            self.stance, self.height_share, self.roll = self._goal, HEIGHT_SHARES[self._goal], self._goal_roll
