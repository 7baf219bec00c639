"""Watches the wired e-stop. An input that cannot be read is an open loop, and so is the loss of this process."""

import logging
import time

from appliance.daemon.child import Child
from appliance.topics import channels
from firmware_bridge.estop_loop import open_loop

POLL_S = 0.005
RETRY_S = 0.05

log = logging.getLogger(__name__)


def run(child: Child) -> None:
    settings = child.config.estop
    assert settings
    closed = child.bus.writer(channels.WIRE)
    opener = open_loop(settings.device, settings.line, settings.key)
    child.enter_realtime()
    complaint = None
    while True:
        try:
            with opener() as is_closed:
                while True:
                    closed.send(is_closed())
                    complaint = None
                    if not child.beat():
                        return
                    time.sleep(POLL_S)
        except (OSError, ValueError) as error:
            closed.send(False)
            if complaint != str(error):
                complaint = str(error)
                log.error("Cannot read the wired e-stop at %s: %s", settings.device, error)
        if not child.beat():
            return
        time.sleep(RETRY_S)
