"""The Go2's checklist, read from its page and followed from an empty state folder, with a mast in the LiDAR's view."""

import re
import shlex
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from appliance.config import Config
from appliance.evaluation.testbed import Scene
from appliance.evaluation.wiretap import Wiretap
from appliance.safety.monitors.sensors import GRID_LIFETIME_NS
from firmware_bridge.interfaces import Stance
from firmware_bridge.sim import faults
from firmware_bridge.sim.control import SimControl
from tests.bridges import test_missions
from tests.bridges.rig import private_network
from tests.daemon.rig import Rig

DOCS = Path(__file__).parents[2] / "docs"


def checklist(page):
    block = re.search(r"```sh\n(navd doctor.*?)```", (DOCS / page).read_text(), re.DOTALL)[1]
    return [shlex.split(line, comments=True)[1:] for line in block.splitlines()]


def test_both_pages_have_the_same_checklist():
    assert checklist("g1.md") == checklist("go2.md")


@pytest.mark.parametrize(("cameras", "height_m"), [({}, 0.55), ({"height_m": 1.25}, 1.35)])
def test_a_mast_makes_the_robot_taller(cameras, height_m):
    config = Config(state_dir=".", robot={"model": "go2", "bridge": "sim"}, cameras=cameras)
    assert config.body.height_m == pytest.approx(height_m)


class Engineer:
    """Types each command, and does what the page asks of a person beside it."""

    def __init__(self, rig):
        self.rig, self.robot = rig, SimControl(rig.endpoint)

    def follow(self, words):
        rig = self.rig
        match words:
            case ["doctor"]:
                checks = rig.invoke("doctor", expect=1)["checks"]
                assert "mode" in [check["name"] for check in checks if check["blocks"] == "arm"]
            case ["calibrate", "--walk"]:
                assert rig.truth().heard.moves == 0
                assert rig.invoke(*words, "--yes")["walked"]
            case ["cameras"]:
                rig.invoke("cameras", "--out", rig.folder / "views")
                assert any((rig.folder / "views").iterdir())
            case ["mission", "--shadow", _]:
                self.drive_by_remote(words)
            case ["mission", instruction]:
                began = rig.truth().true_pose
                assert rig.invoke("mission", instruction)["outcome"] == "completed"
                assert began.relative(rig.truth().true_pose) == pytest.approx((1, 0, 0.79), abs=0.15)
            case ["stop"]:
                rig.wait_for_motion()
                assert rig.navd("stop")["state"] == "latched"
                rig.wait_for_rest()
            case _:
                rig.invoke(*words)

    def drive_by_remote(self, words):
        with ThreadPoolExecutor(1) as terminal:
            result = terminal.submit(self.rig.navd, *words)
            self.rig.wait_for_status(lambda status: status["mission"], "the shadow mission")
            self.robot.inject(faults.Remote(forward=0.4, for_s=2.6))
            assert result.result()["outcome"] == "completed"
        self.rig.wait_for_rest()
        self.robot.inject(faults.PutBack())
        time.sleep(2 * GRID_LIFETIME_NS / 1e9)  # The floor is mapped anew, and until then the old grid looks fresh.
        self.rig.wait_for(lambda: all(check["blocks"] != "arm" for check in self.rig.client.checks()), "all clear", 60)


@pytest.fixture(scope="module")
def evening(tmp_path_factory):
    """The rig once the checklist has been followed, and the truth as of then."""
    scene = Scene(simulator_options=("--mast",), dds=True)
    with private_network() as interface, Rig(tmp_path_factory.mktemp("first day"), scene) as rig:
        engineer = Engineer(rig)
        engineer.robot.inject(faults.SetStance(to=Stance.LYING))
        rig.wait_for_status(lambda status: status["stance"] == "lying", "the robot to lie")
        for words in checklist("go2.md"):
            engineer.follow(words)
        truth = rig.truth()
        rig.invoke("stand")
        with closing(Wiretap(interface, scene.robot)) as rig.wire:
            yield rig, truth


def test_the_first_day(evening):
    _, truth = evening
    assert (truth.stance, truth.contacts) == (Stance.LYING, 0)


class TestTroubleTheNextDay(test_missions.TestTrouble):
    @pytest.fixture
    def rig(self, evening):
        rig, _ = evening
        rig.recover()
        return rig
