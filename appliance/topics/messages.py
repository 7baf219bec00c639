"""What the daemon's processes tell each other, beyond the cores' own orders, reports and sensor data."""

from typing import Any, Literal, NamedTuple

from appliance.control.ticks import Inputs, Outputs
from appliance.safety.authority import Stamp
from appliance.safety.cues import Cue
from appliance.safety.faults import Code
from firmware_bridge.geometry import Point, Pose, Twist
from firmware_bridge.interfaces import Posture

Document = dict[str, Any]


class Pulse(NamedTuple):
    """A child's heartbeat. It comes from the working loop itself, so it shows progress rather than mere life."""

    pid: int
    busy_s: float = 0.0  # Silence that the child announces, on top of its usual allowance.
    realtime: bool = False
    failure: str = ""


class Roster(NamedTuple):
    """The watchdog's heartbeat."""

    stamp_ns: int
    pids: dict[str, int]
    unready: tuple[str, ...]
    realtime: bool
    trips: tuple[Code, ...]  # Faults for control to raise; each stays until control shows it and its cause is gone.
    marked: Stamp | None
    ready_ns: int | None  # When all children had first been ready.
    leaving: bool
    wanting: bool  # Whether a process that the daemon cannot do without is among the unready.
    failures: dict[str, str]  # Why each process that is not ready was last lost.


class InForce(NamedTuple):
    """The calibration, as JSON: its model needs imports that most processes do without."""

    json: str
    trouble: str  # Why the stored one could not be used, if so.


class Velocity(NamedTuple):
    twist: Twist | None  # None is silence.
    expires_ns: int
    cue: Cue | None = None  # For the arms. It expires likewise.


class Speech(NamedTuple):
    ticket: int
    text: str
    expires_ns: int


class Answer(NamedTuple):
    """The robot's, to speech or to a built-in gesture."""

    ticket: int
    refusal: str


class PostureOrder(NamedTuple):
    posture: Posture
    expires_ns: int


class TickRecord(NamedTuple):
    inputs: Inputs
    grid_ns: int | None  # Names the grid that was in force.
    outputs: Outputs
    late_ns: int | None  # None for an extra tick that a stop brought forward.
    after_ns: int | None  # The tick before it, so that a replay knows when one is missing.


class Snapshot(NamedTuple):
    """The controller's whole state after the tick at `stamp_ns`."""

    stamp_ns: int
    json: bytes


class Event(NamedTuple):
    stamp_ns: int
    topic: str
    document: Document


class Drawing(NamedTuple):
    stamp_ns: int
    jpeg: bytes


class Shown(NamedTuple):
    """The texts and pictures that went to the planner."""

    stamp_ns: int
    subject: str
    parts: tuple[str | bytes, ...]


class Errand(NamedTuple):
    """A mission that needs no planner: to one of these in the present site."""

    place: str = ""
    route: str = ""
    point: Point | None = None  # On the site's map.
    site: str = ""  # The id of the site that the point was meant in.


class MissionRequest(NamedTuple):
    verb: Literal["start", "shadow", "pause", "resume", "correct", "cancel"]
    stamp: Stamp | None = None
    mission_id: str = ""
    text: str = ""  # The instruction, or the reason for cancelling.
    disarm_unless_completed: bool = False
    ask: Literal["quality", "efficient"] | None = None  # Set for a question.
    errand: Errand | None = None  # In place of an instruction.


class MissionStatus(NamedTuple):
    planner: str
    link_trouble: str  # Empty while the link is up.
    open: Document | None  # The progress of the open mission.
    results: tuple[Document, ...]  # Of the last few missions. A pause gives a result too, which a later one replaces.
    round_trip_s: float | None = None  # To the planner host.


class RouteNode(NamedTuple):
    id: int
    xy: Point
    name: str


class Route(NamedTuple):
    """Where the latest mission has been, in the odometry frame."""

    odometry: tuple[int, int]  # Control's epoch and frame. Under any other, these places are void.
    trail: tuple[Point, ...]
    nodes: tuple[RouteNode, ...]


class Transcript(NamedTuple):
    """The newest lines of the latest mission, as `recording/transcript.py` makes them."""

    mission_id: str
    lines: tuple[Document, ...]


class Bookmark(NamedTuple):
    """How far the recorder had read when it last had everything on disk."""

    mission_id: str | None
    positions: dict[str, int]  # By channel.


class PolicyRequest(NamedTuple):
    episode: int  # The history starts afresh when this changes, so a reset cannot get lost.
    ticket: int
    views: bytes
    instruction: str | None  # None asks for no prediction.
    keep: bool


class PolicyAnswer(NamedTuple):
    ticket: int
    waypoints: tuple[Pose, ...]
    failure: str


class PolicyReady(NamedTuple):
    ticket: int  # No work ahead is left after this request.


class PolicyIdentity(NamedTuple):
    name: str
    digest: str
    simulator_only: bool

    def may_steer(self, bridge: str) -> bool:
        """Behind any bridge but `sim`, navd cannot tell an emulator from a robot."""
        return bridge == "sim" or not self.simulator_only
