"""One tool call's hold on the robot: it claims a grant, keeps it alive, and claims anew after a protective stop."""

import itertools
from enum import StrEnum

from appliance.control.orders import MAX_PATH_POINTS, Budget, Order, Path, Progress, Report
from appliance.mission.ports import RobotPort
from appliance.safety.authority import Action, Grant
from appliance.safety.commands import Reason
from appliance.safety.faults import FAULTS
from appliance.safety.latch import Mode
from firmware_bridge.geometry import STILL

BLOCKED_AFTER_S = 5.0
INTERRUPTED_AFTER_S = 30.0

_IN_THE_WAY = {
    Reason.OBSTACLE: "an obstacle is in the way",
    Reason.DROP: "the floor drops away",
    Reason.UNSEEN_GROUND: "the ground there has not been seen",
}
_serials = itertools.count(1)


class Step(StrEnum):
    WAITING = "waiting"  # For a grant.
    MOVING = "moving"
    ARRIVED = "arrived"  # Or has no path yet.
    BLOCKED = "blocked"
    INTERRUPTED = "interrupted"
    OVER_BUDGET = "over_budget"


class Motion:
    def __init__(self, robot: RobotPort, holder: str, budget: Budget) -> None:
        self.grant: Grant | None = None
        self.held_s = 0.0  # How long the terrain has kept the robot at zero.
        self.why = ""
        self._robot = robot
        self._holder = f"{holder}#{next(_serials)}"  # Control tells one call from the next by this name.
        self._budget = budget
        self._sections: list[Path] = []
        self._path_id = 0
        self._predicted = False
        self._link_up = True
        self._interrupted = False
        self._waited_s = 0.0
        self._polled_ns = robot.now_ns()

    def follow(self, path: Path, made_under: Grant | None = None) -> bool:
        """Replace the path. A prediction names the grant under which its frame was taken, and dies with that grant."""
        report = self._robot.report()
        if self._interrupted or (made_under is not None and made_under != report.grant):
            return False
        self._sections = _in_sections(path)
        self._predicted = made_under is not None
        self._path_id += 1
        if self.grant is not None and self.grant == report.grant:
            self._send(report)
        return True

    def poll(self, link_up: bool = True) -> Step:
        """Call on every tick: this is the holder's heartbeat."""
        report, now_ns = self._robot.report(), self._robot.now_ns()
        step_s, self._polled_ns = (now_ns - self._polled_ns) / 1e9, now_ns
        self._link_up = link_up
        self._track_grant(report)
        self._waited_s = 0.0 if self.grant else self._waited_s + step_s
        if not self._interrupted and (report.mode is not Mode.RUNNING or self._waited_s >= INTERRUPTED_AFTER_S):
            self._interrupt(report)
        if self._interrupted:
            return Step.INTERRUPTED
        step = self._judge(report, step_s) if self.grant else Step.WAITING
        self._send(report)
        return step

    def release(self) -> None:
        self.grant = None
        self._robot.order(None)

    def _track_grant(self, report: Report) -> None:
        grant = report.grant if report.grant and report.grant.holder == self._holder else None
        if self.grant is not None and grant != self.grant:
            self._budget = self._budget.plus(*(-spent for spent in report.spent))
            if self._predicted:
                self._sections = []
                self._path_id += 1
        self.grant = grant

    def _interrupt(self, report: Report) -> None:
        self._interrupted = True
        self.why = " ".join(FAULTS[code].message for code in report.faults) or "The mission was paused."
        self.release()
        if report.mode is Mode.RUNNING:
            self._robot.hold()

    def _judge(self, report: Report, step_s: float) -> Step:
        if report.progress is Progress.OVER_BUDGET:
            self.why = "the move used up its budget of time, distance or rotation"
            return Step.OVER_BUDGET
        if report.sent != STILL:
            self.held_s = 0.0
        elif report.reason in _IN_THE_WAY:
            self.held_s += step_s
            self.why = _IN_THE_WAY[report.reason]
            if self.held_s >= BLOCKED_AFTER_S:
                return Step.BLOCKED
        if not self._sections:
            return Step.ARRIVED
        if report.path_id == self._path_id and report.progress is Progress.ARRIVED:
            if len(self._sections) == 1:
                return Step.ARRIVED
            del self._sections[0]
            self._path_id += 1
        return Step.MOVING

    def _send(self, report: Report) -> None:
        path = self._sections[0] if self._sections else None
        permissions = (Action.WALK, Action.TURN)
        self._robot.order(
            Order(self._holder, report.stamp, self._budget, permissions, self.grant, self._path_id, path, self._link_up)
        )


def _in_sections(path: Path) -> list[Path]:
    """Control takes a bounded number of points at a time."""
    stride = MAX_PATH_POINTS - 1
    starts = range(0, max(len(path.points) - 1, 1), stride)
    sections = [Path(path.points[start : start + MAX_PATH_POINTS], backwards=path.backwards) for start in starts]
    return [*sections[:-1], path._replace(points=sections[-1].points)]
