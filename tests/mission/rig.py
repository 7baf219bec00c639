"""A mission on the real control, gate and terrain cores, with the test as its planner and a scripted VLA."""

import dataclasses
import itertools
import json
import math
from types import MappingProxyType

import numpy as np

from appliance.control.ticks import TICK_NS
from appliance.evaluation.virtual import VirtualRobot
from appliance.link.messages import Picture, Review, ToolCall
from appliance.mission.mission import Mission
from appliance.mission.ports import Prediction
from appliance.mission.settings import MissionSettings
from appliance.terrain.grid import Cell, Grid
from firmware_bridge.bodies import GO2
from firmware_bridge.geometry import Pose, Twist
from firmware_bridge.interfaces import VIEW_NAMES, Views
from sim_shim.scenery.box_world import BoxWorld
from sim_shim.scenery.boxes import floor, wall
from sim_shim.simulator import Simulator

TICK_S = 0.035
INSTRUCTION = "  Walk past the sofa, and stop at the café door.\n"


def room(x=(-3, 7), y=(-3, 3), *inside):
    corners = [(x[0], y[0]), (x[1], y[0]), (x[1], y[1]), (x[0], y[1])]
    walls = [wall(start, end) for start, end in itertools.pairwise([*corners, corners[0]])]
    return BoxWorld([floor(x, y), *walls, *inside])


class BlankCameras(Simulator):
    """Rendering is dear, and few tests look at the scene."""

    covered = False
    absent = MappingProxyType({})

    def views(self):
        if not self.covered:
            shades = [0 if name in self.absent else 50 + 60 * index for index, name in enumerate(VIEW_NAMES)]
            images = tuple(np.full((32, 32, 3), shade, np.uint8) for shade in shades)
            self._views = Views(self.now_ns, self.state().pose, images, math.radians(120), 0.5, absent=self.absent)
        return self._views


class Survey:
    """In place of LiDAR and mapper, the true plan of a level world, for tests in which seeing plays no part."""

    ready = True
    CELLS, CELL_M = 200, 0.05

    def __init__(self, simulator):
        self._simulator, self._drawn_at = simulator, None
        simulator.cloud = lambda: simulator.now_ns // 5_000_000 % 10 == 0

    def vouch(self, pose):
        pass

    def integrate(self, cloud):
        pose, truth = self._simulator.state().pose, self._simulator.true_pose
        if self._drawn_at is None or pose.distance_to(self._drawn_at) > 1 or self._has_drifted(pose, truth):
            self._drawn_at, self._truly_at, self._grid = pose, truth, self._draw(pose)

    def _has_drifted(self, pose, truth):
        """A LiDAR would show the walls where they now lie in odometry."""
        error = self._drawn_at.compose(self._truly_at.relative(truth)).relative(pose)
        return math.hypot(*error.xy) > 0.02 or abs(error.yaw) > 0.02

    def grid(self):
        return dataclasses.replace(self._grid, stamp_ns=self._simulator.now_ns)

    def _draw(self, pose):
        origin = tuple((round(metres / self.CELL_M) - self.CELLS // 2) * self.CELL_M for metres in pose.xy)
        xs, ys = (np.indices((self.CELLS, self.CELLS)) + 0.5) * self.CELL_M + np.reshape(origin, (2, 1, 1))
        cells = np.zeros(xs.shape, np.uint8)
        for box in self._simulator.world.boxes:
            x, y, yaw = pose.compose(self._simulator.true_pose.relative(box.centre))
            local = (xs - x + 1j * (ys - y)) * np.exp(-1j * yaw)
            inside = (abs(local.real) <= box.length_m / 2) & (abs(local.imag) <= box.width_m / 2)
            cells[inside] = np.maximum(cells[inside], Cell.OBSTACLE if box.top_m > 0.05 else Cell.GROUND)
        return Grid(0, origin, self.CELL_M, cells, np.zeros(cells.shape, np.float16))


def arc(forward_m, turn=0.0):
    """Eight waypoints along an arc, as a VLA gives them."""
    return tuple(Pose().advanced(Twist(forward_m, 0.0, turn), index / 8) for index in range(1, 9))


def towards(x, y):
    """A VLA that walks to a point of the odometry frame, and then stays."""

    def steer(views, instruction):
        goal = views.pose.relative(Pose(x, y))
        distance_m, bearing = math.hypot(*goal.xy), math.atan2(goal.y, goal.x)
        if distance_m < 0.2:
            return arc(0.0)
        share = min(1.0, 1 / distance_m) / 8
        return tuple(Pose(goal.x * share * index, goal.y * share * index, bearing) for index in range(1, 9))

    return steer


class ScriptedPolicy:
    def __init__(self, steer, thinking_s=0.3):
        self.steer, self.thinking_s = steer, thinking_s
        self.now_ns = None
        self.resets = 0
        self.history, self.given, self.instructions, self._answers = [], [], [], []

    def reset(self):
        self.resets += 1

    def observe(self, views):
        self.history.append(views)
        self.given.append(views.stamp_ns)

    def predict(self, views, instruction, keep):
        self.history += [views] * keep
        self.given.append(views.stamp_ns)
        self.instructions.append(instruction)
        ticket, answer = len(self._answers), self.steer(views, instruction)
        prediction = Prediction(ticket, (), answer) if isinstance(answer, str) else Prediction(ticket, answer)
        self._answers.append((self.now_ns() + self.thinking_s * 1e9, prediction))
        return ticket

    def is_working_ahead(self):
        return False

    def prediction(self, ticket):
        ready_ns, prediction = self._answers[ticket]
        return prediction if self.now_ns() >= ready_ns else None


class Rig:
    surveyed = False
    control_tick_s = TICK_NS / 1e9

    def __init__(self, world=None, body=GO2, policy=None, simulator=BlankCameras, faults=(), seed=0, **settings):
        self.simulator = simulator(world or room(), body, None, seed)
        for fault in faults:
            self.simulator.inject(fault)
        self.robot = VirtualRobot(self.simulator, self.control_tick_s)
        if self.surveyed:
            self.robot.mapper = Survey(self.simulator)
        self.robot.arm()
        self.robot.run()
        self.policy, self.settings = policy, MissionSettings(**settings)
        if policy:
            policy.now_ns = self.robot.now_ns
        self.journal, self.results, self.reviews = [], {}, []
        self._turns = itertools.count()
        self._ids = itertools.count()
        self.restart(saved=None)

    def restart(self, saved, shadow=False):
        self.mission = Mission("m", INSTRUCTION, self.settings, self.robot, self.policy, self._record, saved, shadow)

    def save(self):
        return json.loads(self.mission.save().model_dump_json())

    @property
    def pose(self):
        return self.simulator.true_pose

    @property
    def seconds(self):
        return self.robot.now_ns() / 1e9

    def send(self, tool, /, thread="task", turn=None, **arguments):
        call_id, turn = f"c{next(self._ids)}", next(self._turns) if turn is None else turn
        self.mission.call(ToolCall(call_id=call_id, thread=thread, turn=turn, name=tool, arguments=arguments))
        return call_id

    def call(self, tool, /, **arguments):
        return self.result(self.send(tool, **arguments))

    def status(self, tool, /, **arguments):
        result = self.call(tool, **arguments)
        assert result.ok, result.status
        return result.status

    def move(self, turn_deg, distance_m, **more):
        return self.status("navigate_relative", turn_deg=turn_deg, distance_m=distance_m, **more)

    def result(self, call_id):
        self.until(lambda: call_id in self.results)
        return self.results[call_id]

    def until(self, condition, limit_s=240):
        deadline_s = self.seconds + limit_s
        while not condition():
            assert self.seconds < deadline_s, self.mission.activity
            self.tick()

    def wait(self, seconds):
        for _ in range(round(seconds / TICK_S)):
            self.tick()

    def tick(self):
        for message in self.mission.tick():
            json.dumps(message.status, allow_nan=False)
            if isinstance(message, Review):
                self.reviews.append(message)
            else:
                assert message.call_id not in self.results
                self.results[message.call_id] = message
        self.robot.advance(TICK_S)

    def resume(self):
        self.robot.clear()
        self.robot.arm()
        self.robot.run()

    def _record(self, topic, event):
        self.journal.append((topic, json.loads(json.dumps(event, allow_nan=False))))


class QuickRig(Rig):
    """Control, gate and gait are the real ones, but the terrain is given."""

    surveyed = True


class BriskRig(QuickRig):
    """Control runs at the mission's rate, for tests of what a mission does and not of how soon the gate reacts."""

    control_tick_s = TICK_S


class BriskLidarRig(Rig):
    """Control is stepped less often than in the daemon, and so reacts later."""

    control_tick_s = TICK_S / 2


def pictures_in(message):
    return [part.jpeg for part in message.evidence if isinstance(part, Picture)]
