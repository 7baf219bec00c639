"""The recorder process's loop, when it is killed or held up while the rings fill."""

import time
from types import SimpleNamespace

import pytest

from appliance.daemon.recorder import RecorderLoop
from appliance.recording.names import mission_path
from appliance.topics import channels
from appliance.topics.messages import Drawing, Event, MissionStatus
from tests.recording.feeds import MISSION, SECOND, START, TICK, body_at, contents, new_recorder, stamps


@pytest.mark.parametrize("ends_meanwhile", [False, True])
def test_a_restarted_recorder_writes_what_the_killed_one_had_not_and_nothing_twice(
    bus, tmp_path, monkeypatch, ends_meanwhile
):
    child, now_ns = SimpleNamespace(bus=bus), START
    monkeypatch.setattr("appliance.daemon.recorder.time", SimpleNamespace(monotonic_ns=lambda: now_ns))
    missions, bodies = child.bus.writer(channels.MISSION), child.bus.writer(channels.BODY)

    def run(ticks, loop=None):
        nonlocal now_ns
        for tick in range(1, ticks + 1):
            now_ns += TICK
            bodies.send(body_at(now_ns))
            if loop and tick % 10 == 0:
                loop.step()

    missions.send(MissionStatus("", "", {"id": MISSION}, ()))
    run(300, RecorderLoop(child, new_recorder(tmp_path)))
    path = mission_path(tmp_path, MISSION)
    assert 0 < now_ns - stamps(path, "/body")[-1] <= 1e9

    run(400)
    if ends_meanwhile:
        missions.send(MissionStatus("", "", None, ()))
    recorder = new_recorder(tmp_path)
    run(10, RecorderLoop(child, recorder))
    recorder.close()
    assert stamps(path, "/body") == list(range(START + TICK, now_ns + 1, TICK))


def test_missions_that_begin_and_end_between_two_steps_get_their_files(bus, tmp_path):
    child = SimpleNamespace(bus=bus)
    loop, events = RecorderLoop(child, new_recorder(tmp_path)), child.bus.writer(channels.EVENTS["mission"])
    began_ns = {MISSION: time.monotonic_ns() - 9 * SECOND, "20270101-120509-0000": time.monotonic_ns() - 4 * SECOND}
    for mission_id, stamp_ns in began_ns.items():
        events.send(Event(stamp_ns, "mission", {"mission_id": mission_id}))
        events.send(Event(stamp_ns + SECOND, "mission_result", {"id": mission_id}))
    for _ in range(4):
        loop.step()
    for mission_id in began_ns:
        assert {"id": mission_id} in contents(mission_path(tmp_path, mission_id), "/mission_result")
    assert child.bus.reader(channels.RECORDED).latest() == "20270101-120509-0000"


@pytest.mark.parametrize("seen_open", [False, True])
def test_missions_that_follow_each_other_at_once_share_no_call_and_no_result(bus, tmp_path, seen_open):
    loop, events = (
        RecorderLoop(SimpleNamespace(bus=bus), new_recorder(tmp_path)),
        bus.writer(channels.EVENTS["mission"]),
    )
    missions, ids = bus.writer(channels.MISSION), [f"20270101-120509-000{number}" for number in range(3)]
    drawings = bus.writer(channels.DRAWINGS)
    for mission_id in ids:
        missions.send(MissionStatus("", "", {"id": mission_id}, ()))
        events.send(Event(time.monotonic_ns(), "mission", {"mission_id": mission_id}))
        if seen_open:
            loop.step()
        for topic in ("tool_call", "mission_result"):
            events.send(Event(time.monotonic_ns(), topic, {"id": mission_id}))
        drawings.send(Drawing(time.monotonic_ns(), b"a picture"))
    missions.send(MissionStatus("", "", None, ()))
    for _ in range(6):
        loop.step()
    for mission_id in ids:
        path = mission_path(tmp_path, mission_id)
        assert len(stamps(path, "/program_picture")) == 1
        assert contents(path, "/mission") == [{"mission_id": mission_id}]
        assert contents(path, "/tool_call") == contents(path, "/mission_result") == [{"id": mission_id}]
