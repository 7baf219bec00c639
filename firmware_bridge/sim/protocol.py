"""The messages between a simulator's ROUTER socket and its DEALER clients.

A client sends one frame. Every `Ask` is answered at once, with the body's state or the status; sweeps and views
follow when they are ready. An answer is an `Envelope`, a body, and for sweeps and views one frame of numbers.

Neither end trusts the other's clock. A `Move` echoes the simulator's stamp and an `Envelope` echoes the client's, so
each end ages what it receives on its own clock, and a backlog is void. Only `Status` carries ground truth, and
a simulator does not send it down its cable.
"""

from typing import Annotated, Literal, NamedTuple, TypeVar

import msgpack
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from firmware_bridge.bodies import BodyName
from firmware_bridge.geometry import STILL, Pose, Twist
from firmware_bridge.interfaces import BodyState, Condition, Posture, Stance
from firmware_bridge.limbs import UPPER_JOINTS

VERSION = 3
COMMAND_LIFETIME_NS = 150_000_000
SUBSCRIPTION_NS = 1_000_000_000  # Sweeps keep coming for this long after an `Ask`.
MAX_REQUEST_BYTES = 8192  # The longest holds a path.
MAX_ANSWER_BYTES = 16 << 20
MAX_VIEW_PIXELS = 1024  # Each way.

Topic = Literal["state", "sweeps", "views", "status"]
Codec = Literal["raw", "jpeg"]
SteadyStance = Literal[Stance.READY, Stance.LOCKED, Stance.SITTING, Stance.LYING, Stance.DAMPED]
Stamp = Annotated[int, Field(ge=0, lt=2**63)]
Rate = Annotated[float, Field(ge=-10, le=10)]


class Sticks(NamedTuple):
    """The hand remote's, each from -1 to 1."""

    forward: float = 0.0
    left: float = 0.0
    turn_left: float = 0.0


CENTRED = Sticks()


class CameraPlace(NamedTuple):
    height_m: Annotated[float, Field(gt=0, lt=3)]  # Above the floor, standing.
    ahead_m: Annotated[float, Field(ge=-2, le=2)] = 0.0  # Of the base.


class Message(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Ask(Message):
    kind: Literal["ask"] = "ask"
    topic: Topic
    asked_ns: Stamp
    camera: CameraPlace | None = None  # For views. By default, the body's usual mast.


class Move(Message):
    """Zero is always obeyed. Anything else needs a fresh echo from this boot, newer than the last `Stop`."""

    kind: Literal["move"] = "move"
    twist: tuple[Rate, Rate, Rate]
    boot: Stamp
    echo_ns: Stamp


class Assume(Message):
    """Needs an echo as a `Move` does."""

    kind: Literal["assume"] = "assume"
    posture: Posture
    boot: Stamp
    echo_ns: Stamp


class HoldArms(Message):
    """Obeyed however late it comes, as on a robot: it is a place to be, and no motion that could run on."""

    kind: Literal["hold_arms"] = "hold_arms"
    angles: Annotated[tuple[Rate, ...], Field(min_length=len(UPPER_JOINTS), max_length=len(UPPER_JOINTS))]
    share: Annotated[float, Field(ge=0, le=1)]


class Express(Message):
    """A built-in gesture by its code, or else speech. The state shows its ticket once it has been taken."""

    kind: Literal["express"] = "express"
    ticket: Stamp
    code: int | None = None
    text: str = ""


class Stop(Message):
    kind: Literal["stop"] = "stop"


class VendorMove(Message):
    """From an emulator of a vendor's interface, whose commands have no expiry: obeyed however late it comes."""

    kind: Literal["vendor_move"] = "vendor_move"
    twist: tuple[Rate, Rate, Rate]
    hold_s: Annotated[float, Field(ge=0, le=1e6)] | None = None  # By default the body's own.


class VendorStance(Message):
    kind: Literal["vendor_stance"] = "vendor_stance"
    stance: SteadyStance


class Envelope(Message):
    robot: BodyName
    boot: Stamp  # New at each start of the simulator, as its clock is.
    now_ns: Stamp  # Read after the echoed `Ask` arrived. Stamps in the body are on this clock.
    echo_ns: Stamp


class StateBody(Message):
    kind: Literal["state"] = "state"
    state: BodyState
    condition: Condition
    sticks: Sticks
    ticket: Stamp = 0  # Of the latest `Express`.


class SweepBody(Message):
    """Followed by `Sweep.returns`, as little-endian float32."""

    kind: Literal["sweep"] = "sweep"
    states: Annotated[list[BodyState], Field(min_length=1)]


class ViewsBody(Message):
    """Followed by the four square RGB pictures, one below the other."""

    kind: Literal["views"] = "views"
    stamp_ns: Stamp
    pose: Pose
    pixels: Annotated[int, Field(gt=0, le=MAX_VIEW_PIXELS)]
    field_of_view: Annotated[float, Field(gt=0, lt=3.1)]
    camera: CameraPlace
    codec: Codec


class Heard(NamedTuple):
    """The velocities that have reached the robot. Stamps are on this machine's monotonic clock, and zero for never."""

    moves: int = 0
    zeros: int = 0
    moved_ns: int = 0  # The latest move.
    halted_ns: int = 0  # The first zero after it.

    def and_then(self, twist: Twist, now_ns: int) -> "Heard":
        if twist == STILL:
            return self._replace(zeros=self.zeros + 1, halted_ns=self.halted_ns or now_ns)
        return Heard(self.moves + 1, self.zeros, now_ns, 0)


class Receipt(Message):
    """The answer to a fault, or to a `Load`."""

    kind: Literal["receipt"] = "receipt"
    began_ns: Stamp = 0  # On this machine's monotonic clock.
    refusal: str = ""


class Status(Message):
    kind: Literal["status"] = "status"
    world: str
    robot: BodyName
    true_pose: Pose
    floor_m: float  # Its height in the world, under the robot.
    contacts: int
    speed: float
    yaw_rate: float
    stance: Stance
    faults: list[str]
    heard: Heard
    joints: tuple[float, ...] = ()
    arms_share: float = 0.0  # How much of the arms has been taken from the robot's own controller.
    expressed: list[str | int] = []  # The latest speech and built-in gestures.
    stamp_ns: Stamp  # On this machine's monotonic clock.

    def document(self) -> dict[str, object]:
        shown = {"true_pose": self.true_pose.document(), "speed": round(self.speed, 3), "heard": self.heard._asdict()}
        return self.model_dump(mode="json", exclude={"kind", "yaw_rate"}) | shown


DaemonRequest = Ask | Move | Assume | HoldArms | Express | Stop
Request = DaemonRequest | VendorMove | VendorStance
AnswerBody = StateBody | SweepBody | ViewsBody | Status | Receipt
ANSWER_BODY: TypeAdapter[AnswerBody] = TypeAdapter(Annotated[AnswerBody, Field(discriminator="kind")])
ENVELOPE = TypeAdapter(Envelope)

Decoded = TypeVar("Decoded")


def encode(message: Message) -> bytes:
    frame: bytes = msgpack.packb((VERSION, message.model_dump()))
    return frame


def decode(frame: bytes, expected: TypeAdapter[Decoded]) -> Decoded:
    """Raises ValueError for anything but a valid message of this version."""
    match msgpack.unpackb(frame):
        case [version, fields] if version == VERSION:
            return expected.validate_python(fields)
        case [int(version), _]:
            raise ValueError(f"it speaks version {version} of the sim protocol, and this end speaks {VERSION}")
    raise ValueError("it does not speak the sim protocol")
