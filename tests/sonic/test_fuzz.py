"""Whatever SONIC publishes gives a true heading or none, and whatever the gate asks is a frame that SONIC takes."""

import math

import msgpack
from hypothesis import given
from hypothesis import strategies as st

from firmware_bridge.bodies import G1
from firmware_bridge.geometry import Twist
from firmware_bridge.sonic import protocol
from firmware_bridge.sonic.steering import Steering
from sim_shim.unitree.sonic import plan_in
from tests.sim.fuzzing import fuzzed, with_another_value, with_other_bytes

STATE = {"base_quat": [0.6, 0.0, 0.0, 0.8], "init_base_quat": [1.0, 0.0, 0.0, 0.0], "delta_heading": 0.1}
RATES = st.floats(-1e6, 1e6)


@fuzzed
@given(with_another_value(STATE).map(msgpack.packb) | with_other_bytes(msgpack.packb(STATE)))
def test_any_feedback(payload):
    heading = protocol.heading_in(protocol.STATE_TOPIC + payload)
    assert heading is None or abs(heading) <= math.pi


@fuzzed
@given(st.lists(st.tuples(st.builds(Twist, RATES, RATES, RATES), st.floats(-math.pi, math.pi)), max_size=4))
def test_any_commands(commands):
    steering = Steering()
    for step, (twist, heading) in enumerate(commands):
        plan = plan_in(steering.move(allowed := G1.within_limits(twist), heading, step * 50_000_000).frame())
        assert abs(plan.velocity) <= allowed.speed + 1e-6
