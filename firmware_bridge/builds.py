"""What goes with a model of robot and no calibration changes: how its LiDAR sees, its limbs, its voice, its camera."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from firmware_bridge.cameras.lens import Lens
from firmware_bridge.limbs import BuiltIn


class Sight(NamedTuple):
    elevations: tuple[float, float]  # The field of view, in the sensor's own frame. It is a whole turn wide.
    close_m: float  # Up to this range, a few sweeps are sure to show any floor.
    blind_radius_m: float  # Around the base.
    whole_m: float  # From the base. Nearer than this, part of what is in the body's way is out of view.
    is_blind_ahead: bool  # Whether that is true of the floor as well.
    quarter_turns: int  # How many it may take to have looked all round.


class OwnCamera(NamedTuple):
    """The one that `Bridge.front_camera` reads."""

    lens: Lens
    above_base_m: float
    ahead_m: float
    latency_s: float


@dataclass(frozen=True)
class Build:
    sight: Sight
    mast_m: float  # The height of the ideal 360° camera that a simulator gives it.
    camera: OwnCamera | None = None
    joints: tuple[str, ...] = ()  # In the vendor's order.
    standing: tuple[float, ...] = ()  # Their angles, about, under its own controller.
    built_in: Mapping[str, BuiltIn] = field(default_factory=dict)
    gestures_with_legs: bool = False  # Then it leaves its walking mode for a built-in gesture.
    has_arms: bool = False  # The G1's, which are the only ones that a gesture can be checked for.
    has_voice: bool = False
