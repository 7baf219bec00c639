"""Fits cameras, LiDAR and the planner's pictures into fixed shares of the recording, whatever they show.

2 GB an hour is 555 kB a second. Raw, the cameras give 12 MB a second and the G1's LiDAR 2.4 MB.
"""

import io
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from appliance.recording.entries import SECOND_NS

IMAGE_BYTES_PER_SECOND = 260_000
EVIDENCE_BYTES_PER_SECOND = 50_000
POINTS_PER_SECOND = 25_000
# Finer than the LiDAR's noise. A power of two leaves the low bytes of each float zero, which compresses away.
STEP_M = 1 / 64
# (Scale, JPEG quality), from best to smallest. Below quality 45, fewer pixels look better than coarser ones.
_LADDER = ((1, 90), (1, 80), (1, 65), (1, 45), (0.75, 65), (0.75, 45), (0.5, 65), (0.5, 45), (0.25, 45), (0.125, 45))


class _Allowance:
    """A token bucket on the sensor's own stamps."""

    def __init__(self, per_second: int, burst_s: float) -> None:
        self._per_second = per_second
        self._most = per_second * burst_s
        self._stamp_ns = 0
        self.left = self._most

    @property
    def is_full(self) -> bool:
        return self.left >= self._most

    def refill(self, stamp_ns: int) -> None:
        elapsed_ns = max(stamp_ns - self._stamp_ns, 0)
        self._stamp_ns += elapsed_ns
        self.left = min(self.left + self._per_second * elapsed_ns / SECOND_NS, self._most)


class Jpeg(NamedTuple):
    data: bytes
    width: int
    height: int


class ImageThinner:
    """Keeps every frame, since the VLA may have seen any of them, and gives up quality instead."""

    def __init__(self) -> None:
        self._allowance = _Allowance(IMAGE_BYTES_PER_SECOND, burst_s=1.0)
        self._rung = 0

    def thin(self, stamp_ns: int, images: Sequence[NDArray[np.uint8]]) -> list[Jpeg]:
        self._allowance.refill(stamp_ns)
        if self._allowance.is_full:
            self._rung = max(self._rung - 1, 0)
        while True:
            jpegs = [_compress(image, *_LADDER[self._rung]) for image in images]
            size = sum(len(jpeg.data) for jpeg in jpegs)
            if size <= self._allowance.left or self._rung == len(_LADDER) - 1:
                self._allowance.left = max(self._allowance.left - size, 0)
                return jpegs
            self._rung += 1


def _compress(pixels: NDArray[np.uint8], scale: float, quality: int) -> Jpeg:
    image = Image.fromarray(pixels)
    image = image.resize(
        (max(round(image.width * scale), 1), max(round(image.height * scale), 1)), Image.Resampling.BOX
    )
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=quality)
    return Jpeg(buffer.getvalue(), *image.size)


class EvidenceThinner:
    """Keeps a picture exactly as the planner got it, or not at all. The views behind it are kept anyway."""

    def __init__(self) -> None:
        self._allowance = _Allowance(EVIDENCE_BYTES_PER_SECOND, burst_s=120.0)

    def keeps(self, stamp_ns: int, jpeg: bytes) -> bool:
        self._allowance.refill(stamp_ns)
        fits = len(jpeg) <= self._allowance.left
        self._allowance.left -= fits * len(jpeg)
        return fits


class CloudThinner:
    """Keeps every sweep, and a fair sample of its points. What the whole sweep did to the terrain is in the grid."""

    def __init__(self) -> None:
        self._allowance = _Allowance(POINTS_PER_SECOND, burst_s=0.2)
        self._random = np.random.default_rng(0)  # Every nth point would follow the scan pattern, and miss whole beams.

    def thin(self, stamp_ns: int, points: NDArray[np.float32], origin: Sequence[float]) -> NDArray[np.float32]:
        """The sample, as offsets from `origin`."""
        self._allowance.refill(stamp_ns)
        count = min(len(points), int(self._allowance.left))
        self._allowance.left -= count
        offsets = points[self._random.choice(len(points), count, replace=False, shuffle=False)] - np.asarray(origin)
        offsets = snapped(offsets[np.isfinite(offsets).all(axis=1)])
        return offsets[np.lexsort(offsets.T)]  # Neighbours share bytes.


def snapped(metres: NDArray[np.floating]) -> NDArray[np.float32]:
    return (np.rint(metres.astype(np.float64) / STEP_M) * STEP_M).astype(np.float32)
