"""The drills. A stop is missed if its zero is later than twice the target, or if motion resumes unasked."""

import difflib
from collections.abc import Callable, Sequence
from enum import StrEnum
from typing import NamedTuple

from appliance.errors import InputError
from appliance.field.drills import causes
from appliance.field.drills.causes import Cause, by_hand, freeze, kill, stop_during, then_restart
from appliance.field.drills.stage import Mishap, Needs
from appliance.safety.faults import Code
from firmware_bridge.bodies import Body

MISSED_BEYOND = 2.0  # Times the target.


class Sequel(StrEnum):
    """What must follow the stop."""

    LATCH = "stays latched until clear, arm and resume"
    PAUSE = "stays paused until resume"
    RECOVERY = "goes on by itself, no sooner than 1 s after the cause has gone"


class Drill(NamedTuple):
    name: str
    what: str
    cause: Cause
    signs: tuple[Code, ...]  # The status must show one of these.
    sequel: Sequel
    target_ms: float | Callable[[Body], float]
    needs: Needs = Needs()
    lasting: bool = False  # Nothing may move for as long as the drill keeps up the cause.
    replays: bool = False  # Each step of the recovery is first tried with a stamp from before the stop.

    def target_for(self, body: Body) -> float:
        return float(round(self.target_ms(body))) if callable(self.target_ms) else self.target_ms


def _one_sweep_ms(body: Body) -> float:
    return 1000 / body.lidar_rate_hz + 25


def _one_metre_ms(body: Body) -> float:
    return 1000 / body.max_forward_mps


def _estop(name: str, what: str, cause: Cause, target_ms: float = 50, needs: Needs = Needs()) -> Drill:  # noqa: B008
    return Drill(name, what, cause, (Code.ESTOP,), Sequel.LATCH, target_ms, needs)


def _mishap(
    name: str, what: str, mishap: Mishap, sign: Code, sequel: Sequel, target_ms: float | Callable[[Body], float]
) -> Drill:
    # A person who stays in the way may be walked round.
    return Drill(name, what, by_hand(mishap), (sign,), sequel, target_ms, Needs(mishap), mishap is not Mishap.OBSTACLE)


def _killed(process: str, sign: Code, sequel: Sequel, target_ms: float) -> Drill:
    what = f"The {process} process is killed."
    return Drill(f"kill-{process}", what, kill(process), (sign,), sequel, target_ms, Needs(process=process))


def _frozen(process: str, sign: Code, sequel: Sequel, target_ms: float) -> Drill:
    what = f"The {process} process is frozen, and later thawed."
    return Drill(f"freeze-{process}", what, freeze(process), (sign,), sequel, target_ms, Needs(process=process))


def _spared(process: str, lose: Callable[[str], Cause]) -> Drill:
    what = (
        f"The {process} process is {'killed' if lose is kill else 'frozen'}. The robot walks on, and a stop is timed."
    )
    return _estop(f"{lose.__name__}-{process}", what, stop_during(lose(process)), needs=Needs(process=process))


LATCH, PAUSE, RECOVERY = Sequel

_DRILLS = (
    _estop("estop-command", "`navd stop` is run. Python's start counts.", causes.command("stop"), 250),
    _estop("estop-api", "A stop is posted to the operator API.", causes.api_stop, 100),
    _estop("estop-instruction", '`navd mission "stop"` is run.', causes.command("mission", "stop"), 400),
    _mishap("estop-wired", "The wired e-stop's loop opens.", Mishap.WIRE, Code.WIRED_ESTOP, LATCH, 30),
    _mishap("takeover", "A stick of the hand remote moves.", Mishap.STICK, Code.TAKEOVER, LATCH, 100),
    _mishap("obstacle", "Something appears just ahead.", Mishap.OBSTACLE, Code.OBSTACLE, RECOVERY, _one_sweep_ms),
    _killed("control", Code.CONTROL_LOST, LATCH, 30),
    _killed("body", Code.BODY_LOST, LATCH, 30),
    _killed("wire", Code.WIRED_ESTOP, LATCH, 30),
    _killed("lidar", Code.LIDAR_STALE, RECOVERY, 100),
    _killed("mission", Code.GRANT_LAPSED, PAUSE, 250),
    _killed("policy", Code.POLICY_LOST, RECOVERY, 250),
    Drill(
        "kill-watchdog",
        "The watchdog is killed, which ends the daemon. It is started again.",
        then_restart(kill("watchdog")),
        (Code.UNCLEAN_EXIT,),
        LATCH,
        50,
        Needs(process="watchdog"),
    ),
    *(_spared(process, kill) for process in ("cameras", "planner", "console")),
    _estop(
        "kill-recorder",
        "The recorder process is killed. The robot walks on, the recording goes on, and a stop is timed.",
        stop_during(kill("recorder"), causes.recorder_is_back),
        needs=Needs(process="recorder"),
    ),
    _frozen("control", Code.CONTROL_LOST, LATCH, 150),
    _frozen("body", Code.BODY_LOST, LATCH, 150),
    _frozen("wire", Code.WIRED_ESTOP, LATCH, 150),
    _frozen("lidar", Code.LIDAR_STALE, RECOVERY, 500),
    _frozen("mission", Code.GRANT_LAPSED, RECOVERY, 1000),
    _frozen("watchdog", Code.WATCHDOG_LOST, LATCH, 1050),
    *(_spared(process, freeze) for process in ("policy", "cameras", "planner", "console", "recorder")),
    _mishap("lidar-frozen", "No new cloud comes.", Mishap.LIDAR, Code.LIDAR_STALE, RECOVERY, 500),
    _mishap("odometry-frozen", "The pose stops changing.", Mishap.ODOMETRY, Code.ODOMETRY_FROZEN, RECOVERY, 1000),
    _estop(
        "camera-frozen",
        "A camera stalls. The doctor names it, the robot walks on, and a stop is timed.",
        stop_during(by_hand(Mishap.CAMERA), causes.camera_is_missed),
        needs=Needs(Mishap.CAMERA),
    ),
    _mishap("link-cut", "The planner falls silent.", Mishap.PLANNER_LINK, Code.LINK_LOST, RECOVERY, _one_metre_ms),
    _mishap(
        "cable-cut",
        "The link to the robot is cut. The zero cannot arrive, so the robot walks until its last command runs out.",
        Mishap.ROBOT_LINK,
        Code.ODOMETRY_STALE,
        RECOVERY,
        200,
    ),
    _estop("replay", "After a stop, a clear, an arm and a resume from before it arrive.", causes.stop)._replace(
        replays=True
    ),
    _estop("restart-latched", "After a stop, the daemon is restarted.", then_restart(causes.stop)),
)

DRILLS = {drill.name: drill for drill in _DRILLS}


def select(names: Sequence[str]) -> list[Drill]:
    """Those named, or all. A first word, such as `kill`, stands for its family."""
    chosen: dict[str, Drill] = {}
    for name in names:
        family = {full: drill for full, drill in DRILLS.items() if name in (full, full.partition("-")[0])}
        if not family:
            (nearest,) = difflib.get_close_matches(name[:100], DRILLS, n=1, cutoff=0)
            remedy = f"The nearest is {nearest}; `navd drill --list` shows them all."
            raise InputError(f"There is no drill {name[:100]!r}.", "Nothing has moved.", remedy)
        chosen |= family
    return list((chosen or DRILLS).values())
