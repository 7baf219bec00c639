"""The operator's commands, against the real daemon and a simulator."""

import contextlib
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from appliance.errors import InputError, NavdError
from appliance.recording.reader import read_messages, read_provenance
from firmware_bridge.sim.faults import Battery, Remote, Rival, SetStance
from tests.daemon.rig import NAVD, SPIN, invoke, navd


def waiting_mission(rig, instruction=SPIN):
    command = [*NAVD, "mission", instruction, "--json", "--config", rig.config_file]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    rig.wait_for_motion()
    return process


def result_of(process):
    return json.loads(process.communicate(timeout=60)[0]), process.returncode


def test_status_names_the_state_the_authority_and_the_processes(rig):
    status = rig.navd("status")
    assert (status["state"], status["faults"], status["authority"]["holder"]) == ("armed", [], None)
    assert set(status["pose"]) == {"x", "y", "yaw_deg"}
    assert {"watchdog", "control", "body", "lidar", "cameras", "mission", "recorder", "console"} < set(
        status["processes"]
    )


def test_a_stopped_mission_goes_on_only_after_clear_arm_and_resume(rig):
    start = rig.status()["pose"]["yaw_deg"]
    waiting = waiting_mission(rig, "turn left 90 degrees")
    assert rig.status()["authority"]["holder"]
    rig.client.stop()  # On a busy machine, the turn could be over before a command had started.
    result, status = result_of(waiting)
    assert (result["outcome"], status) == ("stopped", 1)
    stopped_at, heard = rig.wait_for_rest(), rig.truth().heard.moves

    for refused in (["resume"], ["arm"], ["mission", "turn left"]):
        assert "latched" in rig.invoke(*refused, expect=1)["error"]
    assert rig.invoke("clear")["state"] == "disarmed"
    assert rig.invoke("arm")["state"] == "paused"
    rig.invoke("mission", "turn left", expect=1)
    assert (rig.wait_for_rest(), rig.truth().heard.moves) == (stopped_at, heard)

    assert rig.invoke("resume")["state"] == "running"
    end = rig.wait_for_state("armed")["pose"]["yaw_deg"]
    assert (end - start) % 360 == pytest.approx(90, abs=5)
    recording = Path(result["recording"])
    assert json.loads(recording.with_suffix(".json").read_text())["outcome"] == "completed"

    rig.wait_for(lambda: list(read_messages(recording, ["/mission_result"]))[1:] or None, "the recording's end")
    assert len(read_provenance(recording)["config_sha256"]) == 64
    topics = {message.topic for message in read_messages(recording)}
    assert {"/gate/tick", "/gate/state", "/lidar", "/pose", "/tool_call", "/tool_result", "/fault"} <= topics
    assert invoke("log", "replay", recording)["ticks"] > 400
    stop = invoke("log", "explain", recording)["stops"][-1]
    assert (stop["causes"][0]["code"], stop["to_zero_ms"] is not None) == ("estop", True)


def test_typing_stop_is_a_stop(rig):
    rig.client.start_mission(SPIN)
    rig.wait_for_motion()
    rig.navd("mission", " Stop! ")
    assert rig.faults() == ["estop"]


def test_a_stop_is_found_behind_its_options(rig):
    navd("--config", rig.config_file, "STOP")
    assert rig.faults() == ["estop"]


def test_a_resume_that_was_reported_as_failed_never_runs(rig):
    rig.client.start_mission(SPIN)
    rig.wait_for_motion()
    rig.client.act("disarm")
    rig.client.act("arm")
    rig.wait_for_rest()
    pid, heard = rig.status()["processes"]["mission"], rig.truth().heard.moves
    os.kill(pid, signal.SIGSTOP)
    try:
        with pytest.raises(NavdError, match="did not answer"):
            rig.client.act("resume")
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGCONT)
    for _ in range(3):
        rig.wait_for_rest()
    assert (rig.status()["state"], rig.truth().heard.moves) == ("paused", heard)


def test_stop_loads_no_large_library(rig):
    script = (
        "import sys; from appliance.cli.main import main; main(); "
        "sys.exit(' '.join({'numpy', 'pydantic', 'click'} & set(sys.modules)) or 0)"
    )
    subprocess.run([sys.executable, "-c", script, "stop", f"--config={rig.config_file}"], check=True)
    assert rig.status()["state"] == "latched"


def test_stop_works_with_a_broken_configuration(rig, monkeypatch):
    from appliance.cli import stop

    monkeypatch.setattr(stop.Runtime, "all", lambda: [rig.runtime])  # Or it would stop every daemon on this machine.
    broken = rig.folder / "broken.toml"
    broken.write_bytes(b"\xff[robot")
    rig.client.start_mission(SPIN)
    rig.wait_for_motion()
    stop.run(["--config", str(broken), "--no-such-flag"])
    assert rig.faults() == ["estop"]


def test_with_no_daemon_stop_says_to_use_the_remote(tmp_path):
    config = tmp_path / "navd.toml"
    config.write_text('state_dir = "s"\n[robot]\nmodel = "go2"\nbridge = "sim"')
    assert "hand remote" in navd("stop", "--config", config, expect=1)["remedy"]
    assert "not running" in invoke("status", "--config", config, expect=1)["error"]
    assert invoke("doctor", "--config", config, expect=1)["checks"][0]["name"] == "daemon"


@pytest.mark.parametrize("how", ["cancel", signal.SIGINT, signal.SIGKILL])
def test_cancelling_halts_and_ends_the_mission_without_a_latch(rig, how):
    waiting = waiting_mission(rig)
    rig.invoke("cancel") if how == "cancel" else waiting.send_signal(how)
    if how == signal.SIGKILL:
        waiting.communicate()
    else:
        result, status = result_of(waiting)
        assert (result["outcome"], status) == ("cancelled", 1)
    assert rig.wait_for_state("armed")["faults"] == []
    rig.wait_for_rest()


def test_disarm_pauses(rig):
    rig.invoke("mission", SPIN, "--no-wait")
    rig.wait_for_motion()
    assert rig.invoke("disarm")["state"] == "disarmed"
    rig.wait_for_rest()
    assert not (rig.folder / "latch.json").exists()
    assert rig.invoke("arm")["state"] == "paused"


def test_bad_instructions_move_nothing(rig):
    heard = rig.truth().heard.moves
    for instruction in ("  ", "walk " * 10_000):
        with pytest.raises(InputError):
            rig.client.start_mission(instruction)
    result = rig.invoke("mission", "find my keys", expect=1)
    assert (result["outcome"], "VLA" in result["reason"] + result["report"]) == ("failed", True)
    assert rig.truth().heard.moves == heard


def test_the_speed_profile_changes_at_once_and_a_running_mission_is_only_slowed(rig):
    assert rig.invoke("limits")["profile"] == "slow"
    rig.client.start_mission(SPIN)
    rig.wait_for_status(lambda status: abs(status["gate"]["sent"]["yaw_rate"]) > 0.5, "full speed")
    rig.client.limits("crawl")
    rig.wait_for_status(lambda status: abs(abs(status["gate"]["sent"]["yaw_rate"]) - 0.4) < 1e-6, "a crawl")
    with pytest.raises(NavdError, match="speed up"):
        rig.client.limits("normal")
    rig.client.act("cancel")
    assert rig.invoke("limits", "slow")["max_forward_mps"] == 0.35


def test_sitting_and_standing_are_for_a_disarmed_robot(rig):
    assert "disarm" in rig.invoke("sit", expect=1)["remedy"]
    rig.client.act("disarm")
    assert rig.invoke("sit")["stance"] in ("lying", "sitting")
    assert "navd stand" in rig.invoke("arm", expect=1)["remedy"]
    assert rig.invoke("stand")["stance"] == "ready"


def test_a_locked_stand_is_named(rig, sim):
    sim.inject(SetStance(to="locked"))
    rig.wait_for_status(lambda status: "locked" in json.dumps(status["faults"]), "the stance to be named")
    assert rig.faults()[0] == "mode_changed"


def test_the_doctor_says_what_each_failure_blocks(rig, sim):
    def failures():
        return {check["name"]: check["blocks"] for check in rig.client.checks() if check["blocks"] != "nothing"}

    names = {check["name"] for check in rig.invoke("doctor")["checks"]}
    assert {"lidar", "odometry", "mode", "remote", "rival_writers", "battery", "disk", "jitter", "planner"} < names
    try:
        sim.inject(Battery(charge=0.12))
        rig.wait_for(lambda: failures() == {"battery": "missions"}, "the battery to count", 30)
        assert "battery" in rig.invoke("mission", "turn left", expect=1)["error"]
        rig.client.act("disarm")
        sim.inject(Rival(forward_mps=0.05))
        rig.wait_for(lambda: failures().get("rival_writers") == "arm", "the rival to be heard", 30)
        assert all(check["remedy"] for check in rig.invoke("doctor", expect=1)["checks"] if not check["ok"])
        assert "Another program" in rig.invoke("arm", expect=1)["error"]
    finally:
        sim.clear()
        sim.inject(Battery(charge=0.9))


def test_shadow_mode_records_what_it_would_send_and_sends_nothing(rig, sim):
    assert "disarm" in rig.invoke("mission", "--shadow", "turn left", expect=1)["remedy"]
    rig.client.act("disarm")
    rig.wait_for_rest()
    heard = rig.truth().heard.moves
    mission = rig.invoke("mission", "--shadow", "--no-wait", "turn left 90 degrees")
    assert "shadow" in rig.invoke("arm", expect=1)["error"]
    sim.inject(Remote(turn_left=0.4, for_s=1.0))
    recording = rig.folder / "recordings" / f"{mission['id']}.mcap"

    def would_turn():
        messages = read_messages(recording, ["/shadow"]) if recording.exists() else ()
        return any(message.content["would_send"]["yaw_rate"] > 0 for message in messages)

    rig.wait_for(would_turn, "the shadow's command", 30)
    assert (rig.status()["state"], rig.faults(), rig.truth().heard.moves) == ("disarmed", [], heard)
    assert not (rig.folder / "mission.json").exists()
