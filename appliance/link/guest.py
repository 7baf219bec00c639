"""The link to a guest: a planner on the robot's own computer, such as `navd mcp`, that brings its own mission.

The guest posts a knock, and the socket that comes with it for the reply becomes the line. The protocol on it is the
link's own. Unlike a planner host a guest does not come back, so hanging up ends its mission.
"""

import contextlib
import operator
import socket
from pathlib import Path
from typing import Literal

import msgpack
from pydantic import Field, TypeAdapter

from appliance.errors import NavdError
from appliance.ipc import mailbox
from appliance.link import wire
from appliance.link.messages import Message, Name
from appliance.link.robot import Link
from appliance.link.robot_end import Heard

PATIENCE_S = 10.0
_FRAMES_PER_LOOK = 64  # A flood cannot hold up the loop that reads them.
_WELCOME = ""


class Knock(Message):
    name: str = Field(pattern=r"^[\w .@/()+-]{1,64}$")
    session: Name  # The same in all of one guest's knocks.
    stamp: tuple[wire.Count, wire.Count]  # As the daemon's status gave it.
    bundle: Literal["asena"] | None = Field(default=None, exclude_if=operator.not_)  # In place of the configured one.


_KNOCK = TypeAdapter(Knock)


class Line:
    """Either end. Nothing here blocks: a frame that cannot leave now is dropped, and the protocol sends it again."""

    def __init__(self, connection: socket.socket) -> None:
        self.is_dead = False
        self._connection = connection

    def fileno(self) -> int:
        return self._connection.fileno()

    def send(self, frame: bytes) -> None:
        with contextlib.suppress(OSError):
            self._connection.send(frame, socket.MSG_DONTWAIT | socket.MSG_NOSIGNAL)

    def receive(self) -> list[bytes]:
        frames: list[bytes] = []
        try:
            while not self.is_dead and len(frames) < _FRAMES_PER_LOOK:
                if frame := self._connection.recv(wire.MAX_FRAME_BYTES, socket.MSG_DONTWAIT):
                    frames.append(frame)
                self.is_dead = not frame
        except OSError as error:
            self.is_dead = not isinstance(error, BlockingIOError)
        return frames

    def close(self) -> None:
        self._connection.close()


class GuestLink(Link):
    """The robot's side."""

    def __init__(self, knock: Knock, connection: socket.socket) -> None:
        super().__init__()
        self.knock = knock
        self.line = Line(connection)

    def welcome(self) -> None:
        self.line.send(msgpack.packb(_WELCOME))

    @property
    def descriptors(self) -> list[int]:
        return [] if self.line.is_dead else [self.line.fileno()]  # A dead line is readable for ever.

    def poll(self, now_ns: int) -> list[Heard]:
        heard = self._hear(self.line.receive(), now_ns)
        self._speak()
        return [] if self.line.is_dead else heard

    def _transmit(self, frame: bytes) -> None:
        self.line.send(frame)


def read_knock(payload: bytes) -> Knock:
    """Raises `ProtocolError`."""
    try:
        encoded = msgpack.unpackb(payload)
    except ValueError:
        encoded = b""
    return wire.decode(encoded, _KNOCK)


def knock_at(door: Path, knock: Knock) -> Line:
    """The guest's side: the line to a mission that has just been opened for it."""
    connection, answer = mailbox.post(door, wire.encode(knock)), b""
    if connection is not None:
        connection.settimeout(PATIENCE_S)
        with contextlib.suppress(OSError):
            answer = connection.recv(wire.MAX_FRAME_BYTES)
        if answer == msgpack.packb(_WELCOME):
            connection.settimeout(None)
            return Line(connection)
        connection.close()
    refusal = msgpack.unpackb(answer) if answer else "The daemon's mission process did not answer."
    raise NavdError(f"Cannot open a mission. {refusal}", "Nothing moved.")
