"""The mission's ports, backed by the daemon's channels."""

import time

from appliance.control.orders import Order, Report
from appliance.control.ticks import Mandate, Request
from appliance.daemon.child import Child
from appliance.ipc import codec, mailbox
from appliance.mission.ports import Prediction
from appliance.safety.authority import Stamp
from appliance.safety.faults import Code
from appliance.safety.latch import Mode, Verb
from appliance.sites.tracking.feed import ChartReader
from appliance.sites.tracking.fix import Chart
from appliance.terrain.grid import Grid
from appliance.topics import channels
from appliance.topics.messages import PolicyRequest
from firmware_bridge.bodies import Body
from firmware_bridge.geometry import STILL
from firmware_bridge.interfaces import Views

CONTROL_PATIENCE_S = 0.5


class DaemonSenses:
    def __init__(self, child: Child) -> None:
        self._body = child.body
        self._limits = child.bus.reader(channels.LIMITS)
        self._grids = child.bus.reader(channels.GRIDS)
        self._views = child.bus.reader(channels.VIEWS)

    @property
    def body(self) -> Body:
        if limits := self._limits.news():
            self._body = limits.on(self._body)
        return self._body

    def now_ns(self) -> int:
        return time.monotonic_ns()

    def terrain(self) -> Grid | None:
        return self._grids.latest()

    def views(self) -> Views | None:
        return self._views.latest()


class DaemonRobot(DaemonSenses):
    def __init__(self, child: Child) -> None:
        super().__init__(child)
        self._control = child.runtime.mailbox("control")
        self._roster = child.roster
        self._reports = child.bus.reader(channels.REPORT)
        self._charts = ChartReader(child.bus)
        self._mandates = child.bus.writer(channels.MANDATE)
        while (report := self._reports.latest()) is None:
            if child.is_orphaned():
                raise SystemExit
            time.sleep(0.02)
        self._report = report

    def report(self) -> Report:
        if report := self._reports.news():
            # A restarted control has no pose until it has heard from the robot.
            self._report = report if report.pose else report._replace(pose=self._report.pose)
        if (roster := self._roster.latest()) and Code.CONTROL_LOST in roster.trips:  # Its last word no longer holds.
            return self._report._replace(mode=Mode.LATCHED, faults=(Code.CONTROL_LOST,), grant=None, sent=STILL)
        return self._report

    def chart(self) -> Chart | None:
        chart = self._charts.latest()
        return chart if chart and chart.fix.holds(self.report()) else None

    def order(self, order: Order | None) -> None:
        self._mandates.send(Mandate(order))

    def hold(self) -> None:
        self.request(Verb.HOLD)

    def request(self, verb: Verb, stamp: Stamp | None = None) -> str:
        """Returns the refusal, if there is one."""
        refusal: str | None = mailbox.ask(self._control, Request(verb, stamp), CONTROL_PATIENCE_S)
        if refusal is None and verb is Verb.RUN:
            self.hold()  # Or it might still be carried out.
        return "Control did not answer." if refusal is None else refusal


class DaemonPolicy:
    def __init__(self, child: Child) -> None:
        self._roster = child.roster
        self._requests = child.bus.writer(channels.POLICY_REQUESTS)
        self._answers = child.bus.reader(channels.POLICY_ANSWERS)
        self._episode = time.monotonic_ns()
        self._asked_of: int | None = None
        self._readiness = child.bus.reader(channels.POLICY_READY)
        self._work_ahead_ns = child.config.policy.timeout_s * 1e9 if child.config.policy.mode == "fast" else 0
        self._sent = 0

    def reset(self) -> None:
        self._episode = time.monotonic_ns()

    def observe(self, views: Views) -> None:
        self._send(views, None, keep=True)

    def predict(self, views: Views, instruction: str, keep: bool) -> int:
        self._asked_of = self._serving_pid()
        return self._send(views, instruction, keep)

    def is_working_ahead(self) -> bool:
        is_done = (ready := self._readiness.latest()) is not None and ready.ticket == self._sent
        return not is_done and time.monotonic_ns() - self._sent < self._work_ahead_ns

    def prediction(self, ticket: int) -> Prediction | None:
        if (answer := self._answers.latest()) and answer.ticket == ticket:
            return Prediction(*answer)
        if self._asked_of is None or self._asked_of != self._serving_pid():
            return Prediction(ticket, (), "its process was lost, and is restarting with an empty history")
        return None

    def _send(self, views: Views, instruction: str | None, keep: bool) -> int:
        ticket = self._sent = time.monotonic_ns()  # Unique across restarts of this process.
        self._requests.send(PolicyRequest(self._episode, ticket, codec.VIEWS.encode(views), instruction, keep))
        return ticket

    def _serving_pid(self) -> int | None:
        roster = self._roster.latest()
        return roster.pids.get("policy") if roster and "policy" not in roster.unready else None
