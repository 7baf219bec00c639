"""A simulator's ideal views, reduced to what a rig's cameras would give."""

import dataclasses

import numpy as np
from numpy.typing import NDArray

from firmware_bridge.cameras.projection import Image, blank, coverage, resized
from firmware_bridge.cameras.rig import Rig
from firmware_bridge.interfaces import NOT_FITTED, VIEW_NAMES, Cameras, Views


def seen_by(rig: Rig, ideal: Views) -> Views:
    """`ideal` is drawn from the rig's place, with the trained field of view."""
    masks = {view: coverage(camera.optics, view) for camera in rig.cameras for view in camera.views}
    images = tuple(
        _masked(resized(image), masks[view]) if view in masks else blank()
        for view, image in zip(VIEW_NAMES, ideal.images, strict=True)
    )
    unfitted = dict.fromkeys((view for view in VIEW_NAMES if view not in masks), NOT_FITTED)
    return dataclasses.replace(ideal, images=images, absent={**ideal.absent, **unfitted})


def _masked(image: Image, seen: NDArray[np.bool_]) -> Image:
    return image if seen.all() else image * seen[..., None]


class SimulatedCameras:
    def __init__(self, rig: Rig, simulator: Cameras) -> None:
        self.troubles: dict[str, str] = {}
        self._rig = rig
        self._simulator = simulator

    def read(self, timeout_s: float) -> Views | None:
        if (ideal := self._simulator.read(timeout_s)) is None:
            self.troubles = {"simulator": "the simulator sends no views"}
            return None
        views = seen_by(self._rig, ideal)
        self.troubles = views.lost
        return views

    def close(self) -> None:
        self._simulator.close()
