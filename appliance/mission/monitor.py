"""The monitor thread: it keeps the clock, the trail and the map. It can halt the robot, but never move it."""

import math

from appliance.link.messages import Picture
from appliance.mission import evidence, pictures
from appliance.mission.compass import turn_towards
from appliance.mission.memory import CROSSING_M, LOST_M
from appliance.mission.nodes import REVISIT_M
from appliance.mission.observed_map import ObservedMap
from appliance.mission.situation import Situation
from appliance.mission.threads import Job, Thread
from appliance.terrain.grid import Cell
from appliance.terrain.paths import walkable_m
from firmware_bridge.geometry import Pose

MAP_EVERY_M = 0.75
ODOMETRY_JUMPED = (
    "Odometry jumped. Earlier nodes, keyframes and the map are void, and coordinates now count from where the robot "
    "stood after the jump."
)


class Monitor:
    def __init__(self, situation: Situation, thread: Thread, stores_views: bool) -> None:
        self.node_views: dict[int, tuple[Pose, tuple[Picture, ...]]] = {}
        self._situation = situation
        self._thread = thread
        self._stores_views = stores_views
        self._mapped_at: Pose | None = None
        self._notices: list[str] = []

    def watch(self) -> Job[None]:
        situation = self._situation
        ticked_ns, was_paused = situation.robot.now_ns(), True
        while True:
            now_ns, paused = situation.robot.now_ns(), situation.paused
            if not (paused or was_paused):
                situation.spent.seconds += (now_ns - ticked_ns) / 1e9
            ticked_ns, was_paused = now_ns, paused
            self._thread.status = "paused" if paused else "watching"
            if pose := situation.robot.report().pose:
                self._track(pose)
            if self._mapped_at is None or situation.pose.distance_to(self._mapped_at) >= MAP_EVERY_M:
                self._mapped_at = situation.pose
                situation.grow_map(situation.views())
            if self._stores_views:
                self._store_views()
            yield

    def take_notices(self) -> list[str]:
        """What the planner has yet to be told."""
        notices, self._notices = self._notices, []
        return notices

    def _track(self, pose: Pose) -> None:
        situation, memory = self._situation, self._situation.memory
        if pose.distance_to(memory.pose) > LOST_M:
            if not situation.paused:
                situation.robot.hold()
            memory.start_again(pose)
            situation.observed = ObservedMap()
            self._thread.history.append(ODOMETRY_JUMPED)
            self._notices = [ODOMETRY_JUMPED]
            return
        points = len(memory.trail)
        memory.track(pose)
        if len(memory.trail) > points:
            self._look_for_shortcuts()

    def _look_for_shortcuts(self) -> None:
        """Close a loop only where the terrain shows that the robot could walk straight across."""
        robot, memory = self._situation.robot, self._situation.memory
        here, grid = Pose(*memory.trail[-1]), robot.terrain()
        for node in memory.graph.valid:
            gap_m = math.dist(here.xy, node.xy)
            if grid and CROSSING_M < gap_m <= REVISIT_M:
                _, cell = walkable_m(grid, robot.body, here, turn_towards(here, node.xy), gap_m)
                if cell is Cell.GROUND:
                    memory.add_shortcut(node)

    def _store_views(self) -> None:
        node = self._situation.memory.graph.nodes[-1]
        if node.id not in self.node_views and math.dist(node.xy, self._situation.pose.xy) < 0.5:
            views = self._situation.views()
            if views is not None:
                scenes = (pictures.scaled(image, evidence.KEYFRAME_PX) for image in views.images)
                self.node_views[node.id] = views.pose, tuple(map(pictures.encoded, scenes))
