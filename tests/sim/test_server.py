"""The simulator as a process, through the bridge, the tap, the control channel and the command line."""

import json
import os
import signal
import tempfile
import time
from contextlib import closing
from pathlib import Path

import pytest

from firmware_bridge.bodies import GO2
from firmware_bridge.errors import BridgeError
from firmware_bridge.geometry import Twist
from firmware_bridge.interfaces import Stance
from firmware_bridge.sim import faults
from firmware_bridge.sim.bridge import SimBridge
from firmware_bridge.sim.client import Client
from firmware_bridge.sim.control import FaultRefused, SimControl
from firmware_bridge.sim.sensors import SimCameras
from sim_shim.tap import Tap
from tests.sim.rig import Served, navd_sim, wait_for

AHEAD = Twist(0.3)


@pytest.fixture(scope="module")
def folder():
    with tempfile.TemporaryDirectory(dir="/tmp") as short:
        yield Path(short)


@pytest.fixture(scope="module")
def endpoint(folder):
    return f"ipc://{folder}/sim"


@pytest.fixture(scope="module")
def process(endpoint):
    with Served(endpoint) as served:
        yield served


@pytest.fixture
def control(process, endpoint):
    control = SimControl(endpoint, timeout_s=60)
    control.clear()
    control.inject(faults.PutBack())
    return control


@pytest.fixture
def drive(control, endpoint):
    with closing(SimBridge(endpoint, "go2").drive()) as drive:
        wait_for(drive.state)
        yield drive


def children(process):
    pids = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
    return [int(pid) for pid in pids if "spawn_main" in Path(f"/proc/{pid}/cmdline").read_text()]


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].startswith("Z")
    except OSError:
        return True


def set_walking(drive):
    def is_walking():
        state = drive.state()
        drive.move(AHEAD)
        return state and state.twist.vx > 0.25

    wait_for(is_walking)


def wait_for_condition(drive, suits):
    def news():
        drive.state()
        condition = drive.condition()
        return condition if condition and suits(condition) else None

    return wait_for(news)


def test_it_walks_and_a_separate_brake_stops_it(drive, control, endpoint):
    set_walking(drive)
    asked_ns = time.monotonic_ns()
    with closing(SimBridge(endpoint, "go2").brake()) as brake:
        brake.stop()
        halted_ns = wait_for(lambda: control.status().heard.halted_ns)
    assert asked_ns < halted_ns < time.monotonic_ns()
    wait_for(lambda: control.status().speed == 0)
    assert control.status().true_pose.x > 2


def test_sensors_arrive_with_stamps_of_this_machine(control, endpoint):
    began_ns = time.monotonic_ns()
    with closing(SimBridge(endpoint, "go2").lidar(GO2.lidar)) as lidar:
        cloud = lidar.read(60)
    with closing(SimCameras(Client(endpoint), (1.0, 0.3))) as cameras:
        views = cameras.read(60)
    assert began_ns <= cloud.stamp_ns <= views.stamp_ns <= time.monotonic_ns()
    assert len(cloud.points) > 3500
    assert [image.shape for image in views.images] == [(400, 400, 3)] * 4
    assert (views.camera_height_m, views.camera_ahead_m) == (1.0, 0.3)


def test_a_frozen_renderer_delays_neither_odometry_nor_clouds(drive, process, endpoint):
    renderer = max(children(process), key=lambda pid: os.getpriority(os.PRIO_PROCESS, pid))
    with (
        closing(SimCameras(Client(endpoint))) as cameras,
        closing(SimBridge(endpoint, "go2").lidar(GO2.lidar)) as lidar,
    ):
        os.kill(renderer, signal.SIGSTOP)
        try:
            assert cameras.read(0.2) is None
            set_walking(drive)
            assert all(lidar.read(60) for _ in range(5))
        finally:
            os.kill(renderer, signal.SIGCONT)
        assert cameras.read(60)


def test_a_backlog_of_moves_and_faults_is_void(drive, control, process, endpoint):
    before = control.status().heard
    process.send_signal(signal.SIGSTOP)
    for _ in range(5):
        drive.move(AHEAD)
    drive.assume("sit")
    with pytest.raises(BridgeError, match="No simulator answers"):
        SimControl(endpoint, timeout_s=0.4).inject(faults.Fall())
    process.send_signal(signal.SIGCONT)
    wait_for(drive.state)
    time.sleep(0.5)
    after = control.status()
    assert (after.heard.moves, after.stance) == (before.moves, Stance.READY)


def test_postures_and_sticks_show_in_the_condition(drive, control):
    wait_for_condition(drive, lambda condition: drive.assume("sit") or condition.stance == Stance.SITTING)
    began_ns = control.inject(faults.Remote(forward=0.5, for_s=0.02))
    wait_for(lambda: not control.status().faults)
    let_go_ns = time.monotonic_ns()
    first, second = (wait_for_condition(drive, lambda each: each.stamp_ns > let_go_ns) for _ in range(2))
    assert began_ns - 1e9 < first.stick_ns == second.stick_ns < let_go_ns


def test_a_cut_link_leaves_the_control_channel_working(drive, control):
    control.inject(faults.BadLink(loss=1))
    before = control.status().heard
    time.sleep(0.3)
    drive.state()
    for _ in range(20):
        drive.stop()
        assert drive.state() is None
        time.sleep(0.01)
    assert (control.status().heard, control.status().faults) == (before, ["link"])
    control.clear("link")
    set_walking(drive)


def test_stamps_never_run_backwards_on_a_link_that_duplicates(drive, control, endpoint):
    control.inject(faults.BadLink(duplicates=1, delay_s=0.02))
    with closing(SimBridge(endpoint, "go2").lidar(GO2.lidar)) as lidar:
        assert len({lidar.read(60).fingerprint for _ in range(8)}) == 8
    batteries = [wait_for(drive.state).battery for _ in range(40)]  # The charge falls with the robot's own time.
    assert batteries == sorted(set(batteries), reverse=True)


def test_a_tap_has_the_raw_robot(control, endpoint):
    control.inject(faults.Person())
    control.inject(faults.Hole(left_m=2))
    with closing(Tap(endpoint)) as tap:
        assert tap.read_sweep(60).returns.shape[1] == 4
        assert tap.cameras.read(60)
        tap.move(Twist(0, 0, 0.5), hold_s=60)
        wait_for(lambda: control.status().true_pose.yaw > 0.7)
        tap.assume(Stance.LOCKED)
        wait_for(lambda: tap.read_body(60).condition.stance == Stance.LOCKED)
    with pytest.raises(FaultRefused, match="no floor"):
        control.inject(faults.PutBack(at=(-5, 0, 0)))


def test_another_robot_is_not_driven(control, endpoint, caplog):
    with closing(SimBridge(endpoint, "g1").drive()) as drive:
        wait_for(lambda: drive.state() or "--robot g1" in caplog.text)
        assert drive.state() is None


def test_the_commands(control, endpoint):
    options = "--endpoint", endpoint, "--json"
    began_ns = time.monotonic_ns()
    answer = json.loads(navd_sim("fault", "box", "--at", 3, 3, -90, "--name", "crate", *options).stdout)
    assert began_ns < answer["began_ns"] < time.monotonic_ns()
    status = json.loads(navd_sim("status", *options).stdout)
    assert (status["true_pose"], status["faults"]) == ({"x": 2, "y": 2, "yaw_deg": 0}, ["crate"])
    refused = navd_sim("fault", "link", "--loss", "nan", "--endpoint", endpoint)
    assert (refused.returncode, "--loss" in refused.stderr) == (2, True)


def test_it_refuses_what_it_cannot_serve(process, endpoint, folder):
    (folder / "file").write_text("kept")
    for options, status, message in [
        (("--endpoint", endpoint), 1, "is in use"),
        (("--endpoint", f"ipc://{folder}/file"), 1, "is in use"),
        (("--endpoint", f"ipc://{folder}/other", "--start", -9, 0, 0), 2, "There is room at"),
    ]:
        done = navd_sim("serve", *options)
        assert (done.returncode, message in done.stderr) == (status, True)
    assert (folder / "file").read_text() == "kept"


def test_a_killed_simulator_leaves_no_child_and_a_drive_finds_the_next(folder):
    endpoint = f"ipc://{folder}/again"
    with closing(SimBridge(endpoint, "go2").drive()) as drive:
        with Served(endpoint) as first:
            set_walking(drive)
            workers = children(first)
            first.kill()
            wait_for(lambda: all(map(has_ended, workers)))
        with Served(endpoint) as second:
            wait_for(lambda: (state := drive.state()) and state.pose.x == 0)
            set_walking(drive)
    assert (len(workers), second.returncode) == (2, 0)
    assert not (folder / "again").exists()
