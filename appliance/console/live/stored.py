"""What the robot has stored: its site, and the requests for approval. An edition is made only after a change."""

import asyncio
import time
import zlib
from functools import lru_cache
from pathlib import Path

from appliance.config import Config
from appliance.console.live.topic import pack
from appliance.console.registry import Registry
from appliance.console.status import Board
from appliance.errors import NavdError
from appliance.programs.approvals import Approvals
from appliance.programs.workspace.store import Workspace
from appliance.sites.marks import Place, Route, Zone
from appliance.sites.store import Site, Store, readable_marks
from appliance.topics.messages import Document

SETTLED_NS = 2_000_000_000  # A second change so soon after a first may leave a folder's time as it was.


class Stored:
    def __init__(self, config: Config, board: Board, registry: Registry) -> None:
        self._board = board
        self._registry = registry
        self._store = Store(config.state_dir)
        self._approvals = Approvals(config.state_dir)
        self._workspace = Workspace.of(config.state_dir)
        self._requests: list[Document] = []
        self._told: dict[str, object] = {}

    async def site(self) -> bytes | None:
        """Its marks and, while the robot is sure of it, its ground, in the map frame. A damaged file is news too."""
        try:
            return await self._site()
        except NavdError as error:
            self._told.pop("site's sources", None)
            return pack({"trouble": str(error)}) if self._is_news("site", str(error)) else None

    async def approvals(self) -> bytes | None:
        """Newest first, and without their code."""
        if self._is_news("approvals' folder", _edition_of(self._approvals.folder)):
            self._requests = [
                {"digest": entry.request.proposal.digest, "kind": entry.request.proposal.kind, "state": entry.state}
                | entry.request.model_dump(include={"name", "mission_id", "asked_at"})
                for entry in await asyncio.to_thread(self._approvals.entries)
            ]
        head = {"approvals": self._requests, "has_workspace": self._workspace.folder.exists()}
        return pack(head) if self._is_news("approvals", head) else None

    async def _site(self) -> bytes | None:
        presence, fix = self._registry.presence(), self._board.fix
        abouts = {about.id: about for about in (await asyncio.to_thread(self._store.listing))[0]}
        sites = [site for site in presence.sites if site.id in abouts]
        sources = abouts, presence, fix and (fix.atlas, fix.revision)
        if sources == self._told.get("site's sources"):
            return None
        places, routes, zones = [await self._registry.listing(kind) for kind in (Place, Route, Zone)]
        head = {
            "name": places["site"],
            "places": places["places"],
            "routes": routes["routes"],
            "zones": zones["zones"],
            "landmarks": await asyncio.to_thread(_landmarks, sites) if presence.doubt else [],
        }
        parts = []
        if fix and not presence.doubt and [site.id for site in sites] == [fix.site]:
            ground, cells = await asyncio.to_thread(_ground, sites[0], abouts[fix.site].map_revision)
            head, parts = head | {"map_frame": fix.atlas, "ground": ground}, [cells]
        if (later := self._board.fix) and fix and later.atlas != fix.atlas:
            return None  # The parts may be of two sites.
        self._told["site's sources"] = sources
        return pack(head, parts) if self._is_news("site", (head, parts)) else None  # Most keyframes move no mark.

    def _is_news(self, topic: str, gist: object) -> bool:
        before, self._told[topic] = self._told.get(topic), gist
        return gist != before


def _edition_of(folder: Path) -> object:
    """It changes when a file in the folder is added, replaced or removed."""
    try:
        changed_ns = folder.stat().st_mtime_ns
    except OSError:
        return None
    return changed_ns if time.time_ns() - changed_ns > SETTLED_NS else object()


def _landmarks(sites: list[Site]) -> list[str]:
    """The places at which an operator can say that the robot stands, in any site that it may be in."""
    places = (place for marks in readable_marks(sites).values() for place in marks.places)
    return sorted({place.name for place in places if not place.proposed})


@lru_cache(1)
def _ground(site: Site, _map_revision: int) -> tuple[Document, bytes]:
    """The marks may move with any keyframe, and this changes only when the map is saved."""
    grid = site.occupancy()
    layout = {"origin": grid.origin, "resolution_m": grid.resolution_m, "shape": grid.cells.shape}
    return layout, zlib.compress(grid.cells.tobytes(), 1)
