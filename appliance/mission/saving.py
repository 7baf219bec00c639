"""What a restart must not lose, as versioned JSON of a bounded size.

Pictures are left out, but for those that an answer cites, and so is the VLA's history, which lives in another process.
"""

import zlib
from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from appliance.errors import NavdError
from appliance.link.messages import PastCall
from appliance.mission.inquiry.findings import Findings, SavedFindings
from appliance.mission.map_frame import MapFrame
from appliance.mission.memory import RouteMemory, Spot
from appliance.mission.observed_map import ObservedMap, PackedMap
from appliance.mission.outcomes import Halt, Outcome
from appliance.mission.situation import Situation, Spent, Tally

VERSION = 2
RESTARTED = "navd was restarted, so this move was not begun. Any distance and turn are those of the move that was cut."
PICTURES_LOST = "Earlier pictures were lost in a restart, but for any that an answer cited. Sightings are kept."
VLA_FORGOT = "The VLA lost its history in a restart. Give it only what is left of the route, in so many words."


class Saved(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    version: Literal[1, 2]
    memory: RouteMemory
    observed: PackedMap
    spent: Spent
    keyframes: list[Spot]
    last_move: str
    notices: list[str]
    histories: dict[str, list[str]]
    past_calls: list[PastCall]
    has_all_calls: bool
    cut_move: Tally  # How far the move under way had got.
    standing: bool
    frame: MapFrame = Field(default_factory=MapFrame)  # Version 1 remembered in the odometry frame.
    findings: SavedFindings | None = None

    @model_validator(mode="after")
    def _hangs_together(self) -> Self:
        memory, graph = self.memory, self.memory.graph
        named = [node.path_index for node in graph.nodes.values()]
        named += [index for pair in memory.shortcuts for index in pair]
        named += [label.anchor.path_index for label in memory.labels.values() if label.anchor]
        if len(memory.levels_m) != len(memory.trail) or not all(index in memory.indices for index in named):
            raise ValueError("its places are not on its trail")
        if any(peg.path_index > memory.indices.stop for peg in self.frame.pegs):
            raise ValueError("its trail is pegged beyond its end")
        if graph.current not in graph.nodes or graph.index != memory.indices[-1]:
            raise ValueError("its nodes do not fit its trail")
        return self


def restore(document: Mapping[str, Any]) -> tuple[Saved, ObservedMap]:
    try:
        if (version := document.get("version")) not in (1, VERSION):
            raise ValueError(f"it is of version {version!r:.20}, and this navd reads versions 1 and {VERSION}")
        saved = Saved.model_validate(document)
        return saved, ObservedMap.unpack(saved.observed)
    except ValidationError as error:
        first = error.errors()[0]
        raise _unreadable(f"{'.'.join(map(str, first['loc']))}: {first['msg']}".removeprefix(": ")) from error
    except (ValueError, zlib.error) as error:
        raise _unreadable(str(error)) from error


def carry_on(situation: Situation, document: Mapping[str, Any]) -> Saved:
    """Put back what the threads share, with a notice of each thing that was lost."""
    saved, situation.observed = restore(document)
    situation.memory, situation.frame, situation.spent = saved.memory, saved.frame, saved.spent
    situation.tally, situation.upset = saved.cut_move, Halt(Outcome.INTERRUPTED, RESTARTED)
    notices = saved.notices
    if situation.findings and saved.findings:
        situation.findings = Findings.restore(saved.findings)
        notices.append(PICTURES_LOST)
    if saved.spent.policy_steps:
        notices.append(VLA_FORGOT)
    situation.notices = list(dict.fromkeys(notices))
    return saved


def _unreadable(cause: str) -> NavdError:
    return NavdError(
        f"The saved mission cannot be read ({cause}).",
        robot="The robot is not moving.",
        remedy="Give the rest of the route as a new mission.",
    )
