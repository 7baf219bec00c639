"""The operator's word on programs and gestures, and on how a mission went."""

import asyncio
from typing import Literal

from starlette.responses import Response

from appliance.console import bodies
from appliance.console.archive import NotFound
from appliance.console.endpoints import Call
from appliance.errors import InputError, NavdError
from appliance.ipc import answers
from appliance.mission.instructions import instruction_flaw
from appliance.programs.approvals import Approvals, Entry, Verdict, now
from appliance.recording.feedback import add_feedback, read_feedback
from appliance.safety.latch import REQUEST_LIFETIME_NS
from appliance.topics.messages import Document


async def approvals(call: Call[bodies.ApprovalsWanted]) -> Document:
    """Programs and gestures that have asked for approval, newest first, each with all the code that would run."""
    entries = await asyncio.to_thread(_store(call).entries)
    return {"approvals": [_document(entry) for entry in entries if call.body.state in (None, entry.state)]}


async def approval(call: Call[None]) -> answers.Approval:
    """One of them."""
    return _document(_named(call))


async def picture(call: Call[None]) -> Response:
    """The last picture that it drew before it asked. It is the author's claim, and is not what gets approved."""
    try:
        return Response(_store(call).picture(call.path("digest")), media_type="image/jpeg")
    except OSError:
        raise NotFound("There is no such picture.") from None


async def approve(call: Call[bodies.Stamped]) -> answers.Approval:
    """Let exactly this content move the robot, until it is revoked. If it is waiting, it moves at once."""
    report = call.desk.board.report
    if not (report and call.body.echo.is_fresh(report.stamp, REQUEST_LIFETIME_NS)):
        raise NavdError("Cannot approve. The request came too late.", "Nothing was approved.", "Approve it again.")
    return await _decide(call, "approved", "")


async def decline(call: Call[bodies.Grounds]) -> answers.Approval:
    """Say no. The planner is told the reason, and cannot ask for the same content again in that mission."""
    return await _decide(call, "declined", call.body.reason)


async def revoke(call: Call[bodies.Grounds]) -> answers.Approval:
    """Take an approval back. If the program or gesture is running, it is ended and the robot halts."""
    return await _decide(call, "revoked", call.body.reason)


async def feedback(call: Call[None]) -> Document:
    """What operators have said of this mission, oldest first."""
    mission_id = _mission_id(call)
    return {
        "id": mission_id,
        "feedback": await asyncio.to_thread(read_feedback, call.desk.config.recordings, mission_id),
    }


async def give_feedback(call: Call[bodies.NewRemark]) -> Document:
    """Say how a mission went, while it is open or afterwards. It goes into the recording, and steers nothing."""
    desk, mission_id = call.desk, _mission_id(call)
    if flaw := instruction_flaw(call.body.text):
        raise InputError(f"The feedback {flaw}.")
    remark: answers.Remark = {"text": call.body.text, "by": call.caller.name, "at": now()}
    async with desk.writing:
        remarks = await asyncio.to_thread(add_feedback, desk.config.recordings, mission_id, remark)
    desk.journal("feedback", {"mission_id": mission_id, **remark})
    return {"id": mission_id, "feedback": remarks}


async def _decide(
    call: Call[object], state: Literal["approved", "declined", "revoked"], reason: str
) -> answers.Approval:
    async with call.desk.writing:
        entry = _named(call)
        request, mission = entry.request, call.desk.board.mission.open
        # A later mission than the one that asked may be running on the approval, and must not ask for it anew.
        mission_id = mission["id"] if mission and entry.state == "approved" else request.mission_id
        verdict = Verdict(state=state, by=call.caller.name, at=now(), reason=reason, mission_id=mission_id)
        await asyncio.to_thread(_store(call).decide, request, verdict)
    call.desk.journal(
        "operator", {"request": call.request.url.path.rpartition("/")[2], "digest": request.proposal.digest}
    )
    return _document(entry._replace(verdict=verdict))


def _document(entry: Entry) -> answers.Approval:
    request, verdict, proposal = entry.request, entry.verdict, entry.request.proposal
    return {
        "digest": proposal.digest,
        "kind": proposal.kind,
        "state": entry.state,
        "name": request.name,
        "summary": request.summary,
        "source": proposal.source,
        "skills": proposal.skills,
        "has_picture": entry.has_picture,
        "mission_id": request.mission_id,
        "asked_at": request.asked_at,
        "by": verdict.by if verdict else None,
        "decided_at": verdict.at if verdict else None,
        "reason": verdict.reason if verdict else "",
        "once": bool(proposal.occasion),
    }


def _named(call: Call[object]) -> Entry:
    if (entry := _store(call).entry(call.path("digest"))) is None:
        raise NotFound("Nothing with that digest has asked for approval.", remedy="See `navd program list`.")
    return entry


def _store(call: Call[object]) -> Approvals:
    return Approvals(call.desk.config.state_dir)


def _mission_id(call: Call[object]) -> str:
    return str(call.desk.archive.find(call.path("id"))["id"])
