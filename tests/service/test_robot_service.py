"""navd.service under a real systemd, with a simulated robot."""

import json
import subprocess
import sys

import pytest

from appliance.ipc.client import Client, Unreachable
from appliance.locations import Runtime
from tests.service.machine import CHECKOUT, NAVD_IN_CHECKOUT, OPERATOR, STRANGER, wait_for

CONFIG = 'state_dir = "by-hand"\n\n[api]\nlisten = "127.0.0.1:7480"\n\n[robot]\nmodel = "go2"\nbridge = "sim"\n'


class Robot:
    def __init__(self, machine):
        self.machine = machine
        self.client = Client(Runtime(machine.path("/run/navd")))

    def settle(self):
        def settled():
            try:
                status = self.client.status()
            except Unreachable:
                return None
            is_sensing = all(fault["kind"] != "protective" for fault in status["faults"])
            return status if status["state"] != "starting" and is_sensing else None

        return wait_for(settled, "the daemon")

    def zeros(self):
        """As the robot counts them."""
        return self.machine.navd("sim", "status")["heard"]["zeros"]

    def hang(self):
        self.machine.run("systemctl", "kill", "--signal=STOP", "navd")


@pytest.fixture(scope="module")
def installed(machine):
    machine.start(*NAVD_IN_CHECKOUT, "sim", "serve", stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    (machine.mnt / "navd.toml").write_text(CONFIG)
    (machine.folder / "var/lib/navd/lost+found").mkdir(parents=True)  # As on a disk that is mounted there.
    key = machine.navd("pair", "robot", "--config", "/mnt/navd.toml")["key"]
    return machine.navd("install", "--config", "/mnt/navd.toml") | {"key": key}


@pytest.fixture
def robot(machine, installed):
    robot = Robot(machine)
    if robot.settle()["mission"]:
        robot.client.act("cancel")
    if (state := robot.settle()["state"]) != "disarmed":
        robot.client.act("clear" if state == "latched" else "disarm")
    return robot


def test_the_sandbox_for_programs_works_under_the_hardening_and_for_an_operator(machine, robot):
    check = next(check for check in robot.client.checks() if check["name"] == "sandbox")
    assert check["ok"], check
    (machine.mnt / "hog.py").write_text("import os\nprint(os.path.exists('/var/lib/navd'))\nbytes(2 << 30)")
    ran = machine.navd("program", "run", "/mnt/hog.py", user=OPERATOR, expect=1)
    assert (ran["outcome"], ran["stdout"]) == ("out_of_memory", "False\n")


def test_it_becomes_ready_as_its_own_user_with_two_capabilities(machine, robot, installed):
    unit = machine.unit("navd")
    assert (unit["ActiveState"], unit["UnitFileState"]) == ("active", "enabled")
    assert unit["StatusText"].startswith("Disarmed.")
    assert machine.run("ps", "-o", "user=", unit["MainPID"]).strip() == "navd"
    assert f"CapBnd:\t{1 << 23 | 1 << 14:016x}" in machine.path(f"/proc/{unit['MainPID']}/status").read_text()
    assert "Ready, and disarmed." in machine.journal("NAVD_PROCESS=watchdog", "PRIORITY=6")
    assert machine.navd("pair", "robot")["key"] == installed["key"]  # It came along from the state made by hand.
    verify = "systemd-analyze verify --man=no --recursive-errors=no /etc/systemd/system/navd*.service 2>&1"
    assert machine.run("env", "SYSTEMD_UNIT_PATH=/etc/systemd/system:/etc/test-units", "sh", "-c", verify) == ""


def test_anyone_can_stop_it_and_only_operators_can_do_more(machine, robot):
    assert machine.navd("arm", user=OPERATOR)["state"] == "armed"
    machine.navd("mission", "walk 3 m", "--no-wait", user=OPERATOR)
    assert machine.navd("stop", user=STRANGER) == {"state": "latched", "stopped": 1}
    assert machine.navd("stop", "--config", "/mnt/navd.toml", user=OPERATOR)["stopped"] == 1

    # Nor does a configuration of the stranger's own, which names the service's state, get them in.
    (machine.mnt / "own.toml").write_text(CONFIG.replace("by-hand", "/var/lib/navd"))
    for options in ((), ("--config", "/mnt/own.toml")):
        assert "group navd" in machine.navd("clear", *options, user=STRANGER, expect=1)["remedy"]
    assert robot.client.status()["state"] == "latched"

    paths = machine.run(
        "find", "/run/navd", "/var/lib/navd", "/var/cache/navd", "/etc/navd/", "!", "-type", "l"
    ).split()
    reachable = 'for path; do if [ -r "$path" ] || [ -w "$path" ]; then echo "$path"; fi; done'
    strangers, operators = (
        machine.run("sh", "-c", reachable, "sh", *paths, user=user) for user in (STRANGER, OPERATOR)
    )
    assert sorted(strangers.split()) == ["/run/navd/control.stop", "/run/navd/watchdog.stop"]
    assert ".mcap" in operators and "secret" not in operators and "private" not in operators


def test_the_timer_patrols_with_a_schedulers_token_and_calls_the_hook_on_a_latch(machine, robot):
    # The steps of docs/scripting.md.
    script = """
        cd /opt/navd/current/units
        install -D -m 755 navd-patrol.hook /etc/navd-patrol/hook
        install -m 600 navd-patrol.env /etc/navd-patrol/env
        navd token add patrol --role scheduler | install -m 600 /dev/stdin /etc/navd-patrol/link
        cp navd-patrol.service navd-patrol.timer /etc/systemd/system
    """
    machine.run("sh", "-ec", script)
    (machine.folder / "etc/navd-patrol/env").write_text('NAVD_PATROL_ROUTE="turn left 20 degrees"\n')
    drop_ins = {
        "service": f"[Service]\nProtectHome=read-only\nBindReadOnlyPaths={CHECKOUT} {sys.prefix}\n",
        "timer": "[Timer]\nOnCalendar=\nOnActiveSec=0.1\nOnUnitInactiveSec=1\n",
    }
    for kind, text in drop_ins.items():
        (folder := machine.folder / f"etc/systemd/system/navd-patrol.{kind}.d").mkdir()
        (folder / "test.conf").write_text(text)
    machine.run("systemctl", "daemon-reload")

    def is_done():
        return ("turn left 20 degrees", "completed") in [
            (mission["instruction"], mission.get("outcome")) for mission in robot.client.missions()
        ]

    wait_for(lambda: "error" not in machine.navd("arm", expect=None), "the robot to be armed")
    machine.run("systemctl", "start", "navd-patrol.timer")
    wait_for(is_done, "a round")
    machine.run("systemctl", "stop", "navd-patrol.timer", "navd-patrol")

    robot.client.act("stop")
    machine.run("systemctl", "start", "navd-patrol", expect=1)
    *_, alert = machine.journal("SYSLOG_IDENTIFIER=navd-patrol", "PRIORITY=3").splitlines()
    assert alert.startswith("Patrol latched: ") and robot.client.status()["state"] == "latched"
    assert (machine.folder / "etc/navd-patrol/link").read_text().split("=")[1].strip() not in machine.journal()


def test_a_disarmed_hang_is_killed_and_restarted_and_sends_the_robot_nothing(machine, robot):
    wait_for(lambda: not machine.path("/run/navd/private/driving").exists(), "the last stop to end")
    zeros, restarts = robot.zeros(), machine.unit("navd")["NRestarts"]
    robot.hang()
    wait_for(lambda: machine.unit("navd")["NRestarts"] != restarts, "a restart")
    assert robot.settle()["state"] == "disarmed" and robot.zeros() == zeros
    assert "Watchdog timeout" in machine.journal()


def test_a_hang_in_motion_is_stopped_by_systemd_whatever_the_configuration_and_comes_back_latched(machine, robot):
    robot.client.act("arm")
    robot.client.start_mission("turn left 360 degrees")
    wait_for(lambda: any(robot.client.status()["gate"]["sent"].values()), "motion")
    config = machine.folder / "etc/navd/navd.toml"
    sound = config.read_text()
    config.write_text("[robot")
    robot.hang()
    zeros = robot.zeros()
    wait_for(lambda: machine.unit("navd")["ActiveState"] == "failed", "systemd to give up on the configuration")
    assert robot.zeros() > zeros and "so a stop was sent" in machine.journal()

    config.write_text(sound)
    machine.run("systemctl", "start", "navd")
    assert [fault["code"] for fault in robot.settle()["faults"]] == ["unclean_exit"]


def test_an_upgrade_once_disarmed_a_wait_for_the_network_and_a_rollback(machine, robot, installed):
    pytest.importorskip("unitree_sdk2py")
    (machine.mnt / "other.toml").write_text(CONFIG.replace('"sim"', '"unitree"\ninterface = "absent0"'))
    robot.client.act("arm")
    for words in (("upgrade", "--config", "/mnt/other.toml"), ("rollback",), ("install",)):
        assert machine.navd(*words, expect=1)["error"] == "The daemon is armed."
    robot.client.act("disarm")
    assert "sudo" in machine.navd("upgrade", "--config", "/mnt/other.toml", user=OPERATOR, expect=1)["remedy"]

    machine.navd("upgrade", "--config", "/mnt/other.toml")
    assert "absent0" in machine.run("cat", "/etc/navd/navd.toml", user=OPERATOR)
    wait_for(lambda: "no network interface absent0" in machine.unit("navd").get("StatusText", ""), "the reason")
    assert (machine.unit("navd")["ActiveState"], machine.unit("navd")["NRestarts"]) == ("active", "0")
    calibration = machine.folder / "var/lib/navd/calibration.json"
    calibration.write_text(json.dumps({"version": "too new for the first release"}))

    assert machine.navd("rollback")["release"] == installed["release"]
    assert robot.settle()["state"] == "disarmed" and not calibration.exists()
    assert "absent0" not in machine.run("cat", "/etc/navd/navd.toml")
