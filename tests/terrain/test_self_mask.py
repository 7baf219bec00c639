import dataclasses
import math

import numpy as np
import pytest
from pydantic import ValidationError

from appliance.errors import NavdError
from appliance.safety.commands import Reason
from appliance.terrain import mask_learning
from appliance.terrain.grid import Cell
from appliance.terrain.self_mask import SelfMask
from firmware_bridge.bodies import G1, GO2
from firmware_bridge.geometry import Twist
from sim_shim.rig import STOCK
from sim_shim.rig import Rig as Fittings
from sim_shim.scenery.box_world import BoxWorld
from sim_shim.scenery.boxes import block, floor
from sim_shim.simulator import Simulator
from tests.terrain.rig import WIDE, Rig, hall

MAST = Fittings(mast=True)


def clouds_of(body, world=None, fittings=STOCK, twist=Twist(), spoil=lambda cloud: cloud):  # noqa: B008
    sim, clouds = Simulator(world or hall(), body, rig=fittings), []
    while len(clouds) < mask_learning.LEARNING_S * body.lidar_rate_hz:
        sim.command(twist)
        sim.step(0.01)
        clouds += [spoil(cloud)] if (cloud := sim.cloud()) else []
    return clouds


def shadowed(bearing_deg, width_deg):
    """A part inside the LiDAR's minimum range: it casts a shadow, and gives no returns of its own."""

    def spoil(cloud):
        east, north, _ = (cloud.points - cloud.origin).T
        off = np.arctan2(north, east) - cloud.state.pose.yaw - math.radians(bearing_deg)
        return dataclasses.replace(cloud, points=cloud.points[np.cos(off) < math.cos(math.radians(width_deg / 2))])

    return spoil


def test_a_stock_robot_keeps_its_footprint(body):
    assert mask_learning.learn(body, clouds_of(body)).on(body) == body


def test_a_learned_mast_stops_nothing_and_is_kept_clear_of_walls(body):
    world = hall(block((1.2, 1.3), WIDE, (0, 2.5)))
    mask = SelfMask.model_validate_json(mask_learning.learn(body, clouds_of(body, world, MAST)).model_dump_json())
    assert mask.length_m / 2 == pytest.approx({"go2": 0.412, "g1": 0.285}[body.name], abs=0.04)
    rig = Rig(world, body, mask=mask, fittings=MAST)
    assert rig.walk(-0.2) and rig.turn(60) and rig.turn(-60)
    assert not rig.walk(3) and rig.reason is Reason.OBSTACLE
    assert 0.1 < 1.2 - rig.truth.x - mask.length_m / 2 < 0.4
    assert not rig.faults


def test_a_learned_shadow_does_not_strand_the_robot():
    spoil = shadowed(170, 30)
    assert not Rig(hall(), G1, spoil=spoil).walk(-0.5)
    rig = Rig(hall(), G1, spoil=spoil, mask=mask_learning.learn(G1, clouds_of(G1, spoil=spoil)))
    assert rig.walk(-0.3) and rig.turn(170) and rig.walk(1.2)


def test_floor_in_a_shadow_is_not_taken_on_trust_beyond_the_blind_ring():
    spoil = shadowed(180, 8)
    mask = mask_learning.learn(G1, clouds_of(G1, spoil=spoil))
    trench = floor((-1.4, 8), WIDE), floor((-8, -1.4), (0.09, 8)), floor((-8, -1.4), (-8, -0.09))
    rig = Rig(BoxWorld(trench), G1, spoil=spoil, mask=mask)
    rig.robot.advance(0.2)
    assert not rig.count(Cell.GROUND, (-1.9, -1.45), (-0.05, 0.05))


@pytest.mark.parametrize(
    ("how", "cause"),
    [
        ({"world": hall(block(WIDE, (0.6, 0.7), (0, 2)))}, "Something is within"),
        ({"twist": Twist(0.2)}, "moved"),
        ({"spoil": shadowed(0, 20)}, "straight ahead"),
        ({"world": BoxWorld([floor((-0.4, 0.4), (-0.4, 0.4))])}, "misses much of the floor"),
        ({"spoil": lambda cloud: dataclasses.replace(cloud, fingerprint=1)}, "Too few"),
    ],
)
def test_nothing_is_learned_in_the_wrong_conditions(how, cause):
    with pytest.raises(NavdError, match=cause):
        mask_learning.learn(GO2, clouds_of(GO2, **how))


@pytest.mark.parametrize("damage", [{"version": 2}, {"length_m": 9}, {"width_m": math.nan}, {"shadows": ["#"] * 18}])
def test_a_damaged_mask_is_refused(damage):
    with pytest.raises(ValidationError):
        SelfMask.model_validate(SelfMask().model_dump() | damage)
