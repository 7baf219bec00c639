"""What the robot has seen of a site, as sheets.

Each takes the place of an older one from about the same pose, so the survey stays current, and grows with the floor's
area and not with time.
"""

import math
from collections.abc import Iterable, Mapping

import numpy as np

from appliance.sites.canvas import Canvas
from appliance.sites.columns import Columns
from appliance.sites.occupancy import MOST_CELLS
from appliance.sites.sheets import REACH_M, Sheet
from appliance.sites.tracking.fix import Anchor
from appliance.terrain.grid import Grid
from appliance.terrain.layers import RESOLUTION_M
from firmware_bridge.geometry import Pose, wrap

MOST_SHEETS = 6000  # Then sheets are renewed, and none is added.
STATION_M, STATION_TURN = 0.9, math.radians(35)  # A Go2 that is turned further sees other walls.
WIDEST_M = math.sqrt(MOST_CELLS) * RESOLUTION_M - 4 * REACH_M

Poses = Mapping[int, Pose]


class Survey:
    def __init__(self, sheets: Mapping[int, Sheet] | None = None) -> None:
        self.sheets = dict(sorted((sheets or {}).items()))  # By number, which rises with time.
        self._canvas = Canvas((), 0.0)

    def add(self, sheet: Sheet, poses: Poses) -> bool:
        """False if the site is at its limits, and has no room for it."""
        here, number = on_map(sheet.anchor, poses), next(reversed(self.sheets), 0) + 1
        stations = {old: on_map(other.station, poses) for old, other in self.sheets.items()}
        near = [
            old
            for old, station in stations.items()
            if station.distance_to(here) < STATION_M and abs(wrap(station.yaw - here.yaw)) < STATION_TURN
        ]
        if near:
            forerunner = self.sheets.pop(min(near, key=lambda old: stations[old].distance_to(here)))
            self.sheets[number] = sheet._replace(station=forerunner.station)
        elif len(self.sheets) < MOST_SHEETS and width_m([here, *stations.values()]) < WIDEST_M:
            self.sheets[number] = sheet
        return number in self.sheets

    def occupancy(self, poses: Poses, height_m: float) -> Grid:
        """The ground for a robot of that height."""
        self.paint(poses, height_m, len(self.sheets))
        return self._canvas.grid()

    def paint(self, poses: Poses, height_m: float, most: int) -> bool:
        """Some of the work of `occupancy`; True if none is left. Old sheets are painted again only if they moved."""
        at = {number: on_map(sheet.anchor, poses) for number, sheet in self.sheets.items()}
        if not (self._canvas.painted and self._canvas.suits(at, height_m)):
            self._canvas = Canvas(at.values(), height_m)
        due = [number for number in at if number not in self._canvas.painted]
        for number in due[:most]:
            self._canvas.paint(number, self.sheets[number], at[number])
        return len(due) <= most

    def columns(self, poses: Poses) -> Columns:
        """All that has been seen to stand upright, in the map frame."""
        return Columns.merged(sheet.columns.placed(on_map(sheet.anchor, poses)) for sheet in self.sheets.values())


def on_map(anchor: Anchor, poses: Poses) -> Pose:
    return poses[anchor.keyframe].compose(anchor.offset)


def width_m(poses: Iterable[Pose]) -> float:
    return float(np.ptp([pose.xy for pose in poses], axis=0).max())
