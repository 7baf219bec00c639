"""The recording format's vocabulary: its version, its topics, and one encoded message."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from google.protobuf.message import Message
from pydantic_core import to_json

FORMAT_VERSION = 1
METADATA_NAME = "navd"
SECOND_NS = 1_000_000_000

GATE_STATE = "/gate/state"
TICK = "/gate/tick"
TERRAIN = "/terrain"
HEIGHTS = "/terrain/heights"
LOST_VIEWS = "/camera/lost"
LIDAR = "/lidar"
POSE = "/pose"
MAP_POSE = "/map/pose"
BODY = "/body"
CONDITION = "/condition"
TRANSFORMS = "/tf"
EVIDENCE = "/planner/evidence"
EVIDENCE_PICTURE = "/planner/picture"
PROGRAM_PICTURE = "/program_picture"
STOP = "/stop"
DROPPED = "/dropped"
RECORDING = "/recording"
# What one mission did, which in the file of the next would pass for that one's.
OF_ONE_MISSION = frozenset(
    (
        *("/mission", "/mission_result", "/correction", "/notice", "/feedback", "/shadow", "/policy"),
        *("/tool_call", "/tool_result", "/refusal", "/review", "/planner", EVIDENCE, EVIDENCE_PICTURE),
        *("/program", "/program_output", "/approval", PROGRAM_PICTURE, "/gesture", "/gesture_cut"),
    )
)

Document = Mapping[str, Any]


def image_topic(view: str) -> str:
    return f"/camera/{view}/image"


def calibration_topic(view: str) -> str:
    return f"/camera/{view}/calibration"


class Entry(NamedTuple):
    topic: str
    stamp_ns: int  # Monotonic.
    data: bytes
    schema: type[Message] | None = None  # None for JSON.


def json_entry(topic: str, stamp_ns: int, document: Document) -> Entry:
    """JSON has no NaN or infinity, and replay needs to tell them apart, so they become strings that `float` reads."""
    return Entry(topic, stamp_ns, to_json(document, inf_nan_mode="strings", bytes_mode="base64", fallback=_plain))


def protobuf_entry(topic: str, stamp_ns: int, message: Message) -> Entry:
    return Entry(topic, stamp_ns, message.SerializeToString(), type(message))


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return dict(value)
    return value.tolist() if hasattr(value, "tolist") else repr(value)
