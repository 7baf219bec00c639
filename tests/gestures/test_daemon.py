"""Gestures through a real daemon and Unitree's SDK, on the emulated G1. The model is scripted."""

import json
import os
import signal
import subprocess
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import numpy as np
import pytest
from unitree_sdk2py.idl.unitree_hg.msg.dds_ import LowCmd_
from unitree_sdk2py.utils.crc import CRC

from appliance.errors import NavdError
from appliance.evaluation.testbed import Scene
from appliance.field.review.replay import replay
from appliance.recording.reader import read_messages
from firmware_bridge.limbs import G1_JOINTS, G1_STANDING, UPPER
from firmware_bridge.unitree import topics
from firmware_bridge.unitree.session import Session
from tests.bridges.rig import private_network
from tests.daemon.rig import NAVD, Rig
from tests.gestures.support import INTO_THE_TORSO, WAVE
from tests.planner.host import Host
from tests.planner.mocks.anthropic_messages import MockAnthropic
from tests.planner.mocks.service import API_KEY, Say, use

PITCH = G1_JOINTS.index("right_shoulder_pitch_joint")
ATTEMPTS = 5  # On a loaded machine a sensor goes stale, which rightly freezes a gesture.


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with ExitStack() as stack:
        interface, patch = stack.enter_context(private_network()), stack.enter_context(pytest.MonkeyPatch.context())
        for name, value in (("ANTHROPIC_API_KEY", API_KEY), ("no_proxy", "127.0.0.1"), ("NO_PROXY", "127.0.0.1")):
            patch.setenv(name, value)
        host = Host(folder := tmp_path_factory.mktemp("gestures"))
        host.pair("g1")
        tables = {"mission": {"bundle": "asena"}, "planner": {"endpoint": host.endpoint}}
        rig = stack.enter_context(Rig(folder / "g1", Scene(robot="g1", dds=True, tables=tables)))
        rig.model = stack.enter_context(closing(MockAnthropic()))  # These three are in the rig's network.
        stack.enter_context(host.serving("--provider=anthropic", "--model=mock-model", f"--base-url={rig.model.url}"))
        rig.wire = stack.enter_context(closing(Session(interface))).reader(topics.G1_ARMS, 4096)
        yield rig


@pytest.fixture
def rig(running):
    make_ready(running)
    return running


def make_ready(rig):
    def has_arms_down():
        with suppress(NavdError):
            rig.rearm()
            return not (rig.folder / "arms.track").exists() and rig.truth().joints == G1_STANDING
        return False

    rig.wait_for_status(lambda status: not status["planner"]["trouble"], "the link")
    rig.wait_for(has_arms_down, "the arms to be down", 120)
    rig.wire.take()


def commands(rig):
    """As the SDK itself decodes them."""
    return [LowCmd_.deserialize(topics.HG_LOW_COMMAND.encode(record)) for record, _ in rig.wire.take()]


def play(poses):
    return Say([("play_gesture", {"name": "wave", **poses})])


def start(rig, *script):
    """A mission whose gestures the operator approves."""
    rig.model.task = [*script, use("terminate_episode", achieved=True)]
    return rig.client.start_mission("Wave.")["id"]


def approve_until(rig, probe):
    """Returns false if the mission was paused first."""

    def look():
        for approval in rig.client.approvals("pending"):
            with suppress(NavdError):
                rig.client.approve(approval["digest"])
        return "done" if probe() else rig.status()["state"] in ("paused", "latched", "armed") and "cut"

    return rig.wait_for(look, "the gesture", 120) == "done" or probe()


def raise_an_arm(rig):
    slow = WAVE | {"times_s": [0, 5, 10]}
    for _ in range(ATTEMPTS):
        start(rig, play(slow))
        if approve_until(rig, lambda: rig.truth().joints[PITCH] < -0.5):
            return
        make_ready(rig)
    pytest.fail("No gesture began.")


def frozen_pitch(rig):
    rig.wait_for(lambda: "arms_held" in rig.faults(), "the freeze", 60)
    pitches = []
    rig.wait_for(
        lambda: pitches.append(rig.truth().joints[PITCH]) or (len(pitches) > 9 and np.ptp(pitches[-9:]) < 1e-4),
        "stillness",
        60,
    )
    return pitches[-1]


def test_a_gesture_is_refused_repaired_approved_and_played_with_a_correct_crc(rig):
    def repair(seen):
        return play(WAVE if "cm into the torso" in seen.text and seen.pictures else {})

    for _ in range(ATTEMPTS):
        mission = start(rig, play(INTO_THE_TORSO), repair, use("say", text="Goodbye."))
        if approve_until(rig, lambda: not rig.status()["mission"]) and '"played":true' in rig.model.seen[
            -1
        ].text.replace(" ", ""):
            break
        make_ready(rig)
    else:
        pytest.fail("The gesture never played to its end.")
    sent = commands(rig)
    angles = np.array([[motor.q for motor in command.motor_cmd] for command in sent])
    assert all(command.crc == CRC().Crc(command) for command in sent)
    assert all([motor.kp for motor in command.motor_cmd] == [0] * 12 + [60] * 17 + [0] * 6 for command in sent)
    assert angles[:, PITCH].min() == pytest.approx(-0.9) and angles[:, 29].max() == 1
    assert angles[-1, UPPER] == pytest.approx(G1_STANDING[UPPER], abs=1e-3) and angles[-1, 29] == 0
    assert "Goodbye." in rig.wait_for(lambda: rig.truth().expressed or None, "the speech", 60)
    assert rig.model.violations == []
    approval, *cut_short = rig.client.approvals()  # It goes overhead, so each attempt has asked.
    assert json.loads(approval["source"]) == WAVE | {"version": 1} and approval["has_picture"] and approval["once"]
    assert all(each["source"] == approval["source"] for each in cut_short)

    recording = Path(rig.client.wait(mission)["recording"])
    rig.wait_for(lambda: list(read_messages(recording, ["/mission_result"])) or None, "the recorder")
    findings = replay(recording)
    assert findings.ticks > 400 and findings.mismatches == 0


def test_a_stop_freezes_the_arms_through_a_killed_body_and_a_restart_until_a_disarm(rig):
    raise_an_arm(rig)
    rig.client.act("stop")
    pitch = frozen_pitch(rig)
    rig.client.act("disarm")  # It is latched.
    rig.wait_for(lambda: rig.client.say("Stand\nclear.")["spoken"], "speech while it is latched", 60)
    rig.wait_for(lambda: "Stand clear." in rig.truth().expressed, "the speech", 60)
    os.kill(rig.status()["processes"]["body"], signal.SIGKILL)
    rig.wait_for(lambda: "body_lost" in rig.faults(), "the loss", 60)
    rig.restart_daemon()
    assert frozen_pitch(rig) == pytest.approx(pitch, abs=1e-3) and pitch < -0.5
    rig.wire.take()

    def is_down():
        with suppress(NavdError):
            rig.client.act("clear")
            rig.client.act("disarm")
        return rig.truth().joints == G1_STANDING

    rig.wait_for(is_down, "the arms to return", 120)
    pitches = [command.motor_cmd[PITCH].q for command in commands(rig)]
    assert pitches[0] == pytest.approx(pitch, abs=0.05) and len(pitches) > 60


def test_a_built_in_gesture_reaches_the_robot_from_the_command_line(rig):
    for _ in range(ATTEMPTS):
        with subprocess.Popen([*NAVD, "gesture", "play", "high-wave", f"--config={rig.config_file}"]) as command:
            rig.wait_for(lambda: rig.status()["mission"] or command.poll() is not None or None, "the mission", 120)
            approve_until(rig, lambda: command.poll() is not None)
        if command.returncode == 0:
            break
        make_ready(rig)
    assert command.returncode == 0 and 26 in rig.truth().expressed
