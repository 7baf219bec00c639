"""The observed map as a picture, with the route, the nodes and the robot on it."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from appliance.mission.memory import RouteMemory
from appliance.mission.observed_map import TILE_CELLS, ObservedMap
from appliance.mission.pictures import AMBER, INK, PAPER, font
from appliance.sites.tracking.keyframes import placed
from appliance.terrain.grid import Cell
from firmware_bridge.geometry import Point, Pose

MAP_PX = 760
WIDEST_M = 60.0  # At that many pixels, a door is then ten wide.
WHOLE_MAP_PX = 1600  # At the most.
INSET_PX = 240
BORDER_M = 1.5
SMALLEST_M = 6.0
BADGES_APART_PX = 36
CHECKER_PX = 12
CHECKER_GREYS = (16, 28)  # Darker than any cell that has been seen.
START_BLUE, NOW_RED = (40, 110, 255), (240, 40, 40)
ROUTE_SHADES = 64
OBSTACLE_BLUE = (70, 125, 175)
DROP_VIOLET = (190, 70, 220)
STAIRS_GREEN = (40, 190, 110)
UNCOLOURED_GREY = 170
KEY_WIDTH_PX, KEY_HEIGHT_PX = 600, 32

# By a camera's shade: floor is lightened, and a wall is tinted blue, so that it is never taken for the unseen.
_SHADES = np.arange(256).reshape(256, 1, 1)
_AS_FLOOR = (135 + _SHADES * 0.47).astype(np.uint8)
_AS_OBSTACLE = (OBSTACLE_BLUE + (_SHADES - 128) * 0.2).astype(np.uint8)

Colour = tuple[int, ...]
Points = NDArray[np.float64]


class Viewport(NamedTuple):
    """The ground that a picture shows."""

    left_m: float
    top_m: float
    metres_per_pixel: float
    size_px: tuple[int, int]
    turn: float  # The ground is turned by this much, anticlockwise, before it is framed.

    @classmethod
    def between(cls, low: Points, high: Points, longest_px: int, turn: float) -> "Viewport":
        scale = float((high - low).max()) / longest_px
        width_px, height_px = np.maximum(np.rint((high - low) / scale), 1).astype(int).tolist()
        return cls(float(low[0]), float(high[1]), scale, (width_px, height_px), turn)

    @property
    def extent_m(self) -> tuple[float, float]:
        return self.size_px[0] * self.metres_per_pixel, self.size_px[1] * self.metres_per_pixel

    @property
    def corners(self) -> Points:
        (width_m, height_m), left_m, top_m = self.extent_m, self.left_m, self.top_m
        outline = np.array([(0, 0), (width_m, 0), (width_m, -height_m), (0, -height_m)]) + np.array([left_m, top_m])
        return placed(outline, Pose(yaw=-self.turn))

    def pixels(self, points: Points) -> Points:
        scale = self.metres_per_pixel
        return np.asarray(placed(points, Pose(-self.left_m, -self.top_m, self.turn)) / np.array([scale, -scale]))

    def pixel(self, point: Point) -> tuple[int, int]:
        x, y = self.pixels(np.array(point)).tolist()
        return round(x), round(y)


class Drawing(NamedTuple):
    image: Image.Image
    view: Viewport
    unseen_share: float
    is_whole: bool


def draw_map(observed: ObservedMap, memory: RouteMemory, heading_up: bool = False, with_nodes: bool = True) -> Drawing:
    """For the planner. Where the whole would be too small to read, it is the part round the robot, with an inset."""
    route, turn = np.array([*memory.trail, memory.pose.xy]), math.pi / 2 - memory.pose.yaw if heading_up else 0.0
    low, high = _bounds(observed, route, turn)
    size_m = np.minimum(high - low, WIDEST_M)
    corner = np.clip(placed(route[-1], Pose(yaw=turn)) - size_m / 2, low, high - size_m)
    view, is_whole = Viewport.between(corner, corner + size_m, MAP_PX, turn), bool((high - low).max() <= WIDEST_M)
    image, unseen_share = _draw(observed, memory, route, view, with_nodes)
    if not is_whole:
        image = _with_inset(image, route, Viewport.between(low, high, INSET_PX - 20, turn), view)
    return Drawing(image, view, unseen_share, is_whole)


def draw_whole_map(observed: ObservedMap, memory: RouteMemory) -> Image.Image:
    """For people, who can zoom in."""
    route = np.array([*memory.trail, memory.pose.xy])
    low, high = _bounds(observed, route, 0.0)
    longest_px = round(np.clip(MAP_PX * (high - low).max() / WIDEST_M, MAP_PX, WHOLE_MAP_PX))
    return _draw(observed, memory, route, Viewport.between(low, high, longest_px, 0.0), with_nodes=True)[0]


def _bounds(observed: ObservedMap, route: Points, turn: float) -> tuple[Points, Points]:
    points = placed(np.vstack([observed.seen_corners(), route]), Pose(yaw=turn))
    low, high = points.min(axis=0), points.max(axis=0)
    half_m = np.maximum(high - low + 2 * BORDER_M, SMALLEST_M) / 2
    return (low + high) / 2 - half_m, (low + high) / 2 + half_m


def _draw(
    observed: ObservedMap, memory: RouteMemory, route: Points, view: Viewport, with_nodes: bool
) -> tuple[Image.Image, float]:
    """Returns the share of it that is unseen, too."""
    ground, is_seen, floor = _ground(observed, view)
    columns, rows = (np.arange(size) // CHECKER_PX % 2 == 1 for size in view.size_px)
    dark, light = np.array(CHECKER_GREYS, np.uint8)
    canvas = cv2.cvtColor(dark + (light - dark) * (rows[:, None] ^ columns), cv2.COLOR_GRAY2RGB)
    cv2.copyTo(ground, is_seen, canvas)
    is_wide = max(view.size_px) > MAP_PX
    _draw_route(canvas, view.pixels(route), 2 if is_wide else 3)
    image = Image.fromarray(canvas)
    draw = ImageDraw.Draw(image)
    if with_nodes:
        _draw_nodes(draw, view, memory, only_named=is_wide)
    _draw_robot(draw, view, memory.pose)
    return _with_key(image, view, floor), 1 - cv2.countNonZero(is_seen) / is_seen.size


def _ground(observed: ObservedMap, view: Viewport) -> tuple[NDArray[np.uint8], NDArray[np.uint8], Colour]:
    """Its picture, the mask of what has been seen, and the usual colour of its floor.

    Cells are pooled until they are a pixel wide, and anything beats floor, so that no wall falls between two pixels.
    """
    stride = min(2 ** max(math.ceil(math.log2(view.metres_per_pixel / observed.resolution_m)), 0), TILE_CELLS)
    tile_m, pool = TILE_CELLS * observed.resolution_m, np.ones((stride, stride), np.uint8)
    keys = np.floor(view.corners / tile_m).astype(int)
    low, high = tuple(keys.min(axis=0).tolist()), tuple((keys.max(axis=0) + 1).tolist())
    cells = observed.mosaic(low, high, lambda tile: cv2.dilate(tile.cells, pool, anchor=(0, 0))[::stride, ::stride])
    colours, floor = _painted(cells, observed.mosaic(low, high, lambda tile: tile.colours[::stride, ::stride]))
    is_seen = (cells != Cell.UNKNOWN.value).view(np.uint8)
    is_stray = (cells == Cell.GROUND.value) & (cv2.boxFilter(is_seen, -1, (5, 5), normalize=False) < 8)
    is_seen[is_stray] = 0

    indices = np.array([(0, 0), (1, 0), (0, 1)])  # OpenCV takes them as (iy, ix).
    centres = np.multiply(low, tile_m) + (indices + 0.5) * stride * observed.resolution_m
    to_pixels = cv2.getAffineTransform(indices[:, ::-1].astype(np.float32), view.pixels(centres).astype(np.float32))
    picture, mask = (
        cv2.warpAffine(each, to_pixels, view.size_px, flags=cv2.INTER_NEAREST) for each in (colours, is_seen)
    )
    return np.asarray(picture, np.uint8), np.asarray(mask, np.uint8), floor


def _painted(cells: NDArray[np.uint8], seen: NDArray[np.uint8]) -> tuple[NDArray[np.uint8], Colour]:
    """What only the LiDAR has seen takes the floor's usual colour, or it would read as another kind of thing."""
    is_floor, is_uncoloured = (cells == Cell.GROUND.value).view(np.uint8), cv2.inRange(seen, np.zeros(3), np.zeros(3))
    sample = cv2.subtract(is_floor, is_uncoloured)
    usual = np.array(cv2.mean(seen, sample)[:3] if sample.any() else [UNCOLOURED_GREY] * 3, np.uint8)
    cv2.add(seen, usual.astype(float), seen, is_uncoloured)
    colours = np.asarray(cv2.copyTo(cv2.LUT(seen, _AS_FLOOR), is_floor, cv2.LUT(seen, _AS_OBSTACLE)), np.uint8)
    for cell, colour in ((Cell.DROP, DROP_VIOLET), (Cell.STAIRS, STAIRS_GREEN)):
        colours.reshape(-1, 3)[np.flatnonzero(cells == cell.value)] = colour
    return colours, tuple(_AS_FLOOR.ravel()[usual].tolist())


def _draw_route(canvas: cv2.typing.MatLike, pixels: Points, thickness: int) -> None:
    marks = np.unique(np.linspace(0, len(pixels) - 1, ROUTE_SHADES + 1).astype(int))
    colours = np.linspace(START_BLUE, NOW_RED, len(marks) - 1).tolist()
    for first, last, colour in zip(marks[:-1], marks[1:], colours, strict=True):
        cv2.polylines(canvas, [np.rint(pixels[first : last + 1]).astype(np.int32)], False, colour, thickness)


def _draw_nodes(draw: ImageDraw.ImageDraw, view: Viewport, memory: RouteMemory, only_named: bool) -> None:
    """Where badges would hide the map, the start and named nodes keep theirs, and others become dots."""
    pose, named = memory.pose, {min(memory.graph.nodes), *memory.labels}
    nodes = [node for node in memory.graph.nodes.values() if node.id in named or not only_named]
    nodes.sort(key=lambda node: node.id not in named)
    pixels = np.rint(view.pixels(np.array([node.xy for node in nodes])))
    badges: dict[int, Point] = {}
    for index in np.flatnonzero(((pixels >= 0) & (pixels < view.size_px)).all(axis=1)).tolist():
        node, (x, y) = nodes[index], pixels[index].tolist()
        under_robot = math.dist(node.xy, pose.xy) < 18 * view.metres_per_pixel
        at = view.pixel(pose.compose(Pose(-22 * view.metres_per_pixel)).xy) if under_robot else (x, y)
        if all(math.dist(at, other) >= BADGES_APART_PX for other in badges.values()):
            badges[node.id] = at
        else:
            draw.circle((x, y), 3, AMBER, PAPER)
    for node_id, at in badges.items():
        draw.circle(at, 12, AMBER, PAPER, 2)
        draw.text(at, str(node_id), PAPER, font(16 if node_id < 100 else 11), anchor="mm")


def _draw_robot(draw: ImageDraw.ImageDraw, view: Viewport, pose: Pose) -> None:
    outline_px = np.array([(20, 0), (-11, 11), (-4, 0), (-11, -11)])
    corners = view.pixels(placed(outline_px * view.metres_per_pixel, pose))
    draw.polygon(np.rint(corners).ravel().tolist(), NOW_RED, INK, 2)


def _with_inset(image: Image.Image, route: Points, whole: Viewport, part: Viewport) -> Image.Image:
    """The whole route with the outline of the part, in a margin to the right, so that pixel coordinates hold."""
    inset, corner = np.full((INSET_PX + 30, INSET_PX, 3), PAPER, np.uint8), np.array([10, 34])
    _draw_route(inset, whole.pixels(route) + corner, 1)
    cv2.polylines(inset, [np.rint(whole.pixels(part.corners) + corner).astype(np.int32)], True, INK)
    sheet = Image.new("RGB", (image.width + INSET_PX, max(image.height, len(inset))), PAPER)
    sheet.paste(image)
    sheet.paste(Image.fromarray(inset), (image.width, 0))
    title = "whole route, {:.0f} by {:.0f} m".format(*whole.extent_m)
    ImageDraw.Draw(sheet).text((image.width + 10, 17), title, INK, font(15), anchor="lm")
    return sheet


def _with_key(image: Image.Image, view: Viewport, floor: Colour) -> Image.Image:
    """The scale and the colours, in a margin below, so that pixel coordinates hold."""
    sheet = Image.new("RGB", (max(image.width, KEY_WIDTH_PX), image.height + KEY_HEIGHT_PX), PAPER)
    sheet.paste(image)
    draw, middle = ImageDraw.Draw(sheet), image.height + KEY_HEIGHT_PX // 2
    entries = {"floor": floor, "obstacle": OBSTACLE_BLUE, "drop": DROP_VIOLET, "stairs": STAIRS_GREEN}
    left = 12.0
    for name, colour in (entries | {"unseen": (CHECKER_GREYS[0],) * 3}).items():
        draw.rectangle([left, middle - 7, left + 14, middle + 7], colour, "grey")
        draw.text((left + 20, middle), name, INK, font(15), anchor="lm")
        left += 34 + draw.textlength(name, font(15))
    lengths_m = (digit * 10**power for power in range(4) for digit in (1, 2, 5))
    length_m = max((metres for metres in lengths_m if metres <= 130 * view.metres_per_pixel), default=1)
    start = sheet.width - 12 - length_m / view.metres_per_pixel
    draw.line([(start, middle), (sheet.width - 12, middle)], INK, 3)
    draw.text((start - 8, middle), f"{length_m} m", INK, font(15), anchor="rm")
    return sheet
