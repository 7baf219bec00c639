"""What the mission process needs for the site's places: their guide, and a planner for `navd go` and `route run`."""

import time

from appliance.config import Config
from appliance.ipc import mailbox
from appliance.ipc.bus import Bus
from appliance.mission.threads import Job
from appliance.mission.wayfinding.guide import Guide
from appliance.planner.destinations import Follow, GoTo
from appliance.planner.direct import DirectLink
from appliance.planner.offline import OfflinePlanner
from appliance.safety.fence import Fence
from appliance.sites.presence import SECURE, SECURING_S, secured
from appliance.sites.store import Site, Store
from appliance.sites.tracking.feed import SURVEY
from appliance.sites.tracking.overseer import Survey
from appliance.topics.messages import Errand


class ErrandLink(DirectLink):
    """The offline planner, in this very process. No planner host has a say, so the loss of one is no reason to halt."""

    def __init__(self, errand: Errand) -> None:
        super().__init__(OfflinePlanner((leg_of(errand),)))
        self.errand = errand

    def unheard_s(self, now_ns: int) -> float:
        return 0.0

    def close_mission(self, outcome: str, reason: str = "") -> None:
        self.close()


def leg_of(errand: Errand) -> GoTo | Follow:
    return Follow(errand.route) if errand.route else GoTo(errand.place, errand.point, errand.site)


def guide(config: Config, bus: Bus) -> Guide:
    store, surveys = Store(config.state_dir), bus.reader(SURVEY)

    def geofence() -> Fence | None:
        origin = (surveys.latest() or Survey()).origin
        return Fence(config.geofence.outline).placed(origin) if config.geofence else None

    def secure() -> Job[Site]:
        replies, deadline = mailbox.post(config.runtime.mailbox("locator"), SECURE), time.monotonic() + SECURING_S
        try:
            while replies and not mailbox.is_readable(replies) and time.monotonic() < deadline:
                yield
            return secured(store, mailbox.await_reply(replies, 0))
        finally:
            if replies:
                replies.close()

    return Guide(store, secure, geofence)
