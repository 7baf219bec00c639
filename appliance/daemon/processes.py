"""The daemon at a glance. A restarted child holds no authority."""

from typing import NamedTuple

from appliance.config import Config
from appliance.safety.faults import Code

WATCHDOG_PRIORITY = 82


class Process(NamedTuple):
    name: str  # Its loop is `run` in the module of this name.
    silence_s: float  # After this long without progress it is killed and restarted.
    on_loss: Code | None = None
    priority: int | None = None  # Under SCHED_FIFO.
    driving_silence_s: float | None = None  # In place of `silence_s` while the robot moves, under SCHED_FIFO.
    niceness: int = 0
    start_s: float = 300.0  # A first start compiles, perhaps on a busy machine.
    essential: bool = True  # The daemon starts, and arms, without the others.
    in_litter: bool = False  # Forked, so its first write to each page faults: never one with a deadline.


PROCESSES = (
    Process("control", silence_s=0.5, on_loss=Code.CONTROL_LOST, priority=80),
    Process("body", silence_s=0.5, on_loss=Code.BODY_LOST, priority=81, driving_silence_s=0.09),
    Process("wire", silence_s=0.5, on_loss=Code.WIRED_ESTOP, priority=79, driving_silence_s=0.09),
    Process("lidar", silence_s=2.0, on_loss=Code.LIDAR_STALE, priority=40),
    Process("odometer", silence_s=2.0, priority=39, essential=False),
    Process("locator", silence_s=20.0, niceness=5, essential=False, in_litter=True),
    Process("cameras", silence_s=5.0, essential=False, in_litter=True),
    Process("policy", silence_s=3.0, on_loss=Code.POLICY_LOST, niceness=5, start_s=900.0, essential=False),
    Process("mission", silence_s=4.0, on_loss=Code.GRANT_LAPSED, in_litter=True),
    Process("planner", silence_s=5.0, essential=False, in_litter=True),
    Process("recorder", silence_s=15.0, essential=False, in_litter=True),
    Process("console", silence_s=5.0, in_litter=True),
)


def processes_for(config: Config) -> list[Process]:
    """The VLA and the wire run only if there is one, and the offline planner only if there is no other."""
    needless = {
        "wire": config.estop is None,
        "odometer": not config.robot.entry.may_lack_odometry,
        "policy": not config.policy.configured,
        "planner": config.planner is not None,
    }
    return [process for process in PROCESSES if not needless.get(process.name)]
