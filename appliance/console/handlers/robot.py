"""The robot's state, and the operator's acts on it."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from starlette.responses import Response

from appliance.console import bodies, metrics
from appliance.console.endpoints import Call
from appliance.console.roles import Role
from appliance.console.streams import Lines
from appliance.errors import NavdError
from appliance.field.calibration.stored import Calibration
from appliance.ipc.answers import Spoken
from appliance.safety.authority import Stamp
from appliance.topics.messages import Document


async def stop(call: Call[Any]) -> Document:
    """Stop the robot and latch. With no valid token it works too, and tells nothing more."""
    status = await call.desk.stop()
    return status if call.caller.role >= Role.VIEWER else {"state": "latched"}


async def status(call: Call[None]) -> Document:
    """The state, the faults, who is driving, and a stamp to echo."""
    return call.desk.board.document()


async def events(call: Call[bodies.Topics]) -> Response:
    """What happens from now on, starting with the status."""
    return Lines(call.desk.events.watch(call.body.wanted), call.desk.closing)


async def scrape(call: Call[None]) -> Response:
    """Prometheus metrics."""
    return Response(call.desk.metrics.text(), media_type=metrics.MEDIA)


async def checks(call: Call[None]) -> Document:
    """The pre-flight checks."""
    sandbox = await call.desk.preflight.sandbox()
    return {"checks": [check._asdict() for check in (*await call.desk.preflight.checks(), sandbox)]}


async def limits(call: Call[None]) -> Document:
    """The speed profile and the limits in force."""
    return call.desk.governor.document()


async def terrain(call: Call[None]) -> Document:
    """The newest terrain grid."""
    return call.desk.viewfinder.terrain()


async def views(call: Call[None]) -> Document:
    """Views exposed after this request, as the VLA gets them."""
    return await call.desk.viewfinder.document()


async def calibration(call: Call[None]) -> Document:
    """The calibration in force."""
    return call.desk.calibrator.document()


async def disarm(call: Call[None]) -> Document:
    """Halt, pause the mission and forbid motion. Arms that were frozen in a gesture return slowly."""
    return await call.desk.disarm_and_lower_arms()


async def clear(call: Call[bodies.Act]) -> Document:
    """Clear a latch. The robot stays disarmed."""
    return await once(call, call.desk.clear)


async def arm(call: Call[bodies.Act]) -> Document:
    """Run the pre-flight checks and allow motion. The caller vouches for the floor right around the robot."""
    return await once(call, call.desk.arm)


async def stand(call: Call[bodies.Act]) -> Document:
    """Stand a disarmed robot up."""
    return await once(call, partial(call.desk.assume, "stand"))


async def sit(call: Call[bodies.Act]) -> Document:
    """Have a disarmed robot get down."""
    return await once(call, partial(call.desk.assume, "sit"))


async def say(call: Call[bodies.Utterance]) -> Spoken:
    """Have a G1 speak, in any state of the daemon. It answers once the robot has taken the text."""
    return await call.desk.say(call.body.text)


async def offer_patch(call: Call[None]) -> Document:
    """The floor just ahead that the LiDAR cannot see."""
    return await call.desk.vouching.offer()


async def vouch(call: Call[bodies.Vouch]) -> Document:
    """Give your word that an offered patch is floor."""
    return await call.desk.vouching.accept(call.body.patch, call.body.echo)


async def limit(call: Call[bodies.NewLimits]) -> Document:
    """Choose the speed profile. A running mission can only be slowed."""
    return await call.desk.limit(call.body.profile)


async def calibrate(call: Call[Calibration]) -> Document:
    """Adopt a calibration."""
    return await call.desk.calibrate(call.body)


async def clouds(call: Call[bodies.CloudsWanted]) -> Document:
    """The next few seconds' LiDAR clouds, for `navd calibrate`."""
    return await call.desk.calibrator.clouds(call.body.seconds)


async def ticks(call: Call[None]) -> Document:
    """Control's last ticks, for `navd calibrate`."""
    return await call.desk.calibrator.ticks()


async def once(call: Call[bodies.Act], act: Callable[[Stamp], Awaitable[Document]]) -> Document:
    """A repeated request gets the status as it is now."""
    desk, body = call.desk, call.body
    if body.request_id is None:
        return await act(body.echo)
    async with desk.ledger.claim(call.caller, body.request_id, body.gist(call.request.url.path)) as claim:
        if claim.entry.has_run:
            return desk.board.document() | {"repeated": True}
        if not claim.is_first:
            remedy = "See the status. If it is still wanted, send it with a new id."
            raise NavdError("That request was cut short, and may have taken effect.", remedy=remedy)
        return await act(body.echo)
