"""A body against a world: what it stands on, and what it touches."""

import math
from typing import NamedTuple

from firmware_bridge.bodies import Body
from firmware_bridge.geometry import Pose
from sim_shim.errors import WorldError
from sim_shim.hardware import HARDWARE
from sim_shim.scenery.boxes import Box
from sim_shim.stage import Stage
from sim_shim.worlds import World

TOLERANCE_M = 1e-6  # A step of exactly the body's limit can be walked.


class Footing(NamedTuple):
    floor_m: float  # Under the centre.
    level_m: float  # Under the feet, on average.
    roll: float
    pitch: float
    intrusion_m: float  # How deep the scenery reaches into the body.
    over_drop: bool

    @property
    def touching(self) -> bool:
        return self.intrusion_m > 0 or self.over_drop


def find_footing(stage: Stage, body: Body, pose: Pose, from_m: float, margin_m: float = 0.0) -> Footing:
    """Stand a body, grown by a margin, at a pose that it reaches from floor at `from_m`.

    The feet are at the corners of the footprint, which is as far as they ever swing.
    """
    step_m = body.max_step_m + TOLERANCE_M
    length_m, width_m = body.length_m + 2 * margin_m, body.width_m + 2 * margin_m
    floor_m = stage.floor_height(pose.x, pose.y, from_m + step_m)
    over_drop = floor_m < from_m - step_m
    if over_drop:
        floor_m = from_m
    corners = (pose.compose(Pose(end * length_m / 2, side * width_m / 2)) for end in (1, -1) for side in (1, -1))
    feet = [stage.floor_height(corner.x, corner.y, floor_m + step_m) for corner in corners]
    over_drop |= min(feet) < floor_m - step_m
    front_left, front_right, rear_left, rear_right = feet = [max(foot, floor_m - step_m) for foot in feet]
    hull = Box(pose, length_m, width_m, floor_m + step_m, floor_m + body.height_m)
    roll = math.atan2(front_left + rear_left - front_right - rear_right, 2 * width_m)
    pitch = math.atan2(rear_left + rear_right - front_left - front_right, 2 * length_m)
    if HARDWARE[body.name].stays_upright:
        roll = pitch = 0.0
    return Footing(floor_m, sum(feet) / 4, roll, pitch, stage.intrusion(hull, body.max_slope), over_drop)


def footing_to_start(world: World, stage: Stage, body: Body, start: Pose) -> Footing:
    if not all(abs(number) < 1e6 for number in start):
        raise WorldError("A start must be three finite numbers, each under a million.")
    where = f"The place ({start.x:g}, {start.y:g}) in {world.name}"
    advice = f"There is room at ({world.start.x:.2f}, {world.start.y:.2f})."
    floor_m = world.floor_height(start.x, start.y, body.max_step_m)
    if floor_m == -math.inf:
        raise WorldError(f"{where} has no floor: it is outside the free space. {advice}")
    footing = find_footing(stage, body, start, floor_m)
    if footing.touching:
        problem = "inside an obstacle" if footing.intrusion_m else "over a drop"
        raise WorldError(f"{where} puts the {body.name} {problem}. {advice}")
    return footing
