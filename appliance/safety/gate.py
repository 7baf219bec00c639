"""The last word on every command. It judges anew on each tick, and only ever reduces motion."""

from dataclasses import dataclass
from typing import NamedTuple

from appliance.safety.authority import Grant
from appliance.safety.commands import Command, Reason, Verdict, refusal
from appliance.terrain import zone
from appliance.terrain.grid import Cell, Grid
from firmware_bridge.bodies import Body
from firmware_bridge.geometry import STILL, Pose

LIMIT_HOLD_NS = 1_000_000_000


TERRAIN_REASONS = {
    Cell.OBSTACLE: Reason.OBSTACLE,
    Cell.DROP: Reason.DROP,
    Cell.STAIRS: Reason.STAIRS,
    Cell.UNKNOWN: Reason.UNSEEN_GROUND,
}


class Surroundings(NamedTuple):
    grid: Grid
    pose: Pose
    age_s: float


@dataclass
class Gate:
    """Remembers the terrain's last limit, so that a flickering cell or a passing person cannot make the robot lurch."""

    ceiling: float = 1.0  # As a share of the body's speed limits.
    ceiling_reason: Reason = Reason.ALLOWED
    lifts_ns: int = 0

    def judge(
        self, command: Command | None, grant: Grant | None, around: Surroundings | None, body: Body, now_ns: int
    ) -> Verdict:
        """`around` is None while any stop is set."""
        if around is None:
            return Verdict(STILL, Reason.STOPPED)
        if command is None:
            return Verdict(STILL, Reason.IDLE)
        if reason := refusal(command, grant, now_ns):
            return Verdict(STILL, reason)
        if command.twist == STILL:
            return Verdict(STILL, Reason.ALLOWED)

        if now_ns >= self.lifts_ns:
            self.ceiling, self.ceiling_reason = 1.0, Reason.ALLOWED
        twist = body.within_limits(command.twist)
        pace = body.pace(twist)
        fraction, cell = zone.limit(around.grid, body, around.pose, twist, around.age_s)
        if fraction < 1 and fraction * pace <= self.ceiling:
            self.ceiling, self.ceiling_reason = fraction * pace, TERRAIN_REASONS[cell]
            self.lifts_ns = now_ns + LIMIT_HOLD_NS

        reason = Reason.ALLOWED
        if pace > self.ceiling:
            twist, reason = twist.scaled(self.ceiling / pace), self.ceiling_reason
        return Verdict(STILL if body.ignores(twist) else twist, reason)
