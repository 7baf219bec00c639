"""The obstacle drill's recovery on a G1, in virtual time."""

from firmware_bridge.bodies import G1
from firmware_bridge.sim.faults import Person
from tests.mission.rig import Rig


def test_a_g1_goes_on_after_somebody_stepped_in_right_before_it():
    rig = Rig(body=G1)
    call = rig.send("navigate_relative", turn_deg=0, distance_m=3.0)
    rig.wait(1.3)
    rig.simulator.inject(Person(ahead_m=0.22, for_s=0.6))
    assert (rig.result(call).status["outcome"], rig.simulator.contacts) == ("arrived", 0)
