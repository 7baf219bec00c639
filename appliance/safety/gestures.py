"""The gate's word on gestures. Arms move only on a cue, which is given anew on each tick and soon expires."""

import math
from dataclasses import dataclass

import numpy as np

from appliance.safety.authority import Action, Grant
from appliance.safety.commands import Reason
from appliance.safety.cues import AT_EASE, Act, Activity, Cue, Limbs
from appliance.safety.faults import Code
from appliance.safety.gate import TERRAIN_REASONS, Surroundings
from appliance.terrain.grid import Cell
from firmware_bridge.bodies import Body
from firmware_bridge.interfaces import Condition, Stance
from firmware_bridge.limbs import Reach

MARGIN_M = 0.15  # Beyond a gesture's reach.
LONGEST_REACH_M = 1.0
EXCUSED_NS = 10_000_000_000  # For which a Go2 may be out of its walking mode, in a built-in gesture, with no latch.


@dataclass
class GestureGate:
    limbs: Limbs = AT_EASE
    lowering_since_ns: int | None = None  # When the operator asked for it.
    excused_until_ns: int = 0

    @property
    def hindrance(self) -> str:
        """Why the legs may not move, if they may not."""
        if self.limbs.activity is Activity.FROZEN:
            return "The arms are frozen in a gesture. Run `navd arm` or `navd disarm` to lower them."
        return "" if self.limbs.activity is Activity.FREE else "A gesture has yet to end."

    def hear(self, limbs: Limbs | None, body: Body, now_ns: int) -> None:
        if limbs and limbs != self.limbs:
            is_excused = limbs.activity is Activity.BUILT_IN and body.build.gestures_with_legs
            self.excused_until_ns = now_ns + EXCUSED_NS if is_excused else 0
        if limbs and limbs.activity is not Activity.LOWERING:
            self.lowering_since_ns = None
        self.limbs = limbs or self.limbs

    def amend(self, found: list[Code], condition: Condition | None, now_ns: int) -> list[Code]:
        """A Go2 leaves its walking mode because navd asked it to. That stops all motion, but is no cause to latch."""
        if now_ns < self.excused_until_ns and condition and condition.stance is Stance.BUSY:
            return [code for code in found if code is not Code.MODE_CHANGED]
        return [*found, Code.ARMS_HELD] if self.limbs.activity is Activity.FROZEN else found

    def judge(self, act: Act, grant: Grant, around: Surroundings, is_still: bool) -> tuple[Cue | None, Reason]:
        """For a holder whose grant is current, while no stop is set."""
        if Action.GESTURE not in grant.permissions:
            return None, Reason.NOT_PERMITTED
        if not is_still:
            return None, Reason.NOT_STILL
        if (cell := within_reach(around, act.reach)) is not Cell.GROUND:
            return None, TERRAIN_REASONS[cell]
        return Cue(act.ticket, act.built_in), Reason.ALLOWED

    def begin_lowering(self, around: Surroundings | None, is_still: bool, now_ns: int) -> str:
        """Returns the refusal."""
        if self.limbs.activity is Activity.FROZEN:
            if not is_still:
                return "The robot is not standing still."
            if not self._has_room(around):
                return "Something is within the arms' reach."
            self.lowering_since_ns = now_ns
        return ""

    def lower(self, around: Surroundings | None, is_still: bool, halted_ns: int) -> Cue | None:
        """`around` is None while anything is amiss. Whatever stops the arms ends this for good."""
        since_ns = self.lowering_since_ns
        if since_ns is not None and halted_ns < since_ns and is_still and self._has_room(around):
            return Cue(self.limbs.ticket, lowering=True)
        self.lowering_since_ns = None
        return None

    def _has_room(self, around: Surroundings | None) -> bool:
        """The floor was known when the gesture began. A daemon that has started since cannot see it from here."""
        return around is not None and within_reach(around, self.limbs.reach) is not Cell.OBSTACLE


def within_reach(around: Surroundings, reach: Reach) -> Cell:
    """The worst that lies under a reach and its margin; GROUND if that is all there is."""
    grid, pose, _ = around
    if not all(0 <= side_m <= LONGEST_REACH_M for side_m in reach):
        return Cell.OBSTACLE
    back_m, ahead_m, right_m, left_m = (side_m + MARGIN_M for side_m in reach)
    radius = math.ceil(math.hypot(max(back_m, ahead_m), max(right_m, left_m)) / grid.resolution_m)
    ix, iy = grid.index(pose.xy)
    if not (radius <= ix < grid.cells.shape[0] - radius and radius <= iy < grid.cells.shape[1] - radius):
        return Cell.UNKNOWN
    near = grid.cells[ix - radius : ix + radius + 1, iy - radius : iy + radius + 1]
    suspects = np.argwhere(near != Cell.GROUND.value)
    offsets = (grid.centres(suspects - radius + np.array([ix, iy])) - pose.xy) @ (1, 1j) * np.exp(-1j * pose.yaw)
    inside = (
        (-back_m <= offsets.real) & (offsets.real <= ahead_m) & (-right_m <= offsets.imag) & (offsets.imag <= left_m)
    )
    found = set(near[tuple(suspects[inside].T)].tolist())
    return next((cell for cell in TERRAIN_REASONS if cell in found), Cell.GROUND)
