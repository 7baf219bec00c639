"""What is taken from a WebSocket's client."""

import asyncio
import time
from collections.abc import AsyncIterator

from starlette.websockets import WebSocket

MAX_MESSAGE_BYTES = 4096
MOST_MESSAGES_PER_S = 1000  # A page sends 25. Any more wait in the network, so that a flood holds up nobody else.
BURST_S = 0.1  # A backlog of this much of the allowance is taken at once, since a hand's input ages while it waits.


async def texts(websocket: WebSocket) -> AsyncIterator[str]:
    """Until the client leaves. A binary message counts as an empty text."""
    due = 0.0
    while (message := await websocket.receive())["type"] == "websocket.receive":
        yield message.get("text") or ""
        now = time.monotonic()
        if (due := max(due, now - BURST_S) + 1 / MOST_MESSAGES_PER_S) > now:
            await asyncio.sleep(due - now)
