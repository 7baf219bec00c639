"""How long a stop takes to reach the DDS wire, through the real SDK to each emulated robot.

This process listens on the wire as a bystander, in a network namespace of its own. The zero that counts is the first
one that no move follows. A robot's own reaction and braking are not in these figures.
"""

import os
import random
import signal
import subprocess
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import TYPE_CHECKING

import numpy as np

from appliance.errors import NavdError
from appliance.evaluation import isolation
from appliance.evaluation.bench.result import Benchmark, Options
from appliance.evaluation.testbed import Scene, Testbed
from appliance.field.drills.evidence import percentile
from appliance.ipc import stopping
from firmware_bridge.bodies import GO2, Body
from firmware_bridge.catalogue import BRIDGES
from firmware_bridge.errors import BridgeError
from firmware_bridge.registration import mount_rotation
from firmware_bridge.sim import faults
from firmware_bridge.sim.control import SimControl
from firmware_bridge.unitree.sdk import require_sdk
from sim_shim.unitree.clock import SKEW_NS

if TYPE_CHECKING:
    from firmware_bridge.unitree.session import Heard

TRIALS = 20
LISTENER_PRIORITY = 70
SETTLING_S = 0.12  # Over two of the bridge's periods, so a move that was going to follow the zero has.
PATIENCE_S = 20.0
WALKING_MPS = 0.3
OBSTACLE = faults.Crate(ahead_m=0.08, length_m=0.1, width_m=0.4, height_m=1.6)
SHOWING_RETURNS = 10  # On the obstacle, for a cloud to count as showing it.


def run(options: Options) -> list[Benchmark]:
    try:
        require_sdk()
        return [figure for body in BRIDGES["unitree"].bodies for figure in _measure(body, options)]
    except (BridgeError, isolation.NoPrivateNetwork) as error:
        return [Benchmark("wire", "ms", None, method=str(error))]


def _measure(body: Body, options: Options) -> Iterator[Benchmark]:
    folder, trials = options.folder / body.name, options.trials or TRIALS
    folder.mkdir()
    with Testbed(folder, Scene(robot=body.name, dds=True)) as testbed, closing(Trials(testbed, body)) as trial:
        how = "under SCHED_FIFO" if testbed.client.status()["realtime"] else "at normal priority"
        for name, what, once, count in (
            ("stop", "from a stop being sent", trial.stop, trials),
            ("frozen_stop", "from a stop being sent while the emulator is frozen", trial.frozen_stop, trials // 6 or 1),
            ("command", "from the start of the `navd stop` process", trial.command, trials),
            ("obstacle", "from the publishing of the first cloud that shows an obstacle", trial.obstacle, trials),
        ):
            if name == "command" and body is not GO2:
                continue  # Nearly all of it is Python starting, whatever the robot.
            options.progress(f"{body.name}: {count} times {what}.")
            times_ms, voided = _repeat(once, count)
            method = f"{count} times {what}, {how}; {voided} more were void"
            yield Benchmark(f"wire_{body.name}_{name}_p95", "ms", percentile(times_ms, 95), method=method)


class Void(Exception):
    """Something else had stopped the robot first, as a late sensor does on a busy machine."""


def _repeat(once: Callable[[], int], count: int) -> tuple[list[float], int]:
    times_ms: list[float] = []
    voided = 0
    while len(times_ms) < count:
        try:
            times_ms.append(once() / 1e6)
        except Void:
            if (voided := voided + 1) > count + 2:
                raise NavdError("The robot kept stopping for other reasons, so there is no figure.") from None
    return times_ms, voided


class Trials:
    """Each sets the robot moving, has it stopped, and returns the nanoseconds until the zero."""

    def __init__(self, testbed: Testbed, body: Body) -> None:
        from appliance.evaluation.wiretap import Wiretap

        self._testbed, self._body = testbed, body
        self._simulator = SimControl(testbed.endpoint)
        self._clouds: deque[Heard] = deque(maxlen=30)
        with real_time():
            self._wire = Wiretap(isolation.INTERFACE, body.name)
            self._wire.follow_clouds(self._clouds.append)

    def stop(self) -> int:
        self._set_moving("turn around")
        return self._time(self._send_stop)

    def frozen_stop(self) -> int:
        emulator = self._testbed.simulator.emulator_pid()
        self._set_moving("turn around")
        os.kill(emulator, signal.SIGSTOP)
        try:
            time.sleep(random.uniform(0.0, 0.05))  # Any longer, and the bridge would have sent zeros by itself.
            return self._time(self._send_stop)
        finally:
            os.kill(emulator, signal.SIGCONT)

    def command(self) -> int:
        words = [sys.executable, "-P", "-m", "appliance", "stop", f"--config={self._testbed.config_file}"]
        self._set_moving("turn around")
        return self._time(lambda: subprocess.run(words, check=True, capture_output=True))

    def obstacle(self) -> int:
        self._testbed.client.act("disarm")
        self._simulator.clear()
        self._simulator.inject(faults.PutBack())
        self._set_moving("walk forward 2 m")
        self._testbed.wait_for(lambda: self._simulator.status().speed >= WALKING_MPS, "a walk", PATIENCE_S)
        placed_ns = self._simulator.inject(OBSTACLE)
        zero_ns = self._zero_after(placed_ns)
        clouds = [cloud for cloud in list(self._clouds) if placed_ns < cloud.written_ns - SKEW_NS < zero_ns]
        if not (clouds and self._returns_ahead(clouds[-1])):
            raise Void
        showing = next((cloud for cloud in clouds if self._returns_ahead(cloud) >= SHOWING_RETURNS), clouds[-1])
        return zero_ns - (showing.written_ns - SKEW_NS)

    def close(self) -> None:
        self._wire.close()

    def _set_moving(self, instruction: str) -> None:
        testbed = self._testbed
        testbed.rearm_when_able(PATIENCE_S)
        testbed.client.start_mission(instruction)
        testbed.wait_for(self._wire.is_moving, "a move on the wire", PATIENCE_S)
        time.sleep(random.uniform(0.0, 0.05))  # Anywhere between two moves.

    def _send_stop(self) -> None:
        if not all(stopping.stop([self._testbed.runtime])):
            raise NavdError("A stop was not acknowledged.")

    def _time(self, stop: Callable[[], object]) -> int:
        began_ns = time.monotonic_ns()
        stop()
        return self._zero_after(began_ns) - began_ns

    def _zero_after(self, since_ns: int) -> int:
        self._testbed.wait_for(lambda: self._wire.halted_ns(), "a zero on the wire", PATIENCE_S)
        time.sleep(SETTLING_S)
        if (zero_ns := self._wire.halted_ns()) is None:
            raise NavdError("A move followed the zero, so there is no figure.")
        if zero_ns < since_ns:
            raise Void
        return zero_ns

    def _returns_ahead(self, cloud: "Heard") -> int:
        from firmware_bridge.unitree.point_cloud import read_returns

        body = self._body
        points = read_returns(cloud.message, 0.0)[:, :3] @ mount_rotation(body.lidar).T + body.lidar.offset_m
        ahead_m, aside_m, up_m = (points - (body.length_m / 2, 0, -body.base_height_m)).T
        return int(np.count_nonzero((ahead_m > 0) & (ahead_m < 0.25) & (abs(aside_m) < 0.2) & (up_m > 0.2)))


@contextmanager
def real_time() -> Iterator[None]:
    """For the threads that start meanwhile."""
    with suppress(PermissionError):
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(LISTENER_PRIORITY))
    try:
        yield
    finally:
        os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))
