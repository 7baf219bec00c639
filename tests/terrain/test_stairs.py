import numpy as np
import pytest

from appliance.safety.commands import Reason
from appliance.terrain import stairs
from appliance.terrain.grid import Cell
from appliance.terrain.layers import SIZE
from firmware_bridge.bodies import GO2
from firmware_bridge.geometry import Pose
from sim_shim.scenery.box_world import BoxWorld
from sim_shim.scenery.boxes import block, floor
from tests.terrain.rig import WIDE, Rig, hall

EDGE = 1.2


def flight(riser, going=0.28, steps=6):
    treads = (block((EDGE + i * going, 8), WIDE, (-3, (i + 1) * riser)) for i in range(steps))
    if riser < 0:
        treads = (block((0, EDGE + (i + 1) * going), WIDE, (-3, (i + 1) * riser)) for i in range(steps))
    return BoxWorld([floor((-8, EDGE), WIDE), *treads])


@pytest.mark.parametrize(("riser", "slant"), [(0.17, 0.4), (-0.17, 0)])
def test_stairs_up_or_down_stop_it_under_their_own_name(body, riser, slant):
    rig = Rig(flight(riser), body, Pose(0, 0, slant))
    assert not rig.walk(3) and rig.reason is Reason.STAIRS
    assert not rig.sim.contacts


@pytest.mark.parametrize(
    ("world", "reason"),
    [
        (hall(block((EDGE, 1.5), WIDE, (0, 0.2)), block((1.5, 2), WIDE, (0, 2))), Reason.OBSTACLE),
        (BoxWorld([floor((-8, EDGE), WIDE), floor(WIDE, WIDE, -0.2)]), Reason.DROP),
    ],
    ids=["bench at a wall", "kerb"],
)
def test_other_steps_are_no_stairs(world, reason):
    rig = Rig(world, GO2)
    assert not rig.walk(3) and rig.reason in (reason, Reason.UNSEEN_GROUND)
    assert not rig.count(Cell.STAIRS, WIDE, WIDE)


@pytest.mark.parametrize(
    ("levels_m", "is_a_flight"), [((0.17, 0.34, 0.51), True), ((0.43, 0.43, 0.88), False)], ids=["flight", "armchair"]
)
def test_a_flight_begins_with_a_riser(levels_m, is_a_flight):
    heights_m, foot = np.zeros((SIZE, SIZE), np.float32), SIZE // 2
    heights_m[foot : foot + 18, foot : foot + 16] = np.repeat(levels_m, 6)[:, None]
    heights_m[foot : foot + 2, foot : foot + 16] = np.nan  # The front has not been seen.
    assert stairs.find(heights_m == 0, heights_m).any() == is_a_flight
