"""Whether a G1 can play a gesture and, if not, what to repair."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from appliance.control.track import SAMPLE_S, Track
from appliance.programs.gestures.course import Course, Doubles, lay_out
from appliance.programs.gestures.figure import Encounter, figure
from appliance.programs.gestures.gesture import LOOK_UP, Gesture
from firmware_bridge import skeleton
from firmware_bridge.bodies import G1
from firmware_bridge.limbs import (
    ARM_JOINTS,
    G1_JOINTS,
    G1_STANDING,
    LINKS,
    MAX_JOINT_ACCELERATION,
    MAX_JOINT_SPEED,
    UPPER,
    Reach,
)

JUMP_S = 0.1  # A step between two poses that is too fast, and shorter than this, is a jump.
JUMP_RAD = 0.3

Kind = Literal["joint", "continuity", "joint_limit", "speed", "acceleration", "self_collision"]


class Violation(NamedTuple):
    kind: Kind
    message: str


@dataclass(frozen=True)
class Checked:
    course: Course
    violations: tuple[Violation, ...]
    encounters: list[Encounter]
    reach: Reach
    top_m: float  # Above the floor.

    @property
    def ok(self) -> bool:
        return not self.violations

    @property
    def duration_s(self) -> float:
        return float(np.ptp(self.course.times_s))

    @property
    def goes_overhead(self) -> bool:
        """Above the terrain grid."""
        return self.top_m > G1.height_m

    def track(self, ticket: int) -> Track:
        assert self.ok
        return Track.of(ticket, self.course.poses[:, UPPER], self.reach)

    def summary(self) -> str:
        """For the operator who approves it."""
        back_m, ahead_m, right_m, left_m = self.reach
        around = f"{ahead_m:.2f} m ahead, {back_m:.2f} m back, {left_m:.2f} m left, {right_m:.2f} m right"
        overhead = f" {LOOK_UP}" if self.goes_overhead else ""
        return f"The arms move for {self.duration_s:.1f} s, and reach {around} and {self.top_m:.2f} m high.{overhead}"

    def document(self) -> dict[str, Any]:
        return {
            "ok": self.ok,
            "violations": [violation._asdict() for violation in self.violations],
            "duration_s": round(self.duration_s, 2),
            "reach": self.reach._asdict(),
            "top_m": self.top_m,
        }


def check(gesture: Gesture, rest: Sequence[float] | None = None, lacking: Collection[str] = ()) -> Checked:
    """`rest` is the angles of all joints, by default a usual stand. `lacking` is the joints that a G1 lacks."""
    start = np.array(G1_STANDING if rest is None else rest, float)
    course = lay_out(gesture, start)
    violations = [*_foreign_joints(gesture, lacking)]
    for name in ARM_JOINTS:
        violations += _of_joint(name, gesture, course)
    encounters, is_finished = figure().encounters(course.poses)
    violations += (_collision(course, encounter) for encounter in encounters)
    if not is_finished:
        gave_up = "The arms move too much, too close to the body, to be shown clear. Lift them away, or shorten it."
        violations.append(Violation("self_collision", gave_up))

    points = skeleton.arm_points(course.poses[:, UPPER]).reshape(-1, 3)
    (back_m, right_m, _), (ahead_m, left_m, top_m) = (
        np.ceil(100 * (points * way + skeleton.THICKNESS_M).max(axis=0)).tolist() for way in (-1, 1)
    )
    reach = Reach(*(centimetres / 100 for centimetres in (back_m, ahead_m, right_m, left_m)))
    return Checked(course, tuple(violations), encounters, reach, round(G1.base_height_m + top_m / 100, 2))


def _foreign_joints(gesture: Gesture, lacking: Collection[str]) -> Iterator[Violation]:
    """A column of zeros asks for nothing, so one file can list every joint and suit every G1."""
    for name, angles in zip(gesture.joint_names, np.array(gesture.positions_rad).T, strict=True):
        if angles.any() and (name in lacking or name not in ARM_JOINTS):
            if name in lacking:
                why = "this G1 has 23 joints, and lacks that one"
            elif name.startswith("waist"):
                why = "the waist carries the LiDAR, which must keep still to watch the gesture's reach"
            else:
                why = "the legs keep the robot's balance"
            yield Violation("joint", f"{name} cannot be moved: {why}. Leave it out, or keep it at 0.")


def _of_joint(name: str, gesture: Gesture, course: Course) -> Iterator[Violation]:
    """The worst violation of each kind."""
    played, (low, high) = course.poses[:, G1_JOINTS.index(name)], LINKS[name].limits
    written, times_s = played[:0], np.array(gesture.times_s)
    if name in gesture.joint_names:
        column = gesture.joint_names.index(name)
        written = np.array([row[column] for row in gesture.positions_rad])

    # The robot may rest a hair beyond a limit.
    for angles, slack in ((written, 0.0), (played, max(low - played[0], played[0] - high, 0.0) + 1e-6)):
        if (beyond := _peak(np.maximum(low - angles, angles - high), slack)) is not None:
            angle = angles[beyond]
            when = f"at {times_s[beyond]:g} s" if angles is written else course.when(beyond)
            excess = f"{max(low - angle, angle - high):.3g} rad outside its range of {low:g} to {high:g}"
            hint = " Angles are in radians, not degrees." if abs(angle) > math.tau else ""
            yield Violation("joint_limit", f"{name} is at {angle:.4g} rad {when}, {excess}.{hint}")
            break

    steps, gaps_s = np.abs(np.diff(written)), np.diff(times_s[: len(written)])
    is_sudden = (steps > MAX_JOINT_SPEED * gaps_s) & ((gaps_s < SAMPLE_S) | ((steps > JUMP_RAD) & (gaps_s <= JUMP_S)))
    if (jump := _peak(steps * is_sudden, MAX_JOINT_SPEED * SAMPLE_S)) is not None:
        between = f"between {times_s[jump]:g} and {times_s[jump + 1]:g} s"
        needed = f"Give that step {1.5 * steps[jump] / MAX_JOINT_SPEED + 0.01:.2f} s or more."
        yield Violation("continuity", f"{name} jumps by {steps[jump]:.3g} rad {between}. {needed}")

    derivatives: tuple[tuple[Kind, int, float, str], ...] = (
        ("speed", 1, MAX_JOINT_SPEED, "rad/s"),
        ("acceleration", 2, MAX_JOINT_ACCELERATION, "rad/s²"),
    )
    for kind, order, limit, unit in derivatives:
        rates = np.abs(np.diff(played, order)) / SAMPLE_S**order
        if (peak := _peak(rates, limit + 1e-4)) is not None:
            stretch = math.ceil(10 * (rates[peak] / limit) ** (1 / order)) / 10
            found = f"{name} reaches {rates[peak]:.3g} {unit} {course.when(peak + order / 2)}"
            yield Violation(kind, f"{found}, and the limit is {limit:g}. Take {stretch:g} times as long there.")


def _peak(values: Doubles, limit: float) -> int | None:
    return int(values.argmax()) if (values > limit).any() else None


def _collision(course: Course, encounter: Encounter) -> Violation:
    (one, other), first, worst, gap_m, margin_m = encounter
    gap_cm = math.floor(gap_m * 1000) / 10  # Rounded down, or it could read as enough.
    how = f"goes {-gap_cm:.1f} cm into" if gap_cm < 0 else f"comes within {gap_cm:.1f} cm of" if gap_cm else "touches"
    since = f", and is first too close {course.when(first)}" if course.when(first) != course.when(worst) else ""
    needed = f"Keep them {margin_m * 100:.1f} cm apart."
    return Violation("self_collision", f"The {one} {how} the {other} {course.when(worst)}{since}. {needed}")
