"""Starting the daemon: whatever can be found wrong is found before any process is spawned."""

from pathlib import Path

from appliance import locations
from appliance.config import load_config
from appliance.daemon.child import log_to_stderr
from appliance.daemon.premises import occupy
from appliance.daemon.watchdog import Watchdog
from appliance.errors import InputError
from engines.errors import EngineError
from engines.manifest import read_manifest
from firmware_bridge.bridges import open_bridge
from firmware_bridge.errors import BridgeError

_NOT_STARTED = "The daemon did not start."


def run_daemon(config_path: Path | None) -> None:
    config = load_config(config_path)
    try:
        bridge = open_bridge(config.robot)
        if config.policy.engine:
            read_manifest(config.policy.engine)
    except BridgeError as error:
        raise InputError(str(error), _NOT_STARTED) from None
    except EngineError as error:
        raise InputError(error.message, _NOT_STARTED, error.remedy) from None
    log_to_stderr("watchdog")
    with occupy(config, locations.config_file(config_path)) as premises:
        Watchdog(config, bridge, premises).run()
