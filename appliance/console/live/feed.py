"""The topics, and how a viewer is served one. Each has its own socket, so that no picture delays the state."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor

from starlette.websockets import WebSocket, WebSocketDisconnect

from appliance.config import Config
from appliance.console.governor import Governor
from appliance.console.live.pictures import Pictures
from appliance.console.live.readings import Readings
from appliance.console.live.stored import Stored
from appliance.console.live.topic import Topic
from appliance.console.registry import Registry
from appliance.console.sockets import texts
from appliance.console.status import Board
from appliance.ipc.bus import Bus

PERIODS_S = {"state": 0.1, "transcript": 0.2, "views": 0.1, "map": 0.4, "site": 0.5, "approvals": 0.5}


class Feed:
    def __init__(self, config: Config, bus: Bus, board: Board, governor: Governor, registry: Registry) -> None:
        readings = Readings(bus, board, governor, registry)
        stored = Stored(config, board, registry)
        pictures = Pictures(bus, config.geofence.outline if config.geofence else ())
        self._painter = ThreadPoolExecutor(1)  # Its own, so that no request waits behind a picture.
        makers = {
            "state": readings.state,
            "transcript": readings.transcript,
            "views": self._painted(pictures.views),
            "map": self._painted(pictures.map),
            "site": stored.site,
            "approvals": stored.approvals,
        }
        self._topics = {name: Topic(makers[name], period_s) for name, period_s in PERIODS_S.items()}

    async def serve(self, name: str, websocket: WebSocket) -> None:
        """Any message from the viewer asks for the next edition."""
        asked = asyncio.Event()
        async with asyncio.TaskGroup() as tasks:
            answering = tasks.create_task(_answer(self._topics[name], asked, websocket))
            async for _ in texts(websocket):
                asked.set()
            answering.cancel()

    def _painted(self, make: Callable[[], bytes | None]) -> Callable[[], Awaitable[bytes | None]]:
        return lambda: asyncio.wrap_future(self._painter.submit(make))


async def _answer(topic: Topic, asked: asyncio.Event, websocket: WebSocket) -> None:
    number = 0
    with contextlib.suppress(WebSocketDisconnect):
        while await asked.wait():
            number, message = await topic.after(number)
            asked.clear()
            await websocket.send_bytes(message)
