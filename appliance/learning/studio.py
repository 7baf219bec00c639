"""A flat as training sees it: the frames at a pose, and what each of their tokens shows."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from appliance.evaluation.pocket.home import Home
from engines.codec import TOKEN_PIXELS, Grid
from engines.frames import Frame, View
from engines.training.examples import SIGHTS
from firmware_bridge.cameras.rig import FIELD_OF_VIEW, HEADINGS
from firmware_bridge.compiling import kernel
from firmware_bridge.geometry import Pose
from sim_shim.scenery import flats
from sim_shim.scenery.boxes import Eye
from sim_shim.scenery.furniture import OAK
from sim_shim.scenery.sketching import Sketcher

STYLES = (flats.LIVING, flats.CORRIDOR, flats.KITCHEN, flats.BEDROOM, flats.STUDY, flats.BATHROOM)
PIECES = sorted({piece.__name__ for style in STYLES for piece in style.furniture})
KINDS = (*(style.name for style in STYLES), "door", *PIECES)
# A sight is how much there is of each kind, which way it lies from the robot and in the flat, and how near it is.
BEARINGS = len(KINDS)
NEARNESS = BEARINGS + 4
STRIPS = SIGHTS - NEARNESS


class Shot(NamedTuple):
    frames: tuple[Frame, ...]
    sights: dict[View, NDArray[np.float32]]


class Studio:
    def __init__(self, home: Home, cameras: int, sides: Sequence[int]) -> None:
        """Sights are given for square grids of these sides, and the frames fill the largest."""
        flat = home.flat
        self._sketcher = Sketcher(flat.boxes)
        self._headings = list(HEADINGS.values())[:cameras]
        self._sides = sides
        names = {box: piece.name for pieces in flat.furnishings for piece in pieces for box in piece.boxes}
        for room, shell in zip(flat.rooms, flat.shells, strict=True):
            names |= {box: "door" if box.finish == OAK else room.style.name for box in shell}
        self._kinds = np.array([KINDS.index(names[box]) for box in flat.boxes])

    def shoot(self, pose: Pose, height_m: float, gain: float) -> Shot:
        frames, sights = [], {}
        for heading in self._headings:
            eye = Eye(pose.compose(Pose(yaw=heading)), height_m)
            pixels, boxes, nearness = self._sketcher.sketch(eye, FIELD_OF_VIEW, max(self._sides) * TOKEN_PIXELS)
            frames.append(frame := Frame.copy_of(np.asarray(cv2.convertScaleAbs(pixels, alpha=gain), np.uint8)))
            for side in self._sides:
                sights[View(frame, Grid(side, side))] = _sights(boxes, nearness, self._kinds, side, heading, pose.yaw)
        return Shot(tuple(frames), sights)


@kernel
def _sights(
    boxes: NDArray[np.int32],
    nearness: NDArray[np.float32],
    kinds: NDArray[np.int64],
    side: int,
    heading: float,
    yaw: float,
) -> NDArray[np.float32]:
    pixels = len(boxes)
    sights, share = np.zeros((side, side, SIGHTS), np.float32), (2 * side / pixels) ** 2
    for column in range(0, pixels, 2):
        across, strip = divmod(column * side * STRIPS // pixels, STRIPS)
        for row in range(0, pixels, 2):
            down = row * side // pixels
            sights[down, across, kinds[boxes[row, column]]] += share
            sights[down, across, NEARNESS + strip] += min(nearness[row, column], 2.0) * STRIPS * share
    sights[:, :, :BEARINGS] = np.sqrt(np.sqrt(sights[:, :, :BEARINGS]))  # A few pixels of a far thing matter most.
    for across in range(side):
        bearing = heading + math.atan(math.tan(FIELD_OF_VIEW / 2) * (1 - (2 * across + 1) / side))
        for at, angle in ((BEARINGS, bearing), (BEARINGS + 2, bearing + yaw)):
            sights[:, across, at], sights[:, across, at + 1] = math.cos(angle), math.sin(angle)
    return sights.reshape(-1, SIGHTS)
