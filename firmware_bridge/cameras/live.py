"""Real cameras, gathered into one set of views."""

import time
from collections.abc import Callable, Sequence

from firmware_bridge.cameras.feed import Feed, Take
from firmware_bridge.cameras.projection import blank
from firmware_bridge.cameras.rig import FIELD_OF_VIEW, Rig
from firmware_bridge.geometry import Pose
from firmware_bridge.interfaces import NOT_FITTED, VIEW_NAMES, Views

POLL_S = 0.005
MAX_SKEW_NS = 250_000_000  # The views share one pose, so they must be from one moment.
PARTING_S = 1.5

PoseAt = Callable[[int], Pose | None]


class LiveCameras:
    def __init__(self, rig: Rig, feeds: Sequence[Feed], pose_at: PoseAt) -> None:
        self.troubles: dict[str, str] = {}
        self._rig = rig
        self._feeds = feeds
        self._pose_at = pose_at

    def read(self, timeout_s: float) -> Views | None:
        takes = self._gather(timeout_s)
        stamp_ns = min((take.exposed_ns for take in takes.values()), default=0)
        takes = {name: take for name, take in takes.items() if take.exposed_ns - stamp_ns <= MAX_SKEW_NS}
        absent = dict.fromkeys((view for view in VIEW_NAMES if view not in self._rig.views), NOT_FITTED)
        self.troubles = {}
        for feed in self._feeds:
            if (name := feed.camera.name) not in takes:
                self.troubles[name] = f"the {name} camera {feed.trouble or 'was late'}"
                absent |= dict.fromkeys(feed.camera.views, self.troubles[name])
        if not self._feeds:
            self.troubles["front"] = NOT_FITTED
        if not takes:
            return None

        pose = self._pose_at(takes["front"].exposed_ns if "front" in takes else stamp_ns)  # The front matters most.
        if pose is None:
            self.troubles["odometry"] = "there is no odometry to say where the pictures were taken"
            return None
        cut = {view: image for take in takes.values() for view, image in take.views.items()}
        images = tuple(cut[view] if view in cut else blank() for view in VIEW_NAMES)
        return Views(stamp_ns, pose, images, FIELD_OF_VIEW, self._rig.height_m, self._rig.ahead_m, absent)

    def close(self) -> None:
        for feed in self._feeds:
            feed.close()
        deadline = time.monotonic() + PARTING_S
        for feed in self._feeds:
            feed.join(max(deadline - time.monotonic(), 0.0))

    def _gather(self, timeout_s: float) -> dict[str, Take]:
        """Waits for every camera that is working, and for none that is not."""
        began_ns = time.monotonic_ns()
        for feed in self._feeds:
            feed.want(began_ns)
        while True:
            takes = {feed.camera.name: take for feed in self._feeds if (take := feed.take)}
            is_whole = takes and all(feed.camera.name in takes or feed.trouble for feed in self._feeds)
            if is_whole or time.monotonic_ns() - began_ns > timeout_s * 1e9:
                return takes
            time.sleep(POLL_S)
