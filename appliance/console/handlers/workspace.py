"""The workspace: its revisions, and what an improver on another machine needs."""

import asyncio
from collections.abc import Mapping

from appliance.console import bodies
from appliance.console.archive import NotFound
from appliance.console.endpoints import Call
from appliance.errors import NavdError
from appliance.programs.workspace.curator import Submission
from appliance.programs.workspace.store import UnknownRevision
from appliance.topics.messages import Document


async def log(call: Call[None]) -> Document:
    """Every revision of the workspace, kept or not, newest first."""
    return {"revisions": await asyncio.to_thread(call.desk.curator.log)}


async def show(call: Call[bodies.Since]) -> Document:
    """A revision with its diff and its files. The id `current` names the one in force."""
    try:
        return dict(await asyncio.to_thread(call.desk.curator.show, call.path("id"), call.body.since))
    except UnknownRevision as error:
        raise NotFound(*error.args) from None


async def submit(call: Call[Submission]) -> Document:
    """Propose a revision. Its skills' tests run in the robot's sandbox. No mission reads it until it is accepted."""
    return _journalled(call, "propose", await asyncio.to_thread(call.desk.curator.submit, call.body))


async def accept(call: Call[None]) -> Document:
    """Put a proposed revision in force, from the next mission on. It approves no program."""
    return _journalled(call, "accept", await asyncio.to_thread(call.desk.curator.accept, call.path("id")))


async def reject(call: Call[None]) -> Document:
    """Turn a proposed revision down. It stays in the log."""
    return _journalled(call, "reject", await asyncio.to_thread(call.desk.curator.reject, call.path("id")))


async def restore(call: Call[None]) -> Document:
    """Make a new revision with this one's files. It is in force at once if this one ever was, or else proposed."""
    restored = await asyncio.to_thread(call.desk.curator.restore, call.path("id"), call.caller.name)
    return _journalled(call, "restore", restored)


async def hold(call: Call[bodies.Holder]) -> Document:
    """Disable motion for the next 20 s, for a model to reflect. It is refused while the robot is armed."""
    return await call.desk.hold_still(call.body.holder)


async def release(call: Call[bodies.Holder]) -> Document:
    """End a hold. The robot stays disarmed."""
    call.desk.curator.let_go(call.body.holder)
    return call.desk.board.document()


async def dossier(call: Call[None]) -> Document:
    """A mission's recording and feedback, as an improver reads them. Only while motion is disabled."""
    if not call.desk.curator.stillness.is_held:
        raise NavdError("Recordings are read only while motion is disabled.", remedy="POST /v1/workspace/hold first.")
    return dict(await asyncio.to_thread(call.desk.curator.dossier, call.path("id")))


def _journalled(call: Call[object], verb: str, entry: Mapping[str, object]) -> Document:
    call.desk.journal("operator", {"request": f"{verb} a revision", "revision": entry["id"], "state": entry["state"]})
    return dict(entry)
