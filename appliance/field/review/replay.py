"""The controller, run again on a recording's inputs.

It starts from each saved state, so a difference shows where it arises and does not spread. After a gap it waits for the
next one.
"""

from collections import OrderedDict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from appliance.control.controller import Controller
from appliance.control.ticks import TICK_NS, Inputs, Outputs
from appliance.errors import InputError
from appliance.recording import entries
from appliance.recording.reader import Recorded, feed
from appliance.recording.sensors import decode_grid
from appliance.safety.limits import Limits, Profile
from appliance.terrain.grid import Grid
from firmware_bridge.bodies import BODIES

DIFFERENCES_KEPT = 20
GRIDS_KEPT = 64

_CONTROLLER, _INPUTS, _OUTPUTS = TypeAdapter(Controller), TypeAdapter(Inputs), TypeAdapter(Outputs)


@dataclass
class Findings:
    ticks: int = 0  # That were checked.
    mismatches: int = 0
    unchecked: int = 0  # Recorded, but after a gap or without their grid.
    missing: int = 0  # Not in the file, going by the length of its gaps.
    differences: list[dict[str, Any]] = field(default_factory=list)  # The first few.

    def lines(self) -> list[str]:
        lines = [f"{self.ticks:,} ticks checked, {self.mismatches:,} mismatches."]
        if self.unchecked or self.missing:
            lines.append(f"Not checked: {self.unchecked:,} after a gap, and about {self.missing:,} not in the file.")
        for one in self.differences:
            name = "sent" if "sent" in one["fields"] else next(iter(one["fields"]))
            both = one["fields"][name]
            others = ", ".join(other for other in one["fields"] if other != name)
            change = f"{name} was {_brief(both['recorded'])}, and is now {_brief(both['replayed'])}"
            lines.append(f"{one['at_s']:9.3f} s  {change}{f'; also {others}' * bool(others)}")
        return lines


def replay(recording: Path, profile: Profile | None = None, changed: Mapping[str, float] | None = None) -> Findings:
    """As if `profile` had been the speed profile throughout, and the `changed` fields of `Limits` had held."""
    player = _Player(profile, changed or {})
    takers = {entries.TERRAIN: player.grid, entries.GATE_STATE: player.state, entries.TICK: player.tick}
    feed(recording, lambda message: takers[message.topic](message), takers)
    return player.findings


class _Player:
    def __init__(self, profile: Profile | None, changed: Mapping[str, float]) -> None:
        self.findings = Findings()
        self._profile = profile
        self._changed = changed
        self._controller: Controller | None = None
        self._grids: OrderedDict[int | None, Grid] = OrderedDict()
        self._began_ns = self._last_ns = 0

    def grid(self, message: Recorded) -> None:
        self._grids[message.stamp_ns] = decode_grid(message.stamp_ns, message.content)
        if len(self._grids) > GRIDS_KEPT:
            self._grids.popitem(last=False)

    def state(self, message: Recorded) -> None:
        self._controller = None
        with suppress(ValidationError):  # Another release may keep another state. Its ticks then go unchecked.
            self._controller = _CONTROLLER.validate_python(message.content)

    def tick(self, message: Recorded) -> None:
        tick, controller, findings = message.content, self._controller, self.findings
        if "after_ns" not in tick:
            raise InputError(
                "This recording is older than `navd log replay`, and lacks the order of its ticks.",
                remedy="`navd log explain` and `navd log report` can still read it.",
            )
        self._began_ns = self._began_ns or message.log_time_ns
        if self._last_ns and tick["after_ns"] is not None:
            findings.missing += max(round((tick["after_ns"] - self._last_ns) / TICK_NS), 0)
        self._last_ns = message.stamp_ns
        grid = self._grids.get(tick["grid_ns"])
        if controller is None or controller.ticked_ns != tick["after_ns"] or (tick["grid_ns"] and grid is None):
            findings.unchecked += 1
            return
        try:
            inputs, recorded = _INPUTS.validate_python(tick["inputs"]), _OUTPUTS.validate_python(tick["outputs"])
        except ValidationError:  # From another release.
            findings.unchecked += 1
            return
        outputs = controller.tick(self._limited(inputs, controller), grid)
        findings.ticks += 1
        if outputs != recorded:
            findings.mismatches += 1
            if len(findings.differences) < DIFFERENCES_KEPT:
                at_s = round((message.log_time_ns - self._began_ns) / 1e9, 3)
                findings.differences.append({"at_s": at_s, "fields": _differing(recorded, outputs)})

    def _limited(self, inputs: Inputs, controller: Controller) -> Inputs:
        changed = dict(self._changed)
        if self._profile:
            profile = Limits.of(BODIES[controller.body.name], self._profile)._asdict()
            changed = {name: value for name, value in profile.items() if name.startswith("max_")} | changed
        if not changed:
            return inputs
        in_force = inputs.limits or Limits(*(getattr(controller.body, name) for name in Limits._fields))
        return inputs._replace(limits=in_force._replace(**changed))


def _brief(value: object) -> str:
    if isinstance(value, tuple):
        return f"({', '.join(map(_brief, value))})"
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def _differing(recorded: Outputs, replayed: Outputs) -> dict[str, dict[str, object]]:
    before, after = ({**one._asdict(), "report": None, **one.report._asdict()} for one in (recorded, replayed))
    return {name: {"recorded": was, "replayed": after[name]} for name, was in before.items() if was != after[name]}
