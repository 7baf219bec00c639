"""The four views, each set with the pose that it was taken from."""

import contextlib
import logging
import time

from appliance.daemon.child import Child
from appliance.topics import channels
from firmware_bridge.cameras.correction import Correction
from firmware_bridge.cameras.odometry import Trail
from firmware_bridge.cameras.opening import open_cameras
from firmware_bridge.cameras.rig import rig_of
from firmware_bridge.interfaces import VIEW_PERIOD_S

PATIENCE_S = 2.0

log = logging.getLogger(__name__)


def run(child: Child) -> None:
    published, complaints = child.bus.writer(channels.VIEWS), child.bus.writer(channels.CAMERAS)
    corrections = child.bus.reader(channels.CORRECTION)
    trail = Trail(child.bus.reader(channels.BODY).drain)
    rig = rig_of(child.config.cameras, child.config.robot)
    troubles = None
    with contextlib.closing(open_cameras(rig, child.config.robot, trail.pose_at)) as cameras:
        while child.beat():
            began = time.monotonic()
            if (views := cameras.read(PATIENCE_S)) and (correction := corrections.latest()):
                published.send(Correction.model_validate_json(correction).apply(views))
            if cameras.troubles != troubles:
                complaints.send(cameras.troubles)
                if cameras.troubles or troubles:
                    child.journal("cameras", {"troubles": cameras.troubles})
                    log.warning("Views: %s.", "; ".join(cameras.troubles.values()) or "every camera works again")
                troubles = cameras.troubles
            time.sleep(max(began + VIEW_PERIOD_S - time.monotonic(), 0.0))
