"""The lasting faults that are in force."""

import math
from typing import NamedTuple, TypeVar

from firmware_bridge.sim.faults import Lasting

Kind = TypeVar("Kind", bound=Lasting)


class Mishap(NamedTuple):
    fault: Lasting
    ends_ns: float


class Mishaps:
    def __init__(self) -> None:
        self._by_name: dict[str, Mishap] = {}

    @property
    def names(self) -> list[str]:
        return list(self._by_name)

    def begin(self, fault: Lasting, now_ns: int) -> str:
        name = fault.name or fault.kind
        self.end(name)
        self._by_name[name] = Mishap(fault, now_ns + (fault.for_s or math.inf) * 1e9)
        return name

    def end(self, name: str) -> None:
        self._by_name.pop(name, None)

    def run_out(self, now_ns: int) -> list[str]:
        return [name for name, mishap in self._by_name.items() if mishap.ends_ns <= now_ns]

    def of(self, kind: type[Kind]) -> Kind | None:
        """The newest of a kind."""
        if not self._by_name:  # As it is nearly always, and this is asked ten times a step.
            return None
        for fault, _ in reversed(self._by_name.values()):
            if type(fault) is kind:
                return fault
        return None
