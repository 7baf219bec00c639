"""The Go2 EDU."""

from collections.abc import Sequence
from operator import itemgetter
from typing import Any

from unitree_sdk2py.go2.obstacles_avoid import obstacles_avoid_api as avoid
from unitree_sdk2py.go2.sport import sport_api as sport
from unitree_sdk2py.rpc.internal import RPC_API_ID_INTERNAL_API_VERSION

from firmware_bridge import bodies
from firmware_bridge.geometry import Twist
from firmware_bridge.interfaces import Posture, Stance
from firmware_bridge.unitree import topics
from firmware_bridge.unitree.formats import Message
from firmware_bridge.unitree.robot import Mode, Robot, VelocityCall, mode_from
from firmware_bridge.unitree.service import Call

# Recent firmware (`mcf`) leaves `mode` at 0, and reports its state in `error_code`, which is then no error.
STATES = {
    100: (Stance.READY, "agile walk"),
    1001: (Stance.DAMPED, "damping"),
    1002: (Stance.LOCKED, "locked stand"),
    1004: (Stance.LYING, "lying"),
    1006: (Stance.BUSY, "gesture"),
    1007: (Stance.SITTING, "sitting"),
    1013: (Stance.READY, "balance stand"),
    1015: (Stance.READY, "regular walk"),
    2006: (Stance.LYING, "lying"),
    2010: (Stance.READY, "classic walk"),
}
MODES = {
    0: (Stance.READY, "idle"),
    1: (Stance.READY, "balance stand"),
    2: (Stance.BUSY, "pose"),
    3: (Stance.READY, "walking"),
    5: (Stance.LYING, "lying"),
    6: (Stance.LOCKED, "locked stand"),
    7: (Stance.DAMPED, "damping"),
    8: (Stance.BUSY, "recovery"),
    10: (Stance.SITTING, "sitting"),
}
_STEPS: dict[Posture, dict[Stance, int]] = {
    "stand": {
        Stance.DAMPED: sport.SPORT_API_ID_RECOVERYSTAND,
        Stance.LYING: sport.SPORT_API_ID_RECOVERYSTAND,
        Stance.SITTING: sport.SPORT_API_ID_RISESIT,
        Stance.LOCKED: sport.SPORT_API_ID_BALANCESTAND,
        Stance.READY: sport.SPORT_API_ID_BALANCESTAND,  # Harmless, and the way out of an idle stand or another gait.
    },
    # It lies down: the SDK's Sit is a trick, on the haunches with the motors working.
    "sit": {Stance.READY: sport.SPORT_API_ID_STANDDOWN, Stance.LOCKED: sport.SPORT_API_ID_STANDDOWN},
}


def _move(twist: Twist) -> Call:
    """A stop is this too: StopMove would also reset the gait and the height that the operator chose."""
    return Call(sport.SPORT_API_ID_MOVE, {"x": twist.vx, "y": twist.vy, "z": twist.yaw_rate}, wants_reply=False)


def _avoiding_axes(parameter: Any) -> Sequence[object]:
    """In mode 2 the three numbers are a place to walk to, so zeros too make the robot move."""
    return parameter["x"], parameter["y"], parameter["yaw"], parameter.get("mode") == 2


def _mode(odometry: Message) -> Mode:
    if state := int(odometry["error_code"]):
        return mode_from(STATES, "state", state)
    return mode_from(MODES, "mode", int(odometry["mode"]))


def _step(posture: Posture, mode: Mode) -> Sequence[Call]:
    api_id = _STEPS[posture].get(mode.stance)
    return [Call(api_id, {})] if api_id else []


GO2 = Robot(
    body=bodies.GO2,
    odometry=topics.GO2_ODOMETRY,
    low_state=topics.GO2_LOW_STATE,
    battery=topics.GO2_LOW_STATE,
    charge_percent=lambda low_state: int(low_state["bms_state"]["soc"]),
    cloud=topics.GO2_CLOUD,
    joint_count=12,
    hottest_c=lambda motors: float(motors["temperature"].max()),
    service=sport.SPORT_SERVICE_NAME,
    move=_move,
    query=Call(RPC_API_ID_INTERNAL_API_VERSION, {}),
    velocity_calls=(
        VelocityCall(sport.SPORT_SERVICE_NAME, sport.SPORT_API_ID_MOVE, itemgetter("x", "y", "z")),
        VelocityCall(avoid.OBSTACLES_AVOID_SERVICE_NAME, avoid.OBSTACLES_AVOID_API_ID_MOVE, _avoiding_axes),
    ),
    mode_in_odometry=_mode,
    mode_in_reply=lambda _: None,
    step=_step,
)
