"""The daemon's views and terrain, for an operator's command."""

import asyncio
import base64
import time

from appliance.ipc import codec
from appliance.ipc.bus import Bus
from appliance.topics import channels
from appliance.topics.messages import Document

PATIENCE_S = 5.0
POLL_S = 0.05


class Viewfinder:
    def __init__(self, bus: Bus) -> None:
        self._views = bus.reader(channels.VIEWS)
        self._troubles = bus.reader(channels.CAMERAS)
        self._grids = bus.reader(channels.GRIDS)

    def terrain(self) -> Document:
        grid = self._grids.latest()
        return {"grid": base64.b64encode(grid.to_bytes()).decode() if grid else None}

    async def document(self) -> Document:
        """Views exposed after this call, exactly as the VLA would get them, or None if none came."""
        asked_ns, encoded = time.monotonic_ns(), None
        while encoded is None and time.monotonic_ns() - asked_ns < PATIENCE_S * 1e9:
            await asyncio.sleep(POLL_S)
            if (views := self._views.latest()) and views.stamp_ns >= asked_ns:
                encoded = base64.b64encode(codec.VIEWS.encode(views)).decode()
        return {"views": encoded, "troubles": self._troubles.latest() or {}}
