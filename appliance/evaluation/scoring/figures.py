"""The figures of each kind of task, as tables show them."""

from collections.abc import Sequence
from typing import NamedTuple

from appliance.evaluation.episode import Task


class Figure(NamedTuple):
    title: str
    is_fraction: bool = True

    def shown(self, value: float | None, sign: str = "") -> str:
        return "-" if value is None else f"{value * 100:{sign}.1f}" if self.is_fraction else f"{value:{sign}.2f}"

    def span(self, interval: Sequence[float] | None, sign: str = "") -> str:
        return " to ".join(self.shown(end, sign) for end in interval) if interval else "-"


FIGURES = {
    "length_m": Figure("Length m", is_fraction=False),
    "ne_m": Figure("NE m", is_fraction=False),
    "osr": Figure("OSR %"),
    "sr": Figure("SR %"),
    "spl": Figure("SPL %"),
    "ndtw": Figure("nDTW %"),
    "sdtw": Figure("SDTW %"),
}
FIGURES_OF: dict[Task, dict[str, Figure]] = {
    "route": FIGURES,
    "object": {name: FIGURES[name] for name in ("length_m", "ne_m", "sr", "spl")},
    "question": {
        "accuracy": Figure("Accuracy %"),
        "llm_match": Figure("LLM-Match %"),
        "step_share": Figure("Steps, % of budget"),
        "length_m": FIGURES["length_m"],
    },
}
