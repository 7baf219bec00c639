"""How an endpoint is declared. Nothing can be routed without a role, and the door is asked before the handler."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from dataclasses import dataclass
from typing import Any, Generic, Literal, NamedTuple, TypeVar

from pydantic import BaseModel, ValidationError
from starlette.requests import HTTPConnection, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Route, WebSocketRoute
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocket, WebSocketState

from appliance.console.desk import Desk
from appliance.console.doors import Door, Forbidden
from appliance.console.flaws import flaw_of
from appliance.console.roles import CALLER, Caller, Role
from appliance.errors import InputError

MAX_BODY_BYTES = 64 * 1024
RECHECK_S = 0.1  # How long a stream or a WebSocket may outlast its token.
SUBPROTOCOL = "navd.v1"
CLOSED_UNAUTHORIZED = 4401

Body = TypeVar("Body", covariant=True)


@dataclass(frozen=True)
class Call(Generic[Body]):
    desk: Desk
    caller: Caller
    request: Request
    body: Body

    def path(self, part: str) -> str:
        """What stands for `{part}` in the endpoint's path."""
        return str(self.request.path_params[part])


Handler = Callable[[Call[Any]], Awaitable[Mapping[str, object] | Response]]


class Endpoint(NamedTuple):
    method: Literal["GET", "POST"]
    path: str
    role: Role
    handler: Handler
    summary: str
    answer: Any = None  # Its type in `answers`; for a stream, that of each line.
    body: type[BaseModel] | None = None
    query: type[BaseModel] | None = None  # Read in place of a body.
    media: str = "application/json"
    or_lines: Any = None  # The type of each line, if a request may ask for a stream instead.
    most_bytes: int = MAX_BODY_BYTES

    def route(self, desk: Desk, door: Door) -> BaseRoute:
        async def serve(request: Request) -> ASGIApp:
            CALLER.set(caller := door.admit(request, self.role))
            body = await self._read(request)
            door.admit(request, self.role)  # The token may have been revoked while a slow body came.
            answer = await self.handler(Call(desk, caller, request, body))
            response = answer if isinstance(answer, Response) else JSONResponse(answer)
            response.headers.setdefault("cache-control", "no-store")
            response.headers.setdefault("x-content-type-options", "nosniff")

            async def respond(scope: Scope, receive: Receive, send: Send) -> None:
                async def receive_while_admitted() -> Message:
                    """To a stream, a revoked token is a client that has hung up."""
                    receiving = asyncio.ensure_future(receive())
                    is_in = await _while_admitted(receiving, door, request, self.role)
                    return receiving.result() if is_in else {"type": "http.disconnect"}

                await response(scope, receive_while_admitted, send)

            return respond

        return Route(self.path, serve, methods=[self.method])

    async def _read(self, request: Request) -> BaseModel | None:
        try:
            if self.query:
                return self.query.model_validate(dict(request.query_params))
            return self.body.model_validate_json(await content_of(request, self.most_bytes)) if self.body else None
        except ValidationError as error:
            raise InputError(f"Bad request: {flaw_of(error)}.") from None


class Socket(NamedTuple):
    """A WebSocket. Its handler gets it accepted, and is cancelled if the token is revoked."""

    path: str
    role: Role
    handler: Callable[[Desk, Caller, WebSocket], Coroutine[Any, Any, None]]

    def route(self, desk: Desk, door: Door) -> BaseRoute:
        async def serve(websocket: WebSocket) -> None:
            CALLER.set(caller := door.admit(websocket, self.role))
            await websocket.accept(SUBPROTOCOL if SUBPROTOCOL in websocket.scope["subprotocols"] else None)
            is_whole = await _while_admitted(self.handler(desk, caller, websocket), door, websocket, self.role)
            if not is_whole and websocket.application_state is websocket.client_state is WebSocketState.CONNECTED:
                await websocket.close(CLOSED_UNAUTHORIZED)

        return WebSocketRoute(self.path, serve)


async def content_of(request: Request, most_bytes: int) -> bytes:
    content = bytearray()
    async for chunk in request.stream():
        content += chunk
        if len(content) > most_bytes:
            raise InputError(f"The request is over {most_bytes:,} bytes.")
    return bytes(content)


async def _while_admitted(work: Awaitable[object], door: Door, connection: HTTPConnection, role: Role) -> bool:
    """Whether it ran to its end."""
    task = asyncio.ensure_future(work)
    try:
        while not (await asyncio.wait([task], timeout=RECHECK_S))[0]:
            door.admit(connection, role)
    except Forbidden:
        return False
    finally:
        task.cancel()
        await asyncio.wait([task])
    task.result()
    return True
