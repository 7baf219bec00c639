"""What the simulator needs to know of each robot beyond `firmware_bridge.bodies`."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from firmware_bridge.bodies import BodyName
from sim_shim.scenery.boxes import Box, block

Doubles = NDArray[np.float64]


@dataclass(frozen=True)
class Hardware:
    sway_m: float  # Amplitudes, to each side.
    sway_roll: float
    stays_upright: bool  # On any ground, as a biped does.
    steps_in_at_m: float  # A drill's person: too near for slowing down to be enough, yet beyond where it can stop.
    endurance_s: float  # Walking on a full battery. Standing uses half as much.
    returns_per_sweep: int
    min_range_m: float
    max_range_m: float
    scan: Callable[[Doubles], tuple[Doubles, Doubles]]  # Each shot's time to its azimuth and elevation on the sensor.
    shape: Callable[[float], list[Box]]  # The swing of the legs, -1 to 1, to boxes in the body frame.
    mast: Box  # For a rig that has one where the LiDAR sees it.


def _scan_l1(times_s: Doubles) -> tuple[Doubles, Doubles]:
    """A fast mirror draws arcs over the pole of the hemisphere while the head turns.

    The rates have no common period, so each sweep's dozen arcs fall between those before.
    """
    return math.tau * _fraction(11.0 * times_s), math.pi * _fraction(184.4033 * times_s)


def _scan_mid360(times_s: Doubles) -> tuple[Doubles, Doubles]:
    """Four lasers fire in turn and circle fast, while each nods through the band from -7 to 52 degrees."""
    nod = np.abs(2 * _fraction(16.1803 * times_s + np.arange(len(times_s)) / 4) - 1)
    return math.tau * _fraction(183.819 * times_s), math.radians(-7) + math.radians(59) * nod


def _fraction(turns: Doubles) -> Doubles:
    return turns - np.floor(turns)  # Ten times as quick as `% 1`.


def _limb(x: float, y: float, half_m: float, z: tuple[float, float]) -> Box:
    return block((x - half_m, x + half_m), (y - half_m, y + half_m), z)


def _shape_go2(swing: float) -> list[Box]:
    boxes = [
        block((-0.19, 0.19), (-0.05, 0.05), (-0.057, 0.057)),  # Trunk.
        block((-0.25, 0.33), (-0.06, 0.06), (0.0, 0.07)),  # Back and head.
        block((-0.08, 0.08), (-0.06, 0.06), (0.07, 0.22)),  # Computer and camera mast.
    ]
    for end in (-1, 1):
        for side in (-1, 1):
            hip_x, y, reach_m = 0.193 * end, 0.142 * side, 0.08 * swing * end * side  # A trot moves diagonal pairs.
            boxes += [
                _limb(hip_x, y * 0.8, 0.045, (-0.045, 0.045)),
                _limb(hip_x - 0.06 + reach_m / 2, y, 0.022, (-0.17, -0.045)),
                _limb(hip_x - 0.03 + reach_m, y, 0.015, (-0.32, -0.17)),
            ]
    return boxes


def _shape_g1(swing: float) -> list[Box]:
    boxes = [
        block((-0.08, 0.08), (-0.11, 0.11), (-0.1, 0.29)),  # Torso.
        _limb(0.0, 0.0, 0.04, (0.29, 0.38)),  # Neck.
        _limb(0.0, 0.0, 0.07, (0.49, 0.55)),  # The crown, from which the LiDAR hangs.
    ]
    for side in (-1, 1):
        boxes += [
            _limb(0.0, 0.16 * side, 0.05, (0.08, 0.27)),
            _limb(-0.08 * swing * side, 0.19 * side, 0.035, (-0.18, 0.08)),
            _limb(0.11 * swing * side, 0.11 * side, 0.055, (-0.79, -0.1)),
        ]
    return boxes


HARDWARE: dict[BodyName, Hardware] = {
    "go2": Hardware(
        sway_m=0.005,
        sway_roll=math.radians(0.7),
        stays_upright=False,
        steps_in_at_m=0.15,
        endurance_s=2 * 3600,
        returns_per_sweep=4_100,
        min_range_m=0.05,
        max_range_m=30.0,
        scan=_scan_l1,
        shape=_shape_go2,
        mast=_limb(0.40, 0.12, 0.012, (-0.06, 0.6)),
    ),
    "g1": Hardware(
        sway_m=0.04,
        sway_roll=math.radians(3),
        stays_upright=True,
        steps_in_at_m=0.22,
        endurance_s=2 * 3600,
        returns_per_sweep=20_000,
        min_range_m=0.1,
        max_range_m=40.0,
        scan=_scan_mid360,
        shape=_shape_g1,
        mast=_limb(-0.27, 0.05, 0.015, (0.1, 0.7)),
    ),
}
