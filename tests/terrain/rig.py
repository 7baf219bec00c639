"""The daemon's cores on the stepped simulator, with the delays of real time, driven along paths."""

import dataclasses
import math
import random
from collections import Counter, deque

import numpy as np

from appliance.control.orders import Budget, Path
from appliance.control.ticks import TICK_NS
from appliance.evaluation.virtual import VirtualRobot
from appliance.mission.motion import Motion
from appliance.terrain.mapper import Mapper
from firmware_bridge.geometry import STILL, Pose
from sim_shim.rig import STOCK
from sim_shim.scenery.box_world import BoxWorld
from sim_shim.scenery.boxes import block, ceiling, floor
from sim_shim.simulator import Simulator

WIDE = (-8, 8)
POLL_S = 0.02
HELD_S = 1.2  # Longer than a limit lasts.
STOPPED_S = 3.0


def hall(*boxes):
    walls = (block(*sides, (0, 2.5)) for end in ((-8.1, -8), (8, 8.1)) for sides in ((end, WIDE), (WIDE, end)))
    return BoxWorld([floor(WIDE, WIDE), ceiling(WIDE, WIDE), *walls, *boxes])


def darkened(x, y, returned=0.0):
    """Spoils clouds so that a rectangle of floor gives back only a share of its returns."""
    draw = np.random.default_rng(0)

    def spoil(cloud):
        xs, ys, zs = cloud.points.T
        dark = (x[0] < xs) & (xs < x[1]) & (y[0] < ys) & (ys < y[1]) & (abs(zs) < 0.07)
        return dataclasses.replace(cloud, points=cloud.points[~dark | (draw.random(len(xs)) < returned)])

    return spoil


class Lagging(Simulator):
    """Clouds come 20 to 60 ms after their sweep ends, and states at about 100 Hz, up to 15 ms late."""

    def __init__(self, world, body, start, seed, fittings):
        super().__init__(world, body, start, seed, fittings)
        self.spoil = lambda cloud: cloud
        self._jitter = random.Random(seed)
        self._clouds, self._states, self._state = deque(), deque(), super().state()

    def cloud(self):
        if cloud := super().cloud():
            self._clouds.append((self.now_ns + self._jitter.uniform(20e6, 60e6), cloud))
        return self.spoil(self._clouds.popleft()[1]) if self._clouds and self._clouds[0][0] <= self.now_ns else None

    def state(self):
        if self.now_ns // TICK_NS % 2:
            self._states.append((self.now_ns + self._jitter.uniform(0, 15e6), super().state()))
        while self._states and self._states[0][0] <= self.now_ns:
            self._state = self._states.popleft()[1]
        return self._state


class Rig:
    """Armed as soon as the mapper is ready. Poses and paths are in odometry, whose origin is the start."""

    def __init__(self, world, body, start=None, seed=0, spoil=None, mask=None, fittings=STOCK):
        self.body, self.sim = body, Lagging(world, body, start, seed, fittings)
        self.sim.spoil = spoil or self.sim.spoil
        self.start, self.robot = self.sim.true_pose, VirtualRobot(self.sim)
        self.robot.mapper = Mapper(body, mask)
        self.robot.controller.body = mask.on(body) if mask else body
        self.faults, self.reason, self.sent = Counter(), None, []
        while not self.robot.mapper.ready or self.robot.report().faults:
            self.robot.advance(POLL_S)
        self.robot.arm()
        self.robot.run()

    @property
    def pose(self):
        return self.robot.report().pose

    @property
    def truth(self):
        return self.start.relative(self.sim.true_pose)

    @property
    def grid(self):
        return self.robot.terrain()

    def count(self, cell, x, y):
        """The cells of a kind within a rectangle."""
        xs, ys = self.grid.centres(np.argwhere(self.grid.cells == cell)).T
        return np.count_nonzero((x[0] < xs) & (xs < x[1]) & (y[0] < ys) & (ys < y[1]))

    def follow(self, path, each=lambda: None):
        """Whether it arrived. Otherwise it was held at zero for a while, and `reason` says why."""
        motion, before, still_s = Motion(self.robot, "test", Budget(120, 40, 40)), (), 0.0
        motion.follow(path)
        while not (motion.poll() or motion.arrived) and motion.held_s < HELD_S and still_s < STOPPED_S:
            self.robot.advance(POLL_S)
            each()
            report = self.robot.report()
            self.faults.update(set(report.faults) - set(before))
            before, self.reason = report.faults, report.reason
            still_s = still_s + POLL_S if report.sent == STILL else 0.0
            self.sent.append(report.sent)
        arrived = motion.arrived
        motion.release()
        self.robot.advance(POLL_S)
        return arrived

    def rearm(self):
        for act in (self.robot.stop, self.robot.clear, self.robot.arm, self.robot.run):
            act()

    def walk(self, metres, each=lambda: None):
        goal = self.pose.compose(Pose(metres))
        return self.follow(Path((self.pose.xy, goal.xy), goal.yaw, backwards=metres < 0), each)

    def turn(self, degrees):
        turn = math.radians(degrees)
        return self.follow(Path(final_yaw=self.pose.compose(Pose(yaw=turn)).yaw, turn=turn))
