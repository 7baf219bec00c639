"""Copies every channel into MCAP. When it falls behind, messages are dropped and counted; nobody waits for it."""

import contextlib
import json
import time
from collections.abc import Callable, Iterable
from functools import partial
from importlib.metadata import version
from typing import Any

from appliance.control import teleop
from appliance.control.orders import Report
from appliance.daemon.child import Child
from appliance.ipc.bus import Reader
from appliance.recording.recorder import Recorder
from appliance.safety.faults import FAULTS, Kind, describe
from appliance.safety.latch import Mode
from appliance.sites.tracking import feed
from appliance.topics import channels
from appliance.topics.messages import Bookmark, Event, Snapshot, TickRecord
from engines.manifest import read_manifest

PERIOD_S = 0.05
LINGERING_S = 2.0
TELEOP_SAVED_WITHIN_NS = 5_000_000_000


class RecorderLoop:
    def __init__(self, child: Child, recorder: Recorder) -> None:
        bus = child.bus
        self._recorder = recorder
        self._missions = bus.reader(channels.MISSION)
        self._recorded = bus.writer(channels.RECORDED)
        self._ticks = bus.reader(channels.TICKS)
        self._snapshots = bus.reader(channels.SNAPSHOTS)
        self._grids = bus.reader(channels.GRIDS)
        self._sensors: list[tuple[Any, Callable[[Any], None]]] = [
            (bus.reader(channels.BODY), recorder.body),
            (bus.reader(channels.CONDITION), recorder.condition),
            (bus.reader(channels.CLOUDS), recorder.cloud),
            (bus.reader(feed.FIX), lambda fix: recorder.location(fix.stamp_ns, fix.origin, fix.pose)),
            (bus.reader(channels.VIEWS), recorder.views),
            (bus.reader(channels.EVIDENCE), lambda shown: recorder.evidence(*shown)),
            (bus.reader(channels.DRAWINGS), lambda drawn: recorder.drawing(*drawn)),
            *((bus.reader(channel), self._event) for channel in channels.EVENTS.values()),
        ]
        self._readers: list[Reader[Any]] = [self._ticks, self._snapshots, self._grids]
        self._readers += [reader for reader, _ in self._sensors]
        self._report: Report | None = None
        self._unfiled: dict[str, int] = {}  # Missions that have no file yet, and when each began.
        self._unsaved_ns: int | None = None  # Since when driving by hand has waited to be saved.

        # What a killed recorder had not written is still in the rings, as is what has come since.
        self._open_id, positions = bus.reader(channels.BOOKMARK).latest() or Bookmark(None, {})
        for reader in self._readers:
            reader.resume(positions[reader.name]) if positions else reader.skip_backlog()
        self._bookmarks = bus.writer(channels.BOOKMARK)
        self._bookmarks.send(Bookmark(self._open_id, {}))  # A message that crashes us is not read a third time.
        if self._open_id:
            recorder.open_mission(self._open_id, time.monotonic_ns())

    @property
    def is_commanding(self) -> bool:
        return self._report is not None and self._report.commanding

    def step(self) -> None:
        # Looking at the mission on both sides of the reading puts all of its messages in its file.
        has_ended = self._mission_id() != self._open_id
        ticks, snapshots, grids = self._ticks.drain(), self._snapshots.drain(), self._grids.drain()
        sensed = [(message, write) for reader, write in self._sensors for message in reader.drain()]
        self._note_beginnings(message for message, _ in sensed)
        if self._open_id is None and (mission_id := next(iter(self._unfiled), None) or self._mission_id()):
            self._open(mission_id)
            has_ended = False

        # Replay needs a tick's grid before it, and a snapshot after the tick that it follows.
        gate: list[tuple[int, int, Callable[[], None]]] = [
            *((grid.stamp_ns, 0, partial(self._recorder.grid, grid)) for grid in grids),
            *((tick.inputs.now_ns, 1, partial(self._tick, tick)) for tick in ticks),
            *((snapshot.stamp_ns, 2, partial(self._snapshot, snapshot)) for snapshot in snapshots),
        ]
        for *_, write_next in sorted(gate, key=lambda entry: entry[:2]):
            write_next()
        for next_id, began_ns in list(self._unfiled.items()):  # What the next mission has done is for its own file.
            _write(each for each in sensed if each[0].stamp_ns < began_ns)
            sensed, has_ended = [each for each in sensed if each[0].stamp_ns >= began_ns], False
            self._close()
            self._open(next_id)
        _write(sensed)

        now_ns = time.monotonic_ns()
        for reader in self._readers:
            if reader.dropped:
                self._recorder.dropped(reader.name, reader.dropped, now_ns)
                reader.dropped = 0
        if has_ended:
            self._close()
        if self._recorder.flush(now_ns):
            self._bookmarks.send(Bookmark(self._open_id, {reader.name: reader.position for reader in self._readers}))

    def _open(self, mission_id: str) -> None:
        self._open_id = mission_id
        self._recorder.open_mission(mission_id, self._unfiled.pop(mission_id, time.monotonic_ns()))

    def _close(self) -> None:
        if self._open_id:
            self._recorder.close_mission(time.monotonic_ns())
            self._recorded.send(self._open_id)
            self._open_id = None

    def _note_beginnings(self, messages: Iterable[object]) -> None:
        """A short mission can begin and end while we wait for the disk. Its file is then made from the backlog."""
        for message in messages:
            if isinstance(message, Event) and message.topic == "mission":
                mission_id = message.document.get("mission_id")
                if mission_id and mission_id != self._open_id:
                    self._unfiled.setdefault(mission_id, message.stamp_ns)

    def _mission_id(self) -> str | None:
        status = self._missions.latest()
        return status.open["id"] if status and status.open else None

    def _event(self, event: Event) -> None:
        if event.topic == "feedback" and event.document["mission_id"] != self._open_id:
            self._recorder.postscript(event.document["mission_id"], event.topic, event.document)
        else:
            self._recorder.event(event.topic, event.stamp_ns, event.document)

    def _snapshot(self, snapshot: Snapshot) -> None:
        self._recorder.gate_state(snapshot.stamp_ns, json.loads(snapshot.json))

    def _tick(self, tick: TickRecord) -> None:
        now_ns, report = tick.inputs.now_ns, tick.outputs.report
        before, self._report = self._report or report, report
        self._recorder.tick(now_ns, named(tick))
        self._keep_teleop(report)
        if report.mode is not before.mode:
            self._recorder.event("mode", now_ns, {"mode": report.mode})
        for code in report.advisories:
            if code not in before.advisories:
                self._recorder.event("fault", now_ns, describe(code))
        for code in report.faults:
            if code not in before.faults:
                self._recorder.event("fault", now_ns, describe(code))
                latched = FAULTS[code].kind is Kind.LATCHED
                if latched or (before.mode in (Mode.ARMED, Mode.RUNNING) and not before.faults):
                    self._recorder.stopped(now_ns, latched)

    def _keep_teleop(self, report: Report) -> None:
        if self._unsaved_ns is None:
            self._unsaved_ns = report.stamp.ns if report.grant and report.grant.holder == teleop.HOLDER else None
        elif report.stamp.ns - self._unsaved_ns >= TELEOP_SAVED_WITHIN_NS:
            self._recorder.keep_recent(report.stamp.ns)
            self._unsaved_ns = None


def _write(sensed: Iterable[tuple[Any, Callable[[Any], None]]]) -> None:
    for message, write in sensed:
        write(message)


def named(value: Any) -> Any:
    """Named tuples as objects, so that a viewer can plot `outputs.report.sent.vx`."""
    if not isinstance(value, tuple):
        return value
    items = [named(item) if isinstance(item, tuple) else item for item in value]
    return dict(zip(value._fields, items, strict=True)) if hasattr(value, "_fields") else items


def run(child: Child) -> None:
    config = child.config
    provenance = {
        "navd": version("navd"),
        "robot": config.robot.model,
        "bridge": config.robot.bridge,
        "config_sha256": config.digest(),
        "engine_sha256": read_manifest(config.policy.engine).digest if config.policy.engine else "",
        "policy_sampling": config.policy.sampling if config.policy.engine else "",
    }
    recorder = Recorder(config.recordings, config.recording, provenance, time.time_ns() - time.monotonic_ns())
    with contextlib.closing(recorder):
        loop = RecorderLoop(child, recorder)
        while child.beat():
            loop.step()
            time.sleep(PERIOD_S)
        leave_at = time.monotonic() + LINGERING_S
        while child.is_orphaned() and loop.is_commanding and time.monotonic() < leave_at:
            loop.step()  # Nobody is left to dismiss it last, and the stop that follows belongs in the recording.
            time.sleep(PERIOD_S)
        loop.step()
