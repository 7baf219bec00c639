"""The bridge against a robot made of Unitree's own SDK, which shares no code with it, and against none at all."""

import time
from contextlib import ExitStack, closing

import pytest

from appliance.evaluation.wiretap import Wiretap
from firmware_bridge.geometry import Pose, Twist
from firmware_bridge.interfaces import Stance
from firmware_bridge.unitree.bridge import UnitreeBridge
from tests.bridges.rig import Driver, frozen, private_network, sdk_peer

SLANT = Twist(0.125, -0.0625, 0.25)
MOVES = {
    "go2": {"api_id": 1008, "parameter": {"x": 0.125, "y": -0.0625, "z": 0.25}},
    "g1": {"api_id": 7105, "parameter": {"velocity": [0.125, -0.0625, 0.25], "duration": 0.5}},
}
ZEROS = {
    "go2": {"api_id": 1008, "parameter": {"x": 0, "y": 0, "z": 0}},
    "g1": {"api_id": 7105, "parameter": {"velocity": [0, 0, 0], "duration": 0.5}},
}


class Bench(Driver):
    def __init__(self, stack, model):
        interface = stack.enter_context(private_network())
        self.model = model
        self.peer = stack.enter_context(sdk_peer("robot", model))
        self.wire = stack.enter_context(closing(Wiretap(interface, model)))
        super().__init__(stack.enter_context(closing(UnitreeBridge(interface, model).drive())))
        self.until(lambda: self.state and self.condition.joints and not self.condition.deaf, "the robot")

    def until_called(self, call, twist=None):
        self.until(lambda: self.peer.next_line() == call, call, twist)

    def check_zeros_replace_moves(self):
        """On the wire, while the peer is still in trouble: so the drive waited for nothing."""
        self.until(lambda: self.condition.deaf, "deafness", SLANT)
        deaf_ns = time.monotonic_ns()
        self.until(lambda: self.wire.first_zero_ns(deaf_ns), "a zero", SLANT)
        self.during(0.2, SLANT)
        assert self.wire.moves_since(self.wire.first_zero_ns(deaf_ns)) == 0


@pytest.fixture(scope="module", params=["go2", "g1"])
def bench(request):
    """The tests of one robot are a story, and run in this order."""
    with ExitStack() as stack:
        yield Bench(stack, request.param)


def test_the_sdks_messages_are_read(bench):
    bench.until(lambda: bench.condition.stance is Stance.LOCKED, "the mode")
    state, condition = bench.state, bench.condition
    assert (state.pose, state.height_m, state.roll, state.pitch) == (Pose(1, 2, 0.5), 0.25, 0.125, -0.25)
    count = {"go2": 12, "g1": 29}[bench.model]
    assert condition.joints == tuple(index / 4 for index in range(count))
    assert condition.hottest_motor_c == 30 + count - 1
    assert condition.mode == {"go2": "mode 6 (locked stand)", "g1": "FSM 4 (locked stand)"}[bench.model]
    assert not condition.remote_seen


def test_standing_takes_the_calls_of_old_firmware_too(bench):
    bench.until_listening()
    bench.drive.assume("stand")
    calls = {"go2": [(1002, {})], "g1": [(7101, {"data": 500}), (7101, {"data": 200})]}[bench.model]
    for api_id, parameter in calls:
        assert bench.until(bench.peer.next_line, "a call") == {"api_id": api_id, "parameter": parameter}


def test_the_sdks_server_gets_moves_and_zeros_as_its_own_clients_send_them(bench):
    bench.until_called(MOVES[bench.model], SLANT)
    bench.drive.stop()
    bench.until_called(ZEROS[bench.model])
    assert bench.condition.rival_ns == 0


def test_a_blocked_service_is_sent_zeros_though_its_odometry_goes_on(bench):
    bench.peer.order("block")
    bench.until_called({"blocked": True}, SLANT)
    bench.check_zeros_replace_moves()
    since_ns = time.monotonic_ns()
    bench.until(lambda: bench.state.stamp_ns > since_ns, "odometry")
    bench.peer.order("unblock")
    bench.until(bench.wire.is_moving, "moves again", SLANT)


def test_a_frozen_robot_is_sent_zeros(bench):
    with frozen(bench.peer.process.pid):
        bench.check_zeros_replace_moves()
    bench.until(bench.wire.is_moving, "moves again", SLANT)


def test_a_stick_is_read_from_the_low_state(bench):
    bench.peer.order("stick")
    bench.until(lambda: bench.condition.stick_ns and bench.condition.remote_seen, "the stick")


@pytest.mark.parametrize("bench", ["go2"], indirect=True)
def test_a_move_through_the_obstacle_avoidance_service_is_a_rival(bench):
    bench.peer.order("avoid")
    bench.until(lambda: bench.condition.rival_ns, "the rival")


def test_a_dead_robot_is_sent_zeros(bench):
    bench.peer.process.kill()
    bench.check_zeros_replace_moves()
