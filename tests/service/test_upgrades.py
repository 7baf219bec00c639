"""A real wheel from a wheelhouse, and upgrades that go wrong. The planner host is the service, as it starts quickly."""

import shutil
import subprocess
import sysconfig
import zipfile

import pytest

from tests.product.wheel import build_wheel
from tests.service.machine import STRANGER, wait_for

UNIT = "navd-planner"
# What /mnt/trouble says is done at the start of any release but the first.
TROUBLE = """[Service]
ExecStartPre=/bin/sh -c 'case $$(readlink /opt/navd/current) in */1-*) ;; *) . /mnt/trouble ;; esac'
"""


def lend_dependencies(wheelhouse):
    """In place of a gigabyte of wheels, one that points at the packages which the tests run on."""
    with zipfile.ZipFile(wheelhouse / "lent-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("lent.pth", sysconfig.get_path("purelib"))
        wheel.writestr("lent-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: lent\nVersion: 1\n")
        wheel.writestr("lent-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("lent-1.dist-info/RECORD", "")


@pytest.fixture(scope="module")
def first(machine):
    build_wheel(machine.mnt)
    lend_dependencies(machine.mnt / "wheelhouse")
    (machine.folder / f"etc/systemd/system/{UNIT}.service.d/trouble.conf").write_text(TROUBLE)
    return machine.navd("install", "--planner", "/mnt/wheelhouse")["release"]


def is_running(machine, release):
    if (machine.folder / "opt/navd/fallback").exists() or (unit := machine.unit(UNIT))["ActiveState"] != "active":
        return False
    return f"/opt/navd/releases/{release}/venv" in machine.path(f"/proc/{unit['MainPID']}/cmdline").read_text()


def hang_in_an_upgrade(machine):
    (machine.mnt / "trouble").write_text("exec sleep 600")
    # Installing again is an upgrade that keeps the code.
    machine.start("sh", "-c", "echo $$ > /mnt/pid; exec navd install --planner", stderr=subprocess.DEVNULL)
    wait_for(lambda: machine.unit(UNIT)["SubState"] == "start-pre", "the new release to hang")


def test_the_wheel_alone_serves_and_keeps_its_keys_to_itself(machine, first):
    assert is_running(machine, first)
    wait_for(lambda: "offline planner" in machine.unit(UNIT).get("StatusText", ""), "its status")
    code = machine.run("/opt/navd/current/venv/bin/python", "-I", "-c", "import appliance; print(appliance.__file__)")
    assert code.startswith("/opt/navd/")
    (machine.mnt / "robot.toml").write_text('state_dir = "robot"\n[robot]\nmodel = "go2"\nbridge = "sim"\n')
    key = machine.navd("pair", "robot", "--config", "/mnt/robot.toml")["key"]
    assert "sudo" in machine.navd("pair", "planner", key, user=STRANGER, expect=1)["remedy"]
    machine.navd("pair", "planner", key, "--name", "rover")
    assert machine.run("stat", "--format=%U %a", "/var/lib/navd-planner/keys/robots/rover.public") == f"{UNIT} 600\n"
    machine.run("test", "-r", "/etc/navd-planner.env", user=STRANGER, expect=1)


def test_a_wheelhouse_that_lacks_a_dependency_disturbs_nothing(machine, first):
    shutil.copytree(machine.mnt / "wheelhouse", machine.mnt / "lacking", ignore=shutil.ignore_patterns("lent-*"))
    pid = machine.unit(UNIT)["MainPID"]
    assert "No matching distribution" in machine.navd("upgrade", "/mnt/lacking", expect=1)["error"]
    assert machine.unit(UNIT)["MainPID"] == pid


def test_a_release_that_does_not_start_is_undone_with_its_last_words(machine, first):
    (machine.mnt / "trouble").write_text("echo It is broken.; exit 1")
    refusal = machine.navd("install", "--planner", expect=1)
    assert "It is broken." in refusal["error"] and refusal["robot"] == f"Release {first} is running again."
    assert is_running(machine, first) and len(machine.navd("rollback", "--list")["releases"]) == 1


def test_an_upgrade_that_is_killed_is_undone_by_systemd(machine, first):
    hang_in_an_upgrade(machine)
    machine.run("sh", "-c", "kill -KILL $(cat /mnt/pid)")
    wait_for(lambda: is_running(machine, first), "the old release")


def test_an_upgrade_that_loses_its_power_is_undone_at_boot(machine, first):
    hang_in_an_upgrade(machine)
    machine.cut_power()
    assert (machine.folder / "opt/navd/current").resolve().name != first
    machine.power_on()
    wait_for(lambda: is_running(machine, first), "the old release")
