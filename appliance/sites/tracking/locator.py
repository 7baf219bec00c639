"""Keeps the robot on a map, and the map true.

Odometry predicts where each scan was taken, and matching with the keyframes nearby corrects that. A scan that shows
something new becomes a keyframe; elsewhere the map does not grow, however often the robot comes by. Back at a place
that it left long ago, it closes the loop. The robot's own pose is an anchor, so it moves with every correction.

Nothing here moves the robot: control stays in the odometry frame, and only the `Fix` between the two frames changes.
"""

import hashlib
import math
from typing import Protocol

import numpy as np

from appliance.sites.tracking import fusion
from appliance.sites.tracking.fix import Anchor, Chart, Fix, OdometryFrame
from appliance.sites.tracking.keyframes import MOST_KEYFRAMES, KeyframeMap, Link, Points, inverse, placed
from appliance.sites.tracking.loops import LoopCloser
from appliance.sites.tracking.matching import FEWEST_POINTS, FIRM_M, Match, Surface, align, judge, mutual_overlap
from appliance.sites.tracking.scans import Gatherer, Scan
from appliance.sites.tracking.vicinity import seen_from, vicinity
from appliance.sites.tracking.witness import Witness
from appliance.terrain.grid import Grid
from firmware_bridge.bodies import Body
from firmware_bridge.geometry import Pose, wrap
from firmware_bridge.interfaces import Cloud

SPACING_M = 1.0
MISFIT = "What the LiDAR sees does not fit the map here."
RESTARTED = "Odometry started again, and the robot may have been moved."

_NOVELTY = ((0.8, 0.7), (0.55, 0.3))  # Under this overlap, a keyframe is added unless one is this near, in m + rad.
_OUTDATED_OVERLAP, _OUTDATED_NS = 0.7, 3600 * 10**9
_REACH_M, _WIDE_REACH_M, _WIDE_TURNS = 0.35, 1.0, (0.0, -0.2, 0.2)
_GOOD_OVERLAP, _CONVINCING_OVERLAP = 0.7, 0.55
_CLEARLY_BETTER = 0.05  # In overlap.
_LONG_GAP_NS = 5_000_000_000
_LOST_AFTER_NS = 6_000_000_000
_UNBROKEN_M, _UNBROKEN_TURN = 0.4, 0.3  # A new frame with no greater step is control's restart, not odometry's.
_SETTLING_NS = 150_000_000  # The sweep in which odometry jumped is smeared.
_SCANS_AFTER_JUMP = 3


class Keeper(Protocol):
    def sense(self, cloud: Cloud, grid: Grid | None) -> None:
        """Called with every cloud, and the terrain of that time."""

    def attend(self, locator: "Locator", now_ns: int) -> None:
        """Called after every scan, before its fix is made: the time to look for a stored site, or to save one."""


class Locator:
    def __init__(self, body: Body, keeper: Keeper | None = None) -> None:
        self.site = ""
        self.doubt = ""
        self.fix: Fix | None = None
        self.aliases: dict[int, Anchor] = {}  # Keyframes of the maps that it drew before it found itself.
        self._keeper = keeper
        self.body = body
        self._gatherer = Gatherer(body)
        self._frame: OdometryFrame | None = None
        self._settled_ns = self._disputed_ns = self._joins = 0
        self._scan = Scan(0, Pose(), np.empty((0, 2)))
        self._undecided: list[Scan] = []  # Since a jump. Each includes those before it.
        self._step = Pose()
        self._sceptic, self._witness = fusion.Sceptic(), Witness()
        self._charted = 0  # The revision of `_poses`, a copy that charts share and that never changes.
        self._poses: dict[int, Pose] = {}
        self._adopt(KeyframeMap(), Anchor(0, Pose()))

    @property
    def pose(self) -> Pose:
        return self.map.poses[self._anchor.keyframe].compose(self._anchor.offset)

    @property
    def keyframe(self) -> int:
        return self._anchor.keyframe

    def chart(self) -> Chart | None:
        return Chart(self.fix, self._poses, self.aliases) if self.fix else None

    def view(self) -> Points:
        """What the last few metres have shown, in the body's frame."""
        return np.concatenate([seen_from(self.map, self._anchor.keyframe, self.pose), self._scan.points])

    def step(self, cloud: Cloud, frame: OdometryFrame, grid: Grid | None = None) -> Fix | None:
        """Returns a fix if this cloud completes a scan."""
        if self._keeper:
            self._keeper.sense(cloud, grid)
        if frame != self._frame:
            self._settled_ns = cloud.stamp_ns + _SETTLING_NS if self._frame else 0
            self._frame, self._gatherer, self._undecided = frame, Gatherer(self.body), []
        scan = self._gatherer.add(cloud) if cloud.stamp_ns >= self._settled_ns else None
        if scan and self.fix and frame != self.fix.odometry:
            scan = self._decisive(scan)
        return self.see(scan, frame) if scan else None

    def see(self, scan: Scan, frame: OdometryFrame) -> Fix:
        before, self._scan = self._scan, scan
        if self.fix is None:
            self._begin(scan.pose)
        else:
            self._follow(before, is_same_frame=frame == self.fix.odometry)
        if len(self._undecided) > 1:  # That step was of several scans, and the jump has stopped the robot since.
            self._step = Pose()
        self._undecided = []
        if self._keeper:
            self._keeper.attend(self, scan.stamp_ns)
        if self._charted != self.map.revision:
            self._charted, self._poses = self.map.revision, dict(self.map.poses)
        pose, doubt = self.pose, self.doubt or (MISFIT if self.site and self._misfit_ns else "")
        self.fix = Fix(
            stamp_ns=scan.stamp_ns,
            odometry=frame,
            origin=pose.compose(inverse(scan.pose)),
            pose=pose,
            keyframe=self.keyframe,
            revision=self.map.revision,
            site=self.site,
            doubt=doubt,
            disputed_ns=self._disputed_ns,
            atlas=next(iter(self.map.poses)),
            joins=self._joins,
        )
        return self.fix

    def join(self, site: str, stored: KeyframeMap, pose: Pose) -> None:
        """The robot is at `pose` on a stored map. Its own map is given up, but what hangs on that stays true."""
        source = Surface(self._scan.points)
        near = sorted(stored.poses, key=lambda key: stored.poses[key].distance_to(pose))[:5]  # Some are behind walls.
        host = max(near, key=lambda key: round(judge(source, Surface(seen_from(stored, key, pose)), Pose()).overlap, 1))
        anchor = Anchor(host, stored.poses[host].relative(pose))
        own = {
            key: Anchor(host, anchor.offset.compose(self.pose.relative(drawn)))
            for key, drawn in self.map.poses.items()
            if key not in stored.poses
        }
        self.aliases = dict([*self.aliases.items(), *own.items()][-MOST_KEYFRAMES:])
        self.site, self.doubt, self._joins = site, "", self._joins + 1
        self._adopt(stored, anchor)

    def leave(self, why: str = "") -> None:
        """Start a map of its own. `why` is the doubt, if the robot was on a site."""
        self.site, self.doubt = "", why if self.site else self.doubt
        self._begin(self._scan.pose)

    def remount(self) -> None:
        """The LiDAR's mount has proved wrong. So is a map of its own, and the last scan must not begin the next."""
        self._gatherer, self._witness, self._undecided = Gatherer(self.body), Witness(), []
        if not self.site:
            self.fix = None

    def resume(self, atlas: KeyframeMap, chart: Chart) -> None:
        """Carry on from a locator that was lost. Odometry bridges the gap."""
        fix, self.aliases = chart.fix, dict(chart.aliases)
        self._adopt(atlas, Anchor(fix.keyframe, atlas.poses[fix.keyframe].relative(fix.pose)))
        self.fix, self.site, self._disputed_ns, self._joins = fix, fix.site, fix.disputed_ns, fix.joins
        self.doubt = "" if fix.site else fix.doubt
        if not fix.site:  # Its keyframes are new, and one smeared scan must not redraw them.
            self._drawn_ns.update(dict.fromkeys(atlas.poses, fix.stamp_ns))
        self._scan = Scan(fix.stamp_ns, fix.to_odometry(fix.pose), np.empty((0, 2)))

    def _adopt(self, atlas: KeyframeMap, anchor: Anchor) -> None:
        self.map, self._anchor = atlas, anchor
        self._charted, self._poses = atlas.revision, dict(atlas.poses)
        self._closer = LoopCloser()
        self._target: tuple[tuple[int, int], Surface] | None = None
        self._drawn_ns: dict[int, int] = {}
        self._misfit_ns: int = 0  # Since when scans have not fitted.

    def _begin(self, pose: Pose) -> None:
        atlas, keyframe = KeyframeMap(), self._new_name()
        atlas.put(keyframe, pose, self._scan.points)
        self._adopt(atlas, Anchor(keyframe, Pose()))
        self._drawn_ns[keyframe] = self._scan.stamp_ns

    def _follow(self, before: Scan, is_same_frame: bool) -> None:
        scan = self._scan
        step, is_long_gap = before.pose.relative(scan.pose), scan.stamp_ns - before.stamp_ns > _LONG_GAP_NS
        if not is_same_frame and (_is_broken(step) or is_long_gap):
            if is_long_gap or (true_step := self._step_in_jump(scan, step)) is None:
                return self.leave(RESTARTED)
            step = true_step
        start, walked_m, last = self.pose, math.hypot(*step.xy), self._anchor.keyframe
        self._rehang(start.compose(step), walked_m)

        source, guess = Surface(scan.points), self._anchor.offset
        coasted = guess.compose(step.relative(self._step))
        match = self._match(source, guess, coasted, is_rough=is_long_gap or not is_same_frame)
        match = self._sceptic.weigh(guess, match, step, scan.pose.yaw)
        self._anchor = self._anchor._replace(offset=guess.compose(fusion.correction(guess, match, step)))
        self._step = Pose() if is_long_gap else start.relative(self.pose)
        if is_same_frame and self._witness.disputes(scan, step, guess, self._as_evidence(source, match)):
            self._disputed_ns = scan.stamp_ns

        is_full = len(self.map) >= MOST_KEYFRAMES
        is_misfit = min(len(source), len(self._surface())) >= FEWEST_POINTS and not fusion.fits(match)
        self._misfit_ns = (self._misfit_ns or scan.stamp_ns) if is_misfit else 0
        if is_misfit and (self.site or is_full):  # A stored map takes nothing from a robot that may be elsewhere.
            return self.leave(MISFIT) if scan.stamp_ns - self._misfit_ns > _LOST_AFTER_NS else None
        if not is_full:
            self._draw(match)
        if self._anchor.keyframe != last:
            self._closer.close(self.map, self._anchor.keyframe)
        return None

    def _as_evidence(self, source: Surface, match: Match) -> Match:
        if fusion.fits(match) and len(self._surface()) < len(source):
            return match._replace(overlap=mutual_overlap(source, self._surface(), match))
        return match

    def _decisive(self, scan: Scan) -> Scan | None:
        """A Go2's scan can miss half of what the last one showed, so one alone does not cost the robot its map."""
        if self._undecided:
            self._step = self._step.compose(self._undecided[-1].pose.relative(scan.pose))
            scan = scan.including(self._undecided[-1])
        self._undecided.append(scan)
        is_last = len(self._undecided) == _SCANS_AFTER_JUMP or scan.stamp_ns - self._scan.stamp_ns > _LONG_GAP_NS
        leap = self._scan.pose.relative(scan.pose)
        if is_last or not _is_broken(leap) or self._step_in_jump(scan, leap) is not None:
            return scan
        self._gatherer = Gatherer(self.body)  # The old one would rest first.
        return None

    def _step_in_jump(self, scan: Scan, leap: Pose) -> Pose | None:
        """Most likely the robot went on as it was going. Or odometry was behind, and has caught up."""
        source = Surface(scan.points)
        if min(len(source), len(self._surface())) < FEWEST_POINTS:
            return self._step
        # Several scans together cover more of any map, the wrong one too.
        fits, least = [], _GOOD_OVERLAP if len(self._undecided) > 1 else _CONVINCING_OVERLAP
        for step, handicap in ((leap, _CLEARLY_BETTER), (self._step, 0.0)):  # The walls alongside fit both.
            pose = self.pose.compose(step)
            target = Surface(seen_from(self.map, self._nearest(pose, math.hypot(*step.xy)), pose))
            match = align(source, target, Pose(), _WIDE_REACH_M)
            if mutual_overlap(source, target, match) > least:
                has_slid = math.hypot(*match.pose.xy) > _WIDE_REACH_M  # Far enough along, any wall fits another.
                fits.append((match.overlap - handicap, None if has_slid else step))
        return max(fits, key=lambda fit: fit[0])[1] if fits else None

    def _nearest(self, pose: Pose, walked_m: float) -> int:
        reachable = self.map.around(self.keyframe, 3 * SPACING_M + 2 * walked_m)
        return min(reachable, key=lambda key: self.map.poses[key].distance_to(pose))

    def _rehang(self, pose: Pose, walked_m: float) -> None:
        poses, keyframe = self.map.poses, self._nearest(pose, walked_m)
        if poses[keyframe].distance_to(pose) > poses[self._anchor.keyframe].distance_to(pose) - 0.1:
            keyframe = self._anchor.keyframe  # Sway would change it at every step.
        self._anchor = Anchor(keyframe, poses[keyframe].relative(pose))

    def _surface(self) -> Surface:
        """The vicinity, in the frame of the keyframe that the robot hangs on."""
        version = self._anchor.keyframe, self.map.revision
        if self._target is None or self._target[0] != version:
            points = placed(seen_from(self.map, self._anchor.keyframe, self.pose), self._anchor.offset)
            self._target = version, Surface(points)
        return self._target[1]

    def _match(self, source: Surface, guess: Pose, coasted: Pose, is_rough: bool) -> Match:
        """`coasted` repeats the last step, for odometry that stalls and then catches up."""
        match = align(source, self._surface(), guess, _REACH_M)
        if match.overlap >= _GOOD_OVERLAP and not is_rough:
            return match
        starts = coasted, *(guess.compose(Pose(yaw=turn)) for turn in _WIDE_TURNS)
        best = max((align(source, self._surface(), start, _WIDE_REACH_M) for start in starts), key=lambda m: m.overlap)
        return best if best.overlap > max(match.overlap + 0.1, _CONVINCING_OVERLAP) else match

    def _draw(self, match: Match) -> None:
        """Add the scan to the map if it shows something new, or renew a keyframe whose scene has changed."""
        scan, pose, (host, offset) = self._scan, self.pose, self._anchor
        poses = self.map.poses
        gaps = {
            key: poses[key].distance_to(pose) + abs(wrap(poses[key].yaw - pose.yaw))
            for key in (*vicinity(self.map, host), *self.map.around(host, 3 * SPACING_M))
        }
        twin, length_m = min(gaps, key=gaps.__getitem__), math.hypot(*offset.xy)
        has_points = len(scan.points) >= FEWEST_POINTS
        is_novel = has_points and any(match.overlap < overlap and gaps[twin] > gap for overlap, gap in _NOVELTY)
        if length_m > SPACING_M or is_novel:
            keyframe = self._new_name()
            self.map.put(keyframe, pose, scan.points)
            self.map.link(Link(host, keyframe, offset, fusion.information(match, length_m)))
            self._anchor, self._drawn_ns[keyframe] = Anchor(keyframe, Pose()), scan.stamp_ns
        elif has_points and gaps[twin] <= _NOVELTY[-1][1] and self._is_outdated(twin, match):
            self.map.put(twin, poses[twin], placed(scan.points, poses[twin].relative(pose)))
            self._drawn_ns[twin] = scan.stamp_ns

    def _is_outdated(self, keyframe: int, match: Match) -> bool:
        if len(self._surface()) < FEWEST_POINTS:
            return True
        is_old = self._scan.stamp_ns - self._drawn_ns.get(keyframe, -_OUTDATED_NS) >= _OUTDATED_NS
        return is_old and match.overlap < _OUTDATED_OVERLAP and match.support_m >= FIRM_M

    def _new_name(self) -> int:
        """A counter would start again with the process, and give an old anchor a new meaning."""
        seed = repr((self._scan.stamp_ns, self._scan.pose, self._anchor.keyframe)).encode()
        return int.from_bytes(hashlib.blake2s(seed + self._scan.points.tobytes(), digest_size=6).digest())


def _is_broken(step: Pose) -> bool:
    return math.hypot(*step.xy) > _UNBROKEN_M or abs(step.yaw) > _UNBROKEN_TURN
