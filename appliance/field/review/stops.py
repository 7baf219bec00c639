"""Each stop in a recording: its causes, how soon zero went out, how far the robot still went, and what came next."""

import math
from collections import deque
from dataclasses import dataclass, field
from typing import Any

from appliance.control.gait import REST_ANGLE, REST_NS, REST_RADIUS_M
from appliance.recording import entries
from appliance.recording.reader import Recorded
from appliance.recording.sensors import decode_pose
from firmware_bridge.geometry import Pose, Twist

EVENTS = ("/tool_result", "/gesture", "/gesture_cut", "/fault", "/process_lost", "/halt", "/mode", "/operator")
TOPICS = (entries.TICK, entries.POSE, *EVENTS)
TICKS_KEPT = 200  # Events are written a little after the ticks of their time.
SKIMMED_NS = 100_000_000  # Decoding ticks is most of the work, and a halted robot needs few of them.
WITHIN_NS = 2_000_000_000  # A robot that walks on for longer was not stopped by that cause.
BRAKING_NS = 300_000_000  # The gate often sends zero a little before a monitor names the cause.
LEAD_NS = 20_000_000  # The watchdog notes a lost process just after it has stopped the robot.

Document = dict[str, Any]


@dataclass
class Stop:
    at_ns: int  # Since 1970, like every time here.
    causes: list[Document]
    moving: Twist | None  # As last commanded.
    pose: Pose | None
    zero_ns: int | None = None
    rest_ns: int | None = None  # None also if odometry was missing meanwhile.
    rest_m: float | None = None
    resumed_ns: int | None = None
    acts: list[str] = field(default_factory=list)  # The operator's, until it moved again.
    has_halted: bool = False
    has_rested: bool = False


class StopFinder:
    """Give it a recording's messages in their order."""

    def __init__(self) -> None:
        self.stops: list[Stop] = []
        self._ticks: deque[Recorded] = deque(maxlen=TICKS_KEPT)
        self._halt_ns = self._skimmed_ns = 0
        self._still: tuple[int, Pose] | None = None  # Since when, and where.
        self._pose_ns = self._unseen_ns = 0

    @property
    def _open(self) -> Stop | None:
        return self.stops[-1] if self.stops and self.stops[-1].resumed_ns is None else None

    def take(self, message: Recorded) -> None:
        at_ns, stop = message.log_time_ns, self._open
        match message.topic:
            case entries.TICK:
                self._ticks.append(message)
                if stop and (not stop.has_halted or at_ns - self._skimmed_ns >= SKIMMED_NS):
                    self._skimmed_ns = at_ns
                    self._follow_commands(stop, message)
            case entries.POSE:
                self._unseen_ns = at_ns if at_ns - self._pose_ns > REST_NS else self._unseen_ns
                self._pose_ns = at_ns
                if stop and stop.moving and not stop.has_rested and at_ns >= stop.at_ns:
                    self._follow_odometry(stop, decode_pose(message.content), at_ns)
            case "/halt":
                self._halt_ns = at_ns
                if stop and stop.moving and -LEAD_NS < at_ns - stop.at_ns < WITHIN_NS:
                    stop.zero_ns = max(min(at_ns, stop.zero_ns or at_ns), stop.at_ns)
            case "/fault" if message.content["kind"] != "advisory":
                self._note(message.content, at_ns)
            case "/tool_result" if "blocked_by" in (status := message.content.get("status", {})):
                self._note(_event("blocked", status["why"]), at_ns)
            case "/gesture" if stop:
                stop.resumed_ns = at_ns
            case "/gesture_cut":
                why = message.content["why"]
                is_told = stop and any(cause["message"] == why for cause in stop.causes)
                self._note(_event("gesture_cut", f"{'' if is_told else why} The arms were frozen.".lstrip()), at_ns)
            case "/process_lost":
                self._note(_event("process_lost", "The {process} process {trouble}.".format(**message.content)), at_ns)
            case "/mode" if message.content["mode"] in ("armed", "disarmed") and not stop and self._was_moving(at_ns):
                self._note(_event("halted", "The mission was paused or ended while the robot was moving."), at_ns)
            case "/operator" if stop and not message.content.get("refusal"):
                stop.acts.append(message.content["request"])

    def _note(self, cause: Document, at_ns: int) -> None:
        if stop := self._open:
            if cause not in stop.causes:
                stop.causes.append(cause)
            return
        stop = Stop(at_ns, [cause], *self._before(at_ns))
        if stop.moving and at_ns - self._halt_ns < BRAKING_NS:
            stop.at_ns, stop.zero_ns = min(self._halt_ns, at_ns), self._halt_ns
        self.stops.append(stop)
        self._still = None
        for tick in self._ticks:
            if tick.log_time_ns >= at_ns and stop is self._open:
                self._follow_commands(stop, tick)

    def _before(self, at_ns: int) -> tuple[Twist | None, Pose | None]:
        """The last command to move, if it is recent, and the pose."""
        pose = None
        for tick in reversed(self._ticks):
            if 0 < at_ns - tick.log_time_ns < BRAKING_NS:
                report = tick.content["outputs"]["report"]
                sent, pose = Twist(**report["sent"]), report["pose"] and Pose(**report["pose"])
                if any(sent):
                    return sent, pose
        return None, pose

    def _was_moving(self, at_ns: int) -> bool:
        last = next((tick for tick in reversed(self._ticks) if tick.log_time_ns < at_ns), None)
        return last is not None and _commands_motion(last)

    def _follow_commands(self, stop: Stop, tick: Recorded) -> None:
        if not _commands_motion(tick):
            stop.has_halted = True
        elif stop.has_halted:
            stop.resumed_ns = tick.log_time_ns
        elif tick.log_time_ns - stop.at_ns > WITHIN_NS:
            self.stops.pop()

    def _follow_odometry(self, stop: Stop, pose: Pose, at_ns: int) -> None:
        since_ns, anchor = self._still = self._still or (at_ns, pose)
        drift = anchor.relative(pose)
        if math.hypot(*drift.xy) > REST_RADIUS_M or abs(drift.yaw) > REST_ANGLE:
            self._still = (at_ns, pose)
        elif at_ns - since_ns >= REST_NS:
            stop.has_rested = True
            if stop.pose and not any(cause["code"].startswith("odometry") for cause in stop.causes):
                stop.rest_m = stop.pose.distance_to(pose)
                stop.rest_ns = since_ns if self._unseen_ns <= stop.at_ns else None


def _commands_motion(tick: Recorded) -> bool:
    return any(tick.content["outputs"]["report"]["sent"].values())


def _event(code: str, message: str) -> Document:
    return {"code": code, "kind": "event", "message": message, "remedy": ""}
