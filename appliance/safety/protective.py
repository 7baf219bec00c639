"""Keeps each protective fault set until its cause has been gone for a second."""

from dataclasses import dataclass, field

from appliance.safety.faults import Code

RECOVERY_NS = 1_000_000_000


@dataclass
class ProtectiveStops:
    last_seen_ns: dict[Code, int] = field(default_factory=dict)

    def update(self, present: list[Code], now_ns: int) -> tuple[Code, ...]:
        self.last_seen_ns.update(dict.fromkeys(present, now_ns))
        self.last_seen_ns = {code: ns for code, ns in self.last_seen_ns.items() if now_ns - ns < RECOVERY_NS}
        return tuple(self.last_seen_ns)
