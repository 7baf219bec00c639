"""The real console with no other process of the daemon: its crowd, its sockets, and what it keeps across a restart."""

import asyncio
import contextlib
import json
import os
import socket
import time
from types import SimpleNamespace
from unittest.mock import AsyncMock, Mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from websockets.asyncio.client import connect
from websockets.exceptions import InvalidStatus

from appliance.config import Config, load_config
from appliance.console import crowd, sockets
from appliance.console.app import build_app
from appliance.console.bodies import NewMission
from appliance.console.desk import Desk
from appliance.console.live import stored
from appliance.console.port import open_port
from appliance.console.status import Board
from appliance.console.teacher import Teacher
from appliance.console.wall_clock import WallClock
from appliance.console.wheel import Wheel
from appliance.daemon.console import Server
from appliance.errors import NavdError
from appliance.evaluation.bench.viewers import socket_address, subprotocols
from appliance.ipc.client import Client
from appliance.ipc.remote import Remote
from appliance.programs.approvals import Approvals, Proposal, Request, now
from appliance.safety.authority import Stamp
from appliance.sites.marking import MOST_WAYPOINTS
from appliance.sites.tracking.fix import Chart, Fix
from appliance.topics import channels
from firmware_bridge.geometry import Pose

CONFIG = 'state_dir = "."\n[robot]\nmodel = "go2"\nbridge = "sim"\n[api]\nlisten = "127.0.0.1:0"\ntls = {}'


@contextlib.asynccontextmanager
async def serving(folder, bus, tls="false"):
    (folder / "navd.toml").write_text(CONFIG.format(tls))
    config = load_config(folder / "navd.toml")
    listener = crowd.Crowd(open_port(config.api, folder).detach())
    desk = Desk(config, bus, Mock(), listener)
    door = desk.tcp_door
    server = Server(build_app(desk, door), listener, door.identity and door.identity.context)
    running = asyncio.create_task(server.serve([listener]))
    try:
        yield desk, listener.getsockname()
    finally:
        desk.closing.set()
        server.should_exit = True
        await running


def descriptors():
    return len(os.listdir("/proc/self/fd"))  # noqa: PTH208


@pytest.mark.parametrize("tls", ["false", "true"])
def test_silent_strangers_are_dropped_and_keep_out_neither_a_stop_nor_a_token(tmp_path, bus, monkeypatch, tls):
    monkeypatch.setattr(crowd, "MOST_STRANGERS", 4)
    monkeypatch.setattr(crowd, "MOST_LEAVING", 2)
    monkeypatch.setattr("appliance.ipc.stopping.stop", lambda daemons: [True])

    def visit(desk, address):
        client = Client(Remote(desk.tcp_door.url, desk.tokens.add("a", "viewer", False), desk.tcp_door.pin), 60)
        with contextlib.closing(client.events()) as events, contextlib.ExitStack() as stack:
            next(events)
            strangers = [stack.enter_context(socket.create_connection(address, 60)) for _ in range(40)]
            assert [stranger.recv(1) for stranger in strangers[:-6]] == [b""] * 34
            client.stop()
            bus.writer(channels.EVENTS["console"]).send((1, "later", {}))
            assert "later" in (event["topic"] for event in events)

    async def run():
        async with serving(tmp_path, bus, tls) as (desk, address):
            await asyncio.to_thread(visit, desk, address)

    asyncio.run(run())


def test_a_token_has_its_share_of_connections_and_past_it_can_still_stop(tmp_path, bus, monkeypatch):
    monkeypatch.setattr(crowd, "MOST_PER_TOKEN", 2)
    monkeypatch.setattr(crowd, "MOST_WITH_TOKENS", 3)
    monkeypatch.setattr("appliance.ipc.stopping.stop", lambda daemons: [True])

    async def run():
        async with serving(tmp_path, bus) as (desk, _), contextlib.AsyncExitStack() as stack:
            url, (first, second) = desk.tcp_door.url, (desk.tokens.add(name, "viewer", False) for name in "ab")

            def watch(token):
                address = socket_address(url, "/v1/live/state")
                return stack.enter_async_context(connect(address, subprotocols=subprotocols(token), proxy=None))

            feeds = [await watch(token) for token in (first, first, second)]
            with pytest.raises(InvalidStatus, match="429"):
                await watch(first)
            for token, words in ((first, "The token a has 2"), (second, "The robot has 3")):
                with pytest.raises(NavdError, match=words):
                    await asyncio.to_thread(Client(Remote(url, token)).status)
            assert (await asyncio.to_thread(Client(Remote(url, first)).act, "stop"))["state"]
            await feeds[0].close()
            while True:  # Until the server has closed its end too.
                with contextlib.suppress(InvalidStatus):
                    return await watch(first)

    asyncio.run(asyncio.wait_for(run(), 120))


def test_followers_of_events_open_no_ring_of_their_own(tmp_path, bus):
    async def run():
        async with serving(tmp_path, bus) as (desk, _):
            before, followers = descriptors(), [desk.events.watch(()) for _ in range(20)]
            assert [(await anext(follower))["topic"] for follower in followers] == ["status"] * 20
            assert descriptors() <= before
            bus.writer(channels.EVENTS["mission"]).send((1, "news", {}))
            assert [(await anext(follower))["topic"] for follower in followers] == ["news"] * 20

    asyncio.run(run())


def test_a_feed_takes_any_message_for_a_request_and_closes_on_an_oversized_one(tmp_path, bus):
    async def run():
        async with serving(tmp_path, bus) as (desk, _):
            address, token = socket_address(desk.tcp_door.url, "/v1/live/state"), desk.tokens.add("a", "viewer", False)
            async with connect(address, subprotocols=subprotocols(token), proxy=None) as feed:
                for message in ("", b"\xff\x00", "[" * 4096):
                    await feed.send(message)
                    assert json.loads(await feed.recv())["status"]["state"] == "starting"
                await feed.send("x" * 4097)
                await feed.wait_closed()
                assert feed.close_code == 1009

    asyncio.run(run())


@pytest.mark.parametrize(("count", "waited_s"), [(99, 0.0), (1100, 1.0)])
def test_a_backlog_is_read_at_once_and_a_flood_at_its_limit(monkeypatch, count, waited_s):
    async def read():
        return len([text async for text in sockets.texts(websocket)])

    waits_s, coming = [], [{"type": "websocket.receive", "text": ""}] * count
    websocket = Mock(receive=AsyncMock(side_effect=[*coming, {"type": "websocket.disconnect"}]))
    monkeypatch.setattr(sockets, "time", SimpleNamespace(monotonic=lambda: 5 + sum(waits_s)))
    monkeypatch.setattr(sockets, "asyncio", SimpleNamespace(sleep=AsyncMock(side_effect=waits_s.append)))
    assert (asyncio.run(read()), sum(waits_s)) == (count, pytest.approx(waited_s))


numbers = st.floats() | st.floats(-1, 1) | st.integers()
stamps = st.tuples(st.integers(0, 9), st.integers(0, 2**63 - 1))
anything = st.recursive(st.none() | st.booleans() | numbers | st.text(), st.lists, max_leaves=3)
inputs = st.fixed_dictionaries(
    {"stamp": stamps, "pressed": stamps | st.none()}, optional={"forward": st.floats(-1, 1), "left": st.floats(-1, 1)}
)
changes = st.dictionaries(st.sampled_from(["stamp", "pressed", "forward", "left", "speed"]), anything, max_size=1)
messages = st.builds(lambda sound, change: json.dumps(sound | change), inputs, changes) | st.text() | st.binary()


def test_whatever_a_hand_sends_the_effort_is_in_range_and_the_wheel_is_let_go(bus):
    steerings = bus.reader(channels.STEERING)

    @settings(max_examples=150, derandomize=True, deadline=None, database=None)
    @given(st.lists(messages | inputs.map(json.dumps), max_size=3))
    def drive(sent):
        coming = [{"type": "websocket.receive", "text" if isinstance(each, str) else "bytes": each} for each in sent]
        websocket = AsyncMock(receive=AsyncMock(side_effect=[*coming, {"type": "websocket.disconnect"}]))
        asyncio.run(Wheel(bus, SimpleNamespace(report=None), Mock()).serve(websocket))
        efforts = [steering.effort for steering in steerings.drain()]
        assert all(abs(share) <= 1 for effort in filter(None, efforts) for share in effort)
        assert efforts[-1:] in ([], [None])

    drive()


def test_approvals_are_read_again_only_after_a_change(tmp_path, monkeypatch):
    def ask(source):
        proposal = Proposal(kind="program", source=source)
        Approvals(tmp_path).ask(
            Request(proposal=proposal, name=source, summary="", mission_id="", asked_at=now()), None
        )

    def names():
        edition = asyncio.run(feed.approvals())
        return edition and {row["name"] for row in json.loads(edition)["approvals"]}

    feed = stored.Stored(SimpleNamespace(state_dir=tmp_path), None, None)
    assert names() == set()
    ask("one")
    os.utime(tmp_path / "approvals", (1, 1))
    assert names() == {"one"}
    with monkeypatch.context() as patch:
        patch.setattr(Approvals, "entries", pytest.fail)
        assert names() is None
    ask("two")
    assert names() == {"one", "two"}


def test_a_route_that_is_being_taught_outlasts_the_console(bus):
    def at(x, frame=0):
        return SimpleNamespace(stamp=Stamp(1, round(x * 1e9) + 1), frame=frame, pose=Pose(x))

    def restarted(*reports):
        ticks = [SimpleNamespace(outputs=SimpleNamespace(report=report)) for report in reports]
        readers = {channels.TICKS.name: Mock(recent=lambda _: ticks)}
        return Teacher(SimpleNamespace(writer=bus.writer, reader=lambda one: readers.get(one.name) or bus.reader(one)))

    chart = Chart(Fix(0, (1, 0), Pose(), Pose(), 7, 0), {7: Pose()})
    (teacher := Teacher(bus)).begin("tour", True, chart, at(0))
    teacher.follow(chart, at(0.5))

    teacher = restarted(at(0), at(0.5), at(1), at(1.25, frame=9), at(1.5), at(2))  # The hand remote drove on.
    teacher.follow(chart, at(2.5))
    route = teacher.lesson.route(chart)
    assert (route.name, teacher.lesson.replaces) == ("tour", True)
    assert [waypoint.offset.x for waypoint in route.waypoints] == [0, 0.5, 1, 1.5, 2, 2.5]
    teacher.end(teacher.lesson)
    assert Teacher(bus).lesson is None


def test_the_longest_lesson_fits_its_channel(bus):
    far = Pose(-9999.1, 9999.1, 3.1)
    chart = Chart(Fix(0, (1, 0), Pose(), Pose(), 2**48 - 1, 0), {2**48 - 1: far})
    (teacher := Teacher(bus)).begin("𝄞" * 60, False, chart, SimpleNamespace(stamp=Stamp(1, 1), frame=0, pose=far))
    teacher.lesson.waypoints *= MOST_WAYPOINTS
    teacher.follow(chart, SimpleNamespace(stamp=Stamp(1, 2), frame=0, pose=Pose()))
    assert len(Teacher(bus).lesson.waypoints) == MOST_WAYPOINTS + 1


@pytest.mark.parametrize(("bridge", "can_sit"), [("sim", True), ("sonic", False)])
def test_the_status_says_whether_the_robot_can_sit(tmp_path, bus, bridge, can_sit):
    robot = {"model": "g1", "bridge": bridge} | ({"interface": "lo"} if bridge == "sonic" else {})
    assert Board(Config(state_dir=tmp_path, robot=robot), bus).document()["robot"]["can_sit"] is can_sit


def test_a_leap_of_the_date_is_remembered_for_a_minute_and_drift_is_none(bus):
    clock = WallClock(bus, 1000, 0)
    readings = ((1105, 100), (1210, 200), (9000, 201), (9059, 260), (9061, 262))
    assert [clock.has_just_leapt(*reading) for reading in readings] == [False, False, True, True, False]


def test_a_restarted_console_knows_of_a_leap_before_its_time(bus):
    assert not WallClock(bus, 1000, 0).has_just_leapt(1001, 1)
    assert WallClock(bus, 9000, 5).has_just_leapt(9000, 5)  # While there was none.
    assert WallClock(bus, 9030, 35).has_just_leapt(9030, 35)
    assert not WallClock(bus, 9061, 66).has_just_leapt(9061, 66)


def test_a_round_is_refused_just_after_the_date_has_leapt(tmp_path, bus, monkeypatch):
    (tmp_path / "navd.toml").write_text(CONFIG.format("false"))
    desk, later = Desk(load_config(tmp_path / "navd.toml"), bus, Mock()), time.time() + 3600

    def is_refused_for_the_clock(is_a_round):
        new = NewMission(stamp=(1, 1), instruction="turn left", disarm_unless_completed=is_a_round)
        with pytest.raises(NavdError) as refusal:  # With no control, it is refused in any case.
            asyncio.run(desk.start_mission("id", new))
        return "clock has just leapt" in refusal.value.message

    assert not is_refused_for_the_clock(True)
    monkeypatch.setattr(time, "time", lambda: later)
    assert is_refused_for_the_clock(True) and not is_refused_for_the_clock(False)
