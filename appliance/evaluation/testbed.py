"""A simulator and an unchanged daemon, each in processes of its own, for the demo, benchmarks and tests."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self, TypeVar

from appliance.errors import InputError, NavdError
from appliance.evaluation import isolation
from appliance.ipc.client import Client, Document, Unreachable
from appliance.locations import Runtime
from firmware_bridge.errors import BridgeError
from firmware_bridge.sim.protocol import Status
from firmware_bridge.sim.status import read_status

PATIENCE_S = 300.0  # A first start compiles the terrain code, and an engine may take minutes to load.
PARTING_S = 30.0
POLL_S = 0.05

T = TypeVar("T")


@dataclass(frozen=True)
class Scene:
    world: str = "flat"
    start: tuple[float, float, float] | None = None  # x, y and yaw in degrees.
    robot: str = "go2"
    simulator_options: Sequence[str] = ()
    tables: Mapping[str, Mapping[str, object]] = field(default_factory=dict)  # Added to the configuration.
    realtime: bool = True  # False takes the right to SCHED_FIFO from the daemon.
    dds: bool = False  # Through Unitree's SDK and the emulator, in a private network that the calling thread joins.


class Service:
    """One `navd` command in the background. It gets SIGTERM if its starter dies, so nothing is left behind."""

    def __init__(self, arguments: Sequence[str], log: Path, launcher: Sequence[str] = ()) -> None:
        self.log = log
        with log.open("ab") as output:
            self.process = subprocess.Popen(
                [*launcher, "setpriv", "--pdeathsig=TERM", sys.executable, "-P", "-m", "appliance", *arguments],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,  # Ctrl-C is for the starter, which ends things in their order.
            )

    def emulator_pid(self) -> int:
        """Of a simulator with `--dds`."""
        children = Path(f"/proc/{self.process.pid}/task/{self.process.pid}/children").read_text().split()
        return next(int(pid) for pid in children if b"sim_shim.unitree" in Path(f"/proc/{pid}/cmdline").read_bytes())

    def check_alive(self) -> None:
        """Raise the error that ended it, if one has."""
        if (status := self.process.poll()) is None:
            return
        _, said, last_words = self.log.read_text(errors="replace").rpartition("navd: ")
        kind = InputError if status == InputError.exit_code else NavdError
        raise kind(last_words.strip() if said else f"A process ended with status {status}. Its log is {self.log}.")

    def end(self) -> int:
        self.process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(PARTING_S)
        self.process.kill()
        return self.process.wait()


class Testbed:
    __test__ = False  # Whatever pytest makes of the name.

    def __init__(self, folder: Path, scene: Scene) -> None:
        """`folder` becomes the daemon's state folder, and holds its configuration and the logs too."""
        self.folder = folder.resolve()
        self.scene = scene
        self.config_file = self.folder / "navd.toml"
        self.runtime = Runtime.of(self.folder)
        self.client = Client(self.runtime)
        self._stack = ExitStack()
        # A socket's path must be short, which the folder's may not be.
        self.endpoint = f"ipc://{self._stack.enter_context(tempfile.TemporaryDirectory(dir='/tmp'))}/sim"

    def __enter__(self) -> Self:
        try:
            if self.scene.dds:
                self._stack.enter_context(isolation.private_network())
            self._write_config()
            self.simulator = self.start_simulator()
            self.spawn_daemon()
            self.wait_for(self.truth, "the simulator")
            self.wait_for_daemon()
        except BaseException:
            self._stack.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def start_simulator(self) -> Service:
        scene = self.scene
        start = ("--start", *map(str, scene.start)) if scene.start else ()
        options = (f"--world={scene.world}", f"--robot={scene.robot}", f"--endpoint={self.endpoint}", *start)
        dds = (f"--dds={isolation.INTERFACE}",) if scene.dds else ()
        return self._spawn(("sim", "serve", *options, *dds, *scene.simulator_options), "simulator.log")

    def spawn_daemon(self, **environment: object) -> None:
        settings = (f"{name}={value}" for name, value in environment.items())
        launcher = ("env", *settings, *(() if self.scene.realtime else _without_realtime()))
        self.daemon = self._spawn(("run", f"--config={self.config_file}"), "daemon.log", launcher)

    def wait_for_daemon(self) -> None:
        def is_settled(status: Document) -> bool:
            sensing = all(fault["kind"] != "protective" for fault in status["faults"])
            return status["state"] != "starting" and sensing

        self.wait_for_status(is_settled, "the daemon", PATIENCE_S)

    def restart_daemon(self) -> None:
        self.daemon.end()
        self.spawn_daemon()
        self.wait_for_daemon()

    def truth(self) -> Status:
        return read_status(self.endpoint, 1.0)

    def wait_for(self, probe: Callable[[], T | None], what: str, patience_s: float = PATIENCE_S) -> T:
        """The probe's first result that is neither None nor False."""
        deadline = time.monotonic() + patience_s
        while time.monotonic() < deadline:
            self.simulator.check_alive()
            self.daemon.check_alive()
            with suppress(BridgeError, Unreachable):
                if (found := probe()) is not None and found is not False:
                    return found
            time.sleep(POLL_S)
        raise NavdError(f"Waited {patience_s:g} s in vain for {what}.", remedy=f"See the logs in {self.folder}.")

    def wait_for_status(self, suits: Callable[[Document], object], what: str, patience_s: float = 60.0) -> Document:
        return self.wait_for(lambda: status if suits(status := self.client.status()) else None, what, patience_s)

    def wait_for_motion(self) -> None:
        self.wait_for_status(lambda status: any(status["gate"]["sent"].values()), "a command to move")

    def rearm(self) -> None:
        """From any state to armed, with no mission open."""
        if self.wait_for_status(lambda status: not status["waiting_for"], "every process")["mission"]:
            self.client.act("cancel")
        self.client.act("clear")
        self.client.act("arm")

    def rearm_when_able(self, patience_s: float = 60.0) -> None:
        """A cause, such as a stale sensor or a rival's last move, lingers for a moment after it has gone."""
        deadline = time.monotonic() + patience_s
        while time.monotonic() < deadline:
            with suppress(NavdError):
                return self.rearm()
            time.sleep(POLL_S)
        self.rearm()

    def _write_config(self) -> None:
        robot = {"model": self.scene.robot, "bridge": "sim", "endpoint": self.endpoint}
        if self.scene.dds:
            robot |= {"bridge": "unitree", "interface": isolation.INTERFACE}
        tables = {**self.scene.tables, "robot": {**robot, **self.scene.tables.get("robot", {})}}
        lines = ['state_dir = "."']
        for name, table in tables.items():  # JSON's strings, numbers and lists are TOML's too.
            lines += [
                f"[{name}]",
                *(f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in table.items()),
            ]
        self.config_file.write_text("\n".join(lines) + "\n", encoding="utf-8")

    def _spawn(self, arguments: Sequence[str], log: str, launcher: Sequence[str] = ()) -> Service:
        service = Service(arguments, self.folder / log, launcher)
        self._stack.callback(service.end)
        return service


def _without_realtime() -> tuple[str, ...]:
    for_root = ("--bounding-set=-sys_nice",) if os.geteuid() == 0 else ()
    return ("prlimit", "--rtprio=0", "setpriv", "--ambient-caps=-all", "--inh-caps=-all", *for_root)
