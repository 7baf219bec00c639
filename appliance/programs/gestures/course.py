"""A gesture laid out as the very samples that the robot is sent: from where its arms are, and back there."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.interpolate import CubicHermiteSpline, PchipInterpolator

from appliance.control.track import SAMPLE_S
from appliance.programs.gestures.gesture import Gesture
from firmware_bridge.limbs import ARM_JOINTS, G1_JOINTS, LINKS, MAX_JOINT_ACCELERATION, MAX_JOINT_SPEED

Doubles = NDArray[np.float64]

BLEND_SPEED = 1.0  # In rad/s, at its peak.
SHORTEST_BLEND_S = 0.5
IN_FLIGHT_S = 0.15  # An end pose that is this close to its neighbour was sampled from a motion, and is passed at speed.
# At zero, an upper arm all but touches the torso, and a lowered hand is in the hip.
UNNAMED = {"left_shoulder_roll_joint": 0.35, "right_shoulder_roll_joint": -0.35}

_RUN_UP_S = MAX_JOINT_SPEED / MAX_JOINT_ACCELERATION * 1.5


class Course(NamedTuple):
    times_s: Doubles  # On the gesture's own clock, so the blend from rest has negative or early ones.
    poses: Doubles  # (sample, joint), with all 29 joints.
    span_s: tuple[float, float]  # Of the gesture proper.

    def pose(self, sample: float) -> Doubles:
        before = min(int(sample), len(self.poses) - 2)
        return np.asarray(self.poses[before] + (sample - before) * (self.poses[before + 1] - self.poses[before]))

    def when(self, sample: float) -> str:
        time_s = round(float(self.times_s[0] + sample * SAMPLE_S), 2) + 0.0
        if time_s < self.span_s[0] - SAMPLE_S:
            return "on the way from rest" if sample else "at rest"
        return "on the way back to rest" if time_s > self.span_s[1] + SAMPLE_S else f"at {time_s:g} s"


def lay_out(gesture: Gesture, rest: Doubles) -> Course:
    """Cubic between the poses, and never beyond them."""
    times_s, poses = np.array(gesture.times_s), keyframes(gesture, rest)
    speeds = np.zeros_like(poses)
    if len(poses) > 1:
        speeds[1:-1] = PchipInterpolator(times_s, poses)(times_s[1:-1], 1)
        for end, neighbour in ((0, 1), (-1, -2)):
            if abs(gap_s := times_s[end] - times_s[neighbour]) < IN_FLIGHT_S:
                speeds[end] = np.clip((poses[end] - poses[neighbour]) / gap_s, -MAX_JOINT_SPEED, MAX_JOINT_SPEED)
    wound_up, run_out = poses[0] - speeds[0] * _RUN_UP_S / 2, poses[-1] + speeds[-1] * _RUN_UP_S / 2
    before_s = times_s[0] - _RUN_UP_S - np.array([_blend_s(rest, wound_up), 0])
    after_s = times_s[-1] + _RUN_UP_S + np.array([0, _blend_s(rest, run_out)])
    curve = CubicHermiteSpline(
        np.r_[before_s, times_s, after_s],
        np.vstack([rest, wound_up, poses, run_out, rest]),
        np.pad(speeds, ((2, 2), (0, 0))),
    )
    samples_s = np.arange(np.floor(before_s[0] / SAMPLE_S), np.ceil(after_s[-1] / SAMPLE_S) + 1) * SAMPLE_S
    sampled = curve(samples_s.clip(before_s[0], after_s[-1])).astype(np.float32)  # As on the wire.
    return Course(samples_s, sampled.astype(float), (times_s[0], times_s[-1]))


def keyframes(gesture: Gesture, rest: Doubles) -> Doubles:
    """An arm with no joint named stays where it is. In the other, an unnamed joint goes to zero, or as in UNNAMED."""
    named = dict(zip(gesture.joint_names, np.array(gesture.positions_rad).T, strict=True))
    sides = tuple(name.partition("_")[0] for name in named if name in ARM_JOINTS)
    poses = np.tile(rest, (len(gesture.times_s), 1))
    for name in ARM_JOINTS:
        if name.startswith(sides):
            low, high = LINKS[name].limits  # What lies far beyond them is refused, and must not cost time.
            poses[:, G1_JOINTS.index(name)] = np.clip((UNNAMED | named).get(name, 0.0), low - 0.5, high + 0.5)
    return poses


def _blend_s(start: Doubles, end: Doubles) -> float:
    return max(1.5 * float(np.abs(end - start).max()) / BLEND_SPEED, SHORTEST_BLEND_S)
