"""The monitor thread: it keeps the clock, the trail and the map. It can halt the robot, but never move it."""

import math

from appliance.control.orders import Report
from appliance.link.messages import Picture
from appliance.mission import pictures
from appliance.mission.compass import turn_towards
from appliance.mission.map_frame import MapFrame
from appliance.mission.memory import CROSSING_M, RouteMemory
from appliance.mission.nodes import REVISIT_M
from appliance.mission.observed_map import ObservedMap
from appliance.mission.outcomes import Halt, Outcome
from appliance.mission.situation import Situation
from appliance.mission.threads import Job, Thread
from appliance.safety.latch import Mode
from appliance.sites.tracking.fix import Chart
from appliance.terrain.grid import Cell, Grid
from appliance.terrain.paths import walkable_m
from firmware_bridge.geometry import Pose, wrap

MAP_EVERY_M = 0.75
MAP_EVERY_TURN = math.radians(60)  # One camera colours only what it faces.
LOST_M = 1.5  # More than the robot can walk unwatched, since a grant lapses within a second.
LOST_TURN = math.radians(80)
SHIFTED_M = 0.3  # More than a standing robot shuffles.
SHIFTED_TURN = math.radians(20)
NEW_GRID_NS = 200_000_000  # A LiDAR sweep that ends this long after a reset began after it.
ODOMETRY_RESET = (
    "Odometry was reset. Earlier nodes, keyframes, coordinates, bearings and the map are void, and coordinates now "
    "count from where the robot stood after the reset. No move was made to correct for it."
)
PAUSED = "The mission was paused after this move was planned, so it was not begun. Plan it again from these views."


class Monitor:
    def __init__(self, situation: Situation, thread: Thread, stores_views: bool, is_placed: bool) -> None:
        self.node_views: dict[int, tuple[Pose, dict[int, Picture]]] = {}
        self.standing = False  # Paused, and come to rest since: any motion now is not the mission's.
        self._situation = situation
        self._thread = thread
        self._stores_views = stores_views
        self._is_placed = is_placed  # Whether the memory began at a real pose.
        self._mapped_at: Pose | None = None
        self._epoch: int | None = None
        self._frame = 0
        self._chart: Chart | None = None

    def watch(self) -> Job[None]:
        situation = self._situation
        ticked_ns, was_paused = situation.robot.now_ns(), True
        while True:
            now_ns, report = situation.robot.now_ns(), situation.robot.report()
            paused = report.mode is not Mode.RUNNING
            if paused and not was_paused:
                situation.upset = Halt(Outcome.INTERRUPTED, PAUSED)
            elif not (paused or was_paused):
                situation.spent.seconds += (now_ns - ticked_ns) / 1e9
            if not paused:
                stops = situation.tally.protective_stops
                stops += [code.value for code in report.faults if code not in stops]
            ticked_ns, was_paused = now_ns, paused
            self._thread.status = "paused" if paused else "watching"
            if report.pose and not self._is_placed:
                situation.memory, self._is_placed = RouteMemory.starting(report.pose, situation.settings.node_cap), True
            if report.pose:
                self._follow(report, report.pose)
                self.standing = paused and (self.standing or report.at_rest)
                self._keep_map()
            yield

    def _follow(self, report: Report, pose: Pose) -> None:
        situation, memory = self._situation, self._situation.memory
        frame_is_void = self._frame_is_void(report, pose)
        self._epoch, self._frame = report.stamp.epoch, report.frame
        if frame_is_void:
            self._start_again(pose)
            return
        self._correct()
        grid, walked_m, turned, newest = situation.terrain(), memory.walked_m, memory.turned, memory.indices[-1]
        if grid and grid.at(pose.xy) is Cell.GROUND:
            level_m = float(grid.heights_m[grid.index(pose.xy)])
            memory.stand_on(round(level_m, 2) if math.isfinite(level_m) else memory.level_m)
        memory.track(situation.to_map(pose))
        if not self.standing:
            situation.tally.walked_m += memory.walked_m - walked_m
            situation.tally.turned += memory.turned - turned
        if grid and memory.indices[-1] > newest:
            self._look_for_shortcuts(grid)

    def _correct(self) -> None:
        situation, before, chart = self._situation, self._chart, self._situation.robot.chart()
        if chart and (before is None or chart.fix != before.fix):
            is_same_map = before is not None and chart.keyframes is before.keyframes  # Charts of a revision share them.
            self._chart = chart
            situation.frame.correct(situation.memory, chart, is_redrawn=not is_same_map)

    def _frame_is_void(self, report: Report, pose: Pose) -> bool:
        before = self._situation.pose
        gap_m, turn = pose.distance_to(before), abs(wrap(pose.yaw - before.yaw))
        if report.stamp.epoch == self._epoch:
            return report.frame != self._frame or gap_m > LOST_M
        # Control has started anew, so nobody watched odometry meanwhile. It is trusted only where it was left.
        rebooted = math.hypot(*pose.xy) < SHIFTED_M / 5
        most_m, most_turn = (SHIFTED_M, SHIFTED_TURN) if self.standing or rebooted else (LOST_M, LOST_TURN)
        return gap_m > most_m or turn > most_turn

    def _start_again(self, pose: Pose) -> None:
        situation = self._situation
        situation.upset = Halt(Outcome.INTERRUPTED, "Odometry was reset, so the move was given up.")
        if not situation.paused:
            if situation.motion:
                situation.motion.end(situation.upset)
            situation.robot.hold()
        situation.frame = MapFrame()
        situation.memory.start_again(pose)
        if situation.findings:
            situation.findings.start_again()
        situation.observed, self._mapped_at, self.node_views = ObservedMap(), None, {}
        situation.frame_began_ns = situation.robot.now_ns() + NEW_GRID_NS
        if ODOMETRY_RESET not in situation.notices:
            situation.notices.append(ODOMETRY_RESET)
            self._thread.history.append(ODOMETRY_RESET)
            situation.journal("notice", {"text": ODOMETRY_RESET})

    def _keep_map(self) -> None:
        situation, pose, last = self._situation, self._situation.pose, self._mapped_at
        near = last and pose.distance_to(last) < MAP_EVERY_M and abs(wrap(pose.yaw - last.yaw)) < MAP_EVERY_TURN
        if not near and situation.terrain():
            self._mapped_at = pose
            situation.grow_map(situation.views())
        if self._stores_views:
            self._store_views()

    def _look_for_shortcuts(self, grid: Grid) -> None:
        """Close a loop only where the terrain shows that the robot could walk straight across."""
        memory, here = self._situation.memory, Pose(*self._situation.memory.trail[-1])
        for node in memory.graph.nodes.values():
            if CROSSING_M < (gap_m := node.remoteness(here.xy, memory.level_m)) <= REVISIT_M:
                start, turn = self._situation.to_odometry(here), turn_towards(here, node.xy)
                _, cell = walkable_m(grid, self._situation.robot.body, start, turn, gap_m)
                if cell is Cell.GROUND:
                    memory.add_shortcut(node)

    def _store_views(self) -> None:
        situation, nodes = self._situation, self._situation.memory.graph.nodes
        node = situation.memory.graph.newest
        if node.id in self.node_views or math.dist(node.xy, situation.memory.pose.xy) > 0.5:
            return
        if views := situation.views():
            scenes = {index: image for index, image in enumerate(views.images) if views.has(index)}
            stored = {index: pictures.small(image) for index, image in scenes.items()}
            self.node_views = {node_id: kept for node_id, kept in self.node_views.items() if node_id in nodes}
            self.node_views[node.id] = situation.to_map(views.pose), stored
