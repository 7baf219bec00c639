import numpy as np
import pytest
from scipy.ndimage import binary_dilation

from appliance.safety.commands import Reason
from appliance.safety.faults import Code
from appliance.terrain.grid import Cell
from appliance.terrain.mapper import Mapper
from appliance.terrain.paths import step_back_m
from firmware_bridge.bodies import G1, GO2
from firmware_bridge.sim.faults import Clear, Crate, Person
from sim_shim.scenery.boxes import block
from sim_shim.simulator import Simulator
from tests.terrain.rig import Rig, hall


def meets(body, fault):
    """Walks until something that turns up at full speed has stopped it."""
    rig, pending = Rig(hall(), body), [fault]
    assert not rig.walk(3, lambda: rig.truth.x > 0.6 and pending and rig.sim.inject(pending.pop()))
    assert not rig.sim.contacts
    return rig


def wait_and_look(rig):
    rig.robot.advance(1.5)
    return step_back_m(rig.grid, rig.body, rig.pose)


@pytest.mark.parametrize("ahead_m", [0.25, 0.9])
def test_a_go2_goes_on_by_itself_once_somebody_has_left(ahead_m):
    rig = meets(GO2, Person(ahead_m=ahead_m))
    assert (Code.OBSTACLE in rig.faults) == (ahead_m < 0.5)
    rig.sim.inject(Clear())
    assert wait_and_look(rig) == 0 and rig.walk(1)


def test_a_g1_steps_back_to_see_that_their_legs_have_left_too():
    rig = meets(G1, Person(ahead_m=0.6))
    rig.sim.inject(Clear())
    back_m = wait_and_look(rig)
    assert 0.3 < back_m < 0.9 and not rig.walk(1)
    assert rig.walk(-back_m) and rig.walk(1.3)


def test_somebody_who_has_fallen_below_a_g1s_view_is_not_forgotten():
    rig = meets(G1, Person(ahead_m=0.6))
    rig.sim.inject(Clear())
    rig.sim.inject(Crate(ahead_m=0.25, height_m=0.3))
    assert rig.walk(-wait_and_look(rig))
    assert not rig.walk(2) and rig.reason is Reason.OBSTACLE and not rig.sim.contacts
    assert wait_and_look(rig) == 0


def test_a_table_top_stays_when_a_box_is_pulled_from_under_it():
    rig = Rig(hall(block((1.5, 1.55), (-1, 1), (0.45, 0.5))), GO2)
    rig.sim.place_box(block((1.5, 1.8), (-0.4, 0.4), (0, 0.44)))
    assert not rig.walk(3)
    rig.sim.place_box(None)
    rig.robot.advance(1.5)
    assert not rig.walk(2) and not rig.sim.contacts


def test_a_glance_shows_a_newcomer_before_the_cloud_is_integrated_and_nothing_else(body):
    sim, mapper = Simulator(hall(block((0, 3), (0.6, 0.7), (0, 2))), body), Mapper(body)

    def next_cloud():
        sim.step(1 / body.lidar_rate_hz + 0.005)
        return sim.cloud()

    while not mapper.ready:
        mapper.integrate(next_cloud())
    mapper.vouch(sim.state().pose)
    before = mapper.grid()
    assert mapper.glance(next_cloud()) is None
    sim.inject(Person(ahead_m=0.3))
    early = mapper.glance(cloud := next_cloud())
    assert mapper.grid() is before and before.stamp_ns < early.stamp_ns < cloud.stamp_ns
    mapper.integrate(cloud)
    added = early.cells != before.cells
    assert np.count_nonzero(added) >= 4 and (early.cells[added] == Cell.OBSTACLE).all()
    assert binary_dilation(mapper.grid().cells == Cell.OBSTACLE, np.ones((5, 5)))[added].all()
