"""Drills on a simulator and a daemon of their own, with no person."""

import contextlib
import shutil
import signal
import socket
import tempfile
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from typing import Self

from appliance.errors import NavdError
from appliance.evaluation.drills import hall
from appliance.evaluation.drills.witness import witness
from appliance.evaluation.testbed import Scene, Service, Testbed
from appliance.field.drills.causes import promptly
from appliance.field.drills.stage import POLL_S, Failure, Mishap, Needs, Stage, Step
from appliance.field.drills.track import Track
from appliance.link.keys import PlannerKeys, RobotKeys
from appliance.storage import write_atomically
from firmware_bridge.bodies import BODIES
from firmware_bridge.sim import faults
from firmware_bridge.sim.control import SimControl
from sim_shim.hardware import HARDWARE

COMING_TO_REST_S = 5.0

_FAULTS: dict[Mishap, faults.Fault] = {
    Mishap.STICK: faults.Remote(turn_left=0.3, for_s=0.2),
    Mishap.ROBOT_LINK: faults.BadLink(loss=1),
    Mishap.LIDAR: faults.LidarFrozen(),
    Mishap.ODOMETRY: faults.OdometryFrozen(),
    Mishap.CAMERA: faults.CameraStall(),
}


class SimulatedStage(Stage):
    walk_m = 10.0
    hold_s = 0.15
    patience_s = 60.0
    grace_s = 3.0
    ends_at_failure = False

    def __init__(
        self, logs: Path, robot: str = "go2", dds: bool = False, engine: Path | None = None, hosted: bool = False
    ) -> None:
        """With `hosted`, the planner is at the far end of a network, until a drill needs the one on board."""
        self._begins_hosted = hosted
        self._body = BODIES[robot]
        self._logs = logs
        self._robot = robot
        self._dds = dds
        self._engine = engine
        self._stack = ExitStack()
        self._planner_host: Service | None = None

    def __enter__(self) -> Self:
        self._build(self._begins_hosted)
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def lacks(self, needs: Needs) -> str:
        if needs.process == "policy" and self._engine is None:
            return "There is no policy process without a VLA. Give one with --engine DIR."
        if needs.mishap is Mishap.CAMERA and self._dds and not self._body.build.camera:
            return f"The emulated {self._robot.capitalize()} has no camera."
        return ""

    def prepare(self, name: str, needs: Needs) -> None:
        was_hosted = self._planner_host is not None
        hosted = needs.mishap is Mishap.PLANNER_LINK or (was_hosted and needs.process != "planner")
        if hosted != was_hosted:
            self._build(hosted)
        try:
            self._make_ready()
        except (Failure, NavdError):  # The trial before has been marked for it, and the rest are still worth running.
            self._build(hosted)
            self._make_ready()

    def operate(self, step: Step) -> None:
        """Each is refused while the cause lasts, so it is tried again, as a person would."""
        deadline = time.monotonic() + self.patience_s
        while time.monotonic() < deadline:
            with contextlib.suppress(NavdError):
                self.client.act(step)
                return
            time.sleep(POLL_S)
        self.client.act(step)

    @contextlib.contextmanager
    def upset(self, mishap: Mishap) -> Iterator[int]:
        with ExitStack() as undo:
            if mishap is Mishap.WIRE:
                undo.callback(write_atomically, self._wire, b"0")
                opened = self._wire.with_suffix(".open")
                opened.write_bytes(b"1")
                with promptly() as began_ns:
                    opened.replace(self._wire)
            elif mishap is Mishap.PLANNER_LINK:
                assert self._planner_host
                undo.callback(self._planner_host.process.send_signal, signal.SIGCONT)
                with promptly() as began_ns:
                    self._planner_host.process.send_signal(signal.SIGSTOP)
            else:
                undo.callback(self._simulator.clear)
                began_ns = self._simulator.inject(
                    _FAULTS.get(mishap, faults.Person(ahead_m=HARDWARE[self._body.name].steps_in_at_m))
                )
            yield began_ns

    def confirms(self, mishap: Mishap) -> bool:
        return True

    def wait_for_rest(self) -> None:
        deadline = time.monotonic() + COMING_TO_REST_S
        while self._simulator.status().speed > 0.01 and time.monotonic() < deadline:
            time.sleep(POLL_S)

    def restart_daemon(self) -> None:
        self.testbed.restart_daemon()

    def witness(self) -> AbstractContextManager[Track]:
        return witness(self.testbed.endpoint, self._simulator.status())

    def _make_ready(self) -> None:
        self.testbed.simulator.check_alive()
        self.testbed.daemon.check_alive()
        if self.expect(lambda status: not status["waiting_for"], "A process is down.")["mission"]:
            self.client.act("cancel")
        if not hall.has_room(self._simulator.status().true_pose, self.walk_m):
            self.client.act("disarm")
            time.sleep(self.grace_s)  # While navd is still sending zeros, being carried is an odometry jump.
            for fault in (faults.PutBack(), faults.Battery(charge=0.9), faults.Heat(celsius=40)):
                self._simulator.inject(fault)
            time.sleep(self.grace_s)
        self.operate("clear")
        self.operate("arm")
        self.expect(lambda status: not status["planner"]["trouble"], "The planner did not answer.")
        self.wait_for_rest()

    def _build(self, hosted_planner: bool) -> None:
        self._stack.close()
        with ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="navd-drill-")))
            stack.callback(self._keep_logs, folder)
            self._wire = folder / "estop"
            self._wire.write_bytes(b"0")
            address = _free_address()
            tables: dict[str, dict[str, object]] = {
                "estop": {"device": str(self._wire)},
                "recording": {"size_cap_gb": 1},
            }
            tables |= {"policy": {"engine": str(self._engine)}} if self._engine else {}
            if hosted_planner:
                _pair(folder)
                tables["planner"] = {"endpoint": address}
            scene = Scene(hall.write_hall(folder), hall.START, self._robot, tables=tables, dds=self._dds)
            self.testbed = stack.enter_context(Testbed(folder, scene))
            self._planner_host = None
            if hosted_planner:
                arguments = ("planner", "serve", f"--listen={address}", f"--state-dir={folder / 'host'}")
                self._planner_host = Service(arguments, folder / "planner.log")
                stack.callback(self._planner_host.end)
            self._simulator = SimControl(self.testbed.endpoint)
            self.attach(self.testbed.config_file)
            if failure := self.client.status()["failures"].get("policy"):
                raise NavdError(failure, "No drill has begun.")
            self._stack = stack.pop_all()

    def _keep_logs(self, folder: Path) -> None:
        self._logs.mkdir(exist_ok=True)
        for log in folder.glob("*.log"):
            with log.open("rb") as source, (self._logs / log.name).open("ab") as kept:
                shutil.copyfileobj(source, kept)


def _pair(folder: Path) -> None:
    robot, host = RobotKeys(folder), PlannerKeys(folder / "host")
    robot.trust(host.own().public)
    host.trust(robot.own().public)


def _free_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"tcp://127.0.0.1:{probe.getsockname()[1]}"
