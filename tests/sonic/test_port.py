"""Who holds SONIC's port when, on real sockets, against a SONIC that only listens and reports."""

import math
import socket
import time
from contextlib import closing
from unittest.mock import Mock

import msgpack
import pytest
import zmq

from firmware_bridge.geometry import Twist
from firmware_bridge.sonic.brake import SonicBrake
from firmware_bridge.sonic.drive import SonicDrive
from firmware_bridge.sonic.link import Link
from firmware_bridge.sonic.settings import SonicSettings
from sim_shim.unitree.sonic import Plan, plan_in
from tests.bridges.rig import wait_for

HEADING = 0.8
STATE = {"base_quat": [math.cos(0.4), 0, 0, math.sin(0.4)], "init_base_quat": [1, 0, 0, 0], "delta_heading": 0}


class Listener:
    def __init__(self, context):
        self.plans, self.report = [], b"g1_debug" + msgpack.packb(STATE)
        self._feedback, self._commands = context.socket(zmq.PUB), context.socket(zmq.SUB)
        self._feedback.bind("tcp://127.0.0.1:*")
        with socket.create_server(("127.0.0.1", 0)) as spare:
            commands = f"tcp://127.0.0.1:{spare.getsockname()[1]}"
        self.settings = SonicSettings(commands=commands, feedback=self._feedback.last_endpoint.decode())
        self._commands.subscribe("planner")
        self._commands.connect(commands)

    def until(self, probe, what, also=lambda: None):
        def look():
            also()
            self._feedback.send(self.report)
            while self._commands.poll(0):
                self.plans.append(plan_in(self._commands.recv()))
            return probe()

        return wait_for(look, what)

    def during(self, seconds, also=lambda: None):
        end = time.monotonic() + seconds
        self.until(lambda: time.monotonic() > end, "time to pass", also)


@pytest.fixture
def sonic():
    context = zmq.Context()
    yield Listener(context)
    context.destroy(linger=0)


def attended(link):
    link.attend(now_ns := time.monotonic_ns())
    return link.trouble(now_ns)


def test_the_brake_gets_the_port_only_from_a_dead_drive_and_gives_it_back(sonic):
    with closing(SonicBrake(sonic.settings)) as brake:
        with closing(Link(sonic.settings)) as drive:
            sonic.until(lambda: not attended(drive), "the drive's link")
            sonic.during(0.4, brake.stop)
            assert not sonic.plans
        sonic.until(lambda: len(sonic.plans) > 3, "the brake's halts", brake.stop)
        assert all(plan == pytest.approx(Plan(HEADING)) for plan in sonic.plans)
        with closing(Link(sonic.settings)) as drive:
            sonic.until(lambda: not attended(drive), "the port to come back")


def test_a_brake_that_is_not_asked_leaves_the_port_alone(sonic):
    with closing(SonicBrake(sonic.settings)), closing(Link(sonic.settings)) as drive:
        assert "cannot bind" not in attended(drive)
        with closing(Link(sonic.settings)) as second:
            assert "Address already in use" in attended(second)
    assert not sonic.plans


def test_without_a_heading_the_brake_sends_no_guess(sonic):
    state, sonic.report = sonic.report, b"robot_config" + msgpack.packb({})
    with closing(SonicBrake(sonic.settings)) as brake:
        sonic.during(0.6, brake.stop)
        assert not sonic.plans
        sonic.report = state
        sonic.until(lambda: sonic.plans, "a halt", brake.stop)


def test_a_heading_is_forgotten_before_sonic_could_restart_in_another_frame(sonic):
    with closing(Link(sonic.settings)) as link:
        sonic.until(lambda: not attended(link), "a heading")
        later_ns = time.monotonic_ns() + 1_000_000_000
        assert link.heading(link.heading_ns) == pytest.approx(HEADING) and not link.is_waiting(link.heading_ns)
        assert link.heading(later_ns) is None and "gives no heading" in link.trouble(later_ns)


def test_when_feedback_ceases_halts_replace_moves_and_then_the_drive_falls_silent(sonic, monkeypatch):
    odometry = Mock(state=lambda: Mock(stamp_ns=time.monotonic_ns()))  # It stays fresh, and no DDS is started.
    monkeypatch.setattr("firmware_bridge.sonic.drive.Session", Mock())
    monkeypatch.setattr("firmware_bridge.sonic.drive.Telemetry", lambda *_: odometry)
    with closing(SonicDrive("lo", sonic.settings)) as drive:

        def walk():
            drive.state()
            drive.move(Twist(0.3))

        sonic.until(lambda: sonic.plans and sonic.plans[-1].velocity, "a move", walk)
        sonic.report = b"g1_debug"
        sonic.during(1.5, walk)
        assert sonic.plans[-1] == pytest.approx(Plan(HEADING))
        sonic.plans.clear()
        sonic.during(0.3, walk)
        assert not sonic.plans
