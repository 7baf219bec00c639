"""Starting, ending and crashing: what is latched afterwards, what is kept, and what is left behind."""

import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from appliance.daemon.mark import causes_at_boot
from tests.daemon.rig import NAVD, SPIN


def has_gone(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except OSError:
        return True


def wait_until_gone(pids):
    deadline = time.monotonic() + 60
    while not all(map(has_gone, pids)):
        assert time.monotonic() < deadline, "a process was left behind"
        time.sleep(0.05)


def test_sigterm_stops_the_robot_and_the_mission_resumes_after_a_restart(rig):
    start = rig.status()["pose"]["yaw_deg"]
    mission = rig.client.start_mission("turn left 120 degrees")
    rig.wait_for_motion()
    pids = rig.status()["processes"].values()
    assert rig.daemon.end() == 0
    assert all(map(has_gone, pids))
    assert not rig.runtime.folder.exists()
    assert rig.truth().heard.halted_ns

    rig.restart_daemon()
    status = rig.status()
    assert (status["state"], status["mission"]["id"]) == ("disarmed", mission["id"])
    assert rig.client.act("arm")["state"] == "paused"
    rig.client.act("resume")
    end = rig.wait_for_state("armed")["pose"]["yaw_deg"]
    assert (end - start) % 360 == pytest.approx(120, abs=6)


def test_a_killed_daemon_stops_the_robot_leaves_nothing_and_comes_back_latched(rig):
    rig.client.start_mission(SPIN)
    rig.wait_for_motion()
    pids = rig.status()["processes"].values()
    rig.daemon.process.kill()
    wait_until_gone(pids)
    assert rig.truth().heard.halted_ns
    rig.restart_daemon()
    assert (rig.status()["state"], rig.faults()) == ("latched", ["unclean_exit"])


def test_a_latch_keeps_its_cause_across_a_restart_and_damaged_files_lose_nothing(rig):
    rig.client.stop()
    rig.daemon.end()
    (rig.folder / "mission.json").write_text('{"version": 1, "id": "cut sho')
    rig.restart_daemon()
    assert (rig.faults(), rig.status()["mission"]) == (["estop"], None)
    assert (rig.folder / "mission.unreadable.json").read_text().endswith("cut sho")
    rig.client.act("clear")
    rig.wait_for(lambda: not (rig.folder / "latch.json").exists(), "the mark to go", 30)


@pytest.mark.parametrize(
    "content", [b"", b"\xff\x00", b"[]", b'{"causes": ["from a newer release"]}', b"[" * 5000], ids=range(5)
)
def test_an_unreadable_mark_is_a_latch(tmp_path, content):
    (tmp_path / "latch.json").write_bytes(content)
    assert causes_at_boot(tmp_path / "latch.json") == ("unclean_exit",)


def test_a_restarted_mission_process_keeps_the_mission_paused(rig):
    mission = rig.client.start_mission(SPIN)
    rig.wait_for_motion()
    os.kill(rig.status()["processes"]["mission"], signal.SIGKILL)
    assert rig.wait_for_state("paused")["mission"]["id"] == mission["id"]
    rig.wait_for_rest()
    rig.client.act("resume")
    rig.wait_for_motion()


def test_a_second_daemon_on_the_same_state_is_refused(rig):
    second = subprocess.run([*NAVD, "run", "--config", rig.config_file], capture_output=True, text=True, timeout=100)
    assert (second.returncode, "Another daemon" in second.stderr) == (1, True)
    assert rig.status()["state"] == "armed"
