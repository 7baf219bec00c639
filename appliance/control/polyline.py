"""Positions along a polyline, measured in metres from its first point."""

import math
from bisect import bisect_right
from dataclasses import dataclass
from itertools import accumulate, pairwise

from firmware_bridge.geometry import Point

SHORTEST_SEGMENT_M = 0.005


@dataclass(frozen=True)
class Polyline:
    points: tuple[Point, ...]
    along_m: tuple[float, ...]

    @classmethod
    def through(cls, points: tuple[Point, ...]) -> "Polyline | None":
        """None when the points span no distance."""
        kept = list(points[:1])
        for point in points[1:]:
            if math.dist(kept[-1], point) >= SHORTEST_SEGMENT_M:
                kept.append(point)
        if len(kept) < 2:
            return None
        return cls(tuple(kept), tuple(accumulate((math.dist(*pair) for pair in pairwise(kept)), initial=0.0)))

    @property
    def length_m(self) -> float:
        return self.along_m[-1]

    def at(self, along_m: float) -> Point:
        """Past the end the last segment carries on, so that steering stays calm up to the goal."""
        index = self._segment(along_m)
        (x0, y0), (x1, y1) = self.points[index : index + 2]
        share = (along_m - self.along_m[index]) / (self.along_m[index + 1] - self.along_m[index])
        return x0 + (x1 - x0) * share, y0 + (y1 - y0) * share

    def nearest(self, point: Point, from_m: float, to_m: float) -> float:
        """Where, within a stretch, the line comes closest to a point. The first of equals wins."""
        best_m, best_distance = from_m, math.dist(point, self.at(from_m))
        for index in range(self._segment(from_m), self._segment(to_m) + 1):
            (x0, y0), (x1, y1) = self.points[index : index + 2]
            start_m, end_m = self.along_m[index : index + 2]
            foot_m = start_m + ((point[0] - x0) * (x1 - x0) + (point[1] - y0) * (y1 - y0)) / (end_m - start_m)
            foot_m = min(max(foot_m, start_m, from_m), end_m, to_m)
            if (distance := math.dist(point, self.at(foot_m))) < best_distance - 1e-6:
                best_m, best_distance = foot_m, distance
        return best_m

    def _segment(self, along_m: float) -> int:
        return min(max(bisect_right(self.along_m, along_m) - 1, 0), len(self.points) - 2)
