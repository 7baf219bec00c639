"""The operator API: JSON over HTTP. An error is {error, robot, remedy}: 400 for bad input, 409 for a refusal."""

import asyncio
import contextlib
import json
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Annotated, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from appliance.console.desk import Desk
from appliance.errors import InputError, NavdError
from appliance.field.calibration.stored import Calibration
from appliance.mission.instructions import means_stop
from appliance.safety.authority import Stamp
from appliance.safety.limits import Profile
from appliance.terrain.patches import Patch
from appliance.topics.messages import Document

MAX_BODY_BYTES = 64 * 1024

Int63 = Annotated[int, Field(ge=0, lt=2**63)]
Endpoint = Callable[[Request], Awaitable[Response]]


class Stamped(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    stamp: tuple[Int63, Int63] | None  # As `status` gave it.

    @property
    def echo(self) -> Stamp:
        return Stamp(*self.stamp or (0, 0))


class NewMission(Stamped):
    instruction: str
    wait: bool = False
    shadow: bool = False


class Vouch(Stamped):
    patch: Patch


class NewLimits(BaseModel):
    model_config = ConfigDict(extra="forbid")

    profile: Profile


class CloudsWanted(BaseModel):
    model_config = ConfigDict(extra="forbid")

    seconds: float = Field(gt=0, le=5)


Body = TypeVar("Body", bound=BaseModel)


class Attendance(Response):
    """Streams a mission's progress as lines of JSON, and cancels the mission if the client goes away first."""

    def __init__(self, desk: Desk, mission_id: str) -> None:
        super().__init__(media_type="application/x-ndjson")
        del self.headers["content-length"]
        self._desk = desk
        self._mission_id = mission_id

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        departure = asyncio.create_task(_departure(receive))
        try:
            await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
            async for document in self._desk.follow(self._mission_id):
                if departure.done() and "outcome" not in document:
                    with contextlib.suppress(NavdError):  # It may have ended meanwhile.
                        await self._desk.cancel("The command that was waiting for it ended.", self._mission_id)
                    return
                line = json.dumps(document).encode() + b"\n"
                await send({"type": "http.response.body", "body": line, "more_body": True})
            await send({"type": "http.response.body"})
        finally:
            departure.cancel()


def build_api(desk: Desk) -> Starlette:
    async def status(_: Request) -> Response:
        return JSONResponse(desk.board.document())

    async def checks(_: Request) -> Response:
        return JSONResponse({"checks": [check._asdict() for check in desk.preflight.checks()]})

    async def limits(_: Request) -> Response:
        return JSONResponse(desk.governor.document())

    async def terrain(_: Request) -> Response:
        return JSONResponse(desk.viewfinder.terrain())

    async def limit(request: Request) -> Response:
        return JSONResponse(await desk.limit((await _read(request, NewLimits)).profile))

    async def calibration(_: Request) -> Response:
        return JSONResponse(desk.calibrator.document())

    async def calibrate(request: Request) -> Response:
        return JSONResponse(await desk.calibrate(await _read(request, Calibration)))

    async def clouds(request: Request) -> Response:
        return JSONResponse(await desk.calibrator.clouds((await _read(request, CloudsWanted)).seconds))

    async def start_mission(request: Request) -> Response:
        new = await _read(request, NewMission)
        if means_stop(new.instruction):
            return JSONResponse(await desk.stop())
        mission = await desk.start_mission(new.instruction, new.echo, new.shadow)
        return Attendance(desk, mission["id"]) if new.wait else JSONResponse(mission)

    async def vouch(request: Request) -> Response:
        word = await _read(request, Vouch)
        return JSONResponse(await desk.vouching.accept(word.patch, word.echo))

    async def cancel(request: Request) -> Response:
        return JSONResponse(await desk.cancel("The operator cancelled it.", request.path_params.get("id")))

    async def attend(request: Request) -> Response:
        return Attendance(desk, request.path_params["id"])

    def plain(act: Callable[[], Awaitable[Document]]) -> Endpoint:
        async def endpoint(_: Request) -> Response:
            return JSONResponse(await act())

        return endpoint

    def stamped(act: Callable[[Stamp], Awaitable[Document]]) -> Endpoint:
        async def endpoint(request: Request) -> Response:
            return JSONResponse(await act((await _read(request, Stamped)).echo))

        return endpoint

    actions = {
        "stop": plain(desk.stop),
        "disarm": plain(desk.disarm),
        "cancel": cancel,
        "clear": stamped(desk.clear),
        "arm": stamped(desk.arm),
        "resume": stamped(desk.resume),
        "views": plain(desk.viewfinder.document),
        "stand": stamped(partial(desk.assume, "stand")),
        "sit": stamped(partial(desk.assume, "sit")),
        "patch": plain(desk.vouching.offer),
        "vouch": vouch,
        "limits": limit,
        "calibration": calibrate,
        "clouds": clouds,
        "ticks": plain(desk.calibrator.ticks),
        "missions": start_mission,
        "missions/{id}/cancel": cancel,
        "missions/{id}/attend": attend,
    }
    routes = [Route(f"/v1/{path}", endpoint, methods=["POST"]) for path, endpoint in actions.items()]
    routes += [
        Route(f"/v1/{endpoint.__name__}", endpoint) for endpoint in (status, calibration, checks, terrain, limits)
    ]
    return Starlette(routes=routes, exception_handlers={NavdError: _explain})


async def _read(request: Request, model: type[Body]) -> Body:
    body = b""
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            raise InputError(f"The request is over {MAX_BODY_BYTES:,} bytes.")
    try:
        return model.model_validate_json(body)
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(f"Bad request: {'.'.join(map(str, problem['loc'])) or 'body'}: {problem['msg']}.") from None


async def _departure(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass


def _explain(_: Request, error: Exception) -> Response:
    assert isinstance(error, NavdError)
    return JSONResponse(error.document(), 400 if isinstance(error, InputError) else 409)
