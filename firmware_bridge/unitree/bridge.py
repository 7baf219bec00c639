"""The `unitree` bridge. Importing this loads the SDK, so `sdk.require_sdk` comes first."""

from dataclasses import dataclass

from firmware_bridge.bodies import BodyName, Mount
from firmware_bridge.interfaces import Brake, Drive, JpegCamera, Lidar
from firmware_bridge.settings import RobotSettings
from firmware_bridge.unitree.drive import UnitreeBrake, UnitreeDrive
from firmware_bridge.unitree.g1 import G1
from firmware_bridge.unitree.go2 import GO2
from firmware_bridge.unitree.lidar import UnitreeLidar
from firmware_bridge.unitree.robot import Robot
from firmware_bridge.unitree.video import FrontCamera

ROBOTS: dict[BodyName, Robot] = {"go2": GO2, "g1": G1}


@dataclass(frozen=True)
class UnitreeBridge:
    interface: str
    model: BodyName

    @classmethod
    def of(cls, settings: RobotSettings) -> "UnitreeBridge":
        assert settings.interface is not None
        return cls(settings.interface, settings.model)

    def drive(self) -> Drive:
        return UnitreeDrive(self.interface, ROBOTS[self.model])

    def brake(self) -> Brake:
        return UnitreeBrake(self.interface, ROBOTS[self.model])

    def lidar(self, mount: Mount) -> Lidar:
        return UnitreeLidar(self.interface, ROBOTS[self.model], mount)

    def front_camera(self) -> JpegCamera | None:
        return FrontCamera(self.interface) if ROBOTS[self.model].body.build.camera else None
