"""Missions by id: the open one and the last few from the mission process, and older ones from their stored results."""

import asyncio
import contextlib
import glob
import itertools
import json
from pathlib import Path

from appliance.console.status import Board
from appliance.errors import NavdError
from appliance.ipc.bus import Bus
from appliance.recording.names import mission_path
from appliance.topics import channels
from appliance.topics.messages import Document

RESULT_VERSION = 1


class NotFound(NavdError):
    """There is no such mission, or it has no such picture."""


class Archive:
    def __init__(self, folder: Path, board: Board, bus: Bus) -> None:
        self._folder = folder
        self._board = board
        self._transcripts = bus.reader(channels.TRANSCRIPT)

    def is_open(self, mission_id: str) -> bool:
        mission = self._board.mission.open
        return mission is not None and mission["id"] == mission_id

    def get(self, mission_id: str) -> Document | None:
        """Its progress while it is open, and afterwards its result."""
        return self._at_hand().get(mission_id) or self._stored(mission_id)

    def find(self, mission_id: str) -> Document:
        if (mission := self.get(mission_id)) is None:
            raise NotFound(f"There is no result of a mission {mission_id}.", remedy="See `navd missions list`.")
        return mission

    async def with_transcript(self, mission_id: str) -> Document:
        mission, live = self.find(mission_id), self._transcripts.latest()
        if live and live.mission_id == mission_id:
            return mission | {"transcript": live.lines}
        return mission | {"transcript": (await asyncio.to_thread(self._read, mission_id)).get("transcript", [])}

    async def newest(self, limit: int, before: str | None) -> list[Document]:
        at_hand = self._at_hand()

        def gather() -> list[Document]:
            ids = sorted({*at_hand, *self._stored_ids()})
            earlier = (each for each in reversed(ids) if before is None or each < before)
            missions = (at_hand.get(each) or self._stored(each) for each in earlier)
            return list(itertools.islice(filter(None, missions), limit))

        return await asyncio.to_thread(gather)

    async def picture(self, mission_id: str, suffix: str) -> bytes:
        try:
            return await asyncio.to_thread(self._path(mission_id, suffix).read_bytes)
        except OSError:
            raise NotFound(f"Mission {mission_id} has no such picture.") from None

    def _at_hand(self) -> dict[str, Document]:
        """These are here even if the disk is full."""
        status = self._board.mission
        return {mission["id"]: mission for mission in (*status.results, status.open) if mission}

    def _stored_ids(self) -> list[str]:
        """Bare names, since making a `Path` of each of a year's files would take longer than all the rest."""
        names = glob.glob("????????-??????-????.json", root_dir=self._folder)  # noqa: PTH207
        return [name.removesuffix(".json") for name in names]

    def _stored(self, mission_id: str) -> Document | None:
        stored = self._read(mission_id)
        return {key: value for key, value in stored.items() if key not in ("version", "transcript")} or None

    def _read(self, mission_id: str) -> Document:
        """Empty if it is gone, damaged or of another version."""
        with contextlib.suppress(OSError, ValueError):
            stored = json.loads(self._path(mission_id, ".json").read_bytes())
            if isinstance(stored, dict) and (stored.get("version"), stored.get("id")) == (RESULT_VERSION, mission_id):
                return stored
        return {}

    def _path(self, mission_id: str, suffix: str) -> Path:
        """Only a well-formed id becomes part of a path."""
        try:
            return mission_path(self._folder, mission_id).with_suffix(suffix)
        except ValueError:
            raise FileNotFoundError from None
