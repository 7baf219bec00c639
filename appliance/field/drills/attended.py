"""Drills on a running daemon, with a person beside the robot.

The person starts each walk, causes what takes hands, and gives every `clear`, `arm` and `resume`.
"""

import contextlib
import math
import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from appliance.errors import NavdError
from appliance.field.drills import lane
from appliance.field.drills.stage import Failure, Mishap, Needs, Stage, Step
from appliance.ipc.client import Document
from firmware_bridge.geometry import Pose

PERSON_S = 600.0
COMING_TO_REST_S = 2.0

_ACTS = {  # To cause it, and to end it.
    Mishap.WIRE: ("press the wired e-stop", "release the wired e-stop"),
    Mishap.STICK: ("nudge a stick of the hand remote", "let go of the sticks"),
    Mishap.OBSTACLE: ("swing a sheet of cardboard, never yourself, down 0.2 m ahead of the robot", "take it away"),
    Mishap.PLANNER_LINK: ("cut the planner host's network", "restore the planner host's network"),
    Mishap.ROBOT_LINK: ("pull the cable between this computer and the robot", "plug the cable in"),
    Mishap.LIDAR: ("unplug the LiDAR, or cover it wholly", "restore the LiDAR"),
    Mishap.CAMERA: ("unplug a camera", "plug the camera in"),
}
_STATE_BEFORE = {"clear": "latched", "arm": "disarmed", "resume": "paused"}


class AttendedStage(Stage):
    walk_m = 3.0
    hold_s = 1.5
    patience_s = 40.0
    grace_s = 1.0
    ends_at_failure = True

    def __init__(self, config_file: Path, tell: Callable[[str], None], ask: Callable[[str], bool]) -> None:
        """`ask` puts a question to the person, and returns whether they said yes."""
        self.attach(config_file)
        self._tell = tell
        self._ask = ask
        self._mark: Pose | None = None
        self._epoch = 0
        status = self.client.status()
        if status["mission"] or status["state"] == "starting":
            problem = "A mission is open." if status["mission"] else "The daemon is still starting."
            raise NavdError(problem, "No drill has begun.", "Wait, or run `navd cancel`.")
        if self.client.limits()["profile"] == "normal":
            self.client.limits("slow")
            tell("The speed profile is now slow. After the drills, `navd limits normal` restores it.")

    def lacks(self, needs: Needs) -> str:
        absent = {
            Mishap.WIRE: self.config.estop is None and "No wired e-stop is configured.",
            Mishap.PLANNER_LINK: self.config.planner is None and "The planner runs on the robot: there is no link.",
            Mishap.CAMERA: not self.config.cameras.model_fields_set and "No camera can be unplugged.",
            Mishap.ODOMETRY: "No hand can freeze a robot's odometry. Run this one with --sim.",
        }
        if needs.process is None:
            return (needs.mishap and absent.get(needs.mishap)) or ""
        pids = self.client.status()["processes"]
        if needs.process not in pids:
            return f"This daemon has no {needs.process} process."
        try:
            os.kill(pids[needs.process], 0)
            if b"appliance.daemon\0control" in Path(f"/proc/{pids['control']}/cmdline").read_bytes():
                return ""
        except PermissionError:
            return "The daemon belongs to another user. Run this one with sudo."
        except OSError:
            pass
        return "The daemon's processes cannot be seen from here."

    def prepare(self, name: str, needs: Needs) -> None:
        for step in ("clear", "arm"):
            if (
                self.expect(lambda status: not status["waiting_for"], "A process is down.")["state"]
                == _STATE_BEFORE[step]
            ):
                self.operate(step)
        self._return_to_mark()
        act = f"When told, {_ACTS[needs.mishap][0]}." if needs.mishap else "The drill causes the fault."
        self._tell(f"Next: {name}. The robot walks up to {self.walk_m:g} m straight ahead. {act}")
        self._consent("Is the hand remote in your hand, and the way clear?")
        body = self.body()
        while trouble := lane.trouble(self.client.terrain(), body, self._pose(), self.walk_m):
            self._consent(f"{trouble} Look again?")

    def operate(self, step: Step) -> None:
        self._tell(f"Now: run `navd {step}` in another terminal.")
        if not self.watch(lambda status: status["state"] != _STATE_BEFORE[step], PERSON_S):
            raise Failure(f"Nobody gave `navd {step}`.")

    @contextlib.contextmanager
    def upset(self, mishap: Mishap) -> Iterator[None]:
        begin, end = _ACTS[mishap]
        self._tell(f"Now: {begin}.")
        try:
            yield None
        finally:
            self._tell(f"Now: {end}.")

    def confirms(self, mishap: Mishap) -> bool:
        return self._ask(f"navd shows no such fault. Did you {_ACTS[mishap][0]}, and leave it so?")

    def wait_for_rest(self) -> None:
        time.sleep(COMING_TO_REST_S)

    def restart_daemon(self) -> None:
        def is_new(status: Document) -> bool:
            return bool(status["stamp"]) and status["stamp"][0] != self._epoch and status["state"] != "starting"

        self._tell("Now: restart the daemon (`sudo systemctl restart navd`), unless it is restarting by itself.")
        if not self.watch(is_new, PERSON_S):
            raise Failure("The daemon was not restarted.")

    def witness(self) -> contextlib.nullcontext[None]:
        self._epoch, _ = self.client.status()["stamp"] or (0, 0)
        return contextlib.nullcontext()

    def _pose(self) -> Pose:
        pose = self.expect(lambda status: status["pose"], "No odometry comes from the robot.")["pose"]
        return Pose(pose["x"], pose["y"], math.radians(pose["yaw_deg"]))

    def _return_to_mark(self) -> None:
        self._mark = self._mark or self._pose()
        if not (way := lane.way_back(self._pose(), self._mark)):
            return
        self._consent(f"To return to its mark, the robot will {way}. Is that way clear?")
        *_, result = self.client.run_mission(way)
        if result.get("outcome") != "completed":
            remedy = "Bring it back with the hand remote, and run the same command to go on."
            raise NavdError(f"The robot did not get back to its mark. {result.get('reason', '')}", remedy=remedy)

    def _consent(self, question: str) -> None:
        if not self._ask(question):
            raise KeyboardInterrupt
