"""The scenery that a fault adds to a world."""

import math
from dataclasses import replace
from typing import NamedTuple

from firmware_bridge.geometry import Pose
from firmware_bridge.sim import faults
from sim_shim.scenery.boxes import Box, Finish, Span, block, ramp

SKIN_M = 0.01  # A pit or a patch reaches this far above the floor, so that the floor's surface is inside it.
TROUSERS, SHIRT, FACE = Finish((44, 52, 84)), Finish((196, 60, 52)), Finish((206, 160, 128))
CONCRETE = Finish((158, 158, 152))
BLACK = Finish((14, 14, 16))


class Prop(NamedTuple):
    solids: tuple[Box, ...] = ()
    pit: Box | None = None
    dark: Box | None = None
    returned_share: float = 1.0  # Of the rays that end in `dark`.

    def moved(self, frame: Pose, up_m: float = 0.0) -> "Prop":
        def moved(box: Box) -> Box:
            return replace(box, centre=frame.compose(box.centre), bottom_m=box.bottom_m + up_m, top_m=box.top_m + up_m)

        solids = tuple(map(moved, self.solids))
        return Prop(solids, self.pit and moved(self.pit), self.dark and moved(self.dark), self.returned_share)


class Placing(NamedTuple):
    """A prop in a world since some time, and perhaps on its way along its own y axis."""

    prop: Prop
    frame: Pose = Pose()
    floor_m: float = 0.0
    since_ns: int = 0
    cross_m: float = 0.0
    speed_mps: float = 1.0

    @property
    def settles_ns(self) -> float:
        return self.since_ns + abs(self.cross_m) / self.speed_mps * 1e9

    def at(self, now_ns: int) -> Prop:
        crossed_m = math.copysign(min(abs(self.cross_m), self.speed_mps * (now_ns - self.since_ns) / 1e9), self.cross_m)
        return self.prop.moved(self.frame.compose(Pose(0.0, crossed_m)), self.floor_m)


def place(fault: faults.Scenery, frame: Pose, floor_m: float, now_ns: int) -> Placing:
    placing = Placing(_build(fault), frame.compose(Pose(fault.ahead_m, fault.left_m)), floor_m, now_ns)
    if isinstance(fault, faults.Person):
        return placing._replace(cross_m=fault.cross_m, speed_mps=fault.speed_mps)
    return placing


def _build(fault: faults.Scenery) -> Prop:
    """With its near edge on x = 0, centred on y = 0, on a floor at z = 0."""
    match fault:
        case faults.Person():
            legs = (block((0.05, 0.19), y, (0, 0.85), TROUSERS) for y in ((-0.18, -0.04), (0.04, 0.18)))
            head = block((0.03, 0.21), _across(0.16), (1.5, 1.74), FACE)
            return Prop((*legs, block((0, 0.24), _across(0.46), (0.85, 1.5), SHIRT), head))
        case faults.Crate() | faults.Sill():
            return Prop((block((0, fault.length_m), _across(fault.width_m), (0, fault.height_m)),))
        case faults.Hole():
            return Prop(pit=block((0, fault.length_m), _across(fault.width_m), (-fault.depth_m, SKIN_M), BLACK))
        case faults.DarkFloor():
            patch = block((0, fault.length_m), _across(fault.width_m), (-SKIN_M, SKIN_M), BLACK)
            return Prop(dark=patch, returned_share=fault.returned_share)
        case faults.Ramp():
            run_m, y, top_m = fault.length_m, _across(fault.width_m), fault.length_m * fault.slope
            up, down = ramp((0, run_m), y, (0, top_m), CONCRETE), ramp((2 * run_m, 3 * run_m), y, (top_m, 0), CONCRETE)
            return Prop((up, block((run_m, 2 * run_m), y, (0, top_m), CONCRETE), down))
        case faults.Stairs():
            return _stairs(fault)
    raise TypeError(f"No scenery is known for {fault.kind}.")


def _stairs(fault: faults.Stairs) -> Prop:
    rise_m = fault.rise_m if fault.way == "up" else -fault.rise_m
    y, bottom_m = _across(fault.width_m), min(0.0, (fault.steps + 1) * rise_m)
    steps = tuple(
        block((step * fault.tread_m, (step + 1) * fault.tread_m), y, (bottom_m, (step + 1) * rise_m), CONCRETE)
        for step in range(fault.steps)
    )
    well = block((0, fault.steps * fault.tread_m), y, (bottom_m, SKIN_M), BLACK)
    return Prop(steps, well if fault.way == "down" else None)


def _across(width_m: float) -> Span:
    return -width_m / 2, width_m / 2
