"""Every fault: what it does to the robot, what clears it, and what the operator reads."""

from enum import Enum, StrEnum
from typing import NamedTuple


class Kind(Enum):
    """Each value says what clears a fault of that kind."""

    PROTECTIVE = "clears itself once the cause has been gone for 1 s"
    LATCHED = "cleared only by the operator, with `navd clear`"


class Code(StrEnum):
    ESTOP = "estop"
    UNCLEAN_EXIT = "unclean_exit"
    CONTROL_LOST = "control_lost"
    BODY_LOST = "body_lost"
    WATCHDOG_LOST = "watchdog_lost"
    ODOMETRY_STALE = "odometry_stale"
    LIDAR_STALE = "lidar_stale"
    OBSTACLE = "obstacle"
    DROP = "drop"
    UNSEEN_GROUND = "unseen_ground"
    LINK_LOST = "link_lost"
    GRANT_LAPSED = "grant_lapsed"
    POLICY_LOST = "policy_lost"


class Fault(NamedTuple):
    kind: Kind
    message: str
    remedy: str


_RECOVER = "When it is safe, run `navd clear`, then `navd arm`."
_READ_LOG = f"Look in the daemon's log for the cause. {_RECOVER}"

FAULTS = {
    Code.ESTOP: Fault(Kind.LATCHED, "An operator stopped the robot.", _RECOVER),
    Code.UNCLEAN_EXIT: Fault(Kind.LATCHED, "The daemon ended without warning while it was armed.", _READ_LOG),
    Code.CONTROL_LOST: Fault(Kind.LATCHED, "The control process died or hung.", _READ_LOG),
    Code.BODY_LOST: Fault(Kind.LATCHED, "The process that talks to the robot died or hung.", _READ_LOG),
    Code.WATCHDOG_LOST: Fault(Kind.LATCHED, "The watchdog died or hung.", _READ_LOG),
    Code.ODOMETRY_STALE: Fault(
        Kind.PROTECTIVE,
        "No fresh odometry is coming from the robot.",
        "Check that the robot, or the simulator, is on and matches [robot] in the configuration.",
    ),
    Code.LIDAR_STALE: Fault(
        Kind.PROTECTIVE,
        "The LiDAR is silent, or its clouds are empty or frozen.",
        "Check that the LiDAR is connected, spinning and uncovered.",
    ),
    Code.OBSTACLE: Fault(Kind.PROTECTIVE, "An obstacle is inside the braking distance.", "Clear the way."),
    Code.DROP: Fault(Kind.PROTECTIVE, "A drop is inside the braking distance.", "Send the robot another way."),
    Code.UNSEEN_GROUND: Fault(
        Kind.PROTECTIVE,
        "Ground that the LiDAR has not seen is inside the braking distance.",
        "Look for a hole or a glossy floor, and send the robot another way.",
    ),
    Code.LINK_LOST: Fault(Kind.PROTECTIVE, "The link to the planner is down.", "Check the network and the planner."),
    Code.GRANT_LAPSED: Fault(
        Kind.PROTECTIVE, "The holder of authority fell silent.", "If it recurs, look for an overloaded CPU."
    ),
    Code.POLICY_LOST: Fault(
        Kind.PROTECTIVE, "The VLA's process died or hung.", "It restarts by itself; the daemon's log has the cause."
    ),
}


def describe(code: Code) -> dict[str, str]:
    fault = FAULTS[code]
    return {"code": code.value, "kind": fault.kind.name.lower(), "message": fault.message, "remedy": fault.remedy}
