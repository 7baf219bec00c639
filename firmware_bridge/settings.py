"""The `[robot]` table of the configuration."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationInfo, field_validator, model_validator

from firmware_bridge.bodies import Body, BodyName
from firmware_bridge.catalogue import BRIDGES, BridgeName, Entry
from firmware_bridge.sim.endpoint import DEFAULT_ENDPOINT, checked_endpoint
from firmware_bridge.sonic.settings import SonicSettings
from firmware_bridge.unitree.network import checked_interface


class RobotSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    model: BodyName
    bridge: BridgeName
    interface: Annotated[str, AfterValidator(checked_interface)] | None = None
    key_file: Path | None = None  # For a simulator on another machine.
    endpoint: str = DEFAULT_ENDPOINT
    sonic: SonicSettings = SonicSettings()

    @property
    def entry(self) -> Entry:
        return BRIDGES[self.bridge]

    @property
    def body(self) -> Body:
        """Before any calibration."""
        return next(body for body in self.entry.bodies if body.name == self.model)

    @field_validator("endpoint")
    @classmethod
    def _is_local_or_keyed(cls, endpoint: str, info: ValidationInfo) -> str:
        return checked_endpoint(endpoint, is_keyed=info.data.get("key_file") is not None)

    @model_validator(mode="after")
    def _suits_its_bridge(self) -> Self:
        if self.entry.needs_interface and self.interface is None:
            raise ValueError(f'bridge = "{self.bridge}" needs the robot\'s port, such as interface = "eth0"')
        if self.model not in (models := [body.name for body in self.entry.bodies]):
            raise ValueError(f'bridge = "{self.bridge}" drives only a {" or a ".join(map(str.capitalize, models))}')
        return self
