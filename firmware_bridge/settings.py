"""The `[robot]` table of the configuration."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from firmware_bridge.bodies import BodyName
from firmware_bridge.sim.endpoint import DEFAULT_ENDPOINT, checked_endpoint


class RobotSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    model: BodyName
    bridge: Literal["unitree", "sonic", "sim"]
    interface: Annotated[str, Field(min_length=1, max_length=15)] | None = None  # Linux's limit on such names.
    endpoint: Annotated[str, AfterValidator(checked_endpoint)] = DEFAULT_ENDPOINT
