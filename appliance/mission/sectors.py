"""The surroundings in eight sectors, clockwise from ahead, for a planner that puts them into words itself."""

import math
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from appliance.mission import pictures
from appliance.mission.evidence import VIEW_TURNS
from appliance.mission.situation import Situation
from appliance.mission.threads import WORKING, Job, Reply
from appliance.terrain.grid import Cell, Grid
from appliance.terrain.paths import walkable_m
from firmware_bridge.geometry import Pose, wrap
from firmware_bridge.interfaces import Views

SECTOR = math.radians(45)
TURNS = tuple(wrap(-index * SECTOR) for index in range(8))
RAYS = tuple(math.radians(left) for left in range(-20, 21, 5))  # Close enough together to find a door at 2 m.
AS_FAR_M = 0.25
NEAR_M = 3.0
WIDTH_PX, HEIGHT_PX = 256, 384
PICTURE_FIELD = math.radians(60)  # Wider than a sector, so that a door on its edge is whole in one picture.


def survey(situation: Situation, views: Views | None) -> Job[Reply]:
    """For each sector its longest free way and its nearest obstacle, and an unlabelled picture if a camera sees it."""
    situation.spent.panoramas += 1
    pose, grid = views.pose if views else situation.pose, situation.terrain()
    rows, shown = [], []
    for turn in TURNS:
        yield WORKING
        if (pixels := sector_view(views, turn) if views else None) is not None:
            shown.append(pictures.encoded(pictures.scaled(pixels, WIDTH_PX)))
        way_turn, metres = _longest_way(situation, grid, pose, turn) if grid else (turn, 0.0)
        rows.append(
            {
                "turn_deg": round(math.degrees(wrap(way_turn))),
                "can_walk_m": math.floor(metres * 10) / 10,
                "nearest_obstacle": _nearest_obstacle(grid, pose, turn) if grid else None,
                "pictured": pixels is not None,
            }
        )
    return Reply({"view": situation.spent.panoramas, "sectors": rows}, tuple(shown))


def sector_view(views: Views, turn: float) -> NDArray[np.uint8] | None:
    """A level pinhole picture, each column of it taken from the view that looks most nearly that way."""
    focal_px = WIDTH_PX / 2 / math.tan(PICTURE_FIELD / 2)
    right, down = ((np.arange(size) - (size - 1) / 2) / focal_px for size in (WIDTH_PX, HEIGHT_PX))
    picture = np.zeros((HEIGHT_PX, WIDTH_PX, 3), np.uint8)
    best = np.full(
        WIDTH_PX, math.cos(views.field_of_view / 2)
    )  # The cosine of each column's angle off its view's axis.
    is_seen = np.zeros(WIDTH_PX, bool)
    for index, (image, axis) in enumerate(zip(views.images, VIEW_TURNS, strict=True)):
        off_axis = axis - turn + np.arctan(right)
        taken = np.cos(off_axis) > best
        if not (views.has(index) and taken.any()):
            continue
        height, width = image.shape[:2]
        scale_px = width / 2 / math.tan(views.field_of_view / 2)
        rows = np.outer(down, scale_px / (np.hypot(1, right) * np.cos(off_axis))[taken]) + (height - 1) / 2
        columns = np.broadcast_to(scale_px * np.tan(off_axis[taken]) + (width - 1) / 2, rows.shape)
        picture[:, taken] = cv2.remap(image, columns.astype(np.float32), rows.astype(np.float32), cv2.INTER_LINEAR)
        best[taken], is_seen[taken] = np.cos(off_axis[taken]), True
    return picture if is_seen[WIDTH_PX // 2] else None


def _longest_way(situation: Situation, grid: Grid, pose: Pose, turn: float) -> tuple[float, float]:
    """Of ways that are about as long, the one nearest the sector's middle."""
    metres = {ray: walkable_m(grid, situation.robot.body, pose, turn + ray)[0] for ray in RAYS}
    ray = min((ray for ray in RAYS if metres[ray] >= max(metres.values()) - AS_FAR_M), key=abs)
    return turn + ray, metres[ray]


def _nearest_obstacle(grid: Grid, pose: Pose, turn: float) -> dict[str, Any] | None:
    x, y = (grid.centres(np.argwhere(grid.cells == Cell.OBSTACLE)) - pose.xy).T
    offsets = (x + 1j * y) * np.exp(-1j * (pose.yaw + turn))
    near = offsets[(abs(np.angle(offsets)) <= SECTOR / 2) & (abs(offsets) <= NEAR_M)]
    if not near.size:
        return None
    nearest = near[abs(near).argmin()]
    turn_deg = round(math.degrees(wrap(turn + float(np.angle(nearest)))))
    return {"turn_deg": turn_deg, "distance_m": round(float(abs(nearest)), 2)}
