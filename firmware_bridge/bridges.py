"""From the configuration to a bridge."""

from firmware_bridge.errors import BridgeError
from firmware_bridge.interfaces import Bridge
from firmware_bridge.settings import RobotSettings


def open_bridge(settings: RobotSettings) -> Bridge:
    """Connects to nothing yet: each part is opened by the process that owns it."""
    if settings.bridge != "sim":
        raise BridgeError(
            f'This version of navd has only the sim bridge, so it cannot drive a robot with bridge = "{settings.bridge}".'
        )
    from firmware_bridge.sim.bridge import SimBridge

    return SimBridge(settings.endpoint, settings.model)
