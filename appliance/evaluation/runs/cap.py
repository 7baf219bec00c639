"""A limit on what a run spends on models. It is counted from the records, so it holds across resumptions."""

from appliance.errors import InputError
from appliance.evaluation.runs.record import Record
from appliance.evaluation.setup import Setup
from appliance.planner.providers.catalogue import PROVIDERS
from appliance.planner.spending.settings import Caps, HostSettings, Price


class Cap:
    def __init__(self, usd: float, settings: HostSettings, setup: Setup) -> None:
        planner, judge = setup.planner, setup.judge
        capped = HostSettings(prices=settings.prices, caps=Caps(day_usd=usd))  # Which refuses a model with no price.

        def prices(*choices: tuple[str | None, str | None]) -> list[Price]:
            found = (capped.price_of(model) for model in (_model(*choice) for choice in choices) if model)
            return [price for price in found if price]

        captions = planner.captions.provider, planner.captions.model
        self._planner = prices((planner.provider or planner.name, planner.model), captions)
        self._judge = prices((judge.provider, judge.model))
        if not (self._planner or self._judge):
            raise InputError("--max-usd has no effect, since this run asks no model.", remedy="Leave it out.")
        self.usd = usd
        self._episodes_usd: dict[str, float] = {}
        self._uncounted = ""

    @property
    def spent_usd(self) -> float:
        return sum(self._episodes_usd.values())

    def count(self, record: Record) -> None:
        """In place of the episode's earlier record. NavGPT's two models share one count: the dearer sets its cost."""
        attempts = [each for each in (*record.failed_before, record.attempt) if each]
        marks = [each for each in (*record.other_marks, record.mark) if each]
        bills = [(each.usage, self._planner) for each in attempts] + [(each.usage, self._judge) for each in marks]
        costs = (max((price.of(usage) for price in prices), default=0.0) for usage, prices in bills)
        self._episodes_usd[record.episode.id] = sum(costs)
        if self._planner and any(each.turns and not each.usage.input_tokens for each in attempts):
            self._uncounted = record.episode.id

    def objection(self) -> str:
        """Why no further episode may begin, if so."""
        if self._uncounted:
            return f"Spending is capped and cannot be counted: episode {self._uncounted} has no token counts."
        if self.spent_usd >= self.usd:
            return f"The run has reached its cap of ${self.usd:.2f}. With a higher --max-usd, the same command goes on."
        return ""


def _model(provider: str | None, model: str | None) -> str | None:
    return model or (PROVIDERS[provider].model if provider and provider in PROVIDERS else None)
