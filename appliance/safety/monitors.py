"""Monitors look at one thing each and name a fault. They can stop the robot, and can do nothing else."""

from dataclasses import dataclass, field

from appliance.safety.faults import Code
from appliance.safety.gate import Surroundings
from appliance.terrain import zone
from appliance.terrain.grid import Cell
from firmware_bridge.bodies import Body
from firmware_bridge.geometry import Twist

ODOMETRY_LIFETIME_NS = 150_000_000  # Real odometry has gaps of up to 100 ms.
GRID_LIFETIME_NS = 500_000_000
RECOVERY_NS = 1_000_000_000
WALK_WITHOUT_LINK_M = 1.0

_INTRUSIONS = {Cell.OBSTACLE: Code.OBSTACLE, Cell.DROP: Code.DROP, Cell.UNKNOWN: Code.UNSEEN_GROUND}


def stale_sensors(odometry_ns: int | None, grid_ns: int | None, now_ns: int) -> list[Code]:
    sensors = (
        (Code.ODOMETRY_STALE, odometry_ns, ODOMETRY_LIFETIME_NS),
        (Code.LIDAR_STALE, grid_ns, GRID_LIFETIME_NS),
    )
    return [code for code, stamp_ns, lifetime_ns in sensors if stamp_ns is None or now_ns - stamp_ns > lifetime_ns]


def intrusion(around: Surroundings, body: Body, measured: Twist) -> Code | None:
    """What the robot would meet if it braked now, going by how it really moves."""
    return _INTRUSIONS.get(zone.intrusion(around.grid, body, around.pose, measured, around.age_s))


@dataclass
class LinkMonitor:
    """Lets a move run on briefly without the planner, so that a blink of the network costs nothing."""

    walked_m: float = 0.0

    def check(self, link_up: bool, step_m: float, body: Body) -> Code | None:
        self.walked_m = 0.0 if link_up else self.walked_m + step_m
        speed = body.max_forward_mps
        stopping_m = speed * body.reaction_s + speed**2 / (2 * body.braking)
        return Code.LINK_LOST if self.walked_m + stopping_m >= WALK_WITHOUT_LINK_M else None


@dataclass
class ProtectiveStops:
    """Keeps each protective fault set until its cause has been gone for a second."""

    last_seen_ns: dict[Code, int] = field(default_factory=dict)

    def update(self, present: list[Code], now_ns: int) -> tuple[Code, ...]:
        self.last_seen_ns.update(dict.fromkeys(present, now_ns))
        self.last_seen_ns = {code: ns for code, ns in self.last_seen_ns.items() if now_ns - ns < RECOVERY_NS}
        return tuple(self.last_seen_ns)
