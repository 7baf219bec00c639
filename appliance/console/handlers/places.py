"""The present site's places, taught routes and keep-out zones, and sending the robot to them."""

from functools import partial

from starlette.responses import Response

from appliance.console import bodies
from appliance.console.endpoints import Call
from appliance.console.handlers import missions
from appliance.errors import NavdError
from appliance.sites.marks import Place, Route, Zone
from appliance.topics.messages import Document, Errand


async def places(call: Call[object]) -> Document:
    """The stored places and those that a planner has proposed, and whether the robot knows where it is."""
    return await call.desk.registry.listing(Place)


async def picture(call: Call[None]) -> Response:
    """What the robot saw ahead when the place was named."""
    return Response(await call.desk.registry.picture(call.path("name")), media_type="image/jpeg")


async def add_place(call: Call[bodies.NewPlace]) -> Document:
    """Name where the robot stands, or a point of the map. The first place starts a site."""
    _require_same_map(call)
    await call.desk.registry.add_place(call.body.name, call.body.at, call.body.replace)
    return await places(call)


async def accept_place(call: Call[None]) -> Document:
    """Accept a place that a planner has proposed."""
    await call.desk.registry.accept(call.path("name"))
    return await places(call)


async def remove_place(call: Call[None]) -> Document:
    """Remove a place, or dismiss a proposal."""
    await call.desk.registry.remove(Place, call.path("name"))
    return await places(call)


async def go_to_place(call: Call[bodies.Departure]) -> Document | Response:
    """Start a mission that walks to a place. It needs no planner."""
    return await _send(call, Errand(place=call.path("name")))


async def go_to_point(call: Call[bodies.DepartureTo]) -> Document | Response:
    """Start a mission that walks to a point of the site's map. It needs no planner."""
    _require_same_map(call)
    return await _send(call, Errand(point=call.body.at))


async def routes(call: Call[object]) -> Document:
    """The taught routes, and the one that is being recorded."""
    return await call.desk.registry.listing(Route)


async def record_route(call: Call[bodies.NewMark]) -> Document:
    """Record where the robot walks from now on, whoever drives."""
    await call.desk.registry.begin_lesson(call.body.name, call.body.replace)
    return await routes(call)


async def finish_route(call: Call[None]) -> Document:
    """Store the route that is being recorded. If that is refused, the recording goes on."""
    await call.desk.registry.finish_lesson()
    return await routes(call)


async def discard_route(call: Call[None]) -> Document:
    """End the recording, and store nothing."""
    call.desk.registry.discard_lesson()
    return await routes(call)


async def remove_route(call: Call[None]) -> Document:
    """Remove a taught route."""
    await call.desk.registry.remove(Route, call.path("name"))
    return await routes(call)


async def run_route(call: Call[bodies.Departure]) -> Document | Response:
    """Start a mission that walks to the start of a route, and along it. It needs no planner."""
    return await _send(call, Errand(route=call.path("name")))


async def zones(call: Call[object]) -> Document:
    """The keep-out zones."""
    return await call.desk.registry.listing(Zone)


async def add_zone(call: Call[bodies.NewZone]) -> Document:
    """Add a keep-out zone. It holds at once, also for a mission under way."""
    _require_same_map(call)
    await call.desk.registry.add_zone(call.body.name, call.body.corners, call.body.replace)
    return await zones(call)


async def remove_zone(call: Call[None]) -> Document:
    """Remove a keep-out zone."""
    await call.desk.registry.remove(Zone, call.path("name"))
    return await zones(call)


async def _send(call: Call[bodies.Departure], errand: Errand) -> Document | Response:
    return await missions.launch(call, partial(call.desk.start_errand, errand=errand, stamp=call.body.echo))


def _require_same_map(call: Call[bodies.OnMap]) -> None:
    fix = call.desk.board.fix
    if call.body.map_frame not in (None, fix.atlas if fix and fix.sure else None):
        problem = "The robot is no longer sure to be on the map that this was chosen on."
        raise NavdError(problem, "Nothing was done.", "Look at the map, and choose again.")
