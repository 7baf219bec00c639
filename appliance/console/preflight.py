"""Gathers what the daemon has lately seen, and has the doctor judge it."""

import asyncio
import time

from appliance.config import Config
from appliance.console.calibrator import Calibrator
from appliance.console.status import Board
from appliance.field.doctor import computer, drills, location, missions, robot
from appliance.field.doctor.check import Blocks, Check, failed, passed
from appliance.field.doctor.sandbox import sandbox
from appliance.field.provenance import release
from appliance.ipc.bus import Bus
from appliance.topics import channels
from firmware_bridge.cameras.rig import rig_of
from firmware_bridge.interfaces import Stance

TICKS_JUDGED = 400  # Two seconds.


class Preflight:
    def __init__(self, config: Config, bus: Bus, board: Board, calibrator: Calibrator) -> None:
        self._config = config
        self._board = board
        self._calibrator = calibrator
        self._sandbox: Check | None = None
        self._clouds = bus.reader(channels.CLOUDS)
        self._states = bus.reader(channels.BODY)
        self._ticks = bus.reader(channels.TICKS)
        self._cameras = bus.reader(channels.CAMERAS)

    async def checks(self) -> list[Check]:
        fitting = await self._fitting()
        checks = [self._processes(), *self._robot(), *fitting, *self._computer(), *self._missions()]
        remedies = self._config.robot.entry.remedies
        return [each if each.ok else each._replace(remedy=remedies.get(each.name, each.remedy)) for each in checks]

    async def sandbox(self) -> Check:
        """Apart from the others, since it starts a process. It is not repeated once it has passed."""
        if not (self._sandbox and self._sandbox.ok):
            self._sandbox = await asyncio.to_thread(sandbox, self._config.mission)
        return self._sandbox

    async def in_the_way(self, blocked: Blocks, but_for: str = "") -> Check | None:
        failures = (check for check in await self.checks() if not check.ok and check.name != but_for)
        return next((check for check in failures if check.blocks is blocked), None)

    def _processes(self) -> Check:
        roster = self._board.roster.latest()
        if roster is None or self._board.state() == "starting" or roster.wanting:
            waiting = ", ".join(roster.unready if roster else ()) or "the sensors"
            return failed("daemon", f"The daemon is still waiting for {waiting}.", "Try again.", Blocks.ARM)
        if roster.unready:
            return failed("daemon", f"Not running: {', '.join(roster.unready)}.", "Look in the daemon's log.")
        return passed("daemon", f"All {len(roster.pids)} processes are running.")

    def _robot(self) -> list[Check]:
        board, report = self._board, self._board.report
        present = (*report.hindrances, *report.advisories) if report else ()
        states, clouds, condition = self._states.recent(50), self._clouds.recent(8), board.condition.latest()
        state, now_ns = states[-1] if states else None, time.monotonic_ns()
        return [
            robot.odometry(states, present, now_ns),
            robot.lidar(clouds, board.body, present, now_ns),
            location.location(board.fix, board.site_names),
            robot.mode(state, condition, present),
            robot.remote(condition, present),
            robot.rivals(present),
            robot.battery(state, present),
            robot.motors(condition, present),
            *([robot.wired_estop(present)] if self._config.estop else []),
        ]

    async def _fitting(self) -> list[Check]:
        """A LiDAR that is bumped while the robot is armed refuses the next mission."""
        condition = self._board.condition.latest()
        blocks = Blocks.MISSIONS if self._board.state() in ("armed", "running") else Blocks.ARM
        return await self._calibrator.checks(condition is not None and condition.stance is Stance.READY, blocks)

    def _computer(self) -> list[Check]:
        roster = self._board.roster.latest()
        calibration = self._calibrator.calibration
        lateness_ns = [tick.late_ns for tick in self._ticks.recent(TICKS_JUDGED) if tick.late_ns is not None]
        return [
            computer.scheduling(lateness_ns, roster is not None and roster.realtime, self._board.body),
            computer.disk(self._config.recordings, self._config.recording),
            computer.heat(),
            drills.drills(self._config.state_dir, release(), calibration.digest, self._config.robot.bridge),
        ]

    def _missions(self) -> list[Check]:
        config, status = self._config, self._board.mission
        roster, policy = self._board.roster.latest(), self._board.policy.latest()
        failures = roster.failures if roster else {}
        barred = policy is not None and not policy.may_steer(config.robot.bridge)
        troubles = {"process": failures["cameras"]} if "cameras" in failures else self._cameras.latest() or {}
        return [
            missions.planner(status.planner, status.link_trouble, status.round_trip_s),
            missions.engine(config.policy.configured, policy.name if policy else None, failures.get("policy"), barred),
            *missions.cameras(rig_of(config.cameras, config.robot), troubles, config.policy.configured),
        ]
