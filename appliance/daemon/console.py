"""Serves the operator API on the daemon's Unix socket, and on its TCP port if it has one."""

import asyncio
import contextlib
import socket
import ssl
from collections.abc import Iterator

import uvicorn
from starlette.types import ASGIApp

from appliance.console.app import build_app
from appliance.console.crowd import Crowd
from appliance.console.desk import Desk
from appliance.console.doors import UnixDoor
from appliance.console.sockets import MAX_MESSAGE_BYTES
from appliance.daemon.child import Child

BEAT_S = 0.2


class Server(uvicorn.Server):
    def __init__(self, app: ASGIApp, listener: socket.socket, tls: ssl.SSLContext | None = None) -> None:
        settings = uvicorn.Config(
            app,
            log_config=None,
            log_level="error",  # Its warnings are about what strangers send.
            access_log=False,
            proxy_headers=False,
            server_header=False,
            lifespan="off",
            ws="websockets-sansio",
            ws_max_size=MAX_MESSAGE_BYTES,
            ws_per_message_deflate=False,
            ssl_context_factory=(lambda *_: tls) if tls else None,
            timeout_graceful_shutdown=1,
        )
        super().__init__(settings)
        self.listener = listener

    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        """They stay the child's, which ends both servers."""
        yield


def run(child: Child) -> None:
    unix, *tcp = child.api_descriptors
    crowd = Crowd(tcp[0]) if tcp else None
    desk = Desk(child.config, child.bus, child.journal, crowd)
    servers = [Server(build_app(desk, UnixDoor()), socket.socket(fileno=unix))]
    if crowd and (door := desk.tcp_door):
        servers.append(Server(build_app(desk, door), crowd, door.identity.context if door.identity else None))
    asyncio.run(_serve(servers, desk, child))


async def _serve(servers: list[Server], desk: Desk, child: Child) -> None:
    serving = asyncio.gather(*(server.serve([server.listener]) for server in servers))
    registering = asyncio.create_task(desk.registry.keep_up())
    while not serving.done():
        if registering.done():
            registering.result()  # A console that has stopped telling the gate of zones must restart.
        desk.metrics.step()
        desk.has_date_leapt()  # So that a leap is dated when it happens.
        if not child.beat():
            desk.closing.set()
            for server in servers:
                server.should_exit = True
        await asyncio.wait([serving], timeout=BEAT_S)
    serving.result()
