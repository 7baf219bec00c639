"""The evidence page: one file that needs nothing else, and prints."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from appliance.field.drills.catalogue import DRILLS
from appliance.field.drills.evidence import Tally, Trial
from appliance.field.pages import Axis, template

CURVES_DRAWN = 40


class SpeedPlot(NamedTuple):
    time: Axis
    speed: Axis
    trials: Sequence[Trial]

    def points(self, trial: Trial) -> str:
        return " ".join(f"{self.time.at(at_s)},{self.speed.at(speed)}" for at_s, speed in trial.measures.curve)


def render(document: Mapping[str, Any], tallies: Sequence[Tally]) -> str:
    return template(__package__, "page.html").render(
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
