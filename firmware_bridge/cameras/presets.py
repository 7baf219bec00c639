"""Cameras that navd knows by name. The figures are published or reported ones: none was measured for navd."""

from typing import Literal, NamedTuple

from firmware_bridge.cameras.lens import Lens, Size

PanoramaName = Literal["insta360-x5", "theta-x"]


class Preset(NamedTuple):
    source: str  # udev builds these names from the USB product string.
    size: Size
    latency_s: float


PANORAMAS: dict[PanoramaName, Preset] = {
    # In webcam mode only this size is a panorama. The latency is a guess that leaves time for stitching.
    "insta360-x5": Preset("/dev/v4l/by-id/usb-*Insta360_X5*-video-index0", (2880, 1440), 0.2),
    # The "2K" live mode, for which an owner measured 250 ms from the scene to the screen.
    "theta-x": Preset("/dev/v4l/by-id/usb-*THETA_X*-video-index0", (1920, 960), 0.25),
}

# One Go2's calibration, as dimos publishes it.
GO2_LENS = Lens(
    "fisheye", (1280, 720), (797.4756, 796.4872, 643.5352, 349.2784), (-0.0730943, -0.0234114, -0.0069306, 0.0092387)
)
