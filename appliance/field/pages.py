"""What the HTML pages share: `head.html`, a template that escapes all that it is given, and an axis for their plots."""

import math
from typing import NamedTuple

import jinja2

_STEPS = (0.05, 0.1, 0.2, 0.5, *(digit * 10**power for power in range(7) for digit in (1, 2, 5)))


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


def template(package: str | None, name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader(where or "", ".") for where in (package, __package__)]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["figure"] = lambda value, digits=1: "-" if value is None else f"{value:,.{digits}f}"
    return environment.get_template(name)
