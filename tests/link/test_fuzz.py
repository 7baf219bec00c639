"""Whatever one end sends, the other drops it or takes it, and the link goes on."""

import contextlib
import json

import msgpack
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from appliance.link import wire
from appliance.link.guest import Knock, read_knock
from appliance.link.messages import Briefing, Closing, Note, Review, Text, ToolCall, ToolResult, Withdrawal
from tests.link.network import Network, briefing, call

fuzz = settings(max_examples=100, derandomize=True, deadline=None, database=None)
SLOT = "put it here"


def nested(depth):
    """In msgpack, whose packer stops short of what its unpacker takes."""
    return b"\x91" * depth + b"\x00"


scalars = st.none() | st.booleans() | st.integers(-(2**63), 2**64 - 1) | st.floats() | st.text() | st.binary()
oddities = st.sampled_from([msgpack.Timestamp(1), msgpack.ExtType(5, b"x"), {1: 2}, {b"key": 1}, "x" * 30_000])
values = st.recursive(
    scalars | oddities, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=4
)
packed = values.map(msgpack.packb) | st.sampled_from([20, 300, 600, 1010, 5000]).map(nested) | st.binary()


def slotted(value):
    """Each copy of it that has `SLOT` for one of its parts, or for all of it."""
    yield SLOT
    if isinstance(value, dict):
        yield from (value | {key: changed} for key, part in value.items() for changed in slotted(part))
    elif isinstance(value, list | tuple):
        yield from ([*value[:at], new, *value[at + 1 :]] for at, part in enumerate(value) for new in slotted(part))


def spoilt(*messages):
    """Random bytes seldom get past the first check, so these are sound messages with one part replaced."""
    moulds = [msgpack.packb(each) for message in messages for each in slotted(msgpack.unpackb(wire.encode(message)))]
    return st.builds(lambda mould, part: mould.replace(msgpack.packb(SLOT), part), st.sampled_from(moulds), packed)


def opened():
    net = Network()
    net.robot.open_mission(briefing())
    net.run(0.2)
    return net


def assert_goes_on(net):
    """All that the robot took, it can record, and tell to a planner that has restarted."""
    for heard in net.at_robot:
        if isinstance(heard, ToolCall):
            json.dumps(heard.arguments, allow_nan=False)
            net.robot.send(ToolResult(call_id=heard.call_id, ok=True, status={}))
    net.restart_planner()
    net.run(0.4)
    net.at_planner.clear()
    net.robot.open_mission(briefing("next"))
    net.run(0.3)
    net.planner.send(call("sound"))
    net.run(0.2)
    assert (net.at_planner, net.at_robot[-1]) == ([briefing("next")], call("sound"))


NOW_NS = opened().now_ns
PIECE = wire.Piece(number=0, data=wire.encode(Note()), is_last=True)
FRAME = {"boot": "0", "stamp_ns": NOW_NS, "opening": 1, "received": 1, "piece": PIECE}
REQUEST = wire.Request(call=call("a", distance_m=1.0), stamp_ns=NOW_NS)
RESULT = ToolResult(call_id="a", ok=True, status={"outcome": "arrived"}, evidence=(Text(text="A door."),))


@fuzz
@given(spoilt(wire.PlannerFrame(**FRAME, planner="a planner", session="1")))
def test_the_robot_outlives_any_frame(frame):
    net = opened()
    net.robot.receive(frame, net.now_ns)
    assert_goes_on(net)


@fuzz
@given(spoilt(REQUEST, Note(text="Hm."), Withdrawal(call_id="a")))
def test_the_robot_outlives_any_message(message):
    net = opened()
    net.planner._outbox.put(message)
    net.run(0.2)
    assert_goes_on(net)


@fuzz
@given(spoilt(wire.Frame(**FRAME | {"piece": PIECE.model_copy(update={"number": 1})})))
def test_the_planner_outlives_any_frame(frame):
    net = opened()
    with contextlib.suppress(wire.ProtocolError):
        net.planner.receive(wire.decode(frame, wire.ROBOT_FRAME), net.now_ns)
    assert_goes_on(net)


@fuzz
@given(spoilt(briefing(), RESULT, Review(review_id=1, status={}), Closing(outcome="completed")))
def test_the_planner_outlives_any_message(message):
    net = opened()
    net.robot._opening.outbox.put(message)
    with contextlib.suppress(wire.ProtocolError):
        net.run(0.2)
    assert all(isinstance(heard, Briefing | ToolResult | Review | Closing) for heard in net.at_planner)
    assert_goes_on(net)


@fuzz
@given(spoilt(Knock(name="a guest", session="1", stamp=(1, 2))).map(msgpack.packb) | packed)
def test_a_knock_is_read_or_refused(payload):
    with contextlib.suppress(wire.ProtocolError):
        assert read_knock(payload).name.isprintable()


@pytest.mark.parametrize(("depth", "runs"), [(wire.MAX_NESTING - 1, True), (wire.MAX_NESTING, False)])
def test_both_ends_agree_on_how_deep_arguments_may_nest(depth, runs):
    net, deep = opened(), call("a", value=msgpack.unpackb(nested(depth)))
    net.planner.send(deep)
    net.run(0.2)
    assert (net.at_robot == [deep]) == wire.can_carry(deep) == runs
