"""The main process: it starts the others, checks their progress, keeps the latch, and can stop the robot alone."""

import logging
import os
import select
import signal
import time
from collections.abc import Callable

from appliance.config import Config
from appliance.control.ticks import Request
from appliance.daemon.aftermath import BRAKING_S, DrivingNote
from appliance.daemon.child import EventLog, Inheritance
from appliance.daemon.litter import Litter
from appliance.daemon.mark import Mark, MarkKeeper, causes_at_boot, mark_file
from appliance.daemon.notifying import Notifier
from appliance.daemon.premises import Premises
from appliance.daemon.processes import WATCHDOG_PRIORITY, processes_for
from appliance.daemon.realtime import enter_realtime
from appliance.daemon.spawning import Spawner
from appliance.daemon.supervision import Custody
from appliance.daemon.ward import Ward
from appliance.errors import NavdError
from appliance.ipc import mailbox
from appliance.ipc.bus import Bus
from appliance.safety.authority import Stamp
from appliance.safety.faults import FAULTS, Code, Kind
from appliance.safety.latch import Mode, Verb
from appliance.safety.monitors import platform
from appliance.topics import channels
from appliance.topics.messages import Roster
from firmware_bridge.geometry import STILL
from firmware_bridge.interfaces import Bridge

PERIOD_S = 0.02
PARTING_S = 3.0

# The mission writes its result before the console that serves it goes, and the recorder sees everything to the end.
_PARTING_ORDER = (
    ("mission",),
    ("control", "body", "wire", "odometer", "lidar", "locator", "cameras", "policy", "planner"),
    ("recorder",),
    ("console",),
)

log = logging.getLogger(__name__)


class Watchdog:
    def __init__(self, config: Config, bridge: Bridge, premises: Premises) -> None:
        bus = Bus.create(channels.ALL)
        inheritance = Inheritance(
            config=config,
            watchdog_pid=os.getpid(),
            descriptors=bus.descriptors,
            api_descriptors=[listener.fileno() for listener in premises.listeners],
        )
        self._runtime = config.runtime
        spawner = Spawner(inheritance, premises.lock.fileno())
        self._wards = [Ward(process, spawner) for process in processes_for(config)]
        self._rosters = bus.writer(channels.ROSTER)
        self._reports = bus.reader(channels.REPORT)
        self._conditions = bus.reader(channels.CONDITION)
        self._journal = EventLog(bus, "watchdog")
        self._stops = mailbox.Mailbox(self._runtime.stop_socket("watchdog"), public=True)
        self._unanswered: list[mailbox.Letter] = []
        for codec in (channels.REPORT.codec, channels.CONDITION.codec, channels.PULSES["control"].codec):
            codec.warm_up()

        causes = causes_at_boot(mark_file(config.state_dir))
        self._custody = Custody(pending=list(causes))
        self._keeper = MarkKeeper(mark_file(config.state_dir), Mark(causes) if causes else None)
        self._mark_is_true = True
        self._marked: Stamp | None = None
        self._driving_note = DrivingNote(self._runtime, config.robot)
        self._systemd = Notifier()

        self._realtime = enter_realtime(WATCHDOG_PRIORITY)
        self._brake = bridge.brake()
        enter_realtime(WATCHDOG_PRIORITY, inherited=False)  # The brake's threads have it; children must ask for it.
        self._braking_until = 0.0
        self._stepped = time.monotonic()
        self._leaving = False
        self._ready_ns: int | None = None
        self._litter = Litter([ward.process.name for ward in self._wards if ward.process.in_litter], spawner)

    def run(self) -> None:
        """Until SIGTERM, or until an essential child fails before it has ever been ready."""
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, self._leave)
        if not self._realtime:
            log.warning("Running at normal priority, so stops are slower: SCHED_FIFO needs CAP_SYS_NICE.")
        try:
            while not self._leaving:
                self._supervise(self._step())
        finally:
            self._shut_down()

    def _leave(self, *_: object) -> None:
        self._leaving = True

    def _step(self) -> float:
        """Everything but the care of children. Returns the time since the last step."""
        exits = [ward.exit_watch for ward in self._wards if ward.exit_watch is not None and not self._leaving]
        select.select([self._stops.fileno(), *exits], [], [], PERIOD_S)
        if stops := self._stops.collect():
            self._brake.stop()
            self._custody.trip(Code.ESTOP)
            self._unanswered += stops
            if self._custody.report is None:  # Control is not there to see the stop through.
                self._braking_until = time.monotonic() + BRAKING_S
        if self._is_braking() and self._is_taken_over():
            self._braking_until = 0.0
        if self._is_braking() or self._is_running_away():
            self._brake.stop()
        if self._ward("control").is_ready and (report := self._reports.news()):
            self._custody.hear(report)
        self._driving_note.keep(self._is_braking() or self._is_in_charge())  # Before the mark, which lets it arm.
        self._keep_mark()
        self._publish_roster()
        self._systemd.alive(self._summary)
        now, then = time.monotonic(), self._stepped
        self._stepped = now
        return now - then

    def _keep_mark(self) -> None:
        mark, report = self._custody.mark, self._custody.report
        self._mark_is_true = self._keeper.wish(mark)
        self._marked = report.stamp if self._mark_is_true and mark is not None and report else None
        for letter in self._unanswered if self._mark_is_true else ():
            letter.answer(True)
        self._unanswered = [letter for letter in self._unanswered if not self._mark_is_true and letter.is_awaited()]

    def _publish_roster(self) -> None:
        pids = {"watchdog": os.getpid()} | {ward.process.name: ward.pid for ward in self._wards if ward.pid}
        missing = [ward for ward in self._wards if not ward.is_ready]
        unready = tuple(ward.process.name for ward in missing)
        # A cause lasts until its process is back and the zeros have ended, and until then `clear` is refused.
        lasting = [
            code
            for ward in self._wards
            if (code := ward.process.on_loss) in self._custody.causes and (not ward.is_ready or self._is_braking())
        ]
        pulses = [ward.vigil.pulse for ward in self._wards if ward.process.priority]
        realtime = self._realtime and all(pulse.realtime for pulse in pulses if pulse)
        trips = (*self._custody.pending, *lasting)
        wanting = any(ward.process.essential for ward in missing)
        failures = {ward.process.name: ward.failure for ward in missing if ward.failure}
        progress = (self._ready_ns, self._leaving, wanting, failures)
        self._rosters.send(Roster(time.monotonic_ns(), pids, unready, realtime, trips, self._marked, *progress))
        if self._ready_ns is None and not wanting and len(failures) == len(missing):
            self._ready_ns = time.monotonic_ns()
            log.info("Ready, and %s.", "latched" if self._custody.causes else "disarmed")
            self._systemd.ready()

    def _summary(self) -> str:
        report, condition = self._custody.report, self._conditions.latest()
        if report is None or self._ready_ns is None:
            return f"Waiting for {', '.join(ward.process.name for ward in self._wards if not ward.is_ready)}."
        why_deaf = [f"Robot: {condition.mode}."] if condition and condition.deaf and condition.mode else []
        return " ".join([f"{report.mode.capitalize()}.", *why_deaf, *(FAULTS[code].message for code in report.faults)])

    def _supervise(self, step_s: float) -> None:
        self._adopt_litter()
        for ward in self._wards:
            if trouble := ward.trouble(step_s, self._is_driving()):
                self._lose(ward, trouble)
            elif ward.process.on_loss and self._is_in_charge() and ward.is_lingering():
                self._custody.trip(ward.process.on_loss)
                self._publish_roster()
            elif ward.process.name not in self._litter.awaited:
                ward.start_if_due(time.monotonic())

    def _adopt_litter(self) -> bool:
        for name, child in self._litter.deliver().items():
            self._ward(name).take(child)
        return not self._litter.awaited

    def _lose(self, ward: Ward, trouble: str) -> None:
        name, code = ward.process.name, ward.process.on_loss
        failure, was_ready = f"The {name} process {trouble}.", ward.is_ready
        ward.kill(time.monotonic())
        if ward.process.essential and not ward.has_been_ready:
            raise NavdError(failure, "The daemon did not start.")
        if code and FAULTS[code].kind is Kind.LATCHED:
            self._brake_if_moving()
        if name == "control":
            self._custody.lose_control()
            self._reports.skip_backlog()
        if code and was_ready:
            self._custody.trip(code)
            self._publish_roster()  # Now, since body and control stop by it.
        if was_ready or failure != ward.failure:  # One that cannot start says why once.
            self._journal("process_lost", {"process": name, "trouble": trouble})
            log.error("%s Restarting it.", failure)
        ward.failure = failure

    def _brake_if_moving(self) -> None:
        """A robot that navd is not driving belongs to the hand remote, and is sent nothing."""
        if self._is_in_charge():
            self._brake.stop()
            self._braking_until = time.monotonic() + BRAKING_S
            if self._is_driving():
                self._journal("halt", {"zero_sent_ns": time.monotonic_ns()})

    def _is_driving(self) -> bool:
        return self._custody.report is not None and self._custody.report.sent != STILL

    def _is_in_charge(self) -> bool:
        report = self._custody.report
        return report is not None and (report.mode in (Mode.ARMING, Mode.ARMED, Mode.RUNNING) or report.commanding)

    def _is_braking(self) -> bool:
        return time.monotonic() < self._braking_until

    def _is_taken_over(self) -> bool:
        condition = self._conditions.latest()
        return Code.TAKEOVER in platform.readiness(condition, False, time.monotonic_ns())

    def _is_running_away(self) -> bool:
        """Control's zeros have not stopped the robot, so they go by this route too."""
        report = self._custody.report
        return report is not None and report.commanding and Code.NOT_AT_REST in report.faults

    def _ward(self, name: str) -> Ward:
        return next(ward for ward in self._wards if ward.process.name == name)

    def _shut_down(self) -> None:
        log.info("Stopping.")
        self._systemd.stopping()
        self._leaving = True
        if reply := mailbox.post(self._runtime.mailbox("control"), Request(Verb.DISARM)):
            reply.close()
        self._brake_if_moving()  # By both routes, since control or body may be what has just failed.
        self._step_until(lambda: (report := self._custody.report) is None or not report.commanding)
        if (report := self._custody.report) and report.mode in (Mode.DISARMED, Mode.LATCHED) and not report.commanding:
            self._braking_until = 0.0
        self._litter.abandon()
        self._step_until(self._adopt_litter)
        for names in _PARTING_ORDER:
            self._part_with([ward for ward in self._wards if ward.process.name in names])
        self._step_until(lambda: self._mark_is_true and not self._is_braking())
        self._brake.close()

    def _part_with(self, wards: list[Ward]) -> None:
        for ward in wards:
            ward.dismiss() if ward.is_ready else ward.kill(0.0)
        self._step_until(lambda: all(ward.has_exited() for ward in wards))
        for ward in wards:
            ward.kill(0.0)

    def _step_until(self, done: Callable[[], bool]) -> None:
        deadline = time.monotonic() + PARTING_S
        self._step()
        while not done() and time.monotonic() < deadline:
            self._step()
