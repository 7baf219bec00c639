"""When the bridge and the emulator may join a network, and when they must wait or refuse."""

import os
import subprocess
import sys
from contextlib import closing

import pytest

from firmware_bridge.geometry import Twist
from firmware_bridge.interfaces import Stance
from firmware_bridge.unitree.bridge import UnitreeBridge
from sim_shim.unitree.options import Emulation
from tests.bridges.rig import Driver, sdk_peer


def ip(words):
    subprocess.run(["ip", *words.split()], check=True)


def refusal(*arguments, **environment):
    command = [sys.executable, "-P", "-m", "appliance", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, env=os.environ | environment)
    assert done.returncode == 2 and "Traceback" not in done.stderr, done.stderr
    return " ".join(done.stderr.split())


def configuration(folder, robot):
    (folder / "navd.toml").write_text(f'state_dir = "state"\n[robot]\nmodel = "go2"\nbridge = "unitree"\n{robot}\n')
    return folder / "navd.toml"


def test_a_drive_waits_for_its_interface_says_so_and_follows_it_to_a_new_address(network, caplog):
    ip("link set lo down")
    ip("link set lo name spare")
    with closing(UnitreeBridge("lo", "go2").drive()) as drive:
        driver = Driver(drive)
        driver.until(lambda: "no network interface lo (only spare)" in driver.condition.mode, "why", Twist(1))
        assert driver.condition.deaf and driver.condition.stance is Stance.UNKNOWN
        ip("link set spare name lo")
        driver.until(lambda: "is down" in driver.condition.mode, "why")
        ip("link set lo up")
        with sdk_peer("robot", "go2") as peer:
            driver.until(lambda: driver.state and not driver.condition.deaf, "the robot")
            assert peer.next_line() is None  # Nothing that was commanded while it waited has been kept.
        ip("address flush dev lo")
        ip("address add 10.0.0.1/24 dev lo")
        with sdk_peer("robot", "go2"):
            driver.until(lambda: driver.condition.deaf, "the first robot to be missed")
            driver.until_listening()
        driver.until(lambda: "fallen silent" in driver.condition.mode, "the stance to go stale")
        assert driver.condition.stance is Stance.UNKNOWN
        ip("link set lo down")
        driver.until(lambda: "is down" in driver.condition.mode, "why")
    assert sum("no network interface" in message for message in caplog.messages) == 1


def test_cyclonedds_11_is_refused(network, tmp_path):
    (tmp_path / "cyclonedds-11.0.1.dist-info").mkdir()
    (tmp_path / "cyclonedds-11.0.1.dist-info/METADATA").write_text("Name: cyclonedds\nVersion: 11.0.1\n")
    daemon = ("run", "--config", configuration(tmp_path, 'interface = "lo"'))
    for command in (daemon, ("sim", "serve", "--dds", "lo")):
        assert "cyclonedds 11.0.1 is installed" in refusal(*command, PYTHONPATH=str(tmp_path))


@pytest.mark.parametrize(
    ("line", "said"), [("", "needs the robot's port"), ('interface = "192.168.123.2"', "not the name of a network")]
)
def test_the_configuration_must_name_an_interface(network, tmp_path, line, said):
    assert said in refusal("run", "--config", configuration(tmp_path, line))


def test_the_emulator_refuses_where_a_robot_could_hear_it_unless_told(network):
    assert "no network interface eth9" in refusal("sim", "serve", "--dds", "eth9")
    for words in ("link add near type veth peer name far", "link set near up", "link set far up"):
        ip(words)
    ip("address add 192.168.123.222/24 dev near")
    assert "near is not loopback" in refusal("sim", "serve", "--dds", "near")
    assert "near is on the robots' network" in refusal("sim", "serve", "--dds", "lo")
    Emulation(interface="near", no_robot_near=True).check()
