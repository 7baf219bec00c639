"""A short fixed episode, to compare an engine with the model that it was exported from.

It is small, because the reference runs in FP32 on whatever CPU does the export. Yet it takes every path: images
alone and in batches, square and wide, a prompt in several calls, and a prefix cut short and reused.
Changing it changes the engine format.
"""

import numpy as np
from numpy.typing import NDArray

from engines.codec import Codec
from engines.policy import Policy

CODEC = Codec(token_budget=192)
SIZES = ((400, 400), (400, 400), (360, 640), (400, 400))


def run_probe(policy: Policy) -> NDArray[np.float64]:
    """The waypoints of three predictions. The policy must have been opened with `CODEC`."""
    policy.reset(seed=0)
    predictions = [
        policy.act(_frames(0), "Walk to the door."),
        policy.act(_frames(1), "Walk to the door.", keep=False),
        policy.act(_frames(1), "Turn left at the table, then stop."),
    ]
    return np.stack([prediction.waypoints for prediction in predictions])


def _frames(step: int) -> list[NDArray[np.uint8]]:
    """Shaded tiles, in integers only, so that every machine draws the same."""
    frames = []
    for camera, size in enumerate(SIZES):
        row, column, channel = np.indices((*size, 3))
        tile = (row // 50) * 7 + ((column + 20 * step) // 40) * 13 + camera * 29
        frames.append(((tile * (37 + 22 * channel)) % 192 + row * 63 // size[0]).astype(np.uint8))
    return frames
