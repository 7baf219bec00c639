"""A bridge in this process, with a simulator behind it in another, in a network that reaches nothing."""

import json
import os
import select
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import pytest

from appliance.evaluation import isolation
from appliance.evaluation.testbed import Service
from firmware_bridge.bodies import BODIES
from firmware_bridge.bridges import open_bridge
from firmware_bridge.interfaces import Stance
from firmware_bridge.settings import RobotSettings
from firmware_bridge.sim import faults
from firmware_bridge.sim.control import SimControl

PATIENCE_S = 60
START = (2.0, 2.0, 0.0)
HOME_NETWORK = Path("/proc/thread-self/ns/net").readlink()


@contextmanager
def private_network():
    """For every test that starts DDS. Threads and processes that start inside it stay there."""
    with ExitStack() as stack:
        try:
            interface = stack.enter_context(isolation.private_network())
        except isolation.NoPrivateNetwork as error:
            (pytest.fail if os.environ.get("NAVD_REQUIRE_SHARED") else pytest.skip)(str(error))
        yield interface


def wait_for(probe, what, patience_s=PATIENCE_S):
    deadline = time.monotonic() + patience_s
    while not (found := probe()):
        assert time.monotonic() < deadline, f"Waited in vain for {what}."
        time.sleep(0.005)
    return found


@contextmanager
def frozen(*pids):
    for pid in pids:
        os.kill(pid, signal.SIGSTOP)
    try:
        wait_for(lambda: all(") T " in Path(f"/proc/{pid}/stat").read_text() for pid in pids), "the freeze")
        yield
    finally:
        for pid in pids:
            os.kill(pid, signal.SIGCONT)


class Driver:
    """Does for a drive what the body process does, and keeps what it says."""

    def __init__(self, drive):
        self.drive = drive
        self.states = []
        self.condition = None

    @property
    def state(self):
        return self.states[-1] if self.states else None

    def turn(self, twist=None):
        self.states += filter(None, [self.drive.state()])
        self.condition = self.drive.condition() or self.condition
        if twist is not None:
            self.drive.move(twist)

    def until(self, probe, what, twist=None):
        return wait_for(lambda: self.turn(twist) or probe(), what)

    def during(self, seconds, twist=None):
        end = time.monotonic() + seconds
        self.until(lambda: time.monotonic() > end, "time to pass", twist)

    def until_listening(self):
        since_ns = time.monotonic_ns()
        self.until(lambda: self.condition.stamp_ns > since_ns and not self.condition.deaf, "a robot that listens")

    def until_ready(self):
        since_ns = time.monotonic_ns()

        def is_ready():
            heard = self.state and self.condition and min(self.state.stamp_ns, self.condition.stamp_ns) > since_ns
            return heard and self.condition.stance is Stance.READY and not self.condition.deaf

        self.until(is_ready, "a robot that is ready")


class Subject(Driver):
    """One bridge under test. `stack` ends all that is started."""

    def __init__(self, stack, model, bridge, simulator_options=(), **settings):
        self.stack, self.body = stack, BODIES[model]
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp")))
        self.endpoint = f"ipc://{self.folder}/sim"
        if bridge != "sim":
            settings["interface"] = self.interface = stack.enter_context(private_network())
            simulator_options = (f"--dds={self.interface}", *simulator_options)
        self._options = (f"--robot={model}", f"--endpoint={self.endpoint}", *simulator_options)
        self.control = SimControl(self.endpoint, PATIENCE_S)
        self.start_simulator()
        self.bridge = open_bridge(RobotSettings(model=model, bridge=bridge, endpoint=self.endpoint, **settings))
        super().__init__(stack.enter_context(closing(self.bridge.drive())))

    def start_simulator(self):
        self.simulator = Service(("sim", "serve", "--start", *map(str, START), *self._options), self.folder / "log")
        self.stack.callback(self.simulator.end)

    def turn(self, twist=None):
        self.simulator.check_alive()
        super().turn(twist)

    def truth(self):
        return self.control.status()

    def reset(self):
        self.control.clear()
        self.control.inject(faults.PutBack())
        self.states.clear()
        self.until_ready()

    def until_truth(self, suits, what, twist=None):
        """A look at the truth takes a while, so the drive gets several turns between two."""

        def look():
            self.during(0.04, twist)
            return truth if suits(truth := self.truth()) else None

        return wait_for(look, what)


class Peer:
    def __init__(self, process):
        self.process = process

    def next_line(self):
        """What it said next, if it has."""
        assert self.process.poll() is None
        if select.select([self.process.stdout], [], [], 0)[0]:
            return json.loads(self.process.stdout.readline())
        return None

    def order(self, word):
        self.process.stdin.write(f"{word}\n".encode())


@contextmanager
def sdk_peer(role, model):
    """A program written as Unitree's examples are, with nothing of navd's in it. Start it in a private network."""
    assert Path("/proc/thread-self/ns/net").readlink() != HOME_NETWORK
    command = [sys.executable, Path(__file__).with_name("sdk_peer.py"), role, model]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        try:
            yield Peer(process)
        finally:
            process.kill()
