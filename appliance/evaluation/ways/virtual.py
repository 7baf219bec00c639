"""In virtual time: the daemon's own mission, follower, gate and terrain, on a simulated body."""

import math
from collections.abc import Sequence
from pathlib import Path

from appliance.control import orders
from appliance.evaluation.episode import Attempt, Errand, Visit
from appliance.evaluation.scenes.opening import open_scene
from appliance.evaluation.setup import Setup
from appliance.evaluation.siting import Siting, lent_site
from appliance.evaluation.virtual import VirtualRobot
from appliance.evaluation.ways.drivers import BLIND_PLANNERS, blank_pictures
from appliance.evaluation.ways.hosting import Host
from appliance.evaluation.ways.trail import Trail
from appliance.mission.delegation import Driver
from appliance.mission.outcomes import Halt
from appliance.mission.task import Task
from appliance.mission.walking import BRAKING_WAIT_S
from appliance.safety.authority import Grant
from firmware_bridge.bodies import BODIES
from firmware_bridge.geometry import Pose
from firmware_bridge.interfaces import Views
from sim_shim.scenery.rendering import IMAGE_PIXELS
from sim_shim.sensors import FIELD_OF_VIEW
from sim_shim.simulator import Simulator

CONTROL_TICK_S = 0.02  # Four of the daemon's. Control would otherwise take most of the time.
TICK_S = 0.04  # About the daemon's period for a mission.
STEP_WAYPOINTS = 2


class VirtualWay:
    def __init__(self, setup: Setup, folder: Path) -> None:
        self._setup = setup
        timing = setup.virtual
        self._host = Host(setup, _HaltingTask if timing.stop_to_think else Task, timing.vla_s, timing.planner_s)

    def play(self, errand: Errand, seed: int) -> Attempt:
        with lent_site(self._setup.data.site, BODIES[self._setup.robot]) as siting:
            robot = _Robot(errand, self._setup, seed, siting)
            robot.arm()
            robot.run()
            attempt = self._host.run(errand, robot, seed, siting.guide() if siting else None)
            robot.come_to_rest()  # A budget may have run out in mid-stride.
        return attempt.model_copy(update={"route": robot.route(), "contacts": robot.contacts})

    def close(self) -> None:
        self._host.close()


class _HaltingDriver(Driver):
    """The baseline against which walking while thinking is measured."""

    def _ask(self, grant: Grant, step_s: float) -> Halt | None:
        has_stepped = self._motion.arrived or self._motion.held_s > 0
        if has_stepped and self._situation.robot.report().at_rest:
            return super()._ask(grant, step_s)
        self._granted_ns = self._situation.robot.now_ns()  # No view from before it stands will do.
        return None

    def _path(self, predicted: Sequence[Pose], seen_from: Pose) -> orders.Path:
        return super()._path(predicted[:STEP_WAYPOINTS], seen_from)


class _HaltingTask(Task):
    driver_type = _HaltingDriver


class _Robot(VirtualRobot):
    """It has cameras only if something would look at their pictures."""

    def __init__(self, errand: Errand, setup: Setup, seed: int, siting: Siting | None = None) -> None:
        body = BODIES[setup.robot]
        world = open_scene(errand.world).world(body, errand.floor_m)
        super().__init__(Simulator(world, body, errand.start, seed), CONTROL_TICK_S, siting.locator if siting else None)
        self._siting = siting
        self._is_watched = setup.policy.configured or setup.planner.name not in BLIND_PLANNERS
        self._is_blanked = setup.control == "blank_frames"
        self._floor_m = errand.floor_m
        self._trail = Trail(errand.start, errand.floor_m)

    @property
    def contacts(self) -> int:
        return self.simulator.contacts

    def views(self) -> Views | None:
        if self._is_blanked:
            state, height_m = self.simulator.state(), self.body.build.mast_m
            return Views(state.stamp_ns, state.pose, blank_pictures(IMAGE_PIXELS), FIELD_OF_VIEW, height_m)
        return super().views() if self._is_watched else None

    def tick(self) -> None:
        if self._siting:
            self._siting.keep_out(self)
        self.advance(TICK_S)
        self._trail.add(self.simulator.true_pose, self._floor_m)

    def route(self) -> tuple[Visit, ...]:
        return self._trail.route()

    def come_to_rest(self) -> None:
        for _ in range(math.ceil(BRAKING_WAIT_S / TICK_S)):
            if not self.report().at_rest:
                self.tick()
