import json
import math
import subprocess
import sys

import numpy as np
import pytest
from pydantic import ValidationError

from appliance.recording import backlog
from appliance.recording.entries import Entry
from appliance.recording.names import latch_mark, mission_path
from appliance.recording.reader import read_messages, read_provenance
from appliance.recording.settings import RecordingSettings
from firmware_bridge.geometry import Twist
from tests.recording.feeds import (
    MISSION,
    PROVENANCE,
    SECOND,
    START,
    TICK,
    WALL_OFFSET,
    body_at,
    contents,
    grid_at,
    indexed,
    new_recorder,
    run,
    stamps,
)


def test_a_mission_begins_with_what_a_replay_needs(tmp_path):
    recorder = new_recorder(tmp_path / "not yet made")
    now = run(recorder, START, 5.4)
    path = recorder.open_mission(MISSION, now)
    now = run(recorder, now, 3)
    recorder.close_mission(now)
    run(recorder, now, 1)
    recorder.close()

    assert list(path.parent.iterdir()) == [path] == [mission_path(path.parent, MISSION)]
    start = START + 4 * SECOND
    assert next(read_messages(path)).topic == indexed(path)[0][0] == "/gate/state"
    assert indexed(path)[0][1].log_time == start + WALL_OFFSET
    assert stamps(path, "/gate/state") == list(range(start, now, SECOND))
    assert stamps(path, "/gate/tick") == list(range(start, now, TICK))
    assert start - 2 * SECOND < stamps(path, "/terrain")[0] < start - SECOND // 2
    assert read_provenance(path) == {**PROVENANCE, "format_version": "1", "wall_offset_ns": str(WALL_OFFSET)}


def test_a_grid_older_than_the_backlog_is_still_the_one_in_force(tmp_path):
    recorder = new_recorder(tmp_path)
    recorder.grid(grid_at(START - TICK))
    now = run(recorder, START, 40, grids=False)
    path = recorder.open_mission(MISSION, now)
    recorder.close()
    assert stamps(path, "/terrain") == [START - TICK]
    assert indexed(path)[0][1].log_time == now - SECOND + WALL_OFFSET


def test_ticks_that_overtake_their_gate_state_are_kept(tmp_path):
    recorder = new_recorder(tmp_path)
    for stamp in (START - TICK, START, START + TICK):
        recorder.tick(stamp, {})
    recorder.gate_state(START, {})
    path = recorder.open_mission(MISSION, START + TICK)
    assert next(read_messages(path)).topic == "/gate/state"
    assert stamps(path, "/gate/tick") == [START, START + TICK]


def test_documents_are_strict_json_and_numbers_come_back_exactly(tmp_path):
    recorder = new_recorder(tmp_path)
    path = recorder.open_mission(MISSION, START)
    document = {"twist": Twist(0.1 + 0.2, math.nan, -math.inf), "array": np.float32([0.5, np.inf]), "text": "</b>\n路"}
    recorder.event("tool_call", START, document)
    recorder.close()
    (data,) = (message.data for topic, message in indexed(path) if topic == "/tool_call")
    assert json.loads(data, parse_constant=pytest.fail) == {
        "twist": [0.1 + 0.2, "NaN", "-Infinity"],
        "array": [0.5, "Infinity"],
        "text": "</b>\n路",
    }


@pytest.mark.parametrize("text", ["\ud800", "x" * 3_000_000], ids=["not unicode", "too long"])
def test_what_cannot_be_encoded_is_counted(tmp_path, text):
    recorder = new_recorder(tmp_path)
    path = recorder.open_mission(MISSION, START)
    recorder.event("note", START, {"text": text})
    recorder.dropped("gate/tick", 7, START)
    recorder.close()
    assert contents(path, "/dropped") == [{"topic": "/note", "count": 1}, {"topic": "/gate/tick", "count": 7}]
    assert recorder.losses == {"/note": 1, "/gate/tick": 7}


def test_between_missions_only_events_are_written(tmp_path):
    recorder = new_recorder(tmp_path)
    recorder.body(body_at(START))
    recorder.event("operator", START, {"request": "arm"})
    now = run(recorder, START, 2)
    (events,) = tmp_path.iterdir()
    assert contents(events, "/operator") == [{"request": "arm"}]

    mission = recorder.open_mission(MISSION, now)
    recorder.event("operator", now, {"request": "cancel"})
    recorder.close()
    assert [topic for topic, _ in indexed(events)] == ["/operator"]
    assert contents(mission, "/operator") == [{"request": "cancel"}]


def test_the_events_file_is_ended_each_hour(tmp_path):
    recorder = new_recorder(tmp_path)
    for minute in range(0, 150, 10):
        recorder.event("fault", START + minute * 60 * SECOND, {})
        recorder.flush(START + minute * 60 * SECOND)
    recorder.close()
    assert [len(indexed(path)) for path in sorted(tmp_path.glob("*.events.mcap"))] == [8, 7]


@pytest.mark.parametrize("latched", [False, True])
def test_a_stop_between_missions_saves_the_thirty_seconds_before(tmp_path, latched):
    recorder = new_recorder(tmp_path)
    now = run(recorder, START, 50.5)
    recorder.stopped(now, latched)
    (path,) = tmp_path.glob("*.stop.mcap")
    assert indexed(path)[0][0] == "/gate/state"
    assert stamps(path, "/gate/tick") == list(range(START + 20 * SECOND, now, TICK))
    assert stamps(path, "/terrain")[0] < START + 20 * SECOND
    assert contents(path, "/stop") == [{"latched": latched}]
    assert latch_mark(path).exists() == latched


def test_close_stops_share_a_file_and_distant_ones_do_not(tmp_path):
    recorder = new_recorder(tmp_path)
    now = START
    for seconds, latched in [(2, False), (3, True), (1, False), (40, False)]:
        now = run(recorder, now, seconds)
        recorder.stopped(now, latched)
    first, second = sorted(tmp_path.glob("*.stop.mcap"))
    assert [topic for topic, _ in indexed(first)].count("/stop") == 3
    assert stamps(first, "/gate/tick") == list(range(START, START + 6 * SECOND, TICK))
    assert stamps(second, "/gate/tick") == list(range(now - 30 * SECOND, now, TICK))
    assert list(tmp_path.glob("*.latched")) == [latch_mark(first)]


@pytest.mark.parametrize("latched", [False, True])
def test_a_stop_in_a_mission_is_on_disk_at_once(tmp_path, latched):
    recorder = new_recorder(tmp_path)
    path = recorder.open_mission(MISSION, START)
    recorder.stopped(START, latched)
    assert contents(path, "/stop") == [{"latched": latched}]
    assert set(tmp_path.iterdir()) == ({path, latch_mark(path)} if latched else {path})


def test_opening_a_mission_again_changes_nothing_and_another_ends_it(tmp_path):
    recorder = new_recorder(tmp_path)
    path = recorder.open_mission(MISSION, START)
    now = run(recorder, START, 1)
    assert recorder.open_mission(MISSION, now) == path
    recorder.open_mission("20270101-120502-0000", now)
    assert [topic for topic, _ in indexed(path)].count("/gate/tick") == 200


def test_the_backlog_is_bounded_in_bytes_when_the_clock_stands_still():
    kept = backlog.Backlog()
    entry = Entry("/flood", START, bytes(1_000_000))
    for _ in range(500):
        kept.add(entry)
    assert 90 < len(kept.replayable_from(START)) <= backlog.MAX_BYTES // len(entry.data)


@pytest.mark.parametrize("mission_id", ["", "../latch", f"{MISSION}\n", f"../{MISSION}"])
def test_a_mission_id_is_never_a_path(tmp_path, mission_id):
    with pytest.raises(ValueError, match="not a mission id"):
        mission_path(tmp_path, mission_id)


@pytest.mark.parametrize(
    "table", [{"enabled": False}, {"size_cap_gb": 0}, {"size_cap_gb": math.inf}, {"keep_free_gb": 0.5}]
)
def test_no_setting_turns_recording_off_or_fills_the_disk(table):
    with pytest.raises(ValidationError):
        RecordingSettings(**table)


def test_names_and_settings_are_cheap_to_import():
    code = "import sys, appliance.recording.names, appliance.recording.settings; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"numpy", "mcap", "google.protobuf"} & set(loaded)
