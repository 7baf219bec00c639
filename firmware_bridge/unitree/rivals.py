"""Notices another program asking the robot to move.

Counting writers would not do: a stock Go2 has nine idle ones. Nor is a zero a rival: the watchdog sends those.
"""

import json

from firmware_bridge.unitree import topics
from firmware_bridge.unitree.formats import Message
from firmware_bridge.unitree.robot import Robot, VelocityCall
from firmware_bridge.unitree.session import Session

_DEPTH = 16  # Requests decoded at one look, at most, so that a flood cannot hold the body's loop up.


class RivalWatch:
    def __init__(self, session: Session, robot: Robot) -> None:
        """On the session that sends our own moves, which it therefore never hears."""
        self.heard_ns = 0
        self._readers = {call: session.reader(topics.requests(call.service), _DEPTH) for call in robot.velocity_calls}

    def look(self, now_ns: int) -> None:
        for call, reader in self._readers.items():
            if any(asks_to_move(request, call) for request, _ in reader.take()):
                self.heard_ns = now_ns


def asks_to_move(request: Message, call: VelocityCall) -> bool:
    if request.header.identity.api_id != call.api_id:
        return False
    try:
        return any(axis != 0 for axis in call.axes(json.loads(request.parameter)))
    except (ValueError, LookupError, TypeError, RecursionError):
        return True  # Nobody knows what the robot makes of it.
