import pytest

from appliance.safety.commands import Reason
from appliance.terrain.grid import Cell
from appliance.terrain.patches import Patch, unseen_patch
from firmware_bridge.bodies import GO2
from firmware_bridge.geometry import Pose
from sim_shim.scenery.boxes import block
from tests.terrain.drawn import drawn
from tests.terrain.rig import Rig, darkened, hall

MAT = (1.5, 2.1), (-0.5, 0.5)
EVERYWHERE = Patch(((-5, -5), (5, -5), (5, 5), (-5, 5)), 100)


def test_a_black_mat_stops_it_even_after_arming_until_the_operator_vouches_for_it(body):
    rig = Rig(hall(), body, spoil=darkened(*MAT))
    for _ in range(2):
        assert not rig.walk(3) and rig.reason is Reason.UNSEEN_GROUND
        rig.rearm()
    assert rig.truth.x + body.length_m / 2 < 1.5
    patch = unseen_patch(rig.grid, body, rig.pose)
    assert patch.area_m2 == pytest.approx(0.6, abs=0.15)
    assert rig.robot.mapper.vouch_for(patch, rig.pose) == pytest.approx(patch.area_m2)
    assert rig.walk(1.5)


def test_vouching_covers_no_more_than_the_patch_and_never_what_stands_on_it():
    rig = Rig(hall(block((1.8, 2), (-0.1, 0.1), (0, 0.3))), GO2, spoil=darkened(*MAT))
    assert rig.robot.mapper.vouch_for(EVERYWHERE, rig.pose) == 0
    assert not rig.walk(3)
    assert 0.3 < rig.robot.mapper.vouch_for(EVERYWHERE, rig.pose) < 2
    assert not rig.walk(2) and rig.reason is Reason.OBSTACLE
    assert rig.truth.x > 1.1 and not rig.sim.contacts


@pytest.mark.parametrize("edge", [Cell.DROP, Cell.STAIRS])
def test_unseen_floor_before_a_drop_is_never_offered(body, edge):
    unseen = (0.6, 1.2, -1, 1, Cell.UNKNOWN)
    assert unseen_patch(drawn(unseen), body, Pose()).area_m2 == pytest.approx(1.2)
    assert unseen_patch(drawn(unseen, (1.3, 1.4, 0, 0.1, edge)), body, Pose()) is None
    assert unseen_patch(drawn(unseen), body, Pose(yaw=3)) is None
