"""Stops are not bought with timidity."""

import math

import pytest

from appliance.control.orders import Path
from appliance.evaluation.bench import walking
from appliance.terrain.paths import route
from firmware_bridge.bodies import GO2
from firmware_bridge.geometry import Pose
from sim_shim.scenery.boxes import block
from sim_shim.worlds import load_world
from tests.terrain.rig import WIDE, Rig, hall


@pytest.mark.parametrize(("degrees", "door_m"), [(15, 1.0), (-15, 0.7)])
def test_it_passes_a_narrow_door_from_off_its_axis(body, degrees, door_m):
    jambs = (block((door_m, door_m + 0.12), y, (0, 2.5)) for y in ((0.4, 8), (-8, -0.4)))
    rig = Rig(hall(*jambs), body, Pose(0, 0.2, math.radians(degrees)))
    beyond = rig.start.relative(Pose(door_m + 0.8)).xy
    assert rig.follow(Path(route(rig.grid, body, rig.pose.xy, beyond, through_unknown=True)))
    assert not rig.sim.contacts and not rig.faults


def test_it_turns_round_in_a_corridor(body):
    rig = Rig(hall(*(block(WIDE, y, (0, 2.5)) for y in ((0.6, 0.7), (-0.7, -0.6)))), body, Pose(0, 0.05, 0.03))
    assert rig.turn(180) and rig.walk(0.5)
    assert not rig.sim.contacts and not rig.faults


def test_a_route_of_three_legs_through_an_office_ends_on_its_target(body, shared):
    rig = Rig(load_world(str(shared / "datasets/coda/coda.yaml")), body)
    assert rig.walk(1) and rig.turn(90) and rig.walk(0.6)
    assert math.dist(rig.truth.xy, (1, 0.6)) < 0.15 and math.degrees(rig.truth.yaw) == pytest.approx(90, abs=5)
    assert not rig.faults


def test_the_benchmark_counts_what_a_walk_comes_to(monkeypatch):
    def measure():
        tally = walking.walk(GO2, 1, walking.episodes_in([]), print)
        return {figure.name.removeprefix("walking_go2_"): figure.ours for figure in walking.figures(GO2, tally)}

    sound = measure()
    assert 60 < sound.pop("mean_speed") < 100 and set(sound.values()) == {0}
    monkeypatch.setattr(walking.Simulator, "cloud", blinking(walking.Simulator.cloud))
    assert measure()["false_protective_stops"] > 0


def blinking(cloud):
    return lambda simulator: None if 4e9 < simulator.now_ns < 5e9 else cloud(simulator)
