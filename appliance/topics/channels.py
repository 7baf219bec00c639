"""Every shared-memory channel. Each has one writer, named in the comment beside it."""

from typing import Any

from appliance.control import track
from appliance.control.orders import Report
from appliance.control.teleop import Steering
from appliance.control.ticks import Mandate
from appliance.ipc import codec
from appliance.ipc.bus import Channel
from appliance.ipc.codec import Codec, typed
from appliance.safety.cues import Limbs
from appliance.safety.keep_out import KeepOut
from appliance.safety.limits import Limits
from appliance.terrain.grid import Grid
from appliance.topics.messages import (
    Answer,
    Bookmark,
    Drawing,
    Event,
    InForce,
    MissionStatus,
    PolicyAnswer,
    PolicyIdentity,
    PolicyReady,
    PolicyRequest,
    PostureOrder,
    Pulse,
    Roster,
    Route,
    Shown,
    Snapshot,
    Speech,
    TickRecord,
    Transcript,
    Velocity,
)
from firmware_bridge.interfaces import Condition

KB = 1024
MB = 1024 * KB

ROSTER = Channel("roster", typed(Roster), 64 * KB)  # watchdog
REPORT = Channel("report", typed(Report), 4 * KB)  # control
VELOCITY = Channel("velocity", typed(Velocity), KB, wakes=True)  # control
POSTURES = Channel("postures", typed(PostureOrder), KB)  # control
TICKS = Channel("ticks", typed(TickRecord), 16 * KB, entries=1024)  # control
SNAPSHOTS = Channel("snapshots", typed(Snapshot), 256 * KB, entries=8)  # control
BODY = Channel("body", codec.BODY_STATE, 256, entries=1024)  # body
CONDITION = Channel("condition", typed(Condition), 2 * KB, entries=64)  # body
LIMBS = Channel("limbs", typed(Limbs), KB)  # body
ARMS = Channel("arms", typed(tuple[float, ...]), KB)  # body: the angles that it last sent
ANSWERS = Channel("answers", typed(Answer), KB)  # body
TRACK = Channel("track", Codec(track.Track.to_bytes, track.Track.from_bytes), track.MAX_BYTES)  # mission
SPEECH = Channel("speech", typed(Speech), 4 * KB)  # mission
ANNOUNCEMENT = Channel("announcement", typed(Speech), 4 * KB)  # console
WIRE = Channel("wire", typed(bool), 16)  # wire: whether the e-stop's loop is closed
LIMITS = Channel("limits", typed(Limits), KB)  # console
KEEP_OUT = Channel("keep_out", typed(KeepOut), 8 * KB)  # console
STEERING = Channel("steering", typed(Steering), KB)  # console
CALIBRATION = Channel("calibration", typed(InForce), 32 * KB)  # console
CORRECTION = Channel("correction", typed(str), KB)  # console: the cameras' part of it
WALL_CLOCK = Channel("wall-clock", typed(tuple[float, float]), KB)  # console, for its successor
LESSON = Channel("lesson", codec.RAW, MB, entries=2)  # console. `console/teacher.py` has its type.
MAX_CLOUD_POINTS = 80_000  # Of 12 bytes each. Only the terrain gets more.
CLOUDS = Channel("clouds", codec.CLOUD, MB, entries=80)  # lidar. As long as TICKS, for a restarted recorder.
GRIDS = Channel("grids", Codec(Grid.to_bytes, Grid.from_bytes), 512 * KB, entries=48)  # lidar
FIX = Channel("fix", codec.RAW, 4 * KB, entries=32)  # locator. `sites/tracking/feed.py` has the types of these four.
CHART = Channel("chart", codec.RAW, 4 * MB, entries=2)  # locator
CHECKPOINT = Channel("checkpoint", codec.RAW, 64 * MB, entries=2)  # locator
SURVEY = Channel("survey", codec.RAW, KB)  # control: where the geofence lies
VIEWS = Channel("views", codec.VIEWS, 12 * MB, entries=8)  # cameras
CAMERAS = Channel("cameras", typed(dict[str, str]), 64 * KB)  # cameras: by name, why one gives no picture
MANDATE = Channel("mandate", typed(Mandate), 8 * KB)  # mission
MISSION = Channel("mission", typed(MissionStatus), 256 * KB)  # mission
ROUTE = Channel("route", typed(Route), 256 * KB)  # mission
TRANSCRIPT = Channel("transcript", typed(Transcript), 128 * KB)  # mission
EVIDENCE = Channel("evidence", typed(Shown), 12 * MB)  # mission
DRAWINGS = Channel("drawings", typed(Drawing), 2 * MB, entries=16)  # mission: what a program drew
POLICY_REQUESTS = Channel("policy_requests", typed(PolicyRequest), 13 * MB, entries=8, wakes=True)  # mission
POLICY_ANSWERS = Channel("policy_answers", typed(PolicyAnswer), 16 * KB, entries=8)  # policy
POLICY_READY = Channel("policy_ready", typed(PolicyReady), KB)  # policy
POLICY = Channel("policy", typed(PolicyIdentity), 16 * KB)  # policy
BOOKMARK = Channel("bookmark", typed(Bookmark), 4 * KB)  # recorder
RECORDED = Channel("recorded", typed(str), KB)  # recorder: the mission whose file it closed last

_CHILDREN = (
    *("control", "body", "wire", "odometer", "lidar", "locator", "cameras"),
    *("policy", "mission", "planner", "recorder", "console"),
)
_PULSE, _EVENT = typed(Pulse), typed(Event)
PULSES = {name: Channel(f"pulse.{name}", _PULSE, 16 * KB) for name in _CHILDREN}
EVENTS = {name: Channel(f"events.{name}", _EVENT, 128 * KB, entries=128) for name in ("watchdog", *_CHILDREN)}

ALL: tuple[Channel[Any], ...] = (
    *(value for value in list(globals().values()) if isinstance(value, Channel)),
    *PULSES.values(),
    *EVENTS.values(),
)
