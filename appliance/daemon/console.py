"""Serves the operator API on the daemon's Unix socket."""

import asyncio
import socket

import uvicorn

from appliance.console.api import build_api
from appliance.console.desk import Desk
from appliance.daemon.child import Child

BEAT_S = 0.2


def run(child: Child) -> None:
    api = build_api(Desk(child.config, child.bus, child.journal))
    settings = uvicorn.Config(api, log_config=None, log_level="warning", ws="none", timeout_graceful_shutdown=1)
    asyncio.run(_serve(uvicorn.Server(settings), child))


async def _serve(server: uvicorn.Server, child: Child) -> None:
    serving = asyncio.create_task(server.serve([socket.socket(fileno=child.api_descriptor)]))
    while not serving.done():
        if not child.beat():
            server.should_exit = True
        await asyncio.wait([serving], timeout=BEAT_S)
    serving.result()
