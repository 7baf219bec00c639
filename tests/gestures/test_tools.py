"""The planner's tools in virtual time, with a LiDAR that sees the robot's own arms."""

import dataclasses

import numpy as np
import pytest

from appliance.evaluation.equipment import equip
from appliance.mission.mission import Mission
from appliance.programs.approvals import Approvals, Verdict, now
from appliance.programs.gestures.tools import Gestures
from appliance.safety.cues import Activity
from appliance.safety.latch import Mode
from appliance.terrain.grid import Cell
from firmware_bridge import skeleton
from firmware_bridge.bodies import G1, GO2
from firmware_bridge.limbs import G1_STANDING, UPPER
from sim_shim.scenery.boxes import block
from tests.gestures.support import INTO_THE_TORSO, WAVE, poses
from tests.mission.rig import Rig, pictures_in


class GesturingRig(Rig):
    def __init__(self, body=G1, folder=None):
        self.approvals = folder and Approvals(folder)
        super().__init__(body=body, bundle="asena")

    def restart(self, saved):
        equipment = equip("m", self.robot)
        added = (Gestures(dataclasses.replace(equipment, approver=self.approvals or equipment.approver)),)
        self.mission = Mission("m", "Wave.", self.settings, self.robot, None, self._record, extensions=added)

    @property
    def activity(self):
        return self.robot.stage.limbs().activity

    def decide(self, state):
        self.until(self.approvals.entries)
        (entry,) = self.approvals.entries()
        self.approvals.decide(entry.request, Verdict(state=state, by="test", at=now(), mission_id="m"))


def test_a_gesture_waits_for_approval_freezes_when_it_is_revoked_and_is_no_obstacle_to_itself(tmp_path):
    rig = GesturingRig(folder=tmp_path)
    refused = rig.call("play_gesture", name="wave", **INTO_THE_TORSO)
    assert refused.status["violations"] and pictures_in(refused) and not rig.approvals.entries()
    call = rig.send("play_gesture", name="wave", **WAVE)
    rig.wait(0.5)
    assert rig.activity is Activity.FREE and rig.approvals.entries()[0].has_picture
    rig.decide("approved")
    rig.wait(3.2)
    assert rig.activity is Activity.PLAYING
    rig.decide("revoked")
    rig.wait(0.1)
    assert rig.activity is Activity.FROZEN and rig.robot.report().mode is Mode.ARMED
    rig.robot.lower_arms()
    rig.until(lambda: rig.activity is Activity.FREE, 10)
    rig.robot.run()
    assert (
        not (np.abs(rig.robot.terrain().centres(np.argwhere(rig.robot.terrain().cells != Cell.GROUND))) < 1.3)
        .all(axis=1)
        .any()
    )
    assert "revoked" in rig.result(call).status["why"]
    assert [event["why"] for topic, event in rig.journal if topic == "gesture_cut"] == [
        "The operator revoked the approval."
    ]
    rig.call("observe_panorama")
    assert rig.move(0, 0.4)["outcome"] == "arrived" and rig.simulator.condition().joints == G1_STANDING


@pytest.mark.parametrize(("pitch", "requests"), [(-0.5, 0), (-2.4, 1)], ids=["within the grid", "above it"])
def test_what_the_lidar_cannot_watch_is_approved_each_time(tmp_path, pitch, requests):
    rig = GesturingRig(folder=tmp_path)
    rig.robot.stage.offer = refuse_to_store  # So that each ends as soon as it is approved.
    lift = poses([0], right_shoulder_pitch=pitch, right_shoulder_roll=-0.5, right_elbow=1.2)
    call = rig.send("play_gesture", name="lift", **lift)
    rig.decide("approved")
    assert "cannot be stored" in rig.result(call).status["error"]
    rig.send("play_gesture", name="lift", **lift)
    rig.wait(1)
    assert [entry.state for entry in rig.approvals.entries()] == ["pending"] * requests + ["approved"]


def refuse_to_store(track):
    raise OSError


def test_arms_that_were_not_overlooked_would_stop_their_own_gesture():
    rig = GesturingRig()
    rig.robot.stage.masked = lambda cloud: cloud
    rig.send("play_gesture", name="wave", **WAVE)
    rig.until(lambda: rig.activity is Activity.FROZEN, 5)


def test_overlooking_the_arms_does_not_hide_a_child_at_the_fingertips():
    rig = GesturingRig()
    rig.send("play_gesture", name="point", **poses([0, 9], right_shoulder_pitch=-1.2, right_elbow=1.2))
    rig.until(lambda: rig.activity is Activity.PLAYING, 5)
    rig.wait(3.5)
    x, y, _ = skeleton.arm_points(rig.simulator.condition().joints[UPPER])[0, 1, -1]
    assert rig.activity is Activity.PLAYING and x > 0.5
    rig.simulator.place_box(block((x + 0.05, x + 0.25), (y - 0.1, y + 0.1), (0, 1.0)))
    rig.until(lambda: rig.activity is Activity.FROZEN, 0.3)


def test_a_g1_speaks_and_plays_a_built_in_gesture():
    rig = GesturingRig()
    assert rig.status("say", text="Two coffee\nmachines.")["spoken"] and rig.robot.report().grant is None
    assert "high-wave" in rig.call("play_built_in_gesture", name="hello").status["error"]
    assert rig.status("play_built_in_gesture", name="face-wave")["played"]
    assert rig.simulator.expressed == ["Two coffee machines.", 25]


def test_a_go2_has_no_voice_or_arms_and_needs_room_for_its_own_gestures():
    rig = GesturingRig(GO2)
    assert "no voice" in rig.status("say", text="Hello.")["why"]
    assert "hello, stretch" in rig.call("play_gesture", name="wave", **WAVE).status["error"]
    rig.move(0, 1.0)  # It has yet to see the floor behind it.
    assert rig.status("play_built_in_gesture", name="hello")["played"]
    rig.simulator.place_box(block((1.7, 2.0), (-0.3, 0.3), (0, 0.5)))
    rig.wait(0.5)
    status = rig.status("play_built_in_gesture", name="stretch")
    assert status["blocked_by"] == "obstacle" and status["room_needed"]["ahead_m"] == pytest.approx(0.85)
    assert rig.simulator.expressed == [1016]
