"""The four views."""

import contextlib
import time

from appliance.daemon.child import Child
from appliance.topics import channels
from firmware_bridge.bridges import open_bridge
from firmware_bridge.interfaces import VIEW_PERIOD_S

PATIENCE_S = 2.0


def run(child: Child) -> None:
    published = child.bus.writer(channels.VIEWS)
    with contextlib.closing(open_bridge(child.config.robot).cameras()) as cameras:
        while child.beat():
            began = time.monotonic()
            if views := cameras.read(PATIENCE_S):
                published.send(views)
            time.sleep(max(began + VIEW_PERIOD_S - time.monotonic(), 0.0))
