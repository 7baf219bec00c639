"""Starting the daemon: whatever can be found wrong is found before any process is spawned."""

from pathlib import Path

from appliance import locations
from appliance.config import Config, load_config
from appliance.daemon.notifying import start_logging
from appliance.daemon.premises import occupy
from appliance.daemon.watchdog import Watchdog
from appliance.errors import InputError
from appliance.field.service.calibrations import take_up_calibration
from engines.errors import EngineError
from engines.manifest import read_manifest
from firmware_bridge.bridges import open_bridge
from firmware_bridge.errors import BridgeError
from firmware_bridge.interfaces import Bridge

_NOT_STARTED = "The daemon did not start."


def run_daemon(config_path: Path | None) -> None:
    config, config_file = load_config(config_path), locations.config_file(config_path)
    bridge = find_bridge(config)
    start_logging("watchdog")
    with occupy(config, config_file) as premises:
        if config.runtime.is_service:
            take_up_calibration(config.state_dir, release=(locations.SERVICE_HOME / "current").resolve().name)
        Watchdog(config, bridge, premises).run()


def find_bridge(config: Config) -> Bridge:
    """It checks the engine too, and touches neither the robot nor the state."""
    try:
        bridge = open_bridge(config.robot)
        if config.policy.engine:
            read_manifest(config.policy.engine)
    except BridgeError as error:
        raise InputError(str(error), _NOT_STARTED) from None
    except EngineError as error:
        raise InputError(error.message, _NOT_STARTED, error.remedy) from None
    return bridge
