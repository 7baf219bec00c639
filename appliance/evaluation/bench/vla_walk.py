"""What four cameras see on a walk through a simulated flat, in the authors' steps of 0.25 m or 15 degrees."""

import math
import random

import cv2
import numpy as np

from engines.policy import Frames
from firmware_bridge.geometry import Pose
from sim_shim.scenery.boxes import Eye
from sim_shim.worlds import World, load_world

STEP_M = 0.25
STEP_TURN = math.radians(15)
CAMERA_HEIGHT_M = 1.25
FIELD_OF_VIEW = math.radians(120)
ROOM_AHEAD_M = 0.8
FEELER_HEIGHT_M = 0.3


class Walk:
    def __init__(self, seed: int, steps: int, camera: tuple[int, int]) -> None:
        self.steps = steps
        self._camera = camera
        world, chance = load_world(f"flat-{seed}"), random.Random(seed)
        self._pictures = []
        pose, turn = world.start, 0.0
        for _ in range(steps):
            eyes = [Eye(pose.compose(Pose(yaw=-view * math.pi / 2)), CAMERA_HEIGHT_M) for view in range(4)]
            self._pictures.append(world.render(eyes, FIELD_OF_VIEW, ()))
            right, ahead, left = _room(world, pose)
            if ahead > ROOM_AHEAD_M:
                pose, turn = pose.compose(Pose(STEP_M, 0.0, chance.uniform(-0.15, 0.15))), 0.0
            else:
                turn = turn or math.copysign(STEP_TURN, left - right)  # Kept until the way is clear.
                pose = pose.compose(Pose(yaw=turn))

    def frames(self, step: int) -> Frames:
        """Stretched to the camera's width and height."""
        return [np.asarray(cv2.resize(picture, self._camera), np.uint8) for picture in self._pictures[step]]


def _room(world: World, pose: Pose) -> tuple[float, float, float]:
    bearings = pose.yaw + STEP_TURN * np.arange(-3, 4)
    rays = np.column_stack([np.cos(bearings), np.sin(bearings), np.zeros(len(bearings))])
    ranges_m = np.minimum(world.ranges(np.tile([*pose.xy, FEELER_HEIGHT_M], (len(rays), 1)), rays), 10.0)
    return ranges_m[:3].sum(), ranges_m[2:5].min(), ranges_m[4:].sum()
