"""Battery and heat. A reading must last to count, and must recover well to stop counting, so nothing flickers."""

from dataclasses import dataclass, field
from typing import NamedTuple

from appliance.safety.faults import Code

LASTING_NS = 2_000_000_000


class Level(NamedTuple):
    begins: float
    ends: float

    def is_passed(self, reading: float, was_passed: bool) -> bool:
        edge = self.ends if was_passed else self.begins
        return reading <= edge if self.begins < self.ends else reading >= edge


CHARGE = {
    Code.BATTERY_LOW: Level(0.25, 0.30),
    Code.BATTERY_RESERVE: Level(0.15, 0.20),
    Code.BATTERY_CRITICAL: Level(0.07, 0.12),
}
MOTOR_CELSIUS = {Code.MOTOR_WARM: Level(70.0, 65.0), Code.MOTOR_HOT: Level(80.0, 65.0)}


@dataclass
class Vitals:
    passed_ns: dict[Code, int] = field(default_factory=dict)  # Since when.
    raised: tuple[Code, ...] = ()

    def check(self, charge: float | None, motor_c: float | None, now_ns: int) -> tuple[Code, ...]:
        """A missing reading changes nothing."""
        for levels, reading in ((CHARGE, charge), (MOTOR_CELSIUS, motor_c)):
            if reading is None:
                continue
            for code, level in levels.items():
                if level.is_passed(reading, code in self.raised):
                    self.passed_ns.setdefault(code, now_ns)
                else:
                    self.passed_ns.pop(code, None)
        self.raised = tuple(code for code, since_ns in self.passed_ns.items() if now_ns - since_ns >= LASTING_NS)
        return self.raised
