"""Starting, steering and looking up missions."""

import contextlib
import re
import secrets
import time
from collections.abc import Awaitable, Callable
from functools import partial

from starlette.responses import Response

from appliance.console import bodies
from appliance.console.archive import NotFound
from appliance.console.doors import Forbidden
from appliance.console.endpoints import Call
from appliance.console.handlers.robot import once, stop
from appliance.console.roles import Role
from appliance.console.streams import Lines
from appliance.errors import NavdError
from appliance.mission.instructions import check_instruction, check_question, means_stop
from appliance.recording.names import new_mission_id
from appliance.topics.messages import Document

Starter = Callable[[str], Awaitable[Document]]  # Starts the mission of that id.


async def start(call: Call[bodies.NewMission]) -> Document | Response:
    """Start a mission on an armed robot. An instruction that says nothing but stop, as "halt" does, is a stop."""
    if means_stop(call.body.instruction):
        return await stop(call)
    (check_question if call.body.ask else check_instruction)(call.body.instruction)
    if call.body.shadow and not _is_operator(call):
        raise Forbidden("Only an operator can start a shadow mission.")
    return await launch(call, partial(call.desk.start_mission, new=call.body))


async def launch(call: Call[bodies.NewMission | bodies.Departure], begin: Starter) -> Document | Response:
    mission = await _start_once(call, begin)
    return _attendance(call, mission["id"]) if call.body.wait else mission


async def listing(call: Call[bodies.Page]) -> Document:
    """The open mission and those whose results are stored, newest first."""
    return {"missions": await call.desk.archive.newest(call.body.limit, call.body.before)}


async def show(call: Call[None]) -> Document:
    """An open mission's progress, or else its result, with the last of the planner's transcript."""
    return await call.desk.archive.with_transcript(call.path("id"))


async def map_picture(call: Call[None]) -> Response:
    """The map as it was when the mission ended or last paused."""
    return Response(await call.desk.archive.picture(call.path("id"), ".map.png"), media_type="image/png")


async def views_picture(call: Call[None]) -> Response:
    """What the cameras saw when the mission ended or last paused."""
    return Response(await call.desk.archive.picture(call.path("id"), ".views.jpg"), media_type="image/jpeg")


async def answer_picture(call: Call[None]) -> Response:
    """One of the pictures that a question's answer cites. They count from 1."""
    if not re.fullmatch("[1-9]", number := call.path("number")):
        raise NotFound("An answer's pictures are numbered from 1.")
    return Response(await call.desk.archive.picture(call.path("id"), f".answer-{number}.jpg"), media_type="image/jpeg")


async def follow(call: Call[bodies.Following]) -> Response:
    """Progress, and last a result. Hanging up changes nothing."""
    call.desk.archive.find(call.path("id"))
    return Lines(call.desk.follow(call.path("id"), call.body.through_pauses), call.desk.closing)


async def attend(call: Call[None]) -> Response:
    """Progress, and last a result. Hanging up before that cancels the mission."""
    call.desk.archive.find(call.path("id"))
    _require_ownership(call, call.path("id"))
    return _attendance(call, call.path("id"))


async def cancel(call: Call[None]) -> Document:
    """Halt and end this mission, without a latch. A scheduler may cancel only its own, and only while it runs."""
    _require_ownership(call, call.path("id"))
    return await _cancel(
        call, call.path("id"), f"The {'operator' if _is_operator(call) else 'scheduler'} cancelled it."
    )


async def cancel_open(call: Call[None]) -> Document:
    """Halt and end whichever mission is open, without a latch."""
    return await call.desk.cancel("The operator cancelled it.")


async def pause(call: Call[None]) -> Document:
    """Halt, and keep the mission open and the robot armed."""
    return await call.desk.pause()


async def resume(call: Call[bodies.Act]) -> Document:
    """Continue the paused mission."""
    return await once(call, call.desk.resume)


async def correct(call: Call[bodies.Correction]) -> Document:
    """Replace what is left of the open mission's instruction. A paused mission stays paused."""
    if means_stop(call.body.instruction):
        return await stop(call)
    return await once(call, partial(call.desk.correct, call.body.instruction, call.body.mission_id))


async def _start_once(call: Call[bodies.Act], begin: Starter) -> Document:
    desk, new, mission_id = call.desk, call.body, new_mission_id(time.time_ns())
    # The ledger is also what tells whose a scheduler's mission is.
    if (request_id := new.request_id or (None if _is_operator(call) else secrets.token_hex(16))) is None:
        return await begin(mission_id)
    async with desk.ledger.claim(call.caller, request_id, new.gist(call.request.url.path), mission_id) as claim:
        mission_id = claim.entry.mission_id
        if not claim.is_first and (mission := desk.archive.get(mission_id)):
            return mission | {"repeated": True}
        if claim.entry.has_run:
            raise NavdError(f"That request started mission {mission_id}, of which no result is at hand.")
        return await begin(mission_id)


def _attendance(call: Call[object], mission_id: str) -> Response:
    async def cancel_it() -> None:
        with contextlib.suppress(NavdError):  # It may have ended meanwhile.
            await _cancel(call, mission_id, "The command that was waiting for it ended.")

    return Lines(call.desk.follow(mission_id), call.desk.closing, if_abandoned=cancel_it)


async def _cancel(call: Call[object], mission_id: str, reason: str) -> Document:
    """A scheduler that could end a paused mission could then start another, and so undo a person's pause."""
    if not _is_operator(call) and call.desk.archive.is_open(mission_id) and call.desk.board.state() != "running":
        raise Forbidden("Only an operator can end a mission that is paused.", "The robot is not moving.")
    return await call.desk.cancel(reason, mission_id)


def _require_ownership(call: Call[object], mission_id: str) -> None:
    if not (_is_operator(call) or call.desk.ledger.has_started(call.caller, mission_id)):
        raise Forbidden("That mission was not started with this token.", remedy="Anyone may stop the robot.")


def _is_operator(call: Call[object]) -> bool:
    return call.caller.role >= Role.OPERATOR
