"""The sensors as they were fitted to one robot, mistakes included."""

import math
import random
from collections.abc import Mapping
from dataclasses import dataclass, field

from firmware_bridge.bodies import Body, Mount
from firmware_bridge.registration import displaced

# A seeded mount is this far out in each of its six numbers, either way.
MOUNT_TURN_DEG = (2.0, 5.0)
MOUNT_SHIFT_M = (0.025, 0.04)


@dataclass(frozen=True)
class Rig:
    """Cameras are named by where they truly look."""

    mirrored: tuple[str, ...] = ()
    swapped: tuple[str, str] | None = None
    pitched_down: Mapping[str, float] = field(default_factory=dict)
    mast: bool = False  # A camera mast that stands outside the footprint, in the LiDAR's view.
    mount_seed: int | None = None

    def lidar_mount(self, body: Body) -> Mount:
        """Where the LiDAR truly is."""
        if self.mount_seed is None:
            return body.lidar
        draw = random.Random(self.mount_seed)
        roll, pitch, yaw = (math.radians(draw.choice((-1, 1)) * draw.uniform(*MOUNT_TURN_DEG)) for _ in range(3))
        x, y, z = (draw.choice((-1, 1)) * draw.uniform(*MOUNT_SHIFT_M) for _ in range(3))
        return displaced(body.lidar, (roll, pitch, yaw), (x, y, z))


STOCK = Rig()
