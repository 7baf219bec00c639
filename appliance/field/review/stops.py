"""Each stop in a recording: its causes, how soon zero went out, how far the robot still went, and what came next."""

import math
from collections import deque
from dataclasses import dataclass, field
from typing import Any

from appliance.control.gait import REST_NS
from appliance.recording import entries
from appliance.recording.reader import Recorded
from firmware_bridge.geometry import Pose, Twist

TOPICS = (entries.TICK, "/fault", "/process_lost", "/halt", "/mode", "/operator")
TICKS_KEPT = 200  # Events are written a little after the ticks of their time.
SKIMMED_NS = 100_000_000  # Decoding ticks is most of the work, and a resting robot needs few of them.
WITHIN_NS = 2_000_000_000
LEAD_NS = 20_000_000  # The watchdog notes a lost process just after it has stopped the robot.

Document = dict[str, Any]


@dataclass
class Stop:
    at_ns: int  # Since 1970, like every time here.
    causes: list[Document]
    moving: Twist | None  # As last commanded.
    pose: Pose | None
    zero_ns: int | None = None
    rest_ns: int | None = None
    rest_m: float | None = None
    resumed_ns: int | None = None
    acts: list[str] = field(default_factory=list)  # The operator's, until it moved again.


class StopFinder:
    """Give it a recording's messages in their order."""

    def __init__(self) -> None:
        self.stops: list[Stop] = []
        self._ticks: deque[Recorded] = deque(maxlen=TICKS_KEPT)
        self._halt_ns = self._skimmed_ns = 0

    @property
    def _open(self) -> Stop | None:
        return self.stops[-1] if self.stops and self.stops[-1].resumed_ns is None else None

    def take(self, message: Recorded) -> None:
        at_ns, stop = message.log_time_ns, self._open
        match message.topic:
            case entries.TICK:
                self._ticks.append(message)
                if stop and (stop.rest_ns is None or at_ns - self._skimmed_ns >= SKIMMED_NS):
                    self._skimmed_ns = at_ns
                    _follow(stop, message)
            case "/halt":
                self._halt_ns = at_ns
                if stop and stop.moving and stop.zero_ns is None and -LEAD_NS < at_ns - stop.at_ns < WITHIN_NS:
                    stop.zero_ns = max(at_ns, stop.at_ns)
            case "/fault" if message.content["kind"] != "advisory":
                self._note(message.content, at_ns)
            case "/process_lost":
                words = "The {process} process {trouble}.".format(**message.content)
                self._note({"code": "process_lost", "kind": "event", "message": words, "remedy": ""}, at_ns)
            case "/mode" if message.content["mode"] in ("armed", "disarmed") and not stop and self._before(at_ns)[0]:
                words = "The mission was paused or ended while the robot was moving."
                self._note({"code": message.content["mode"], "kind": "event", "message": words, "remedy": ""}, at_ns)
            case "/operator" if stop and not message.content.get("refusal"):
                stop.acts.append(message.content["request"])

    def _note(self, cause: Document, at_ns: int) -> None:
        if stop := self._open:
            if cause not in stop.causes:
                stop.causes.append(cause)
            return
        stop = Stop(at_ns, [cause], *self._before(at_ns))
        if stop.moving and at_ns - self._halt_ns < LEAD_NS:
            stop.zero_ns = max(self._halt_ns, at_ns)
        self.stops.append(stop)
        for tick in self._ticks:
            if tick.log_time_ns > at_ns and stop.resumed_ns is None:
                _follow(stop, tick)

    def _before(self, at_ns: int) -> tuple[Twist | None, Pose | None]:
        earlier = (tick for tick in reversed(self._ticks) if tick.log_time_ns < at_ns - LEAD_NS)
        if (tick := next(earlier, None)) is None:
            return None, None
        sent, pose = _motion(tick)
        return sent if any(sent) else None, pose


def _follow(stop: Stop, tick: Recorded) -> None:
    sent, pose = _motion(tick)
    if any(sent):
        stop.resumed_ns = tick.log_time_ns
    elif stop.rest_ns is None and tick.content["outputs"]["report"]["at_rest"]:
        stop.rest_ns = max(tick.log_time_ns - REST_NS, stop.at_ns)  # Rest takes that long to show.
        jumped = any(cause["code"] == "odometry_jump" for cause in stop.causes)
        stop.rest_m = math.dist(pose.xy, stop.pose.xy) if pose and stop.pose and not jumped else None


def _motion(tick: Recorded) -> tuple[Twist, Pose | None]:
    report = tick.content["outputs"]["report"]
    return Twist(**report["sent"]), Pose(**report["pose"]) if report["pose"] else None
