"""Which cameras a robot carries and where they look: the settings, with every preset and default filled in."""

import math
from dataclasses import dataclass, field

from firmware_bridge.cameras import address, presets
from firmware_bridge.cameras.lens import Equirectangular, Lens, Size
from firmware_bridge.cameras.settings import CameraSettings, PanoramaSettings, RigSettings
from firmware_bridge.interfaces import VIEW_NAMES
from firmware_bridge.settings import RobotSettings

# What the VLA was trained on: four level, square pinhole views from one point.
VIEW_PIXELS = 400
FIELD_OF_VIEW = math.radians(120)
TRAINED_HEIGHT_M = 1.25
HEADINGS = {name: -index * math.pi / 2 for index, name in enumerate(VIEW_NAMES)}

# Guesses at the time from the exposure until a picture reaches us.
_LATENCY_S = {address.Kind.DEVICE: 0.06, address.Kind.STREAM: 0.2, address.Kind.FILE: 0.0}


@dataclass(frozen=True)
class Optics:
    """A lens on the body, which it is turned from by Rz(yaw) Ry(pitch) Rx(roll). A positive pitch looks down."""

    lens: Lens | Equirectangular
    yaw: float = 0.0
    pitch: float = 0.0
    roll: float = 0.0
    mirrored: bool = False


@dataclass(frozen=True)
class Camera:
    name: str  # A view's name, or "panorama".
    optics: Optics
    source: str | None = field(default=None, repr=False)  # None for the robot's own. A URL may hold a password.
    size: Size | None = None  # To ask a device for.
    pixel_format: str = "MJPG"
    latency_s: float = 0.0

    @property
    def views(self) -> tuple[str, ...]:
        return VIEW_NAMES if self.name == "panorama" else (self.name,)

    @property
    def is_recording(self) -> bool:
        return self.source is not None and address.kind_of(self.source) is address.Kind.FILE


@dataclass(frozen=True)
class Rig:
    cameras: tuple[Camera, ...]
    height_m: float  # Above the floor.
    ahead_m: float  # Of the base.
    simulated: bool  # Whether a simulator draws what these cameras would see.

    @property
    def views(self) -> tuple[str, ...]:
        return tuple(view for camera in self.cameras for view in camera.views)


def rig_of(settings: RigSettings, robot: RobotSettings) -> Rig:
    cameras = tuple(_camera(name, table) for name, table in settings.cameras.items())
    simulated = settings.simulated
    if simulated is None:
        simulated = robot.bridge == "sim" and not any(camera.is_recording for camera in cameras)
    body = robot.body
    height_m, ahead_m = body.build.mast_m, 0.0
    if not cameras and simulated and settings.preset is None:
        cameras = (Camera("panorama", Optics(Equirectangular())),)
    elif not cameras and (own := body.build.camera):
        cameras = (Camera("front", Optics(own.lens), latency_s=own.latency_s),)
        height_m, ahead_m = body.base_height_m + own.above_base_m, own.ahead_m
    return Rig(
        cameras, settings.height_m or height_m, ahead_m if settings.ahead_m is None else settings.ahead_m, simulated
    )


def _camera(name: str, table: PanoramaSettings | CameraSettings) -> Camera:
    source, size = table.source.get_secret_value() if table.source else "", table.size
    latency_s = _LATENCY_S[address.kind_of(source)]
    if isinstance(table, PanoramaSettings) and table.preset:
        preset = presets.PANORAMAS[table.preset]
        source, size, latency_s = source or preset.source, size or preset.size, preset.latency_s
    yaw, pitch, roll = map(math.radians, (table.yaw_deg, table.pitch_deg, table.roll_deg))
    optics = Optics(_lens(table), HEADINGS.get(name, 0.0) + yaw, pitch, roll, table.mirrored)
    return Camera(
        name, optics, source, size, table.pixel_format, latency_s if table.latency_s is None else table.latency_s
    )


def _lens(table: PanoramaSettings | CameraSettings) -> Lens | Equirectangular:
    if isinstance(table, PanoramaSettings):
        return Equirectangular()
    if table.intrinsics:
        return Lens(table.lens, table.size, table.intrinsics, table.distortion)
    assert table.field_of_view_deg is not None
    return Lens.ideal(table.lens, table.size, math.radians(table.field_of_view_deg))
