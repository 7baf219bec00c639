"""The daemon's state, put together from what its processes publish."""

import time

from appliance.config import Config
from appliance.control.orders import Report
from appliance.field.doctor.robot import stance_text
from appliance.field.provenance import release
from appliance.ipc.bus import Bus
from appliance.safety.faults import FAULTS, Code, Kind, describe
from appliance.safety.latch import Mode
from appliance.sites.tracking import feed
from appliance.sites.tracking.fix import Fix
from appliance.topics import channels
from appliance.topics.messages import Document, MissionStatus
from firmware_bridge.bodies import Body

SENSOR_PATIENCE_S = 10.0  # After this, a daemon whose robot is silent is `disarmed`, and its faults say why.


class Board:
    def __init__(self, config: Config, bus: Bus) -> None:
        self.roster = bus.reader(channels.ROSTER)
        self.recorded = bus.reader(channels.RECORDED)
        self.condition = bus.reader(channels.CONDITION)
        self.policy = bus.reader(channels.POLICY)
        self._config = config
        self._reports = bus.reader(channels.REPORT)
        self._missions = bus.reader(channels.MISSION)
        self._states = bus.reader(channels.BODY)
        self._limits = bus.reader(channels.LIMITS)
        self._fixes = bus.reader(feed.FIX)
        self.site_names: dict[str, str] = {}  # By id. The registry keeps them up to date.
        self._started = False
        self._provenance = {"release": release(), "config_sha256": config.digest()}

    @property
    def mission(self) -> MissionStatus:
        return self._missions.latest() or MissionStatus("", "The mission process has not started.", None, ())

    @property
    def report(self) -> Report | None:
        return self._reports.latest()

    @property
    def fix(self) -> Fix | None:
        fix, report = self._fixes.latest(), self.report
        return fix if fix and report and fix.holds(report) else None

    @property
    def body(self) -> Body:
        """With the limits in force."""
        body, limits = self._config.body, self._limits.latest()
        return limits.on(body) if limits else body

    def faults(self) -> tuple[Code, ...]:
        """The watchdog's too, since control cannot report its own loss."""
        report, roster = self.report, self.roster.latest()
        return tuple(dict.fromkeys((*(report.faults if report else ()), *(roster.trips if roster else ()))))

    def state(self) -> str:
        report, mission = self.report, self.mission.open
        if report is None or self._is_starting(report):
            return "starting"
        if any(FAULTS[code].kind is Kind.LATCHED for code in self.faults()):
            return "latched"
        if report.mode in (Mode.DISARMED, Mode.ARMING):
            return "disarmed"
        if mission is None:
            return "armed"
        return "running" if report.mode is Mode.RUNNING or mission["ending"] else "paused"

    def document(self) -> Document:
        report, roster, mission = self.report, self.roster.latest(), self.mission
        body, condition, policy = self._states.latest(), self.condition.latest(), self.policy.latest()
        grant, robot = report.grant if report else None, self._config.robot
        return {
            "state": self.state(),
            "faults": [self._describe(code) for code in (*self.faults(), *(report.advisories if report else ()))],
            "authority": {"holder": grant.holder if grant else None, "version": report.version if report else 0},
            "pose": report.pose.document() if report and report.pose else None,
            "location": self._location(),
            "processes": roster.pids if roster else {},
            "waiting_for": roster.unready if roster else (),
            "failures": roster.failures if roster else {},
            "realtime": roster is not None and roster.realtime,
            "robot": {"model": robot.model, "bridge": robot.bridge, "can_sit": not robot.entry.why_no_sitting},
            "stance": condition.stance if condition else None,
            "battery": round(body.battery, 3) if body and body.battery is not None else None,
            "gate": {"sent": report.sent._asdict(), "reason": report.reason} if report else None,
            "planner": {"name": mission.planner, "trouble": mission.link_trouble},
            "policy": policy.name if policy else None,
            "mission": mission.open,
            "stamp": report.stamp if report else None,
            **self._provenance,
        }

    def _location(self) -> Document | None:
        fix, report = self.fix, self.report
        if not (fix and report and report.pose):
            return None
        pose = fix.to_map(report.pose).document()
        site = self.site_names.get(fix.site, fix.site) or None
        return {"site": site, "sure": fix.sure, "doubt": fix.doubt, "pose": pose, "map_frame": fix.atlas}

    def _describe(self, code: Code) -> dict[str, str]:
        fault, condition = describe(code), self.condition.latest()
        if condition and code in (Code.WRONG_MODE, Code.MODE_CHANGED, Code.NOT_MOVING, Code.UNRESPONSIVE):
            fault["message"] += f" Its stance is {stance_text(condition)}."
        return fault

    def _is_starting(self, report: Report) -> bool:
        roster = self.roster.latest()
        if roster and roster.ready_ns and not self._started:
            sensing = not any(FAULTS[code].kind is Kind.PROTECTIVE for code in report.faults)
            settled = sensing and not (self._config.planner is None and self.mission.link_trouble)
            self._started = settled or time.monotonic_ns() - roster.ready_ns > SENSOR_PATIENCE_S * 1e9
        return not self._started
