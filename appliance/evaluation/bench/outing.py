"""A mission in virtual time on drifting odometry, with the offline planner."""

import contextlib

from appliance.evaluation.siting import Siting
from appliance.evaluation.virtual import VirtualRobot
from appliance.evaluation.ways.virtual import CONTROL_TICK_S, TICK_S
from appliance.link.messages import ToolCall
from appliance.mission.mission import Ending, Mission
from appliance.mission.settings import MissionSettings
from appliance.planner.direct import DirectLink
from appliance.planner.offline import OfflinePlanner
from appliance.safety.faults import FAULTS
from appliance.safety.latch import Mode
from appliance.sites.tracking.locator import Locator
from firmware_bridge.bodies import Body
from firmware_bridge.geometry import Pose
from firmware_bridge.sim.faults import OdometryDrift
from sim_shim.simulator import Simulator
from sim_shim.worlds import World

DRIFT = OdometryDrift(share=0.02, yaw_deg_per_min=1.0)


def drifting(world: World, body: Body, start: Pose, seed: int) -> Simulator:
    simulator = Simulator(world, body, start, seed)
    simulator.inject(DRIFT)
    return simulator


def tick_with(link: DirectLink, mission: Mission, now_ns: int) -> None:
    """One tick of a mission, with the planner's calls before it and the replies after."""
    for message in link.poll(now_ns):
        if isinstance(message, ToolCall):
            mission.call(message)
    for reply in mission.tick():
        link.send(reply)


class Blindfolded(VirtualRobot):
    """Rendering is dear, and the offline planner looks at no picture."""

    def __init__(self, simulator: Simulator, locator: Locator | None) -> None:
        super().__init__(simulator, CONTROL_TICK_S, locator)

    def views(self) -> None:
        return None


class Outing:
    def __init__(self, robot: VirtualRobot, instruction: str, siting: Siting | None = None) -> None:
        """It arms the robot. The planner is not briefed until `see_through`."""
        self.robot, self._siting = robot, siting
        robot.arm()
        robot.run()
        guides = [siting.guide()] if siting else []
        self.mission = Mission("bench", instruction, MissionSettings(), robot, None, lambda *_: None, extensions=guides)

    def see_through(self) -> Ending:
        mission, robot = self.mission, self.robot
        with contextlib.closing(DirectLink(OfflinePlanner())) as link:
            link.open_mission(mission.briefing())
            while mission.ending is None:
                tick_with(link, mission, robot.now_ns())
                if self._siting:
                    self._siting.keep_out(robot)
                robot.advance(TICK_S)
                if (report := robot.report()).mode is not Mode.RUNNING:
                    mission.end("failed", " ".join(["It stopped.", *(FAULTS[code].message for code in report.faults)]))
        return mission.ending
