"""The `sonic` bridge. Importing this loads Unitree's SDK, so `sdk.require_sdk` comes first."""

from dataclasses import dataclass

from firmware_bridge.bodies import Mount
from firmware_bridge.interfaces import Brake, Drive, Lidar
from firmware_bridge.settings import RobotSettings
from firmware_bridge.sonic.brake import SonicBrake
from firmware_bridge.sonic.drive import ROBOT, SonicDrive
from firmware_bridge.sonic.settings import SonicSettings
from firmware_bridge.unitree.lidar import UnitreeLidar


@dataclass(frozen=True)
class SonicBridge:
    interface: str
    settings: SonicSettings

    @classmethod
    def of(cls, settings: RobotSettings) -> "SonicBridge":
        assert settings.interface is not None
        return cls(settings.interface, settings.sonic)

    def drive(self) -> Drive:
        return SonicDrive(self.interface, self.settings)

    def brake(self) -> Brake:
        return SonicBrake(self.settings)

    def lidar(self, mount: Mount) -> Lidar:
        return UnitreeLidar(self.interface, ROBOT, mount)

    def front_camera(self) -> None:
        """A G1 offers none."""
