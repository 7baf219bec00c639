"""The `[robot]` table of the configuration."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, model_validator

from firmware_bridge.bodies import BodyName
from firmware_bridge.sim.endpoint import DEFAULT_ENDPOINT, checked_endpoint
from firmware_bridge.unitree.network import checked_interface


class RobotSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    model: BodyName
    bridge: Literal["unitree", "sonic", "sim"]
    interface: Annotated[str, AfterValidator(checked_interface)] | None = None
    endpoint: Annotated[str, AfterValidator(checked_endpoint)] = DEFAULT_ENDPOINT

    @model_validator(mode="after")
    def _names_its_interface(self) -> Self:
        if self.bridge != "sim" and self.interface is None:
            raise ValueError(f'bridge = "{self.bridge}" needs the robot\'s port, such as interface = "eth0"')
        return self
