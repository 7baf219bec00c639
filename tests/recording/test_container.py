"""Files that are cut, carried on, and damaged."""

import random
import resource
import signal
import struct
import subprocess
import sys
import zlib
from contextlib import contextmanager

import pytest
from mcap import records
from mcap.data_stream import ReadDataStream
from mcap.reader import make_reader
from mcap.stream_reader import get_chunk_data_stream
from mcap.writer import Writer

from appliance.errors import InputError
from appliance.recording import container
from appliance.recording.names import damaged_path, mission_path
from appliance.recording.reader import read_messages, read_provenance
from tests.recording.feeds import (
    MISSION,
    SECOND,
    START,
    TICK,
    WALL_OFFSET,
    contents,
    indexed,
    new_recorder,
    run,
    stamps,
)

LATER = START + 100 * SECOND


@pytest.fixture
def path(tmp_path):
    """A finished recording of two seconds."""
    recorder = new_recorder(tmp_path)
    path = recorder.open_mission(MISSION, START)
    run(recorder, START, 2)
    recorder.close()
    return path


def carry_on(folder):
    recorder = new_recorder(folder, wall_offset=WALL_OFFSET + 7)
    recorder.gate_state(LATER, {})
    recorder.open_mission(MISSION, LATER)
    recorder.event("new_topic", LATER, {})
    recorder.tick(LATER, {})
    recorder.close()
    assert not recorder.losses


@contextmanager
def file_size_limit(size):
    """The kernel writes up to the limit and refuses the rest, as on a disk that fills."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_the_indexes_and_the_summary_checksum_follow_the_specification(path):
    """Viewers rely on these, and the Python reader looks at neither."""
    carry_on(path.parent)
    data = path.read_bytes()
    summary_start, _, crc = struct.unpack("<QQI", data[-28:-8])
    assert zlib.crc32(data[summary_start:-12]) == crc
    checked = 0
    with path.open("rb") as stream:
        reader = make_reader(stream)
        assert [record.name for record in reader.iter_metadata()] == ["navd", "navd"]
        for index in reader.get_summary().chunk_indexes:
            stream.seek(index.chunk_start_offset + 9)
            chunk = records.Chunk.read(ReadDataStream(stream))
            assert (len(chunk.data), chunk.uncompressed_size) == (index.compressed_size, index.uncompressed_size)
            assert stream.tell() == index.chunk_start_offset + index.chunk_length
            content = get_chunk_data_stream(chunk)[0].read(chunk.uncompressed_size)
            for channel, offset in index.message_index_offsets.items():
                stream.seek(offset + 9)
                for log_time, place in records.MessageIndex.read(ReadDataStream(stream)).records:
                    assert struct.unpack_from("<B8xH4xQ", content, place) == (5, channel, log_time)
                    checked += 1
            assert stream.tell() == index.chunk_start_offset + index.chunk_length + index.message_index_length
    assert checked == len(indexed(path))


@pytest.mark.parametrize("tail", [b"", bytes(4096)], ids=["killed", "power cut"])
def test_a_file_cut_anywhere_is_read_and_carried_on_without_loss(path, tail):
    whole, every_tick = path.read_bytes(), stamps(path, "/gate/tick")
    cuts = sorted({0 if not tail else 8, 8, 30, len(whole), *random.Random(1).sample(range(8, len(whole)), 60)})
    counts = []
    for cut in cuts:
        path.write_bytes(whole[:cut] + tail)
        held = stamps(path, "/gate/tick")
        assert held == every_tick[: len(held)]
        counts.append(len(held))
        carry_on(path.parent)
        assert stamps(path, "/gate/tick") == [*held, LATER], cut
        assert "/new_topic" in dict(indexed(path))
    assert counts == sorted(counts)
    assert set(counts) == {0, 1, 101, 201, 301, 400}
    assert list(path.parent.iterdir()) == [path]


def test_a_killed_recorder_loses_only_what_came_since_its_last_flush(tmp_path):
    code = (
        "import os, pathlib, sys; from tests.recording.feeds import *;"
        "recorder = new_recorder(pathlib.Path(sys.argv[1])); recorder.open_mission(MISSION, START);"
        "run(recorder, START, 3.49); os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", code, tmp_path]).returncode == -signal.SIGKILL
    assert stamps(mission_path(tmp_path, MISSION), "/gate/tick") == list(range(START, START + 3 * SECOND + 1, TICK))


@pytest.mark.parametrize("damage", [lambda data: b"notes" + data, lambda data: data[:500] + b"\xff" * 9_000_000])
def test_a_file_too_damaged_to_carry_on_is_set_aside_whole(path, damage):
    damaged = damage(path.read_bytes())
    path.write_bytes(damaged)
    carry_on(path.parent)
    assert damaged_path(path).read_bytes() == damaged
    assert stamps(path, "/gate/tick") == [LATER]


def test_failed_writes_are_counted_and_the_file_stays_sound(tmp_path):
    recorder = new_recorder(tmp_path)
    path = recorder.open_mission(MISSION, START)
    now = run(recorder, START, 1)
    with file_size_limit(path.stat().st_size + 700):
        now = run(recorder, now, 2)
    assert recorder.problem == "File too large"
    now = run(recorder, now, 1)
    recorder.close()

    assert recorder.problem is None
    assert recorder.losses["/gate/tick"] == 400
    assert {"topic": "/gate/tick", "count": 400} in contents(path, "/dropped")
    assert [topic for topic, _ in indexed(path)].count("/gate/tick") == 400


def test_a_file_that_begins_late_still_begins_with_a_gate_state(tmp_path):
    folder = tmp_path / "recordings"
    folder.write_text("in the way")
    recorder = new_recorder(folder)
    now = run(recorder, START, 0.2)
    path = recorder.open_mission(MISSION, now)
    now = run(recorder, now, 2.6)
    recorder.stopped(now, latched=True)
    folder.unlink()
    now = run(recorder, now, 1)
    recorder.close()

    assert indexed(path)[0][0] == "/gate/state"
    assert stamps(path, "/gate/tick") == list(range(START + 2 * SECOND, now, TICK))
    assert recorder.losses["/gate/tick"] == 400
    assert path.with_suffix(".latched").exists()


def test_recording_goes_on_when_its_file_is_moved_away(tmp_path):
    recorder = new_recorder(tmp_path)
    path = recorder.open_mission(MISSION, START)
    now = run(recorder, START, 1)
    moved = path.rename(tmp_path / "taken.mcap")
    now = run(recorder, now, 1)
    recorder.close()
    assert indexed(path)
    assert stamps(moved, "/gate/tick") + stamps(path, "/gate/tick") == list(range(START, now, TICK))


def test_the_reader_refuses_what_it_cannot_trust(path, tmp_path, monkeypatch):
    data = bytearray(path.read_bytes())
    with path.open("rb") as stream:
        data[make_reader(stream).get_summary().chunk_indexes[2].chunk_start_offset + 200] ^= 0xFF
    (tmp_path / "flipped").write_bytes(data)
    (tmp_path / "text").write_text("not a recording")
    foreign = Writer(str(tmp_path / "foreign"))
    foreign.start()
    foreign.add_message(foreign.register_channel("/other", "json", 0), 1, b"{}", 1)
    foreign.finish()
    monkeypatch.setattr(container, "FORMAT_VERSION", 2)
    carry_on(tmp_path)

    reasons = {
        "flipped": "damaged near byte",
        "text": "not an MCAP file",
        "foreign": "did not record it",
        "absent": "cannot be read",
        path.name: "format 2",
    }
    for name, reason in reasons.items():
        with pytest.raises(InputError, match=reason):
            list(read_messages(tmp_path / name))
    with pytest.raises(InputError, match="did not record it"):
        read_provenance(tmp_path / "foreign")
