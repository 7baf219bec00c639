"""The map: planar scans at the nodes of a pose graph."""

import heapq
import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import msgpack
import numpy as np
from numpy.typing import NDArray

from appliance.sites.tracking.unpacking import unpacked
from firmware_bridge.geometry import Pose

VERSION = 1
MOST_KEYFRAMES, MOST_LINKS = 10_000, 100_000
MOST_POINTS = 50_000  # Of a scan. A LiDAR gives under half of that.
_STORED_UNIT_M = 0.002  # Sixteen bits then reach 65 m.

Points = NDArray[np.float64]  # (N, 2)


def placed(points: Points, pose: Pose) -> Points:
    """Points that are given in the frame of `pose`, in the frame that `pose` is given in."""
    cos, sin = math.cos(pose.yaw), math.sin(pose.yaw)
    moved: Points = points @ np.array([[cos, sin], [-sin, cos]]) + pose.xy
    return moved


def inverse(pose: Pose) -> Pose:
    return pose.relative(Pose())


class Link(NamedTuple):
    """A measurement of one keyframe's pose from another's."""

    start: int
    end: int
    step: Pose
    information: tuple[float, ...]  # The inverse covariance of x, y and yaw in the frame of `end`, row by row.


class KeyframeMap:
    def __init__(self) -> None:
        self.poses: dict[int, Pose] = {}  # Oldest first. The oldest never moves, and so holds the map frame.
        self.links: list[Link] = []
        self.revision = 0  # Rises with every change.
        self._scans: dict[int, bytes] = {}
        self._neighbours: dict[int, list[tuple[int, float]]] = {}

    def __len__(self) -> int:
        return len(self.poses)

    def scan(self, keyframe: int) -> Points:
        """What stood upright around the keyframe, in its own frame."""
        points: Points = np.frombuffer(self._scans[keyframe], "<i2").reshape(-1, 2) * _STORED_UNIT_M
        return points

    def points(self, keyframes: Iterable[int]) -> Points:
        """Their scans together, in the map frame."""
        return np.concatenate([np.empty((0, 2)), *(placed(self.scan(key), self.poses[key]) for key in keyframes)])

    def put(self, keyframe: int, pose: Pose, scan: Points) -> None:
        """Add a keyframe, or give one a newer scan."""
        self._put(keyframe, pose, np.rint(scan / _STORED_UNIT_M).astype("<i2").tobytes())

    def _put(self, keyframe: int, pose: Pose, stored: bytes) -> None:
        self.poses[keyframe], self._scans[keyframe] = pose, stored
        self._neighbours.setdefault(keyframe, [])
        self.revision += 1

    def link(self, link: Link) -> None:
        length_m = math.hypot(*link.step.xy)
        self._neighbours[link.start].append((link.end, length_m))
        self._neighbours[link.end].append((link.start, length_m))
        self.links.append(link)
        self.revision += 1

    def move(self, poses: Mapping[int, Pose]) -> None:
        self.poses.update(poses)
        self.revision += 1

    def around(self, keyframe: int, reach_m: float = math.inf) -> dict[int, float]:
        """How far each keyframe within reach is along the links, nearest first. Drift grows with that distance."""
        found: dict[int, float] = {}
        frontier = [(0.0, keyframe)]
        while frontier and frontier[0][0] <= reach_m:
            distance_m, key = heapq.heappop(frontier)
            if key not in found:
                found[key] = distance_m
                for neighbour, length_m in self._neighbours[key]:
                    if neighbour not in found:
                        heapq.heappush(frontier, (distance_m + length_m, neighbour))
        return found

    def to_bytes(self) -> bytes:
        keyframes = [(key, pose, self._scans[key]) for key, pose in self.poses.items()]
        payload: bytes = msgpack.packb((VERSION, self.revision, keyframes, self.links))
        return payload

    @classmethod
    def from_bytes(cls, payload: bytes) -> "KeyframeMap":
        """Raises ValueError for anything but a whole map of this version."""
        atlas = cls()
        try:
            version, *content = unpacked(payload, most_items=20 * (MOST_KEYFRAMES + MOST_LINKS), longest=MOST_LINKS)
            if version != VERSION:
                raise ValueError(f"its format is version {version!r}, and this navd reads version {VERSION}")
            revision, keyframes, links = content
            for key, pose, scan in keyframes:
                if len(np.frombuffer(scan, "<i2").reshape(-1, 2)) > MOST_POINTS or len(keyframes) > MOST_KEYFRAMES:
                    raise ValueError(f"its map has over {MOST_KEYFRAMES:,} keyframes, or one is too large")
                atlas._put(int(key), Pose(*_finite(pose, 3)), scan)
            for start, end, step, information in links:
                atlas.link(Link(start, end, Pose(*_finite(step, 3)), _finite(information, 9)))
            atlas.revision = int(revision)
        except (TypeError, KeyError, OverflowError) as error:
            raise ValueError("it is not a map") from error
        if not atlas.poses or len(atlas.around(next(iter(atlas.poses)))) < len(atlas):
            raise ValueError("its keyframes do not hang together")
        if (np.linalg.eigvalsh(np.reshape([link.information for link in atlas.links], (-1, 3, 3))) <= 0).any():
            raise ValueError("it holds a link that measures nothing")
        return atlas


def _finite(numbers: list[float], count: int) -> tuple[float, ...]:
    if len(numbers) != count or not all(map(math.isfinite, numbers)):
        raise ValueError("it holds a pose that is not a number")
    return tuple(numbers)
