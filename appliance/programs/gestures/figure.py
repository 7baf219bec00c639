"""The G1 in MuJoCo, and the search for parts of it that come too close to each other.

No instant is skipped. A joint that turns by an angle moves no point by more than that angle times its lever, so two
parts that are some way apart cannot touch before their joints have turned far enough. Each pair is measured again just
then: seldom where it is far apart, and every few millimetres where it is close.
"""

import itertools
import os
from ctypes.util import find_library
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from appliance.programs.gestures.shapes import Solid, solids
from firmware_bridge.limbs import ARM_JOINTS, G1_JOINTS, LINKS, SHORT_WRISTS_LACK

# Nothing is drawn here, but MuJoCo chooses its GL once, at import, and a simulator may share the process.
os.environ.setdefault("MUJOCO_GL", "egl" if find_library("EGL") else "disable")
import mujoco

Doubles = NDArray[np.float64]

# The least gap at a measurement. In between, at least half of it is certain. The farther out, the more an arm sags.
SNUG_M = 0.001
MARGINS_M = {"shoulder": SNUG_M, "upper arm": SNUG_M, "forearm": 0.01, "wrist": 0.015, "hand": 0.015}
MOST_POSES = 20_000  # That one search measures.

_FAR_M = 1.0
_COLUMNS = [G1_JOINTS.index(joint) for joint in LINKS]


class Encounter(NamedTuple):
    parts: tuple[str, ...]  # Two, the one nearer the hand first.
    first: float  # Counted in samples, like the next.
    worst: float
    gap_m: float  # At its worst; negative for an overlap.
    margin_m: float


class Figure:
    """Poses are the angles of all 29 joints, in the vendor's order."""

    def __init__(self) -> None:
        self.solids = solids()
        self._model = _compile(self.solids)
        self._data = mujoco.MjData(self._model)
        pairs = [pair for pair in itertools.combinations(self.solids, 2) if _may_meet(*pair)]
        geoms = {id(solid): self._model.geom(str(index)).id for index, solid in enumerate(self.solids)}
        self._geoms = [(geoms[id(one)], geoms[id(other)]) for one, other in pairs]
        self._parts = [tuple(solid.part for solid in sorted(pair, key=_margin_m, reverse=True)) for pair in pairs]
        self._margins_m = np.array([SNUG_M if _on_one_arm(*pair) else max(map(_margin_m, pair)) for pair in pairs])
        # A joint that carries both parts moves neither towards the other.
        levers_m = np.array([[_levers_m(solid) for solid in pair] for pair in pairs])
        self._levers_m = np.where(levers_m.all(axis=1), 0.0, levers_m.sum(axis=1))
        self._addresses = [self._model.joint(joint).qposadr[0] for joint in LINKS]

    def corners_m(self, pose: Doubles) -> list[Doubles]:
        """Of each solid, from the base."""
        self._assume(pose[_COLUMNS])
        links = [self._data.body(solid.joint or "world") for solid in self.solids]
        placed = zip(self.solids, links, strict=True)
        return [solid.corners_m @ link.xmat.reshape(3, 3).T + link.xpos for solid, link in placed]

    def gaps_m(self, pose: Doubles) -> Doubles:
        """Between the parts of each pair that may meet."""
        self._assume(pose[_COLUMNS])
        return np.array([self._gap_m(pair) for pair in range(len(self._geoms))])

    def encounters(self, poses: Doubles) -> tuple[list[Encounter], bool]:
        """The first time that each two parts come too close, as the joints go straight from each pose to the next.

        With them comes whether the search reached the end.
        """
        path = poses[:, _COLUMNS]
        steps = np.diff(path, axis=0, append=path[-1:])
        travel_m = self._levers_m @ (np.cumsum(np.abs(steps), axis=0) - np.abs(steps)).T  # By each sample, at most.
        samples = np.arange(len(path), dtype=float)
        # Parts that the robot itself holds close together may stay so.
        margins_m = np.clip(0.8 * self.gaps_m(poses[0]), SNUG_M, self._margins_m)
        due = np.zeros(len(self._geoms))
        found: dict[int, Encounter] = {}
        for _ in range(MOST_POSES):
            if (now := float(due.min())) == np.inf:
                return _merged(found), True
            sample, share = int(now), now % 1
            self._assume(path[sample] + share * steps[sample])
            for pair in np.flatnonzero(due == now).tolist():
                gap_m, margin_m, known = self._gap_m(pair), margins_m[pair], found.get(pair)
                if gap_m < margin_m and (known is None or gap_m < known.gap_m):
                    found[pair] = Encounter(self._parts[pair], known.first if known else now, now, gap_m, margin_m)
                free_m = gap_m - margin_m / 2 if gap_m >= margin_m else 0.01
                travelled_m = travel_m[pair]
                until_m = np.interp(now, samples, travelled_m) + free_m
                if (known and gap_m >= margin_m) or until_m >= travelled_m[-1]:
                    due[pair] = np.inf
                else:  # On a whole sample where it can be, so that pairs share the work of a pose.
                    then = float(np.interp(until_m, travelled_m, samples))
                    due[pair] = int(then) if then >= sample + 1 else then
        return _merged(found), False

    def _assume(self, angles: Doubles) -> None:
        self._data.qpos[self._addresses] = angles
        mujoco.mj_kinematics(self._model, self._data)

    def _gap_m(self, pair: int) -> float:
        return float(mujoco.mj_geomDistance(self._model, self._data, *self._geoms[pair], _FAR_M, None))


@cache
def figure() -> Figure:
    return Figure()


def _compile(shapes: list[Solid]) -> "mujoco.MjModel":
    spec = mujoco.MjSpec()
    spec.compiler.degree, spec.compiler.boundmass, spec.compiler.boundinertia = False, 0.01, 1e-6
    bodies = {"": spec.worldbody}
    for joint, link in LINKS.items():
        bodies[joint] = bodies[link.parent].add_body(name=joint, pos=link.offset_m, euler=(*link.tilt, 0))
        bodies[joint].add_joint(name=joint, axis=np.eye(3)[link.axis])
    for index, solid in enumerate(shapes):
        spec.add_mesh(name=str(index), uservert=solid.corners_m.ravel())
        bodies[solid.joint].add_geom(name=str(index), type=mujoco.mjtGeom.mjGEOM_MESH, meshname=str(index))
    return spec.compile()


def _carriers(joint: str) -> list[str]:
    """The joints from this one to the pelvis."""
    return [joint, *_carriers(LINKS[joint].parent)] if joint else []


def _may_meet(one: Solid, other: Solid) -> bool:
    """The joints' limits keep neighbours apart, and the parts of a wrist, and a shoulder from the torso."""
    if one.part == "torso" and other.part.endswith("shoulder"):
        return False
    between = set(_carriers(one.joint)) ^ set(_carriers(other.joint))
    if _on_one_arm(one, other) and between <= set(SHORT_WRISTS_LACK):
        return False
    return len(between) > 1 if _on_one_arm(one, other) else not between.isdisjoint(ARM_JOINTS)


def _on_one_arm(one: Solid, other: Solid) -> bool:
    return one.is_of_an_arm and other.is_of_an_arm and one.part.split()[0] == other.part.split()[0]


def _levers_m(solid: Solid) -> list[float]:
    """For each joint, the farthest that any point of the solid can be from it; zero if it does not carry the solid."""
    levers_m, lever_m = {}, float(np.linalg.norm(solid.corners_m, axis=1).max())
    for joint in _carriers(solid.joint):
        levers_m[joint] = lever_m
        lever_m += float(np.linalg.norm(LINKS[joint].offset_m))
    return [levers_m.get(joint, 0.0) for joint in LINKS]


def _margin_m(solid: Solid) -> float:
    return MARGINS_M.get(solid.part.partition(" ")[2], 0.0)


def _merged(found: dict[int, Encounter]) -> list[Encounter]:
    """A part may be several solids, and only the worst of them is told."""
    worst = {each.parts: each for each in sorted(found.values(), key=lambda each: -each.gap_m)}
    return sorted(worst.values(), key=lambda each: each.first)
