"""From a rig to its cameras."""

from functools import partial

from firmware_bridge.bridges import open_bridge
from firmware_bridge.cameras import address
from firmware_bridge.cameras.feed import Feed
from firmware_bridge.cameras.live import LiveCameras, PoseAt
from firmware_bridge.cameras.rig import Camera, Rig
from firmware_bridge.cameras.simulated import SimulatedCameras
from firmware_bridge.cameras.sources.device import device_shots
from firmware_bridge.cameras.sources.onboard import onboard_shots
from firmware_bridge.cameras.sources.shots import Shots
from firmware_bridge.settings import RobotSettings
from firmware_bridge.sim.bridge import SimBridge
from firmware_bridge.sim.sensors import SimCameras


def open_cameras(rig: Rig, robot: RobotSettings, pose_at: PoseAt) -> LiveCameras | SimulatedCameras:
    """Waits for no camera. After each `read`, `troubles` says by name which gave no picture, and why."""
    if rig.simulated:
        return SimulatedCameras(rig, SimCameras(SimBridge.of(robot).client(), (rig.height_m, rig.ahead_m)))
    return LiveCameras(rig, [Feed(camera, partial(_shots, camera, robot)) for camera in rig.cameras], pose_at)


def _shots(camera: Camera, robot: RobotSettings) -> Shots:
    if camera.source is None:
        return onboard_shots(lambda: open_bridge(robot).front_camera())
    from firmware_bridge.cameras.sources.ffmpeg import file_shots, stream_shots  # FFmpeg, only where there is a source.

    match address.kind_of(camera.source):
        case address.Kind.DEVICE:
            return device_shots(camera.source, camera.size, camera.pixel_format)
        case address.Kind.STREAM:
            return stream_shots(camera.source)
        case address.Kind.FILE:
            return file_shots(camera.source)
