"""Field failures that take a whole daemon to show."""

import contextlib
import os
import signal
import time

import pytest

from appliance.evaluation import isolation
from appliance.evaluation.bench import load
from appliance.evaluation.testbed import Scene, Service
from appliance.ipc.client import Client, Unreachable
from appliance.locations import Runtime
from engines.shipped import pocket_engine
from tests.daemon.rig import SPIN, Rig


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    scene = Scene(tables={"policy": {"engine": str(pocket_engine())}})
    with Rig(tmp_path_factory.mktemp("a daemon"), scene) as rig:
        yield rig


def test_a_stop_needs_neither_a_free_core_nor_the_policy(rig):
    """To the other processes, a policy that holds its GIL is one that has been frozen."""
    rig.rearm_when_able()
    policy = os.pidfd_open(rig.status()["processes"]["policy"])
    rig.client.start_mission(SPIN)
    with load.cpu_hog():
        rig.wait_for_motion()
        signal.pidfd_send_signal(policy, signal.SIGSTOP)
        try:
            rig.navd("stop")
            rig.wait_for_rest()
            assert "estop" in rig.faults() and rig.truth().heard.halted_ns
        finally:
            with contextlib.suppress(ProcessLookupError):  # The watchdog kills it after 3 s.
                signal.pidfd_send_signal(policy, signal.SIGCONT)
            os.close(policy)


def test_a_latch_keeps_its_cause_while_the_robot_reboots(rig):
    rig.navd("stop")
    rig.wait_for_rest()
    rig.simulator.end()
    rig.simulator = rig.start_simulator()
    rig.wait_for(rig.truth, "the robot to boot")
    status = rig.wait_for_status(lambda status: abs(status["pose"]["yaw_deg"]) < 1, "odometry from zero")
    assert (status["state"], status["faults"][0]["code"]) == ("latched", "estop")
    rig.invoke("arm", expect=1)
    assert rig.truth().heard.moves == 0


def test_without_its_network_interface_the_daemon_waits_says_so_and_restarts_nothing(tmp_path):
    config = tmp_path / "navd.toml"
    config.write_text('state_dir = "."\n[robot]\nmodel = "go2"\nbridge = "unitree"\ninterface = "robot0"\n')
    client = Client(Runtime.of(tmp_path))

    def processes():
        daemon.check_alive()
        try:
            status = client.status()
        except Unreachable:
            return None
        return None if status["waiting_for"] else status["processes"]

    with isolation.private_network():
        daemon = Service(("run", f"--config={config}"), tmp_path / "daemon.log")
        try:
            while not (first := processes()):
                time.sleep(0.1)
            time.sleep(3)
            assert processes() == first
            assert any("robot0" in check["message"] and not check["ok"] for check in client.checks())
            assert "there is no network interface robot0" in daemon.log.read_text()
        finally:
            assert daemon.end() == 0
