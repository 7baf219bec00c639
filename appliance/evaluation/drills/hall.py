"""An empty hall, long enough for dozens of trials before the robot must be carried back."""

from pathlib import Path

import yaml
from PIL import Image

from firmware_bridge.geometry import Pose

LENGTH_M, WIDTH_M = 40, 8
RESOLUTION_M = 0.2
START = (3.0, WIDTH_M / 2, 0.0)
SPARE_M = 2.0


def write_hall(folder: Path) -> str:
    """Returns the world's name."""
    Image.new("L", (round(LENGTH_M / RESOLUTION_M), round(WIDTH_M / RESOLUTION_M)), 254).save(folder / "hall.png")
    description = {"image": "hall.png", "resolution": RESOLUTION_M, "origin": [0, 0, 0], "negate": 0}
    file = folder / "hall.yaml"
    file.write_text(yaml.safe_dump(description | {"occupied_thresh": 0.65, "free_thresh": 0.2}))
    return str(file)


def has_room(pose: Pose, walk_m: float) -> bool:
    end = pose.compose(Pose(walk_m))
    return SPARE_M < end.x < LENGTH_M - SPARE_M and SPARE_M < end.y < WIDTH_M - SPARE_M
