"""The robot's search for itself: on every site by LiDAR alone, or near a place that the operator names."""

import itertools
import logging
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from appliance.errors import NavdError
from appliance.sites import doubts, naming
from appliance.sites.evidence import Evidence, doubt_about, hypotheses, rivals
from appliance.sites.looks import FARTHEST_M
from appliance.sites.marks import Place
from appliance.sites.search import NEAR_M, Peak, Reference, candidates
from appliance.sites.sitemap import SiteMap
from appliance.sites.store import Site, readable_marks
from appliance.sites.survey import on_map
from appliance.sites.view import View
from firmware_bridge.geometry import Pose, wrap

# A few tenths of a second, after which tracking has its turn. At rest the next comes only with a scan, 2 s later, and
# the largest site must be searched while `navd go` still waits.
CELLS_AT_A_TIME = 50_000_000
_WEIGHING_CELLS = 10_000_000  # What weighing one site's candidates costs.
_ASKEW = math.radians(50)

log = logging.getLogger(__name__)


class Whereabouts(NamedTuple):
    site: Site
    pose: Pose  # Of the view, on that site's map.


class Finder:
    def __init__(self, height_m: float) -> None:
        self._height_m = height_m
        self._references: dict[str, tuple[int, Reference]] = {}
        self._unreadable: set[Site] = set()  # Each is logged once.

    def forget(self) -> None:
        self._references.clear()

    def search(self, view: View, sites: Iterable[Site]) -> Iterator[Whereabouts | str | None]:
        """None now and then, so that the caller can do other work; last the answer, or the doubt."""
        found: list[Evidence] = []
        searched: dict[str, tuple[Site, Reference]] = {}
        work, has_missed_one = 0, False
        for site in sites:
            try:
                searched[site.id] = site, (reference := self._reference(site))
            except NavdError as error:
                has_missed_one |= site.file.exists()
                if site not in self._unreadable:
                    self._unreadable.add(site)
                    log.warning("%s", error)
                continue
            peaks: list[Peak] = []
            for of_a_heading in reference.peaks(view.columns, view.widths_m):
                peaks += of_a_heading
                if (work := work + reference.cells) > CELLS_AT_A_TIME:
                    work = 0
                    yield None
            found += hypotheses(view, site.id, reference, candidates(peaks))
            work += _WEIGHING_CELLS
        if not found:
            yield doubts.TOO_LITTLE if searched else doubts.UNREADABLE
            return
        best = max(found, key=lambda evidence: evidence.agreement_m)
        site, reference = searched[best.site]
        doubt = doubt_about(best, found, view, reference) or (doubts.UNSEARCHED if has_missed_one else "")
        yield doubt or Whereabouts(site, best.pose)

    def near(self, view: View, sites: Sequence[Site], name: str) -> Whereabouts:
        """The operator's word settles what is ambiguous or too little. It does not outweigh what the LiDAR sees."""
        answers, by_site = [], readable_marks(sites)
        name = naming.find(Place, [place for marks in by_site.values() for place in marks.places], name).name
        for site, marks in by_site.items():
            if place := marks.place(name):
                said = on_map(place.anchor, marks.poses)
                answers.append((self._nearest(view, site, said, place.has_heading), site))
        if not (fitting := [(evidence, site) for evidence, site in answers if evidence]):
            raise NavdError(
                f'What the LiDAR sees does not fit "{name}", or fits it in more than one way.',
                "The robot has not changed its mind about where it is.",
                "Stand it within a metre of the place, facing as it did when the place was named, and try again.",
            )
        best, site = max(fitting, key=lambda answer: answer[0].agreement_m)
        if any(other.site != best.site for other in rivals(best, [evidence for evidence, _ in fitting])):
            raise NavdError(
                f'Two sites have a place "{name}" that looks like this.', remedy="Run `navd site use NAME`."
            )
        return Whereabouts(site, best.pose)

    def _nearest(self, view: View, site: Site, said: Pose, has_heading: bool) -> Evidence | None:
        def turned(evidence: Evidence) -> float:
            return abs(wrap(evidence.pose.yaw - said.yaw))

        whole = self._reference(site)
        reference = Reference(whole.around(said, FARTHEST_M), whole.open_floor)
        poses = candidates(itertools.chain(*reference.peaks(view.columns, view.widths_m, near=said)))
        found = hypotheses(view, site.id, reference, [*poses, said] if has_heading else poses)
        if not (found := [each for each in found if each.pose.distance_to(said) <= NEAR_M]):
            return None
        best = max(found, key=lambda evidence: evidence.agreement_m)
        if close := rivals(best, found):
            as_said = [each for each in (best, *close) if has_heading and turned(each) < _ASKEW]
            if not as_said:
                return None
            best = min(as_said, key=lambda evidence: evidence.pose.distance_to(said) + turned(evidence))
        is_as_said = has_heading and turned(best) < _ASKEW and best.pose.distance_to(said) < NEAR_M / 2
        fits = best.agreement_m >= (0.15 if is_as_said else 0.4) * best.seen_m and not best.has_wall_astray
        return best if fits else None

    def _reference(self, site: Site) -> Reference:
        revision = site.about().map_revision
        if site.id not in self._references or self._references[site.id][0] != revision:
            self._references[site.id] = revision, SiteMap.load(site, self._height_m).reference()
        return self._references[site.id][1]
