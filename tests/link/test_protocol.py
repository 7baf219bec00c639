import msgpack
import pytest

from appliance.link import wire
from appliance.link.messages import Closing, Note, Picture, Review, Text, ToolResult
from tests.link.network import Network, briefing, call


def done(call_id, *evidence):
    return ToolResult(call_id=call_id, ok=True, status={"outcome": "arrived"}, evidence=evidence)


@pytest.fixture
def net():
    """With a mission open, and the briefing delivered."""
    network = Network()
    assert not network.is_up and network.robot.planner == ""
    network.robot.open_mission(briefing())
    network.run(0.5)
    assert network.is_up and network.robot.planner == "a planner"
    assert network.at_planner.pop() == briefing()
    return network


def test_a_mission_from_first_call_to_closing(net):
    net.planner.send(Note(text="thinking"))
    net.planner.send(call("a", distance_m=2.0))
    net.run(0.2)
    assert net.at_robot == [Note(text="thinking"), call("a", distance_m=2.0)]
    review, result = Review(review_id=1, status={}), done("a", Picture(jpeg=bytes(range(256)) * 999))
    net.robot.send(review)
    net.robot.send(result)
    net.robot.close_mission("completed")
    net.run(0.5)
    assert net.at_planner == [review, result, Closing(outcome="completed")]


def test_a_repeated_id_runs_once(net):
    net.planner.send(call("a"))
    net.planner.send(call("a"))
    net.run(0.2)
    net.robot.send(done("a"))
    net.planner.send(call("a"))
    net.run(0.3)
    assert net.at_robot == [call("a")]
    assert [result.ok for result in net.at_planner] == [True, False]


@pytest.mark.parametrize("direction", ["up", "down"])
def test_a_call_out_of_a_backlog_is_refused_and_can_be_made_anew(net, direction):
    getattr(net, direction).is_stalled = True
    net.run(1.9 if direction == "up" else 0)
    net.down.is_stalled = True
    net.planner.send(call("old"))
    net.run(2.2)
    assert not net.is_up
    net.up.is_stalled = net.down.is_stalled = False
    net.run(2)
    assert net.at_robot == []
    assert [(result.call_id, result.ok, result.late) for result in net.at_planner] == [("old", False, True)]
    net.planner.send(call("new"))
    net.run(0.2)
    assert net.at_robot == [call("new")]


def test_a_young_call_from_before_a_reconnect_is_refused(net):
    net.down.loss = 1.0
    net.run(3)
    net.planner.send(call("made while down"))
    net.run(0.1)
    net.down.loss = 0.0
    net.run(1.5)
    assert net.at_robot == []
    assert net.at_planner[0].late


def test_an_old_call_is_refused_though_the_link_never_dropped(net):
    net.planner.send(call("unlucky"))
    put = net.down.put
    net.down.put = lambda frames, now_ns: put([frame for frame in frames if b"unlucky" not in frame], now_ns)
    for _ in range(25):
        net.run(0.1)
        net.down.put([wire.encode(net.planner._header.model_copy(update={"stamp_ns": net.now_ns}))], net.now_ns)
        assert net.is_up
    net.down.put = put
    net.run(1.5)
    assert net.at_robot == []
    assert net.at_planner[0].late


def test_a_steady_backlog_is_not_a_live_link(net):
    net.down.delay_s = 3
    net.run(10)
    assert not net.is_up


def test_a_call_for_an_earlier_mission_does_not_run(net):
    net.down.delay_s = 0.3
    net.planner.send(call("for the first"))
    net.run(0.1)
    net.robot.close_mission("cancelled")
    net.robot.open_mission(briefing("second"))
    net.run(2)
    assert net.at_robot == []
    assert net.at_planner == [briefing("second")]


def test_a_result_is_kept_through_an_outage_of_minutes(net):
    net.planner.send(call("a"))
    net.run(0.2)
    net.up.loss = 1.0
    net.robot.send(done("a"))
    net.run(300)
    net.up.loss = 0.0
    net.run(2)
    assert net.at_planner == [done("a")]


def test_a_restarted_planner_is_briefed_once_the_running_call_has_ended(net):
    for call_id in "ab":
        net.planner.send(call(call_id))
        net.run(0.2)
    net.robot.send(done("a", Text(text="old views")))
    net.run(0.2)
    net.at_planner.clear()
    net.restart_planner()
    net.run(5)
    assert net.is_up and net.at_planner == []
    net.robot.send(done("b", Text(text="new views")))
    net.run(0.5)
    [again] = net.at_planner
    assert again.mission_id == "first"
    assert [(past.call, past.result) for past in again.past_calls] == [
        (call("a"), done("a")),
        (call("b"), done("b", Text(text="new views"))),
    ]


def test_pictures_on_a_slow_uplink_do_not_drop_the_link(net):
    net.up.bytes_per_s, net.up.delay_s = 1e6 / 8, 0.05
    net.planner.send(call("a"))
    net.run(0.3)
    result = done("a", Picture(jpeg=b"x" * 1_000_000))
    net.robot.send(result)
    for _ in range(100):
        net.run(0.1)
        assert net.is_up
    assert net.at_planner == [result]


def test_what_is_too_large_is_left_out_and_the_link_goes_on(net):
    net.planner.send(call("huge", text="x" * wire.MAX_PLANNER_MESSAGE_BYTES))
    net.planner.send(call("a"))
    net.run(0.5)
    assert net.at_robot == [call("a")]
    net.robot.send(done("a", Picture(jpeg=bytes(wire.MAX_ROBOT_MESSAGE_BYTES))))
    net.run(0.3)
    assert "too large" in net.at_planner[0].evidence[0].text


@pytest.mark.parametrize("value", [float("nan"), float("inf"), b"bytes"])
def test_arguments_that_are_not_json_are_refused(net, value):
    net.planner.send(call("a", distance_m=value))
    net.run(0.3)
    assert net.at_robot == []
    assert "finite" in net.at_planner[0].status["error"]


@pytest.mark.parametrize(
    ("frame", "trouble"),
    [
        (b"", "not a navd message"),
        (b"\xc1", "not a navd message"),
        (b"\x91" * 5000, "not a navd message"),
        (b"\x92" + b"\x91" * 1010 + b"\x00\xc0", "not a navd message"),  # A version too deep to print.
        (msgpack.packb(7), "not a navd message"),
        (msgpack.packb([1, None]), "version 1"),
        (msgpack.packb([wire.VERSION, {"boot": "0", "surprise": 1}]), "malformed"),
    ],
    ids=range(7),
)
def test_an_unreadable_frame_is_dropped_and_explained(net, frame, trouble):
    assert net.robot.receive(frame, net.now_ns) is None
    assert trouble in net.robot.trouble
