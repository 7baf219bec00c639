"""What happens in the daemon, for a script to follow. Each follower reads the rings itself, and holds nobody up."""

import asyncio
import copy
import time
from collections.abc import AsyncIterator, Collection

from appliance.console.status import Board
from appliance.ipc.answers import Event
from appliance.ipc.bus import Bus
from appliance.topics import channels
from appliance.topics.messages import Document

POLL_S = 0.05
HEARTBEAT_S = 2.0


class Events:
    def __init__(self, board: Board, bus: Bus) -> None:
        self._board = board
        # Opening a ring takes a descriptor, and a copy of its reader takes none.
        self._readers = [bus.reader(channel) for channel in channels.EVENTS.values()]

    async def watch(self, topics: Collection[str]) -> AsyncIterator[Event]:
        """With no `topics`, all of them. `heartbeat` and `dropped` always come, so silence means a lost daemon."""
        readers = [copy.copy(reader).skip_backlog() for reader in self._readers]
        told: object = None
        told_at = float("-inf")
        while True:
            happened = [event for reader in readers for event in reader.drain()]
            happened.sort(key=lambda event: event.stamp_ns)
            events = [_event(event.topic, event.document, event.stamp_ns) for event in happened]
            if (gist := _gist(self._board)) != told:
                told = gist
                events.append(_event("status", self._board.document()))
            events = [event for event in events if not topics or event["topic"] in topics]
            if dropped := sum(reader.dropped for reader in readers):
                events.insert(0, _event("dropped", {"count": dropped}))
                for reader in readers:
                    reader.dropped = 0
            if not events and time.monotonic() - told_at >= HEARTBEAT_S:
                events.append(_event("heartbeat", {}))
            for event in events:
                yield event
                told_at = time.monotonic()
            await asyncio.sleep(POLL_S)


def _gist(board: Board) -> object:
    """What of the status is worth an event when it changes."""
    report, mission = board.report, board.mission
    control = report and (report.advisories, report.grant and report.grant.holder)
    return board.state(), board.faults(), control, mission.open and mission.open["id"], bool(mission.link_trouble)


def _event(topic: str, data: Document, stamp_ns: int | None = None) -> Event:
    age_s = (time.monotonic_ns() - stamp_ns) / 1e9 if stamp_ns else 0.0
    return {"topic": topic, "time_s": round(time.time() - age_s, 3), "data": data}
