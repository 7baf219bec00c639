"""The `[robot.sonic]` table of the configuration."""

import re
from ipaddress import IPv4Address
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict


def _checked(endpoint: str) -> str:
    """No host names, since looking one up could hold the loop that stops the robot."""
    tcp = re.fullmatch(r"tcp://([0-9.]+):([0-9]{1,5})", endpoint.replace("//localhost:", "//127.0.0.1:"))
    if not tcp or not 0 < int(tcp[2]) < 65536 or IPv4Address(tcp[1]).is_unspecified:
        raise ValueError(f"{endpoint!r} is not one IPv4 address and a port, such as tcp://127.0.0.1:5556")
    return tcp[0]


class SonicSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    commands: Annotated[str, AfterValidator(_checked)] = "tcp://127.0.0.1:5556"
    """On this machine: navd binds it, and SONIC dials it."""
    feedback: Annotated[str, AfterValidator(_checked)] = "tcp://127.0.0.1:5557"
    """On SONIC's machine: it binds this one."""
