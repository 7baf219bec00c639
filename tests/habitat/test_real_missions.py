"""The daemon and `navd eval` in real habitat-sim."""

import json
import math
import shutil
from contextlib import closing

import numpy as np
import pytest
from PIL import Image

from appliance.evaluation.testbed import Scene
from firmware_bridge.bodies import GO2
from firmware_bridge.sim.control import SimControl
from firmware_bridge.sim.faults import Person
from sim_shim.habitat.frames import rotation_of, to_habitat
from sim_shim.habitat.scene import HabitatScene
from sim_shim.habitat.world import HabitatWorld
from tests.daemon.rig import Rig, navd

pytestmark = pytest.mark.habitat


class TestInRooms:
    @pytest.fixture
    def rig(self, rooms):
        SimControl(rooms.endpoint, 60).clear()
        rooms.rearm_when_able()
        return rooms

    def test_a_mission_goes_through_the_door(self, rig):
        *_, result = rig.client.run_mission("walk forward 1 m, turn right 90 degrees, then walk 2.5 m")
        truth = rig.truth()
        assert (result["outcome"], truth.contacts) == ("completed", 0), result["reason"]
        assert math.dist(truth.true_pose.xy, (2.5, -4)) < 0.25
        colours = np.asarray(Image.open(result["final_views"]), int).reshape(-1, 3)
        for wall in ((255, 0, 255), (0, 255, 255), (255, 128, 0)):  # Those of the second room.
            assert (np.abs(colours - wall).max(axis=1) < 20).mean() > 0.01

    def test_it_stops_for_a_person_and_goes_on_once_they_have_left(self, rig):
        simulator, start = SimControl(rig.endpoint, 60), rig.truth().true_pose
        mission = rig.client.start_mission("walk forward 1.5 m")
        rig.wait_for(lambda: rig.truth().speed > 0.3, "the robot to walk", 120)
        simulator.inject(Person(ahead_m=0.4))
        rig.wait_for_status(lambda status: status["gate"]["reason"] == "obstacle" or "obstacle" in rig.faults(), "it")
        rig.wait_for(lambda: not rig.truth().speed, "the robot to halt")
        assert start.distance_to(rig.truth().true_pose) < 1.3
        simulator.clear()
        *_, result = rig.client.attend_mission(mission["id"])
        assert (result["outcome"], rig.truth().contacts) == ("completed", 0), result["reason"]


@pytest.fixture(scope="class")
def rooms(shared, tmp_path_factory):
    scene = Scene(str(shared / "habitat-golden/rooms.glb"), start=(1.5, -1.5, 0))
    with Rig(tmp_path_factory.mktemp("rooms"), scene) as rig:
        yield rig


@pytest.fixture(scope="module")
def suite(shared, tmp_path_factory):
    """Two episodes in R2R-CE's format, across the open floor of a headset's scan, which has y up."""
    folder = tmp_path_factory.mktemp("living room")
    shutil.copy(shared / "datasets/rooms/living_room.glb", folder)
    stage = folder / "living_room.stage_config.json"
    stage.write_text(json.dumps({"render_asset": "living_room.glb", "up": [0, 1, 0], "front": [0, 0, -1]}))
    with closing(HabitatScene(stage)) as scene:
        middle, mesh = HabitatWorld(scene, GO2).start, scene.navmesh()
        ends = [to_habitat(mesh.snap((middle.x + offset_m, middle.y, 0))) for offset_m in (-0.4, 0.4)]
    episodes = [
        {
            "episode_id": number,
            "scene_id": stage.name,
            "instruction": {"instruction_text": instruction},
            "start_position": start,
            "start_rotation": rotation_of(0),
            "goals": [{"position": goal}],
        }
        for number, (instruction, start, goal) in enumerate(
            [("walk forward 0.8 m", *ends), ("turn around, then walk 0.8 m", *reversed(ends))]
        )
    ]
    truth = {
        each["episode_id"]: {"locations": [each["start_position"], each["goals"][0]["position"]]} for each in episodes
    }
    (folder / "scan.json").write_text(json.dumps({"episodes": episodes}))
    (folder / "scan_gt.json").write_text(json.dumps(truth))
    return folder / "scan.json"


@pytest.mark.parametrize("way", ["steps", "virtual", "loop"])
def test_episodes_in_a_scan(suite, way, tmp_path):
    summary = navd("eval", "--suite", suite, "--scenes", suite.parent, "--way", way, "--out", tmp_path, timeout=800)
    assert (summary["episodes"], summary["sr"], summary["contacts"]) == (2, 1, 0)
    # Success alone says little, as its radius is most of this room.
    assert summary["ne_m"] < (0.25 if way == "steps" else 0.08)
    assert summary["length_m"] == pytest.approx(0.8, abs=0.25)
