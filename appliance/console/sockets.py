"""What is taken from a WebSocket's client."""

import asyncio
from collections.abc import AsyncIterator

from starlette.websockets import WebSocket

MAX_MESSAGE_BYTES = 4096
MOST_MESSAGES_PER_S = 1000  # A page sends 25. Any more wait in the network, so that a flood holds up nobody else.


async def texts(websocket: WebSocket) -> AsyncIterator[str]:
    """Until the client leaves. A binary message counts as an empty text."""
    while (message := await websocket.receive())["type"] == "websocket.receive":
        yield message.get("text") or ""
        await asyncio.sleep(1 / MOST_MESSAGES_PER_S)
