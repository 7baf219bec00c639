"""Two runs, episode by episode. Pairing takes out how hard each episode is, so it shows what two means cannot."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from scipy.special import bdtr

from appliance.errors import InputError
from appliance.evaluation.episode import Episode
from appliance.evaluation.runs.record import Record
from appliance.evaluation.runs.statistics import mean_interval
from appliance.evaluation.runs.store import Store
from appliance.evaluation.runs.summary import figures_of, route_of
from appliance.evaluation.setup import differences

Pair = tuple[Record, Record]
COSTS: dict[str, Callable[[Record], float | None]] = {
    "tokens": lambda record: one.usage.input_tokens + one.usage.output_tokens if (one := record.attempt) else None,
    "robot_s": lambda record: record.attempt.seconds if record.attempt else None,
    "contacts": lambda record: record.attempt.contacts if record.attempt else None,
}
COST_TITLES = {"tokens": "Tokens", "robot_s": "Robot's time s", "contacts": "Contacts"}


def compare(first: Path, second: Path) -> dict[str, Any]:
    """Differences are the second's figure less the first's."""
    runs = Store(first).run(), Store(second).run()
    a, b = (
        {name: record for name, record in Store(folder).records(run).items() if record.score}
        for folder, run in zip((first, second), runs, strict=True)
    )
    pairs = [(a[name], b[name]) for name in a if name in b]
    if not pairs:
        raise InputError(f"{first} and {second} have played no episode in common.", remedy="Use one suite and seed.")
    for one, other in pairs:
        if _essence(one.episode) != _essence(other.episode):
            remedy = "The runs are of different splits or versions."
            raise InputError(
                f"Episode {one.episode.id} has another start or goal, or another question, in {second}.", remedy=remedy
            )
    kinds = figures_of(runs[0].task, list(a.values()))
    figures = {name: _paired(pairs, _figure(name), figure.is_fraction) for name, figure in kinds.items()}
    decided = [pair for pair in pairs if None not in (pair[0].success, pair[1].success)]  # Not waiting for a judge.
    return {
        "version": 1,
        "task": runs[0].task,
        "episodes": len(pairs),
        "figures": figures | {name: _paired(pairs, read) for name, read in COSTS.items()},
        "only_first_succeeded": [one.episode.id for one, other in decided if _success(one) > _success(other)],
        "only_second_succeeded": [one.episode.id for one, other in decided if _success(one) < _success(other)],
        "sr_p_value": _sign_test(decided),
        "failures": [sum(pair[side].has_failed for pair in pairs) for side in (0, 1)],
        "unpaired": [len(a) - len(pairs), len(b) - len(pairs)],
        "settings": differences(
            *(run.conditions() | {"judge": run.setup.judge.model or run.setup.judge.provider} for run in runs)
        ),
    }


def _figure(name: str) -> Callable[[Record], float | None]:
    return lambda record: getattr(record.score, name)


def _success(record: Record) -> float:
    return record.success or 0.0


def _essence(episode: Episode) -> object:
    return episode.errand.start, episode.target or episode.goal, episode.question


def _paired(pairs: Sequence[Pair], read: Callable[[Record], float | None], is_fraction: bool = False) -> dict[str, Any]:
    values = [(route_of(one.episode), read(one), read(other)) for one, other in pairs]
    known = [(route, a, b) for route, a, b in values if a is not None and b is not None]
    if not known:
        return dict.fromkeys(("first", "second", "difference", "interval"))
    first, second = fmean(a for _, a, _ in known), fmean(b for _, _, b in known)
    gains = [(route, b - a) for route, a, b in known]
    if is_fraction and all(gain in (-1, 0, 1) for _, gain in gains):
        # Bonett and Price's. Without it, a few that agree would give certainty.
        gains += [("won", 1.0), ("lost", -1.0)]
    interval = mean_interval(gains, -1.0, 1.0) if is_fraction else mean_interval(gains)
    return {"first": first, "second": second, "difference": second - first, "interval": interval}


def _sign_test(pairs: Sequence[Pair]) -> float:
    """Two-sided and exact, over routes. With one episode to a route it is McNemar's test."""
    gains: dict[Hashable, float] = defaultdict(float)
    for one, other in pairs:
        gains[route_of(one.episode)] += _success(other) - _success(one)
    won, lost = sum(gain > 0 for gain in gains.values()), sum(gain < 0 for gain in gains.values())
    return min(2 * float(bdtr(min(won, lost), won + lost, 0.5)), 1.0) if won + lost else 1.0
