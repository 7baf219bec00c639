"""The link's frames, and their encoding as versioned msgpack."""

import json
import operator
from typing import Annotated, Any, Literal, TypeVar

import msgpack
from pydantic import Field, TypeAdapter, ValidationError

from appliance.link.messages import Briefing, Closing, Message, Name, Note, Review, ToolCall, ToolResult, Withdrawal

VERSION = 2
PIECE_BYTES = 16 << 10
MAX_FRAME_BYTES = 2 * PIECE_BYTES
MAX_ROBOT_MESSAGE_BYTES = 16 << 20
MAX_PLANNER_MESSAGE_BYTES = 128 << 10
MAX_NESTING = 32  # Of a call's arguments. It keeps all that reads them far from Python's limit of recursion.

Count = Annotated[int, Field(ge=0, lt=1 << 63)]
Decoded = TypeVar("Decoded")


class ProtocolError(Exception):
    """The peer's fault, not ours: what it sent is dropped."""


class Piece(Message):
    number: Count
    data: bytes = Field(max_length=PIECE_BYTES)
    is_last: bool  # Of its message.


class Frame(Message):
    """A heartbeat, with or without a piece of a message."""

    boot: Name  # New at each start of the robot's end.
    stamp_ns: Count  # The robot's clock. The planner echoes the newest that it has heard.
    opening: Count  # Rises each time the robot sends a briefing; each has a stream of its own.
    received: Count  # How many pieces of that stream have come.
    piece: Piece | None = None


class PlannerFrame(Frame):
    planner: str = Field(min_length=1, max_length=200)
    session: Name  # New whenever the planner takes up an opening, so the robot can tell that it has lost one.


class Request(Message):
    """A call, and the newest robot stamp known when it was made. Resending does not make it younger."""

    kind: Literal["request"] = "request"
    call: ToolCall
    stamp_ns: Count


FromRobot = Briefing | ToolResult | Review | Closing
FromPlanner = Request | Note | Withdrawal

ROBOT_FRAME = TypeAdapter(Frame)
PLANNER_FRAME = TypeAdapter(PlannerFrame)
ROBOT_MESSAGE: TypeAdapter[FromRobot] = TypeAdapter(Annotated[FromRobot, Field(discriminator="kind")])
PLANNER_MESSAGE: TypeAdapter[FromPlanner] = TypeAdapter(Annotated[FromPlanner, Field(discriminator="kind")])

# The answer to a frame that cannot be read. A peer of any version can learn ours from it.
VERSION_ONLY: bytes = msgpack.packb([VERSION, None])


def encode(message: Message) -> bytes:
    packed: bytes = msgpack.packb([VERSION, message.model_dump()], unicode_errors="replace")
    return packed


def can_carry(call: ToolCall) -> bool:
    """A model's JSON may hold more text, a larger integer or deeper nesting than the link takes."""
    try:
        is_short = len(encode(Request(call=call, stamp_ns=1 << 62))) <= MAX_PLANNER_MESSAGE_BYTES
    except (OverflowError, ValueError):
        return False
    return is_short and _is_shallow(call.arguments, MAX_NESTING)


def is_json(arguments: dict[str, Any]) -> bool:
    """msgpack also carries bytes, NaN and deep nesting."""
    try:
        return _is_shallow(arguments, MAX_NESTING) and bool(json.dumps(arguments, allow_nan=False))
    except (TypeError, ValueError):
        return False


def decode(data: bytes, shape: TypeAdapter[Decoded]) -> Decoded:
    try:
        version, body = msgpack.unpackb(data)
        version = operator.index(version)
    except (ValueError, TypeError) as error:
        raise ProtocolError("it sent something that is not a navd message") from error
    if version != VERSION:
        raise ProtocolError(
            f"it speaks version {version} of the link and we speak {VERSION}: install the same navd on both ends"
        )
    try:
        return shape.validate_python(body)
    except ValidationError as error:
        first = error.errors()[0]
        raise ProtocolError(f"it sent a malformed message: {first['loc']!r:.100}, {first['msg']!r:.100}") from error


def _is_shallow(value: object, levels: int) -> bool:
    parts = list(value.values()) if isinstance(value, dict) else value
    return not isinstance(parts, list | tuple) or (levels > 0 and all(_is_shallow(part, levels - 1) for part in parts))
