"""The unchanged daemon, through the real SDK, on the emulated G1. The Go2 has its turn in `test_first_day`."""

import os
import signal
import time
from contextlib import closing

import pytest

from appliance.evaluation.testbed import Scene
from appliance.evaluation.wiretap import Wiretap
from firmware_bridge.geometry import Pose
from tests.bridges.rig import frozen, private_network
from tests.daemon.rig import Rig


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    scene = Scene(robot="g1", dds=True)
    with private_network() as interface, Rig(tmp_path_factory.mktemp("dds"), scene) as rig:
        rig.wire = Wiretap(interface, scene.robot)
        with closing(rig.wire):
            yield rig


@pytest.fixture
def rig(running):
    running.rearm_when_able()
    running.wait_for_state("armed")
    return running


def start_turning(rig):
    rig.client.start_mission("turn around")
    rig.wait_for(rig.wire.is_moving, "a move on the wire", 60)


def test_a_mission_is_walked(rig):
    began = rig.truth().true_pose
    result = rig.invoke("mission", "walk forward 1 m, turn left 60 degrees, then walk 0.5 m")
    walked = began.relative(rig.truth().true_pose)
    assert result["outcome"] == "completed"
    assert walked.distance_to(Pose(1.25, 0.43)) < 0.2 and walked.yaw == pytest.approx(1.05, abs=0.15)
    assert rig.truth().contacts == 0


class TestTrouble:
    def test_a_frozen_robot_holds_up_neither_the_loops_nor_a_stop(self, rig):
        start_turning(rig)
        processes = rig.status()["processes"]
        with frozen(rig.simulator.emulator_pid()):
            rig.wait_for_status(lambda _: "unresponsive" in rig.faults(), "the fault")
            assert rig.wire.halted_ns()
            stopped_ns = time.monotonic_ns()
            rig.navd("stop")
            rig.wait_for(lambda: rig.wire.first_zero_ns(stopped_ns), "the stop's zero", 60)
        rig.wait_for_rest()
        # The watchdog would have replaced one that missed its beat.
        assert all(rig.status()["processes"][name] == processes[name] for name in ("control", "body"))
        assert rig.wire.moves_since(stopped_ns) == 0

    def test_a_robot_that_does_not_answer_is_not_said_to_stand(self, rig):
        rig.client.act("disarm")
        with frozen(rig.simulator.emulator_pid()):
            rig.wait_for_status(lambda status: status["stance"] == "unknown", "the stance to go stale")
            assert "does not answer" in rig.invoke("stand", expect=1)["error"]

    def test_the_watchdogs_brake_stops_the_robot_when_body_dies(self, rig):
        start_turning(rig)
        os.kill(rig.status()["processes"]["body"], signal.SIGKILL)
        rig.wait_for_state("latched")
        rig.wait_for(lambda: rig.truth().heard.halted_ns > 0, "a zero at the robot", 60)
        rig.wait_for_status(lambda status: not status["waiting_for"], "a new body process")
        assert "body_lost" in rig.faults() and "rival_writer" not in rig.faults()
