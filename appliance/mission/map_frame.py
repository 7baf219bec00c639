"""The frame in which a mission remembers: the site's map frame, moved so that it began as the odometry frame.

The planner's coordinates therefore hold when the robot finds itself in a stored site half-way through. The trail is
pegged to keyframes, a stretch to each, and follows them when a loop is closed. With no locator this is plain odometry.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from appliance.mission.memory import RouteMemory
from appliance.sites.tracking.fix import Anchor, Chart
from appliance.sites.tracking.keyframes import inverse
from firmware_bridge.geometry import Pose, wrap

WORTH_MOVING_M = 0.005
WORTH_TURNING = 0.003


class Peg(NamedTuple):
    path_index: int  # It holds the trail from here to the next peg.
    keyframe: int
    pose: Pose  # The keyframe's, when its stretch was last moved.


@dataclass
class MapFrame:
    odometry: Pose = field(default_factory=Pose)  # The odometry frame's origin, in this frame.
    pegs: list[Peg] = field(default_factory=list)

    def to_map(self, pose: Pose) -> Pose:
        return self.odometry.compose(pose)

    def to_odometry(self, pose: Pose) -> Pose:
        return self.odometry.relative(pose)

    def correct(self, memory: RouteMemory, chart: Chart, is_redrawn: bool = True) -> None:
        """Take a new fix. The robot's pose in odometry is the same afterwards, and it has neither walked nor turned.

        Most fixes come on a map that has not been redrawn since the last, and then no peg needs a look.
        """
        fix, in_odometry = chart.fix, self.to_odometry(memory.pose)
        while len(self.pegs) > 1 and self.pegs[1].path_index <= memory.first_index:
            del self.pegs[0]
            is_redrawn = True
        # The oldest peg holds this frame still. On a map that has none of them, the robot's own pose does.
        roots = ((peg.pose, pose) for peg in self.pegs if (pose := _pose_of(peg.keyframe, chart)))
        ours, theirs = next(roots, (self.odometry, fix.origin))
        site = ours.compose(inverse(theirs))
        self.odometry = site.compose(fix.origin)
        memory.pose = self.to_map(in_odometry)
        if is_redrawn:
            self._move_pegs(memory, chart, site)
        if keyframe := _pose_of(fix.keyframe, chart):
            self._peg(memory, fix.keyframe, site.compose(keyframe))

    def _move_pegs(self, memory: RouteMemory, chart: Chart, site: Pose) -> None:
        ends = [*(peg.path_index for peg in self.pegs[1:]), memory.indices.stop]
        shifts = []
        for number, (peg, end) in enumerate(zip(self.pegs, ends, strict=False)):
            now = site.compose(theirs) if (theirs := _pose_of(peg.keyframe, chart)) else peg.pose
            if now.distance_to(peg.pose) > WORTH_MOVING_M or abs(wrap(now.yaw - peg.pose.yaw)) > WORTH_TURNING:
                shifts.append((range(peg.path_index, end), now.compose(inverse(peg.pose))))
                self.pegs[number] = peg._replace(pose=now)
        if shifts:
            memory.shift(shifts)

    def _peg(self, memory: RouteMemory, keyframe: int, pose: Pose) -> None:
        if not self.pegs:
            self.pegs.append(Peg(memory.first_index, keyframe, pose))
        elif self.pegs[-1].keyframe != keyframe:
            if self.pegs[-1].path_index == memory.indices.stop:
                del self.pegs[-1]  # Nothing has been walked since.
            self.pegs.append(Peg(memory.indices.stop, keyframe, pose))


def _pose_of(keyframe: int, chart: Chart) -> Pose | None:
    return chart.on_map(Anchor(keyframe, Pose())) if keyframe in chart.aliases else chart.keyframes.get(keyframe)
