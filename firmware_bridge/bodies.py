"""The robots' dimensions, factory sensor mounts and walking limits.

Sizes and mounts are published figures. Braking, reaction and dead band are unpublished, so those are cautious guesses.
"""

import math
from dataclasses import dataclass, replace
from typing import Literal

from firmware_bridge import limbs
from firmware_bridge.builds import Build, OwnCamera, Sight
from firmware_bridge.cameras.presets import GO2_LENS
from firmware_bridge.geometry import Twist

BodyName = Literal["go2", "g1"]


@dataclass(frozen=True)
class Mount:
    """A sensor on the body: p_body = Ry(pitch) Rx(roll) Rz(spin) p_sensor + offset."""

    offset_m: tuple[float, float, float]
    pitch: float = 0.0
    roll: float = 0.0
    spin: float = 0.0


@dataclass(frozen=True)
class Body:
    """Calibration and limits may change these figures, so a recording holds them all."""

    name: BodyName
    length_m: float  # The footprint is a rectangle centred on the base, with swinging legs inside it.
    width_m: float
    height_m: float
    base_height_m: float  # Of the body frame above the floor, standing.
    max_step_m: float
    max_slope: float  # Rise over run.
    max_forward_mps: float
    max_backward_mps: float
    max_sideways_mps: float
    max_yaw_rate: float
    acceleration: float  # What the follower asks for at most, in m/s² and rad/s².
    yaw_acceleration: float
    braking: float  # What the robot achieves at least after a zero command, in m/s² and rad/s².
    yaw_braking: float
    reaction_s: float  # From a command leaving the gate until the legs begin to obey it.
    dead_band_mps: float
    dead_band_yaw_rate: float
    command_hold_s: float  # How long the robot keeps obeying its last command.
    stride_s: float  # Two steps: one whole period of the gait's sway.
    lidar: Mount
    lidar_rate_hz: float

    @property
    def build(self) -> Build:
        return BUILDS[self.name]

    def ignores(self, twist: Twist) -> bool:
        """Whether a command is too slow to make the robot step."""
        return twist.speed < self.dead_band_mps and abs(twist.yaw_rate) < self.dead_band_yaw_rate

    def pace(self, twist: Twist) -> float:
        """The share of its limit that the busiest axis uses."""
        along = twist.vx / self.max_forward_mps if twist.vx > 0 else -twist.vx / self.max_backward_mps
        return max(along, abs(twist.vy) / self.max_sideways_mps, abs(twist.yaw_rate) / self.max_yaw_rate)

    def within_limits(self, twist: Twist) -> Twist:
        """Scale all axes alike, so that the path keeps its curve."""
        pace = self.pace(twist)
        return twist.scaled(1 / pace) if pace > 1 else twist


GO2 = Body(
    name="go2",
    length_m=0.70,
    width_m=0.34,
    height_m=0.55,  # With a computer and cameras on its back.
    base_height_m=0.32,
    max_step_m=0.10,
    max_slope=0.25,
    max_forward_mps=0.6,
    max_backward_mps=0.25,
    max_sideways_mps=0.25,
    max_yaw_rate=0.9,
    acceleration=0.8,
    yaw_acceleration=2.0,
    braking=1.5,
    yaw_braking=4.0,
    reaction_s=0.15,
    dead_band_mps=0.10,
    dead_band_yaw_rate=0.12,
    command_hold_s=1.0,
    stride_s=0.5,
    lidar=Mount((0.282, 0.0, -0.025), pitch=2.88, spin=math.radians(-123)),
    lidar_rate_hz=15.4,
)

G1 = Body(
    name="g1",
    length_m=0.36,
    width_m=0.48,
    height_m=1.35,
    base_height_m=0.79,
    max_step_m=0.08,
    max_slope=0.18,
    max_forward_mps=0.35,
    max_backward_mps=0.2,
    max_sideways_mps=0.2,
    max_yaw_rate=0.6,
    acceleration=0.5,
    yaw_acceleration=1.2,
    braking=0.8,
    yaw_braking=2.0,
    reaction_s=0.25,
    dead_band_mps=0.10,
    dead_band_yaw_rate=0.15,
    command_hold_s=1.0,
    stride_s=1.0,
    lidar=Mount((0.0, 0.0, 0.46), pitch=0.040, roll=math.pi),
    lidar_rate_hz=10.0,
)

# SONIC plans ten times a second and blends each new plan in. ASENA, which walks a G1 on it, brakes 0.6 s ahead.
G1_UNDER_SONIC = replace(G1, reaction_s=0.6)

BODIES: dict[str, Body] = {body.name: body for body in (GO2, G1)}

BUILDS: dict[BodyName, Build] = {
    "go2": Build(
        # It sees its front half.
        Sight((0.0, math.pi / 2), close_m=1.2, blind_radius_m=1.0, whole_m=1.4, is_blind_ahead=False, quarter_turns=4),
        mast_m=0.5,
        camera=OwnCamera(GO2_LENS, above_base_m=0.043, ahead_m=0.327, latency_s=0.1),  # The place is Unitree's URDF's.
        joints=limbs.GO2_JOINTS,
        standing=limbs.GO2_STANDING,
        built_in=limbs.GO2_BUILT_IN,
        gestures_with_legs=True,
    ),
    "g1": Build(
        # It sees all round, but for what its own head hides.
        Sight(
            (math.radians(-7), math.radians(52)),
            close_m=2.0,
            blind_radius_m=1.25,
            whole_m=1.05,
            is_blind_ahead=True,
            quarter_turns=1,
        ),
        mast_m=1.25,
        joints=limbs.G1_JOINTS,
        standing=limbs.G1_STANDING,
        built_in=limbs.G1_BUILT_IN,
        has_arms=True,
        has_voice=True,
    ),
}
