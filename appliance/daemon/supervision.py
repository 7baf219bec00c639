"""The watchdog's judgement, free of processes, files and clocks."""

from dataclasses import dataclass, field

from appliance.control.orders import Report
from appliance.daemon.mark import Mark
from appliance.daemon.processes import Process
from appliance.safety.faults import FAULTS, Code, Kind
from appliance.safety.latch import Mode
from appliance.topics.messages import Pulse

LONGEST_STEP_S = 0.03
FIRST_DELAY_S = 0.1
LONGEST_DELAY_S = 10.0
STEADY_AFTER_S = 10.0


@dataclass
class Vigil:
    """Watches one child across its restarts."""

    process: Process
    pulse: Pulse | None = None  # The newest since it was last started.
    silent_s: float = 0.0
    ready_s: float = 0.0
    delay_s: float = 0.0

    def has_hung(self, pulse: Pulse | None, step_s: float, driving: bool) -> bool:
        # When the whole machine stalls, the watchdog stalls too, and that time is not held against the child.
        step_s = min(step_s, LONGEST_STEP_S)
        self.pulse = pulse or self.pulse
        self.silent_s = 0.0 if pulse else self.silent_s + step_s
        if self.pulse is None:
            return self.silent_s > self.process.start_s
        self.ready_s += step_s
        strict_s = self.process.driving_silence_s if driving and self.pulse.realtime else None
        return self.silent_s > (strict_s or self.process.silence_s) + self.pulse.busy_s

    def lost(self) -> float:
        """How long to wait before the restart: longer each time for a child that keeps failing."""
        failing = self.ready_s < STEADY_AFTER_S
        self.delay_s = min(max(2 * self.delay_s * failing, FIRST_DELAY_S), LONGEST_DELAY_S)
        self.pulse, self.silent_s, self.ready_s = None, 0.0, 0.0
        return self.delay_s


@dataclass
class Custody:
    """Holds the latch across restarts of control, which has the live copy."""

    pending: list[Code] = field(default_factory=list)  # Raised here, and not yet shown by control.
    report: Report | None = None

    def trip(self, code: Code) -> None:
        if code not in self.pending:
            self.pending.append(code)

    def hear(self, report: Report) -> None:
        self.report = report
        self.pending = [code for code in self.pending if code not in report.faults]

    def lose_control(self) -> None:
        self.pending, self.report = list(self.causes), None

    @property
    def causes(self) -> tuple[Code, ...]:
        codes = dict.fromkeys((*(self.report.faults if self.report else ()), *self.pending))
        return tuple(code for code in codes if FAULTS[code].kind is Kind.LATCHED)

    @property
    def mark(self) -> Mark | None:
        armed = self.report is not None and self.report.mode is not Mode.DISARMED
        return Mark(self.causes) if armed or self.causes else None
