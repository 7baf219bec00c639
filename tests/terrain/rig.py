"""A simulated robot whose only protection is the terrain: its LiDAR feeds a mapper, and `zone.limit` gates each step."""

import math
from collections import Counter, deque

import numpy as np

from appliance.terrain import zone
from appliance.terrain.grid import Cell
from appliance.terrain.mapper import Mapper
from firmware_bridge.geometry import STILL, Pose, Twist, wrap
from sim_shim.scenery.box_world import BoxWorld
from sim_shim.scenery.boxes import floor
from sim_shim.simulator import Simulator

TICK_S = 0.02
LATENCY_S = 0.05
WIDE = (-8, 8)


def hall(*boxes):
    return BoxWorld([floor(WIDE, WIDE), *boxes])


class Rig:
    def __init__(self, world, body, seed=0, start=None, vouch=True):
        self.body, self.sim, self.mapper = body, Simulator(world, body, start, seed), Mapper(body)
        self.start = self.sim.true_pose
        self.limits, self.intrusions = Counter(), Counter()  # Ticks, by the kind of cell.
        self.cause = Cell.GROUND
        self._twists = deque([STILL], round(body.stride_s / TICK_S))
        while not self.mapper.ready:
            self.tick(STILL)
        if vouch:
            self.mapper.vouch(self.pose)

    @property
    def pose(self):
        """Odometry without the sway."""
        moment = self.sim.moment
        return moment.state.pose.compose(moment.pose.relative(self.sim.true_pose))

    @property
    def grid(self):
        return self.mapper.grid()

    def count(self, cell, x, y):
        """The cells of a kind within a rectangle."""
        xs, ys = self.grid.centres(np.argwhere(self.grid.cells == cell)).T
        return np.count_nonzero((x[0] < xs) & (xs < x[1]) & (y[0] < ys) & (ys < y[1]))

    def tick(self, twist):
        """Returns what was sent."""
        if self.grid is not None:
            age_s = (self.sim.now_ns - self.grid.stamp_ns) / 1e9 + LATENCY_S
            fraction, self.cause = zone.limit(self.grid, self.body, self.pose, twist, age_s)
            measured = Twist(*np.mean(self._twists, axis=0))
            intruder = zone.intrusion(self.grid, self.body, self.pose, measured, age_s)
            self.limits.update([self.cause] if fraction < 1 else [])
            self.intrusions.update([intruder] if intruder != Cell.GROUND and not self.body.ignores(measured) else [])
            twist = twist.scaled(fraction)
        self.sim.command(twist)
        self.sim.step(TICK_S)
        self._twists.append(self.sim.state().twist)
        if cloud := self.sim.cloud():
            self.mapper.integrate(cloud)
        return twist

    def drive(self, twist, seconds):
        for _ in range(round(seconds / TICK_S)):
            self.tick(twist)

    def walk(self, metres):
        """Straight ahead at full speed, until it has got that far or has been held for 1.5 s. Returns how far it got."""
        begin, held_s = self.sim.true_pose, 0.0
        while begin.distance_to(self.sim.true_pose) < metres and held_s < 1.5:
            held_s = held_s + TICK_S if self.body.ignores(self.tick(Twist(self.body.max_forward_mps))) else 0.0
        return begin.distance_to(self.sim.true_pose)

    def follow(self, route):
        """Turn towards each corner and walk to it. Returns whether it arrived, without being held for 3 s."""
        for corner in route[1:]:
            held_s = 0.0
            while math.dist(self.pose.xy, corner) > 0.1:
                ahead = self.pose.relative(Pose(*corner))
                bearing = wrap(math.atan2(ahead.y, ahead.x))
                turn = Twist(yaw_rate=math.copysign(max(abs(1.5 * bearing), 0.2), bearing))
                wanted = turn if abs(bearing) > 0.1 else Twist(min(0.15 + ahead.x, 0.6), 0, bearing)
                held_s = held_s + TICK_S if self.body.ignores(self.tick(self.body.within_limits(wanted))) else 0.0
                if held_s > 3:
                    return False
        return True
