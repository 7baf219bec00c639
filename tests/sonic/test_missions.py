"""The unchanged daemon on the emulated G1, through the stand-in for SONIC."""

import os
import signal
import time
from contextlib import closing
from dataclasses import replace

import pytest

from appliance.evaluation.bench.sonic import SCENE
from appliance.evaluation.sonic_tap import SonicTap
from firmware_bridge.geometry import Pose, wrap
from firmware_bridge.interfaces import Stance
from firmware_bridge.settings import RobotSettings
from firmware_bridge.sim import faults
from firmware_bridge.sim.control import SimControl
from firmware_bridge.sonic.brake import SonicBrake
from tests.bridges.rig import private_network
from tests.daemon.rig import Rig
from tests.sim.rig import wait_for


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with private_network(), Rig(tmp_path_factory.mktemp("sonic"), SCENE) as rig, closing(SonicTap()) as wire:
        rig.simulation, rig.wire = SimControl(rig.endpoint), wire
        yield rig


@pytest.fixture
def rig(running):
    running.simulation.clear()
    running.rearm_when_able()
    return running


def start_turning(rig):
    rig.client.start_mission("turn around")
    rig.wait_for(lambda: abs(rig.truth().yaw_rate) > 0.3, "a turn", 60)
    return rig.truth().true_pose.yaw


def test_a_mission_is_walked_with_sonics_longer_reaction(rig):
    began = rig.truth().true_pose
    result = rig.invoke("mission", "walk forward 1 m, turn left 60 degrees, then walk 0.5 m")
    walked = began.relative(rig.truth().true_pose)
    assert result["outcome"] == "completed" and rig.truth().contacts == 0
    assert walked.distance_to(Pose(1.25, 0.43)) < 0.2 and walked.yaw == pytest.approx(1.05, abs=0.15)
    assert rig.invoke("limits")["reaction_s"] == 0.6


def test_a_gesture_is_refused_with_the_reason(rig):
    assert "could not freeze the arms" in rig.invoke("gesture", "play", "clap", expect=1)["error"]


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP])
def test_the_watchdog_takes_the_port_from_a_lost_body_and_a_new_body_gets_it_back(rig, blow):
    start_turning(rig)
    os.kill(rig.status()["processes"]["body"], blow)
    rig.wait_for_state("latched")
    lost_ns = time.monotonic_ns()
    rig.wait_for(lambda: rig.wire.first_halt_ns(lost_ns), "the watchdog's halt", 60)
    rig.wait_for_rest()
    assert rig.truth().stance is Stance.READY and "body_lost" in rig.faults()
    rig.rearm_when_able()


def test_a_stick_latches_and_then_nothing_is_sent(rig):
    start_turning(rig)
    rig.simulation.inject(faults.Remote(forward=0.1, for_s=0.2))
    rig.wait_for_status(lambda status: status["state"] == "latched" and "takeover" in rig.faults(), "the takeover")
    rig.wait_for_rest()
    sent = len(rig.wire.sent)
    rig.wait_for_rest()
    assert len(rig.wire.sent) == sent and not rig.wire.is_walking()


def test_a_restarted_sonic_latches_and_its_new_frame_turns_nothing(rig):
    rig.simulation.inject(faults.SetStance(to=Stance.LOCKED))
    rig.wait_for_status(lambda _: "mode_changed" in rig.faults(), "the latch")
    yaw = rig.truth().true_pose.yaw
    rig.invoke("clear")
    assert "navd stand" in rig.invoke("arm", expect=1)["remedy"]
    assert "under SONIC" in rig.invoke("sit", expect=1)["error"]
    rig.invoke("stand")
    rig.rearm_when_able()
    assert rig.invoke("mission", "turn right 20 degrees")["outcome"] == "completed"
    assert wrap(rig.truth().true_pose.yaw - yaw) == pytest.approx(-0.35, abs=0.15)


def test_without_odometry_arming_is_refused_with_a_way_out(rig):
    rig.client.act("disarm")
    rig.simulation.inject(faults.LidarSilent())  # Or it would stand in.
    rig.simulation.inject(faults.OdometryBursts(gap_s=3600))
    rig.wait_for_status(lambda _: "odometry_stale" in rig.faults(), "the fault")
    refusal = rig.invoke("arm", expect=1)
    assert "odometry" in refusal["error"] and "rt/odommodestate" in refusal["remedy"]


def test_the_lidar_stands_in_for_odometry_that_the_robot_does_not_offer(rig):
    rig.client.act("disarm")
    rig.simulator.end()
    rig.scene = replace(SCENE, simulator_options=(*SCENE.simulator_options, "--dds-no-odometry"))
    rig.simulator = rig.start_simulator()
    rig.wait_for(rig.truth, "the simulator")
    rig.rearm_when_able(120)
    began = rig.truth().true_pose
    result = rig.invoke("mission", "walk forward 1 m, turn left 60 degrees")
    walked = began.relative(rig.truth().true_pose)
    assert result["outcome"] == "completed" and rig.truth().contacts == 0
    assert walked.distance_to(Pose(1.0)) < 0.2 and walked.yaw == pytest.approx(1.05, abs=0.15)

    start_turning(rig)
    os.kill(rig.status()["processes"]["odometer"], signal.SIGSTOP)
    frozen_ns = time.monotonic_ns()
    rig.wait_for(lambda: rig.wire.first_halt_ns(frozen_ns), "the halt", 60)
    rig.wait_for(lambda: {"odometry_stale", "odometry_jump"} & set(rig.faults()), "the fault", 60)


def test_a_brake_opened_for_one_stop_delivers_it_once_the_daemon_is_gone(rig):
    rig.daemon.end()
    asked_ns = time.monotonic_ns()
    with closing(SonicBrake(RobotSettings(model="g1", bridge="sonic", interface="lo").sonic)) as brake:
        brake.stop()
    assert wait_for(lambda: rig.wire.first_halt_ns(asked_ns))
