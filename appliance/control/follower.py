"""Turns a path into smooth velocities: pursue a point ahead on it, brake at its end, then face the final heading.

The robot obeys late, so every decision is taken from where the last command will have carried it by then. It also
ignores slow commands, so the follower never asks for less than a crawl, and checks the result once the robot rests.
"""

import math
from dataclasses import dataclass
from enum import StrEnum

from appliance.control.orders import Path
from appliance.control.polyline import Polyline
from firmware_bridge.bodies import Body
from firmware_bridge.geometry import STILL, Pose, Twist, wrap

LOOK_AHEAD_M = 0.4
SEARCH_M = 0.6  # How far ahead progress may jump: a path that crosses itself is still walked whole.
PIVOT_ABOVE = math.radians(50)  # Further off the path's direction than this, the robot stops to turn,
PIVOT_AT_REST_ABOVE = math.radians(12)
PIVOT_UNTIL = math.radians(3)  # and it walks on once it is this close.
DISTANCE_TOLERANCE_M = 0.04
ANGLE_TOLERANCE = math.radians(1.5)
CORRECTIONS = 2
CRAWL = 1.25  # The slowest command, as a multiple of the dead band.
BRAKING_SHARE = 0.6  # Of the allowed acceleration; the rest is left for tracking the ramp.


class Phase(StrEnum):
    WALKING = "walking"
    PIVOTING = "pivoting"
    FACING = "facing"
    SETTLING = "settling"
    ARRIVED = "arrived"


@dataclass
class Follower:
    line: Polyline | None
    final_yaw: float | None
    backwards: bool
    phase: Phase
    yaw: float
    turn_left: float  # Unwrapped, since a turn on the spot may go the long way round.
    along_m: float
    corrections: int = 0
    settling_s: float = 0.0

    @classmethod
    def begin(cls, path: Path, pose: Pose) -> "Follower":
        points = (pose.xy, *path.points) if len(path.points) == 1 else path.points
        line = Polyline.through(points)
        turn = 0.0 if path.final_yaw is None else path.turn + wrap(path.final_yaw - pose.yaw - path.turn)
        # A prediction's path starts where its frame was taken, and the robot has walked on since.
        along_m = line.nearest(pose.xy, 0.0, 2 * SEARCH_M) if line else 0.0
        phase = Phase.WALKING if line else Phase.FACING
        return cls(line, path.final_yaw, path.backwards, phase, pose.yaw, turn, along_m)

    def step(self, pose: Pose, sent: Twist, at_rest: bool, body: Body, step_s: float) -> Twist:
        """The next request. `sent` is what the gate last let through, so a limited robot speeds up gently too."""
        self.turn_left -= wrap(pose.yaw - self.yaw)
        self.yaw = pose.yaw
        wanted = STILL
        if self.line and self.phase in (Phase.WALKING, Phase.PIVOTING):
            wanted = self._walk(self.line, pose, sent, at_rest, body)
        elif self.phase is Phase.FACING:
            wanted = self._face(sent, body)
        elif self.phase is Phase.SETTLING:
            self.settling_s = self.settling_s + step_s if sent == STILL else 0.0
            if at_rest and self.settling_s > body.reaction_s:
                self._check_arrival(pose)
        return ramp(sent, wanted, body, step_s)

    def _walk(self, line: Polyline, pose: Pose, sent: Twist, at_rest: bool, body: Body) -> Twist:
        self.along_m = line.nearest(pose.xy, self.along_m, self.along_m + SEARCH_M)
        left_m = line.length_m - self.along_m - sent.speed * body.reaction_s
        if left_m < 0.005:
            self.phase = Phase.FACING
            self.turn_left = wrap(self.turn_left)
            return STILL

        soon = pose.advanced(sent, body.reaction_s)
        target = soon.relative(Pose(*line.at(line.length_m - left_m + LOOK_AHEAD_M)))
        direction = -1 if self.backwards else 1
        bearing = math.atan2(direction * target.y, direction * target.x)
        if self.phase is Phase.PIVOTING:
            threshold = PIVOT_UNTIL
        else:
            threshold = PIVOT_AT_REST_ABOVE if at_rest and sent == STILL else PIVOT_ABOVE
        self.phase = Phase.PIVOTING if abs(bearing) > threshold else Phase.WALKING
        if self.phase is Phase.PIVOTING:
            return _turning(bearing, body)

        curvature = 2 * math.sin(bearing) / max(math.hypot(*target.xy), LOOK_AHEAD_M)
        top_speed = body.max_backward_mps if self.backwards else body.max_forward_mps
        speed = min(
            top_speed * math.cos(bearing) ** 2,
            _approach(left_m, body.acceleration),
            body.max_yaw_rate / max(abs(curvature), 1e-6),
        )
        speed = max(speed, CRAWL * body.dead_band_mps)
        return body.within_limits(Twist(direction * speed, 0.0, speed * curvature))

    def _face(self, sent: Twist, body: Body) -> Twist:
        left = self.turn_left - sent.yaw_rate * body.reaction_s
        turning = sent.speed == 0 and sent.yaw_rate != 0
        way = math.copysign(1, sent.yaw_rate)
        must_reverse = way * self.turn_left < -ANGLE_TOLERANCE  # A new path has come in the middle of a turn.
        done = way * left < 0.003 and not must_reverse if turning else abs(left) < ANGLE_TOLERANCE
        if self.final_yaw is None or done:
            self.phase, self.settling_s = Phase.SETTLING, 0.0
            return STILL
        return _turning(left, body) if sent.speed == 0 else STILL

    def _check_arrival(self, pose: Pose) -> None:
        self.phase = Phase.ARRIVED
        if self.corrections < CORRECTIONS:
            self.corrections += 1
            line = self.line
            if line and line.length_m - line.nearest(pose.xy, self.along_m, line.length_m) > DISTANCE_TOLERANCE_M:
                self.phase = Phase.WALKING
            elif self.final_yaw is not None and abs(self.turn_left) > ANGLE_TOLERANCE:
                self.phase = Phase.FACING


def ramp(sent: Twist, wanted: Twist, body: Body, step_s: float) -> Twist:
    """Approach the wanted velocity within the acceleration limits, stepping over the dead band."""
    if sent == STILL and wanted != STILL:
        crawl = min(
            CRAWL * body.dead_band_mps / max(wanted.speed, 1e-9),
            CRAWL * body.dead_band_yaw_rate / max(abs(wanted.yaw_rate), 1e-9),
        )
        return wanted.scaled(min(crawl, 1.0))
    limits = (body.acceleration * step_s, body.acceleration * step_s, body.yaw_acceleration * step_s)
    twist = Twist(
        *(now + min(max(goal - now, -most), most) for now, goal, most in zip(sent, wanted, limits, strict=True))
    )
    return STILL if body.ignores(twist) else twist


def _approach(left: float, acceleration: float) -> float:
    """The speed from which gentle braking ends just as `left` runs out."""
    return math.sqrt(2 * BRAKING_SHARE * acceleration * abs(left))


def _turning(angle: float, body: Body) -> Twist:
    rate = min(body.max_yaw_rate, _approach(angle, body.yaw_acceleration))
    return Twist(0.0, 0.0, math.copysign(max(rate, CRAWL * body.dead_band_yaw_rate), angle))
