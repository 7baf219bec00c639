"""What the daemon would hand to the recorder, on a hand-moved clock."""

import numpy as np
from mcap.reader import make_reader

from appliance.recording.reader import read_messages
from appliance.recording.recorder import Recorder
from appliance.recording.settings import RecordingSettings
from appliance.terrain.grid import Grid
from firmware_bridge.geometry import Pose, Twist
from firmware_bridge.interfaces import BodyState, Cloud, Views

SECOND = 1_000_000_000
TICK = SECOND // 200
START = 1000 * SECOND
WALL_OFFSET = 1_798_000_000 * SECOND
MISSION = "20270101-120501-3fa2"
PROVENANCE = {"config_sha256": "c0ffee", "engine_sha256": "decade", "robot": "go2"}


def new_recorder(folder, wall_offset=WALL_OFFSET, **settings):
    return Recorder(folder, RecordingSettings(**settings), PROVENANCE, wall_offset)


def body_at(stamp):
    return BodyState(stamp, Pose(1.0, 2.0, 0.5), Twist(0.3, 0.0, 0.1), 0.32, 0.02, -0.03, 0.8)


def grid_at(stamp, shape=(12, 20)):
    random = np.random.default_rng(stamp)
    heights = random.normal(size=shape).astype(np.float16)
    return Grid(stamp, (-0.35, 1.05), 0.05, random.integers(0, 4, shape, np.uint8), heights)


def cloud_at(stamp, points):
    return Cloud(stamp, np.asarray(points, np.float32), (1.0, 2.0, 0.5), body_at(stamp), fingerprint=stamp)


def views_at(stamp, images):
    return Views(stamp, Pose(1.0, 2.0, 0.5), tuple(images), np.pi / 2, 0.6)


def run(recorder, start, seconds, grids=True):
    """Ticks, gate states and grids at their real rates. Returns the time at the end."""
    end = start + round(seconds * SECOND)
    for stamp in range(start, end, TICK):
        if stamp % SECOND == 0:
            recorder.gate_state(stamp, {"at": stamp})
        if grids and stamp % (SECOND // 10) == 0:
            recorder.grid(grid_at(stamp - 10 * TICK))
        recorder.tick(stamp, {"at": stamp, "reason": "allowed"})
        recorder.flush(stamp)
    return end


def stamps(path, topic):
    return [message.stamp_ns for message in read_messages(path, [topic])]


def contents(path, topic):
    return [message.content for message in read_messages(path, [topic])]


def indexed(path):
    """(topic, message) pairs as the official reader finds them by the index, which must agree with a plain scan."""
    with path.open("rb") as stream:
        reader = make_reader(stream, validate_crcs=True)
        statistics = reader.get_summary().statistics
        found = [(channel.topic, message) for _, channel, message in reader.iter_messages()]
    scanned = [(message.topic, message.log_time_ns) for message in read_messages(path)]
    assert sorted(scanned) == sorted((topic, message.log_time) for topic, message in found)
    assert statistics.message_count == sum(statistics.channel_message_counts.values()) == len(found)
    assert (statistics.message_start_time, statistics.message_end_time) == (found[0][1].log_time, found[-1][1].log_time)
    return found
