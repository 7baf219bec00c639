"""Where a rig differs from what the VLA was trained on, in ways that cutting the views cannot undo."""

from collections.abc import Iterator
from typing import NamedTuple

from firmware_bridge.cameras.projection import coverage
from firmware_bridge.cameras.rig import TRAINED_HEIGHT_M, Camera, Rig

# Judgements: nobody has measured how the VLA's success falls off with any of these.
HEIGHT_TOLERANCE_M = 0.15
AHEAD_TOLERANCE_M = 0.15
MIN_COVERAGE = 0.9


class Difference(NamedTuple):
    name: str
    message: str
    remedy: str


def differences(rig: Rig) -> list[Difference]:
    """The weightiest first. Empty for a rig that matches."""
    if not rig.cameras:
        remedy = "Fit a 360-degree camera or four others, and describe them under [cameras]."
        return [Difference("views", "This robot has no camera that navd can read.", remedy)]
    return [*_of_mount(rig), *(difference for camera in rig.cameras for difference in _of_camera(camera))]


def _of_mount(rig: Rig) -> Iterator[Difference]:
    if round(abs(rig.height_m - TRAINED_HEIGHT_M), 3) > HEIGHT_TOLERANCE_M:
        yield Difference(
            "height",
            f"The views are from {rig.height_m:.2f} m above the floor, but the VLA was trained at "
            f"{TRAINED_HEIGHT_M} m, so it may misjudge distances.",
            f"Mount the cameras near {TRAINED_HEIGHT_M} m, or fine-tune the VLA at this height.",
        )
    if len(rig.views) == 1:
        yield Difference(
            "views",
            "There is only a front view, but the VLA's published results are with four.",
            "Fit a 360-degree camera or four others.",
        )
    if abs(rig.ahead_m) > AHEAD_TOLERANCE_M:
        yield Difference(
            "position",
            f"The views are from {abs(rig.ahead_m):.2f} m {'ahead of' if rig.ahead_m > 0 else 'behind'} the point "
            "that the robot turns about, but the VLA was trained with them above it.",
            "Mount the cameras above the middle of the body.",
        )


def _of_camera(camera: Camera) -> Iterator[Difference]:
    if (share := min(coverage(camera.optics, view).mean() for view in camera.views)) < MIN_COVERAGE:
        yield Difference(
            f"{camera.name}_field",
            f"The {camera.name} camera fills {share:.0%} of its view, and the rest is black.",
            "Use a level lens that sees 120 degrees both across and from top to bottom.",
        )
    if camera.is_recording:
        yield Difference(
            f"{camera.name}_recording",
            f"The {camera.name} camera is a file, so its views do not show where the robot is.",
            "Give a device or a stream as its `source` before any mission.",
        )
