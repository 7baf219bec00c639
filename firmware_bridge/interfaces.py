"""What every bridge gives the daemon. Each part is opened alone, in the process that owns it.

Every `_ns` is this machine's monotonic clock: no vendor or remote timestamp crosses a bridge.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol

from firmware_bridge.bodies import Mount
from firmware_bridge.geometry import Pose, Twist
from firmware_bridge.limbs import BuiltIn

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

VIEW_NAMES = ("front", "right", "back", "left")
VIEW_PERIOD_S = 0.25
NOT_FITTED = "no camera is fitted"
CONDITION_PERIOD_S = 0.1

Posture = Literal["stand", "sit"]


class BodyState(NamedTuple):
    """Odometry, IMU and battery. The odometry frame has z up, and z = 0 on the floor where the robot started."""

    stamp_ns: int
    pose: Pose
    twist: Twist  # As measured, so it includes the gait's sway.
    height_m: float  # The base's z.
    roll: float
    pitch: float
    battery: float | None  # Charge, 0 to 1. None until the robot has said.


class Attitude(NamedTuple):
    """From an IMU alone, so the yaw drifts, and its zero means nothing."""

    stamp_ns: int
    roll: float
    pitch: float
    yaw: float


class Stance(StrEnum):
    READY = "ready"  # Balancing or walking: the only stance that obeys velocities.
    LOCKED = "locked"
    SITTING = "sitting"
    LYING = "lying"
    DAMPED = "damped"
    BUSY = "busy"
    UNKNOWN = "unknown"


class Condition(NamedTuple):
    """What changes seldom. Events are given by when they last happened, so that a reader cannot miss a short one."""

    stamp_ns: int
    stance: Stance
    mode: str = ""  # The stance in the vendor's words, such as "FSM 802".
    remote_seen: bool = False
    stick_ns: int = 0  # When a stick of the hand remote was last off centre.
    rival_ns: int = 0  # When somebody other than navd last asked the robot to move.
    deaf: bool = False  # Commands are not reaching the robot, their replies are overdue, or its sticks cannot be heard.
    hottest_motor_c: float | None = None
    joints: tuple[float, ...] = ()  # Angles, in the vendor's order.
    short_wrists: bool = False  # A G1 with 23 joints, whose wrists only roll.
    arms_rival_ns: int = 0  # When somebody other than navd last commanded the arms.


@dataclass(frozen=True)
class Cloud:
    """One LiDAR sweep in the odometry frame, unfiltered: stray returns and the robot's own body are in it."""

    stamp_ns: int  # No later than the end of the sweep.
    points: NDArray[np.float32]  # (N, 3)
    origin: tuple[float, float, float]  # The sensor, at the end of the sweep.
    state: BodyState  # The body, at the end of the sweep.
    fingerprint: int  # Of the raw returns, so that a cloud repeated under a new stamp shows.

    def at_most(self, count: int) -> Cloud:
        """Thinned evenly, if it has more points."""
        return (
            self if len(self.points) <= count else replace(self, points=self.points[:: -(-len(self.points) // count)])
        )


@dataclass(frozen=True)
class Views:
    """Four level pinhole views from above the base, in the order of `VIEW_NAMES`."""

    stamp_ns: int  # No later than the exposure.
    pose: Pose  # Odometry at the exposure.
    images: tuple[NDArray[np.uint8], ...]  # Each (H, W, 3), RGB.
    field_of_view: float  # Horizontal.
    camera_height_m: float  # Above the floor.
    camera_ahead_m: float = 0.0  # Of the base.
    absent: Mapping[str, str] = field(default_factory=dict)  # By name, why a view has no picture. Its image is black.

    def has(self, index: int) -> bool:
        return VIEW_NAMES[index] not in self.absent

    @property
    def lost(self) -> dict[str, str]:
        """The absent views that the rig does have a camera for. The VLA must not be given views with any lost."""
        return {name: why for name, why in self.absent.items() if why != NOT_FITTED}

    @property
    def fitted(self) -> tuple[NDArray[np.uint8], ...]:
        """What the VLA takes: all four images, or the front one alone."""
        return tuple(
            image for name, image in zip(VIEW_NAMES, self.images, strict=True) if self.absent.get(name) != NOT_FITTED
        )


class Expression(Protocol):
    """Gestures and speech. No call waits for the robot, and one that lacks the means does nothing."""

    def hold_arms(self, angles: tuple[float, ...], share: float) -> None:
        """The angles of `UPPER_JOINTS`. The rest of `share`, which is 0 to 1, is left to the robot's own controller."""

    def perform(self, ticket: int, gesture: BuiltIn) -> None: ...

    def say(self, ticket: int, text: str) -> None: ...

    def answers(self) -> list[tuple[int, str]]:
        """The tickets that the robot has answered since the last call, each with why it refused, if it did."""


class Drive(Protocol):
    """Velocity out and body state in. No call waits for the robot."""

    @property
    def expression(self) -> Expression: ...

    def fileno(self) -> int:
        """Becomes readable when `state` may have news. Call `state` every few milliseconds regardless."""

    def state(self) -> BodyState | None:
        """The newest state that arrived since the last call."""

    def condition(self) -> Condition | None:
        """News since the last call: every `CONDITION_PERIOD_S`, and at once for a stick, a rival or a new stance."""

    def move(self, twist: Twist) -> None: ...

    def assume(self, posture: Posture) -> None:
        """Begin to stand up, ready to walk, or to get down under control. The stance shows how it goes."""

    def stop(self) -> None:
        """Command zero velocity, ahead of anything else. Never damps the joints."""

    def close(self) -> None: ...


class Brake(Protocol):
    """A stop-only client, independent of any `Drive`, which may be dead or frozen."""

    def stop(self) -> None: ...

    def close(self) -> None: ...


class Lidar(Protocol):
    def read(self, timeout_s: float) -> Cloud | None:
        """The next sweep; a backlog is skipped."""

    def close(self) -> None: ...


class Cameras(Protocol):
    def read(self, timeout_s: float) -> Views | None:
        """Views exposed after this call began."""

    def close(self) -> None: ...


class JpegCamera(Protocol):
    """A robot's own camera, which answers a request with one picture. It is used from one thread of its own."""

    def fetch(self, timeout_s: float) -> bytes | None:
        """The answer to a request that this call sends, never a late answer to an earlier one."""

    def close(self) -> None: ...


class Bridge(Protocol):
    """Opening a part does not wait for the robot, and a part carries on by itself when the robot comes back."""

    def drive(self) -> Drive: ...

    def brake(self) -> Brake: ...

    def lidar(self, mount: Mount) -> Lidar:
        """`mount` is the calibrated one, or else the factory's."""

    def front_camera(self) -> JpegCamera | None:
        """None if the robot offers none."""
