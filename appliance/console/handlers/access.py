"""Who the caller is, and the tokens."""

import asyncio

from appliance.console import bodies
from appliance.console.endpoints import Call
from appliance.errors import NavdError
from appliance.topics.messages import Document


async def describe(call: Call[None]) -> Document:
    """The caller's name and role, and the TCP door's address and pin."""
    door, caller = call.desk.tcp_door, call.caller
    return {"name": caller.name, "role": caller.role.label, "url": door and door.url, "pin": door and door.pin}


async def tokens(call: Call[None]) -> Document:
    """The tokens' names and roles."""
    return {"tokens": call.desk.tokens.listing()}


async def add_token(call: Call[bodies.NewToken]) -> Document:
    """Make a token and its login link."""
    desk, new = call.desk, call.body
    if (door := desk.tcp_door) is None:
        remedy = 'Add `[api]` with `listen = "0.0.0.0:7480"` to the configuration, and restart the daemon.'
        raise NavdError("The daemon does not listen on TCP, so a token would open nothing.", remedy=remedy)
    async with desk.writing:
        token = await asyncio.to_thread(desk.tokens.add, new.name, new.role, new.replace, new.days)
    desk.journal("operator", {"request": "add a token", "name": new.name, "role": new.role})
    return {"name": new.name, "role": new.role, "token": token, "link": door.login_link(token), "pin": door.pin}


async def revoke_token(call: Call[None]) -> Document:
    """Revoke a token, and end the streams that it holds open."""
    async with call.desk.writing:
        await asyncio.to_thread(call.desk.tokens.revoke, name := call.path("name"))
    call.desk.journal("operator", {"request": "revoke a token", "name": name})
    return await tokens(call)
