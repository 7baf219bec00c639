"""The `[planner]` table of the configuration."""

import re

from pydantic import BaseModel, ConfigDict, field_validator

DEFAULT_PORT = 7460
_TCP_ENDPOINT = re.compile(r"tcp://(?:[A-Za-z0-9][A-Za-z0-9._-]*|\[[0-9A-Fa-f:.]+\]):([0-9]{1,5})")


def tcp_endpoint(endpoint: str) -> str:
    match = _TCP_ENDPOINT.fullmatch(endpoint)
    if match is None or not 0 < int(match[1]) < 65536:
        raise ValueError(f"{endpoint!r} is not of the form tcp://HOST:PORT, such as tcp://192.0.2.7:{DEFAULT_PORT}")
    return endpoint


class PlannerSettings(BaseModel):
    """Where the robot dials. Whom it trusts there is decided by `navd pair`, not by the configuration."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    endpoint: str

    _check_endpoint = field_validator("endpoint")(tcp_endpoint)
