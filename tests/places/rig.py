"""A mission in a stored site that is drawn from the truth, with a locator that the test can mislead."""

import math
from contextlib import closing
from itertools import pairwise

import numpy as np

from appliance.link.messages import ToolCall
from appliance.mission.mission import Mission
from appliance.mission.wayfinding.guide import Guide
from appliance.planner.direct import DirectLink
from appliance.planner.offline import OfflinePlanner
from appliance.sites import marking, occupancy
from appliance.sites.marks import Place, Route
from appliance.sites.store import OCCUPANCY, MapContent, Store
from appliance.sites.tracking.fix import Chart, Fix, odometry_frame
from appliance.sites.tracking.keyframes import inverse
from appliance.sites.warden import Warden
from appliance.terrain.grid import Cell
from firmware_bridge.geometry import Pose
from sim_shim.scenery.boxes import wall
from tests.mission.rig import TICK_S, Rig, room

WORLD = Pose(7.0, -4.0, 1.0)  # On the map, so that no mix-up of frames goes unnoticed.


def on_map(x, y, yaw=0.0):
    return WORLD.compose(Pose(x, y, yaw))


def two_doors(*more):
    """A wall along x = 2, with a door of 0.9 m at y = 0 and another at y = 3."""
    pieces = [wall((2, y0), (2, y1)) for y0, y1 in ((-1.5, -0.45), (0.45, 2.55), (3.45, 4.2))]
    return room((-1.5, 5), (-1.5, 4.2), *pieces, *more)


NEAR_DOOR, FAR_DOOR = wall((2, -0.45), (2, 0.45)), wall((2, 2.55), (2, 3.45))


def drawn(world):
    xs, ys = (np.indices((400, 400)) + 0.5) * 0.05 + np.reshape((-3.0, -12.0), (2, 1, 1))
    cells = np.zeros(xs.shape, np.uint8)
    for box in world.boxes:
        x, y, yaw = WORLD.compose(box.centre)
        local = (xs - x + 1j * (ys - y)) * np.exp(-1j * yaw)
        inside = (abs(local.real) <= box.length_m / 2) & (abs(local.imag) <= box.width_m / 2)
        cells[inside] = np.maximum(cells[inside], Cell.OBSTACLE if box.top_m > 0.05 else Cell.GROUND)
    return occupancy.grid_of(cells, (-3.0, -12.0))


class Oracle:
    """Keyframes lie along the x axis of the world. `error` is how far its pose is from the truth, in the body frame."""

    def __init__(self, simulator):
        self.keyframes = {number + 1: on_map(number, 0) for number in range(5)}
        self.site, self.doubt, self.error, self.is_silent, self.fix = "", "", Pose(), False, None
        self.simulator, self.robot = simulator, None

    def step(self, *_):
        simulator = self.simulator
        if not self.is_silent and (self.fix is None or simulator.now_ns - self.fix.stamp_ns > 3e8):
            pose = WORLD.compose(simulator.true_pose).compose(self.error)
            keyframe = min(self.keyframes, key=lambda key: self.keyframes[key].distance_to(pose))
            origin, frame = pose.compose(inverse(simulator.state().pose)), odometry_frame(self.robot.report())
            self.fix = Fix(simulator.now_ns, frame, origin, pose, keyframe, 1, self.site, self.doubt)

    def chart(self):
        return Chart(self.fix, self.keyframes) if self.fix else None


class SiteRig(Rig):
    """The terrain is given, through walls too. `stored` is the world as it was mapped."""

    surveyed = True
    control_tick_s = TICK_S / 2
    fence = None

    def __init__(self, folder, world=None, stored=None, **options):
        world = world or room()
        self.store, self.mission = Store(folder), None
        super().__init__(world, **options)
        self.oracle = self.robot.locator = Oracle(self.simulator)
        self.oracle.robot = self.robot
        self.site = self.store.create(
            "home", MapContent(self.oracle.keyframes, {OCCUPANCY: occupancy.pack(drawn(stored or world))})
        )
        self.oracle.site, self.warden, self.trace = self.site.id, Warden(self.store), []
        self.wait(0.5)

    def restart(self, saved, shadow=False, instruction="go"):
        def secure():
            yield
            return self.site

        guides = [Guide(self.store, secure, lambda: self.fence)]
        self.mission = Mission(
            "m", instruction, self.settings, self.robot, self.policy, self._record, saved, extensions=guides
        )

    def tick(self):
        self.robot.keep_out = self.warden.keep_out(self.robot.chart())
        super().tick()
        self.trace.append(self.pose)

    def add_place(self, name, x, y, yaw=None, picture=None, **more):
        anchor = self.oracle.chart().pin(on_map(x, y, yaw or 0.0))
        self.site.put(Place(name=name, anchor=anchor, has_heading=yaw is not None, **more), picture)

    def add_route(self, name, *corners):
        steps = [np.linspace(a, b, math.ceil(math.dist(a, b) / 0.2), endpoint=False) for a, b in pairwise(corners)]
        points = [*np.vstack(steps).tolist(), corners[-1]]
        self.site.put(Route(name=name, waypoints=tuple(self.oracle.chart().pin(on_map(*point)) for point in points)))

    def add_zone(self, name, x, y):
        corners = [on_map(x[i], y[j]).xy for i, j in ((0, 0), (1, 0), (1, 1), (0, 1))]
        self.site.put(marking.zone_within(self.oracle.chart(), name, corners))
        self.warden.read()

    def go(self, place):
        return self.status("go_to_place", place=place)

    def instruct(self, instruction, meanwhile=lambda: None):
        """A new mission, with the offline planner."""
        self.restart(None, instruction=instruction)
        with closing(DirectLink(OfflinePlanner())) as link:
            link.open_mission(self.mission.briefing())
            while self.mission.ending is None:
                for message in link.poll(0):
                    if isinstance(message, ToolCall):
                        self.mission.call(message)
                self.tick()
                while self.results:
                    link.send(self.results.popitem()[1])
                meanwhile()
        return self.mission.ending

    def off_m(self, x, y):
        return math.dist(self.pose.xy, (x, y))

    def passed(self, x, y):
        return min(math.dist(pose.xy, (x, y)) for pose in self.trace) < 0.35


class SeeingRig(SiteRig):
    """With the real LiDAR and mapper, which do not see round corners."""

    surveyed = False
