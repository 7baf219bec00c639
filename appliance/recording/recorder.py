"""Decides which file each message goes to, and when it is written. One thread calls it; it reads no clock.

Everything passes through the backlog. In a mission everything also goes to the mission's file. Between missions only
events are written, and a stop saves the backlog. What cannot be encoded or written is dropped and counted.
"""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from appliance.recording import entries
from appliance.recording.backlog import BEFORE_STOP_NS, Backlog
from appliance.recording.container import BATCH_BYTES, McapFile
from appliance.recording.entries import SECOND_NS, Document, Entry, json_entry
from appliance.recording.names import Kind, latch_mark, mission_path, new_path
from appliance.recording.retention import Retention
from appliance.recording.sensors import SensorEncoder
from appliance.recording.settings import RecordingSettings
from appliance.terrain.grid import Grid
from firmware_bridge.geometry import Pose
from firmware_bridge.interfaces import BodyState, Cloud, Condition, Views

FLUSH_PERIOD_NS = SECOND_NS // 2
MAX_MESSAGE_BYTES = BATCH_BYTES // 2
_LEAD_IN_NS = SECOND_NS // 2  # The VLA's first frame may be a little older than its mission.
# Files that would otherwise grow for ever are ended, so that retention can remove them.
_EVENTS_FILE_NS = 3600 * SECOND_NS
_STOP_FILE_NS = 300 * SECOND_NS
_REPLAY_TOPICS = (entries.GATE_STATE, entries.TICK, entries.TERRAIN)

log = logging.getLogger(__name__)


@dataclass
class _Tape:
    """A recording in progress."""

    path: Path
    opened_ns: int
    file: McapFile | None = None  # Opening can fail, so each write tries until it works.
    waiting: list[Entry] = field(default_factory=list)
    waiting_bytes: int = 0
    lost: Counter[str] = field(default_factory=Counter)  # Not yet admitted in the file.
    mark_due: bool = False


class Recorder:
    def __init__(
        self, folder: Path, settings: RecordingSettings, provenance: Mapping[str, str], wall_offset_ns: int
    ) -> None:
        self.losses: Counter[str] = Counter()  # Messages by topic, since the recorder started.
        self.problem: str | None = None  # Why the last write failed, until one works.
        self._folder = folder
        self._provenance = dict(provenance)
        self._wall_offset_ns = wall_offset_ns
        self._retention = Retention(folder, settings)
        self._sensors = SensorEncoder(wall_offset_ns)
        self._backlog = Backlog()
        self._mission: _Tape | None = None
        self._events: _Tape | None = None
        self._last_stop: tuple[_Tape, int] | None = None  # With how much of the backlog it has.
        self._now_ns = 0
        self._flush_due_ns = 0

    def event(self, topic: str, stamp_ns: int, document: Document) -> None:
        for entry in self._record_json(f"/{topic.removeprefix('/')}", stamp_ns, document):
            if not self._mission:
                self._events = self._events or _Tape(self._new_path("events", stamp_ns), stamp_ns)
                self._queue(self._events, [entry])

    def tick(self, stamp_ns: int, document: Document) -> None:
        self._record_json(entries.TICK, stamp_ns, document)

    def gate_state(self, stamp_ns: int, document: Document) -> None:
        self._record_json(entries.GATE_STATE, stamp_ns, document)

    def body(self, state: BodyState) -> None:
        self._record(entries.BODY, state.stamp_ns, lambda: self._sensors.body(state))

    def location(self, stamp_ns: int, origin: Pose, pose: Pose) -> None:
        self._record(entries.MAP_POSE, stamp_ns, lambda: self._sensors.location(stamp_ns, origin, pose))

    def condition(self, condition: Condition) -> None:
        self._record(entries.CONDITION, condition.stamp_ns, lambda: self._sensors.condition(condition))

    def cloud(self, cloud: Cloud) -> None:
        self._record(entries.LIDAR, cloud.stamp_ns, lambda: self._sensors.cloud(cloud))

    def views(self, views: Views) -> None:
        self._record("/camera", views.stamp_ns, lambda: self._sensors.views(views))

    def grid(self, grid: Grid) -> None:
        self._record(entries.TERRAIN, grid.stamp_ns, lambda: self._sensors.grid(grid))

    def evidence(self, stamp_ns: int, subject: str, parts: Sequence[str | bytes]) -> None:
        """The texts and JPEG pictures that the planner was shown, with a call's result or a review."""
        self._record(entries.EVIDENCE, stamp_ns, lambda: self._sensors.evidence(stamp_ns, subject, parts))

    def drawing(self, stamp_ns: int, jpeg: bytes) -> None:
        self._record(entries.PROGRAM_PICTURE, stamp_ns, lambda: self._sensors.drawing(stamp_ns, jpeg))

    def postscript(self, mission_id: str, topic: str, document: Document) -> None:
        """Add an event to a mission that has ended. It gets the time of its end, so that the timeline stays whole."""
        tape = _Tape(mission_path(self._folder, mission_id), self._now_ns)
        try:
            tape.file = McapFile(tape.path, self._provenance, self._wall_offset_ns)
        except OSError as error:
            return self._complain(error)
        if tape.file.size:  # Otherwise retention has removed it.
            self._queue(tape, [json_entry(f"/{topic}", tape.file.last_log_time_ns - self._wall_offset_ns, document)])
            self._finish(tape)

    def dropped(self, topic: str, count: int, stamp_ns: int) -> None:
        """Note messages that never reached the recorder."""
        topic = f"/{topic.removeprefix('/')}"
        self.losses[topic] += count
        self.event(entries.DROPPED, stamp_ns, {"topic": topic, "count": count})

    def open_mission(self, mission_id: str, stamp_ns: int) -> Path:
        """Begin the mission's file, or carry on with it if it exists."""
        path = mission_path(self._folder, mission_id)
        if not self._mission or self._mission.path != path:
            self.close_mission(stamp_ns)
            self._last_stop = None
            self._mission = _Tape(path, stamp_ns)
            lead_in = self._backlog.replayable_from(stamp_ns - _LEAD_IN_NS)
            own = (one for one in lead_in if one.stamp_ns >= stamp_ns or one.topic not in entries.OF_ONE_MISSION)
            self._queue(self._mission, own)
            self._note_mission("opened", path, stamp_ns)
            self._write(self._mission)
        return path

    def close_mission(self, stamp_ns: int) -> None:
        if self._mission:
            self._note_mission("closed", self._mission.path, stamp_ns)
            self._finish(self._mission)
            self._mission, self._flush_due_ns = None, 0

    def stopped(self, stamp_ns: int, latched: bool) -> None:
        self.event(entries.STOP, stamp_ns, {"latched": latched})
        if self._mission:
            self._mission.mark_due |= latched
            self._write(self._mission)
        else:
            self._save_backlog(stamp_ns, latched)
        self._flush_due_ns = 0

    def keep_recent(self, stamp_ns: int) -> None:
        """The robot has moved, though there may be no mission whose file would show it."""
        if not self._mission:
            self._save_backlog(stamp_ns, latched=False)

    def flush(self, now_ns: int) -> bool:
        """Whether it was time to, so that nothing waits to be written now."""
        self._now_ns = max(self._now_ns, now_ns)
        if now_ns < self._flush_due_ns:
            return False
        self._flush_due_ns = now_ns + FLUSH_PERIOD_NS
        for tape in self._open_tapes():
            self._write(tape)
        if self._events and now_ns - self._events.opened_ns > _EVENTS_FILE_NS:
            self._finish(self._events)
            self._events = None
        with suppress(OSError):  # Others fill the disk too. With nothing to write, failing here loses nothing.
            self._make_room(0)
        return True

    def close(self) -> None:
        for tape in self._open_tapes():
            self._finish(tape)
        self._mission = self._events = None

    def _save_backlog(self, stamp_ns: int, latched: bool) -> None:
        """Stops that follow each other closely share a file, so that a flapping fault writes nothing twice."""
        news = None
        if self._last_stop:
            tape, saved = self._last_stop
            if stamp_ns - tape.opened_ns < _STOP_FILE_NS and tape.path.exists():
                news = self._backlog.added_after(saved)
        if news is None:
            tape = _Tape(self._new_path("stop", stamp_ns), stamp_ns)
            news = self._backlog.replayable_from(stamp_ns - BEFORE_STOP_NS)
        tape.mark_due |= latched
        self._queue(tape, news)
        self._finish(tape)
        self._last_stop = None if tape.lost else (tape, self._backlog.added)

    def _note_mission(self, change: str, path: Path, stamp_ns: int) -> None:
        self._record_json(entries.RECORDING, stamp_ns, {change: path.stem})

    def _record_json(self, topic: str, stamp_ns: int, document: Document) -> list[Entry]:
        return self._record(topic, stamp_ns, lambda: [json_entry(topic, stamp_ns, document)])

    def _record(self, topic: str, stamp_ns: int, encode: Callable[[], list[Entry]]) -> list[Entry]:
        self._now_ns = max(self._now_ns, stamp_ns)
        try:
            encoded = encode()
            if any(len(entry.data) > MAX_MESSAGE_BYTES for entry in encoded):
                raise ValueError(f"It is over {MAX_MESSAGE_BYTES} bytes.")
        except (ValueError, TypeError) as error:
            if not self.losses[topic]:
                log.warning("A message on %s cannot be recorded: %s", topic, error)
            self.dropped(topic, 1, stamp_ns)
            return []
        for entry in encoded:
            self._backlog.add(entry)
        if self._mission:
            self._queue(self._mission, encoded)
        return encoded

    def _queue(self, tape: _Tape, encoded: Iterable[Entry]) -> None:
        for entry in encoded:
            tape.waiting.append(entry)
            tape.waiting_bytes += len(entry.data)
            if tape.waiting_bytes > BATCH_BYTES:
                self._write(tape)

    def _write(self, tape: _Tape) -> None:
        batch, tape.waiting, tape.waiting_bytes = tape.waiting, [], 0
        if not batch:
            return
        admissions = [
            json_entry(entries.DROPPED, self._now_ns, {"topic": topic, "count": count})
            for topic, count in tape.lost.items()
        ]
        try:
            if not tape.file or not tape.path.exists():  # The operator may have moved it away.
                tape.file = McapFile(tape.path, self._provenance, self._wall_offset_ns)
            packed = tape.file.pack(batch + admissions)
            self._make_room(len(packed) + tape.file.summary_bytes, tape)
            tape.file.append(packed)
        except OSError as error:
            self._complain(error)
            self._lose(tape, batch)
            return
        self._retention.wrote(len(packed))
        self.problem = None
        tape.lost.clear()
        self._mark(tape)

    def _lose(self, tape: _Tape, batch: list[Entry]) -> None:
        if tape is self._mission and not (tape.file and tape.file.size):
            # Whenever the file does begin, it must begin with what a replay needs.
            tape.waiting = [e for e in self._backlog.replayable_from(self._now_ns) if e.topic in _REPLAY_TOPICS]
        kept = set(map(id, tape.waiting))
        lost = Counter(entry.topic for entry in batch if id(entry) not in kept)
        tape.lost.update(lost)
        self.losses.update(lost)

    def _mark(self, tape: _Tape) -> None:
        try:
            if tape.mark_due:
                latch_mark(tape.path).touch()
                tape.mark_due = False
        except OSError as error:
            self._complain(error)

    def _finish(self, tape: _Tape) -> None:
        self._write(tape)
        if tape.file and tape.file.size:
            self._mark(tape)
            try:
                tape.file.finish()
                self._retention.wrote(tape.file.summary_bytes)
            except OSError as error:
                self._complain(error)

    def _make_room(self, size: int, *writing: _Tape) -> None:
        self._retention.make_room(size, [tape.path for tape in (*self._open_tapes(), *writing)], self._now_ns)

    def _open_tapes(self) -> list[_Tape]:
        return [tape for tape in (self._mission, self._events) if tape]

    def _new_path(self, kind: Kind, stamp_ns: int) -> Path:
        return new_path(self._folder, kind, stamp_ns + self._wall_offset_ns)

    def _complain(self, error: OSError) -> None:
        if not self.problem:
            log.warning("Messages are being dropped from the recording in %s: %s", self._folder, error.strerror)
        self.problem = error.strerror or str(error)
