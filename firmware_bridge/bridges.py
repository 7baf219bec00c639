"""From the configuration to a bridge."""

import pkgutil

from firmware_bridge.interfaces import Bridge
from firmware_bridge.settings import RobotSettings


def open_bridge(settings: RobotSettings) -> Bridge:
    """Does the slow imports and connects to nothing: each part is opened by the process that owns it."""
    settings.entry.check()
    bridge: Bridge = pkgutil.resolve_name(settings.entry.opener)(settings)
    return bridge
