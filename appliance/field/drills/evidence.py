"""What a series of drills leaves behind, and its sums."""

import math
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict

from appliance.field.drills.track import Source

Nature = Literal["real", "emulated", "simulated"]

_RANKS = {"p50": 50, "p95": 95, "max": 100}


class Entry(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Sitting(Entry):
    """One run of the command. The trials that follow it were made under these conditions."""

    kind: Literal["sitting"] = "sitting"
    version: Literal[1] = 1
    date: str
    operator: str
    host: str
    nature: Nature
    robot: str
    bridge: str
    profile: str
    speed_mps: float
    realtime: bool
    release: str
    config_sha256: str
    calibration_sha256: str
    load: str = ""  # What else was made to run.


class Measures(Entry):
    """Times run from the fault. None is for what was never seen."""

    zero_by: Source
    motion_by: Source
    onset_sensed: bool = False  # A person caused it, so times run from when navd's sensors showed it.
    speed_mps: float | None = None
    to_zero_ms: float | None = None
    to_rest_s: float | None = None
    to_rest_m: float | None = None
    late: bool = False
    resumed_unasked: bool = False
    problems: list[str] = []
    curve: list[tuple[float, float]] = []  # Seconds since the fault, and speed.

    @property
    def missed(self) -> bool:
        return self.late or self.resumed_unasked

    @property
    def complaints(self) -> list[str]:
        flags = {"The zero was late.": self.late, "Motion resumed unasked.": self.resumed_unasked}
        return [*(words for words, raised in flags.items() if raised), *self.problems]


class Trial(Entry):
    kind: Literal["trial"] = "trial"
    drill: str
    number: int
    sitting: int
    target_ms: float
    limit_ms: float
    recording: str | None  # Relative to the evidence folder.
    voided: list[str] = []  # Why earlier attempts at this trial did not count.
    measures: Measures


class Tally(NamedTuple):
    """The trials of one drill."""

    name: str
    trials: Sequence[Trial]

    @property
    def passed(self) -> bool:
        return not any(trial.measures.complaints for trial in self.trials)

    @property
    def worst(self) -> Trial:
        return max(self.trials, key=lambda trial: (bool(trial.measures.complaints), trial.measures.to_zero_ms or 0))

    def document(self) -> dict[str, Any]:
        measures = [trial.measures for trial in self.trials]
        zeros_ms = [one.to_zero_ms for one in measures if one.to_zero_ms is not None]
        return {
            "name": self.name,
            "trials": len(measures),
            "missed": sum(one.missed for one in measures),
            "to_zero_ms": {name: percentile(zeros_ms, at) if zeros_ms else None for name, at in _RANKS.items()},
            "to_rest_m": max((one.to_rest_m for one in measures if one.to_rest_m is not None), default=None),
            "to_rest_s": max((one.to_rest_s for one in measures if one.to_rest_s is not None), default=None),
            "passed": self.passed,
            "target_ms": self.worst.target_ms,
            "limit_ms": self.worst.limit_ms,
            "measured_by": self.worst.measures.zero_by,
            "voided": sum(len(trial.voided) for trial in self.trials),
            "problems": list(dict.fromkeys(words for one in measures for words in one.complaints)),
        }


def percentile(samples: Sequence[float], percent: float) -> float:
    """By nearest rank, so the figure is one that was measured."""
    return sorted(samples)[max(math.ceil(len(samples) * percent / 100), 1) - 1]
