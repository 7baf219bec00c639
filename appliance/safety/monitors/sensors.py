"""Whether the senses are fresh, and what they show in the robot's way."""

from appliance.safety.faults import Code
from appliance.safety.gate import Surroundings
from appliance.terrain import zone
from appliance.terrain.grid import Cell
from firmware_bridge.bodies import Body
from firmware_bridge.geometry import Twist

ODOMETRY_LIFETIME_NS = 150_000_000  # Real odometry has gaps of up to 100 ms.
GRID_LIFETIME_NS = 500_000_000

_INTRUSIONS = {
    Cell.OBSTACLE: Code.OBSTACLE,
    Cell.DROP: Code.DROP,
    Cell.STAIRS: Code.OBSTACLE,  # A protective stop like any other. The gate's reason names them.
    Cell.UNKNOWN: Code.UNSEEN_GROUND,
}


def stale(odometry_ns: int | None, grid_ns: int | None, now_ns: int) -> list[Code]:
    sensors = (
        (Code.ODOMETRY_STALE, odometry_ns, ODOMETRY_LIFETIME_NS),
        (Code.LIDAR_STALE, grid_ns, GRID_LIFETIME_NS),
    )
    return [code for code, stamp_ns, lifetime_ns in sensors if stamp_ns is None or now_ns - stamp_ns > lifetime_ns]


def intrusion(around: Surroundings, body: Body, measured: Twist) -> Code | None:
    """What the robot would meet if it braked now, going by how it really moves."""
    return _INTRUSIONS.get(zone.intrusion(around.grid, body, around.pose, measured, around.age_s))
