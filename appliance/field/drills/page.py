"""The evidence page: one file that needs nothing else, and prints."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jinja2

from appliance.field.drills.catalogue import DRILLS
from appliance.field.drills.evidence import Tally, Trial

CURVES_DRAWN = 40
_STEPS = (0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50)


class Axis(NamedTuple):
    """From a range of values to a range of pixels."""

    low: float
    high: float
    start: float
    end: float
    logarithmic: bool = False

    def at(self, value: float) -> float:
        scale = math.log if self.logarithmic else float
        low, high, clamped = map(scale, (self.low, self.high, min(max(value, self.low), self.high)))
        return round(self.start + (clamped - low) / (high - low) * (self.end - self.start), 1)

    def ticks(self) -> list[float]:
        if self.logarithmic:
            return [10**power for power in range(round(math.log10(self.low)), math.floor(math.log10(self.high)) + 1)]
        step = next((step for step in _STEPS if (self.high - self.low) / step <= 6), self.high)
        return [round(n * step, 2) for n in range(math.ceil(self.low / step), math.floor(self.high / step) + 1)]


class SpeedPlot(NamedTuple):
    time: Axis
    speed: Axis
    trials: Sequence[Trial]

    def points(self, trial: Trial) -> str:
        return " ".join(f"{self.time.at(at_s)},{self.speed.at(speed)}" for at_s, speed in trial.measures.curve)


def render(document: Mapping[str, Any], tallies: Sequence[Tally]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["figure"] = lambda value, digits=1: "-" if value is None else f"{value:,.{digits}f}"
    return environment.get_template("page.html").render(
        series=document,
        rows=list(zip(document["drills"], tallies, map(_speed_plot, tallies), strict=True)),
        catalogue=DRILLS,
        latency=Axis(0.1, 30_000, 150, 930, logarithmic=True),
    )


def _speed_plot(tally: Tally) -> SpeedPlot:
    drawn = [*tally.trials[:CURVES_DRAWN], tally.worst]
    points = [point for trial in drawn for point in trial.measures.curve]
    end_s, top_mps = max([0.6, *(at_s for at_s, _ in points)]), max([0.2, *(speed for _, speed in points)])
    return SpeedPlot(Axis(-0.3, end_s, 36, 290), Axis(0, 1.15 * top_mps, 112, 6), drawn[:-1])
