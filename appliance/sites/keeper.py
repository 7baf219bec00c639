"""The locator's keeper: finds the robot on a stored site, watches that it stays true, and keeps the site current.

The locator always tracks, at first on a map of its own. That map is never written into a stored site: it becomes a
site when the first place is named, or is given up once the robot is found. On a site, only looks that agree with it
are added, and nothing is saved until several have agreed, so a wrong match leaves no trace.
"""

import logging
from collections import deque
from collections.abc import Iterator, Mapping

from appliance.errors import NavdError
from appliance.sites import doubts
from appliance.sites.evidence import Evidence, hypotheses
from appliance.sites.finding import Finder, Whereabouts
from appliance.sites.looks import Gatherer, Look
from appliance.sites.marks import tidy
from appliance.sites.sheets import Sheet
from appliance.sites.sitemap import SiteMap
from appliance.sites.store import Site, Store
from appliance.sites.survey import MOST_SHEETS, WIDEST_M, Survey, on_map
from appliance.sites.tracking.fix import Anchor
from appliance.sites.tracking.keyframes import KeyframeMap, inverse
from appliance.sites.tracking.locator import Locator
from appliance.sites.trust import PROBATION_LOOKS, VOUCHED_LOOKS, Trust
from appliance.sites.view import View
from appliance.terrain.grid import Grid
from firmware_bridge.bodies import Body
from firmware_bridge.geometry import Pose
from firmware_bridge.interfaces import Cloud

RECENT_LOOKS = 8
RESTING_LOOKS = 4  # A robot that stands still and is unsure searches again only this often, in case somebody has left.
SAVE_NS, SAVE_NS_PER_BYTE = 5_000_000_000, 10_000  # A large map is saved less often, to spare the flash.
POLL_NS = 2_000_000_000
TORN_M, TORN_SHARE = 4.0, 0.25
FULL = (
    f"The map has reached a limit ({WIDEST_M:.0f} m across, or {MOST_SHEETS:,} sheets), so the floor here is not "
    "stored and `navd go` cannot plan on it. Run `navd site new` here for the rest of the building."
)

log = logging.getLogger(__name__)


class SiteKeeper:
    def __init__(self, store: Store, body: Body) -> None:
        self.site: Site | None = None  # The one that the robot is on.
        self._store = store
        self._body = body
        self._finder = Finder(body.height_m)
        self._terrain: Grid | None = None
        self._wanted: list[Site] = []  # Those that it may be on.
        self._search: tuple[Anchor, Iterator[Whereabouts | str | None]] | None = None
        self._now_ns = self._poll_ns = self._save_ns = 0
        self._take_up(SiteMap(KeyframeMap(), Survey(), body.height_m), None)

    def sense(self, cloud: Cloud, grid: Grid | None) -> None:
        self._gatherer.sense(cloud)
        self._terrain = grid

    def attend(self, locator: Locator, now_ns: int) -> None:
        self._now_ns = now_ns
        self._catch_up(locator)
        if now_ns >= self._poll_ns:
            self.refresh(locator)
        if look := self._gatherer.gather(locator.pose, _anchor(locator)):
            self._take(locator, look)
        if self._search:
            self._go_on_searching(locator, *self._search)
        if now_ns >= self._save_ns and self._is_save_wanted and self._map.prepare_changes():
            self._save_if_trusted()

    # Requests. Each raises NavdError with the reason.

    def answer(self, locator: Locator, request: Mapping[str, str]) -> dict[str, str]:
        """For a letter from another process: the present site's id, or the refusal."""
        try:
            match request["site"]:
                case "secure":
                    self.secure(locator)
                case "save":
                    self._save_if_trusted()
                case "start":
                    self.start(locator, request.get("name"))
                case "locate":
                    self.locate(locator, request["place"])
                case _:
                    self.refresh(locator)
        except NavdError as error:
            return error.document()
        return {"site": locator.site}

    def secure(self, locator: Locator) -> Site:
        """Put the map on disk, so that a mark can hang on it. The robot's first site begins here."""
        self._get_ready(locator)
        if self.site is None and not self._wanted:
            return self.start(locator, None)
        if self.site is None or self._trust.is_shaken or (locator.fix and locator.fix.site and locator.fix.doubt):
            doubt = locator.doubt or doubts.MISLED
            raise NavdError(doubt, "Nothing was stored.", doubts.REMEDY)
        self._save(self.site)
        return self.site

    def start(self, locator: Locator, name: str | None) -> Site:
        """A new site, from what the robot has seen since it was last on one."""
        self._get_ready(locator)
        name = self._store.free_name(name)
        if self.site:  # The operator knows better, so what was seen since the last save is not of that site.
            locator.leave()
            self._catch_up(locator)
        if not self._looks and (look := self._gatherer.gather(locator.pose, _anchor(locator), at_once=True)):
            self._take(locator, look)
        site = self._store.create(name, self._map.changes(whole=True))
        self._map.note_saved()
        self.site, self._search, self._trust = site, None, Trust()
        locator.site, locator.doubt = site.id, ""
        if self._store.chosen():
            self._store.choose(None)
        self.refresh(locator)
        return site

    def locate(self, locator: Locator, place: str) -> None:
        self._get_ready(locator)
        if look := self._gatherer.gather(locator.pose, _anchor(locator), at_once=not self._looks):
            self._take(locator, look)
        if not self._looks:
            raise NavdError(doubts.LOOKING, remedy="Try again in a moment.")
        found = self._finder.near(self._view(locator.pose), self._wanted, tidy(place))
        self._join(locator, found.site, found.pose)
        self._trust.vouched = VOUCHED_LOOKS

    def refresh(self, locator: Locator) -> None:
        """Take note of sites that have come or gone, and of the operator's choice."""
        self._poll_ns, chosen = self._now_ns + POLL_NS, self._store.chosen()
        before, self._wanted = self._wanted, [site for site in self._store.sites() if chosen in (None, site.id)]
        if self.site and self.site not in self._wanted:
            if self.site.file.exists():
                self._save_if_trusted()
            locator.leave()
            self._catch_up(locator)
        if self.site or not self._wanted:
            locator.doubt, self._search = "", None
            self._finder.forget()
        elif before != self._wanted or not locator.doubt:
            locator.doubt = doubts.LOOKING
            self._begin_search(locator)

    def _get_ready(self, locator: Locator) -> None:
        if locator.fix is None:
            raise NavdError("The LiDAR has shown nothing yet.", remedy="See `navd status`, and try again.")
        self._catch_up(locator)
        self.refresh(locator)

    # The map in hand.

    def _take_up(self, site_map: SiteMap, site: Site | None) -> None:
        self._map, self.site = site_map, site
        self._gatherer = Gatherer(self._body)
        self._looks: deque[Look] = deque(maxlen=RECENT_LOOKS)
        self._last_view: View | None = None
        self._search = None
        self._trust = Trust(PROBATION_LOOKS if site else 0)
        self._resting, self._is_full = 0, False

    def _catch_up(self, locator: Locator) -> None:
        """With a locator that has lost its site, or that carries on from one that crashed."""
        if locator.map is self._map.keyframes:
            return
        if locator.site:
            try:
                stored = SiteMap.load(site := self._store.site(locator.site), self._body.height_m)
                if stored.keyframes.poses.keys() <= locator.map.poses.keys():
                    stored.keyframes = locator.map
                    return self._take_up(stored, site)
            except NavdError as error:
                log.warning("%s", error)
            locator.leave(doubts.LOOKING)
        self._poll_ns = 0
        return self._take_up(SiteMap(locator.map, Survey(), self._body.height_m), None)

    def _take(self, locator: Locator, look: Look) -> None:
        view = View([(Pose(), look)])
        if self._is_torn_from_last(view, locator.pose):
            self._looks.clear()
            look, self._search = look._replace(is_new=True), None
            if not self.site:
                self._map.survey = Survey()
        if self._looks and not look.is_new:
            self._looks.pop()
        self._looks.append(look)
        self._last_view, self._resting = view, 0 if look.is_new else self._resting + 1

        if self.site:
            self._trust.weigh(self._against_site(view, locator), look.is_new)
            if self._trust.is_lost:
                locator.leave(doubts.MISLED)
                return self._catch_up(locator)
            if self._trust.is_shaken or (locator.fix and locator.fix.site and locator.fix.doubt):
                return None
        if look.is_new:
            sheet = Sheet.of(look, self._terrain, self._gatherer.odometry, self._body.height_m)
            if not (self._map.survey.add(sheet, locator.map.poses) or self._is_full):
                self._is_full = True
                log.warning(FULL)
            self._trust.note_stored()
        if self._wanted and not self.site and self._resting % RESTING_LOOKS == 0 and not self._search:
            self._begin_search(locator)
        return None

    def _is_torn_from_last(self, view: View, pose: Pose) -> bool:
        """Whether one look sees through the other, as when the robot has been carried somewhere else."""
        if self._last_view is None or not self._looks:
            return False
        last, step = self._last_view, pose.relative(on_map(self._looks[-1].anchor, self._map.keyframes.poses))
        gone_m = last.widths_m @ view.air.passes(last.columns.placed(step))
        new_m = view.widths_m @ last.air.passes(view.columns.placed(inverse(step)))
        return bool(gone_m + new_m > max(TORN_M, TORN_SHARE * (last.widths_m.sum() + view.widths_m.sum()) / 2))

    def _against_site(self, view: View, locator: Locator) -> Evidence:
        nearby = self._map.around(locator.keyframe).reference()
        return hypotheses(view, locator.site, nearby, [locator.pose])[0]

    def _save(self, site: Site) -> None:
        if not self._map.is_saved:
            changes = self._map.changes()
            self._save_ns = self._now_ns + max(SAVE_NS, SAVE_NS_PER_BYTE * sum(map(len, changes.parts.values())))
            site.save_map(changes)
            self._map.note_saved()

    @property
    def _is_save_wanted(self) -> bool:
        return self.site is not None and self._trust.is_firm and not self._map.is_saved

    def _save_if_trusted(self) -> None:
        try:
            if self.site and self._is_save_wanted:
                self._save(self.site)
        except NavdError as error:  # A full disk must not lose the robot its place.
            self._save_ns += 12 * SAVE_NS
            log.warning("%s", error)

    # Finding the robot.

    def _view(self, pose: Pose) -> View:
        return View((pose.relative(on_map(look.anchor, self._map.keyframes.poses)), look) for look in self._looks)

    def _begin_search(self, locator: Locator) -> None:
        if self._looks:
            self._search = _anchor(locator), self._finder.search(self._view(locator.pose), self._wanted)

    def _go_on_searching(self, locator: Locator, anchor: Anchor, search: Iterator[Whereabouts | str | None]) -> None:
        if (outcome := next(search)) is None:
            return
        self._search = None
        if isinstance(outcome, str):
            locator.doubt = outcome
            return
        try:
            since = on_map(anchor, locator.map.poses).relative(locator.pose)
            self._join(locator, outcome.site, outcome.pose.compose(since))
        except NavdError as error:
            log.warning("%s", error)

    def _join(self, locator: Locator, site: Site, pose: Pose) -> None:
        stored, ours = SiteMap.load(site, self._body.height_m), locator.pose
        looks = [(ours.relative(on_map(look.anchor, locator.map.poses)), look) for look in self._looks]
        locator.join(site.id, stored.keyframes, pose)
        self._take_up(stored, site)
        keyframe, offset = _anchor(locator)
        self._looks += (look._replace(anchor=Anchor(keyframe, offset.compose(step))) for step, look in looks)
        self._finder.forget()


def _anchor(locator: Locator) -> Anchor:
    return Anchor(locator.keyframe, locator.map.poses[locator.keyframe].relative(locator.pose))
