"""The application behind one door: the API's endpoints, the page's, and how an error is told."""

from functools import partial

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, HTTPConnection
from starlette.responses import JSONResponse, Response

from appliance.console import api, site
from appliance.console.archive import NotFound
from appliance.console.crowd import Crowded
from appliance.console.desk import Desk
from appliance.console.doors import Door, Forbidden, Unauthorized
from appliance.console.endpoints import Endpoint, Socket
from appliance.errors import InputError, NavdError
from appliance.sites.naming import NoSuchMark

ROUTES: tuple[Endpoint | Socket, ...] = (*api.ENDPOINTS, *site.ROUTES)

_STATUSES = (
    (Unauthorized, 401),
    (Forbidden, 403),
    (Crowded, 429),
    (NotFound, 404),
    (NoSuchMark, 404),
    (InputError, 400),
    (NavdError, 409),
)


def build_app(desk: Desk, door: Door) -> Starlette:
    routes = [each.route(desk, door) for each in ROUTES]
    handlers = dict.fromkeys((NavdError, HTTPException, ClientDisconnect, Exception), partial(_explain, desk))
    return Starlette(routes=routes, exception_handlers=handlers)


async def _explain(desk: Desk, _: HTTPConnection, error: Exception) -> Response:
    if isinstance(error, Forbidden | Crowded):
        desk.metrics.turned_away.inc()
    if isinstance(error, NavdError):
        status = next(status for kind, status in _STATUSES if isinstance(error, kind))
        return JSONResponse(error.document(), status, {"www-authenticate": "Bearer"} if status == 401 else None)
    if isinstance(error, HTTPException):
        problem = NavdError(f"{error.detail}.", remedy="GET /v1/openapi.json lists what this daemon offers.")
        return JSONResponse(problem.document(), error.status_code, error.headers)
    problem = NavdError("The console failed; see the daemon's log.", remedy="To stop the robot, run `navd stop`.")
    return JSONResponse(problem.document(), 500)
