"""Whether the installed SDK may be used. Nothing here touches the network."""

import importlib
from importlib import metadata

from firmware_bridge.errors import BridgeError

_REMEDY = "In a checkout, `scripts/setup robot` installs the right versions."


def require_sdk() -> None:
    try:
        version = metadata.version("cyclonedds")
        if not version.startswith("0.10."):
            raise BridgeError(
                f"cyclonedds {version} is installed, and navd joins a robot's network only with 0.10: the robot runs "
                f"0.10, which crashes when it meets version 11. {_REMEDY}"
            )
        importlib.import_module("firmware_bridge.unitree.bridge")
    except BridgeError:
        raise
    except Exception as error:  # The binding has its own exceptions for a missing C library.
        raise BridgeError(f"The Unitree SDK cannot be loaded ({error}). {_REMEDY}") from error
