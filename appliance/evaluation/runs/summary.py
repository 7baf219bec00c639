"""A run's figures. Every episode is in them or listed beside them."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from statistics import fmean
from typing import Any, get_args

from appliance.evaluation.episode import Episode, Failure, Task
from appliance.evaluation.presets.standing import standing
from appliance.evaluation.runs.record import Record
from appliance.evaluation.runs.statistics import Interval, mean_interval, rate_interval
from appliance.evaluation.runs.store import Run
from appliance.evaluation.scoring.figures import FIGURES, FIGURES_OF, Figure
from appliance.evaluation.scoring.metrics import summarise
from appliance.link.messages import Usage


def figures_of(task: Task, records: Sequence[Record]) -> dict[str, Figure]:
    """Those that the episodes can have."""
    questions = [record.episode.question for record in records if record.episode.question]
    lacking = {"accuracy", "llm_match"} - {"accuracy" if each.options else "llm_match" for each in questions}
    return {name: figure for name, figure in FIGURES_OF[task].items() if name not in lacking}


def shown_in(summary: dict[str, Any]) -> dict[str, Figure]:
    return {name: FIGURES_OF[summary["task"]][name] for name in summary["intervals"]}


def summarise_run(run: Run, records: Sequence[Record]) -> dict[str, Any]:
    attempts = [record.attempt for record in records if record.attempt]
    earlier = [attempt for record in records for attempt in record.failed_before]
    failed = [(record.episode.id, record.attempt) for record in records if record.attempt and record.has_failed]
    kinds = Counter(attempt.failure for _, attempt in failed)
    sound = summarise([record.score for record in records if record.score and not record.has_failed])
    figures = figures_of(run.task, records)
    return {
        "version": 1,
        "task": run.task,
        **dict.fromkeys(figures),
        **summarise([record.score for record in records if record.score]),
        "success": _success(records),
        "by_category": _by_category(records),
        "judge": run.setup.judge.model or run.setup.judge.provider,
        "unjudged": [
            {"id": record.episode.id, "reason": record.mark.trouble if record.mark else "No judge has seen it yet."}
            for record in records
            if record.score and record.success is None
        ],
        "contacts": sum(attempt.contacts for attempt in attempts),
        "intervals": {name: _interval(records, name, figure) for name, figure in figures.items()},
        "failures": {kind: kinds[kind] for kind in get_args(Failure)},
        "failed": [{"id": name, "failure": attempt.failure, "reason": attempt.reason} for name, attempt in failed],
        "without_failures": sound | {"success": _success([each for each in records if not each.has_failed])}
        if failed
        else None,
        "failures_played_again": len(earlier),
        "lost_reviews": sum(attempt.lost_reviews for attempt in attempts),
        "cut_off_from_goal": sum(
            each.score.ne_m is None for each in records if each.score and not each.episode.question
        ),
        "set_apart": [{"id": record.episode.id, "reason": record.set_apart} for record in records if record.set_apart],
        "unplayed": len(run.episode_ids) - len(records),
        "tokens": {kind: sum(getattr(each.usage, kind) for each in attempts + earlier) for kind in Usage.model_fields},
        "turns": sum(attempt.turns for attempt in attempts),
        "policy_steps": sum(attempt.policy_steps for attempt in attempts),
        "robot_s": round(sum(attempt.seconds for attempt in attempts), 2),
        "wall_s": round(sum(record.wall_s for record in records), 2),
        "suite": run.setup.suite,
        "way": run.setup.way,
        "planner": run.setup.planner.name,
        "vla": run.policy_name,
        "releases": sorted({record.release for record in records if record.attempt}),
        "preset": standing(run, records),
    }


def costs(summary: dict[str, Any]) -> str:
    tokens, count = summary["tokens"], max(summary["episodes"], 1)
    means = [f"{summary['turns'] / count:.1f} planner turns", f"{summary['policy_steps'] / count:.1f} VLA steps"]
    if tokens["input_tokens"]:
        means.append(f"{tokens['input_tokens'] / count:,.0f} tokens in and {tokens['output_tokens'] / count:,.0f} out")
    if summary["robot_s"]:
        means.append(f"{summary['robot_s'] / count:.1f} s of the robot's time")
    means.append(f"{summary['wall_s'] / count:.1f} s of wall time")
    return f"Contacts: {summary['contacts']}. For each episode: {', '.join(means)}."


def remarks(summary: dict[str, Any]) -> list[str]:
    """What a reader of the figures must also know."""
    said = []
    if summary["planner"] == "shortest":
        said.append("The planner `shortest` is told the goal, so this is an upper bound. --planner chooses another.")
    if summary["vla"] and summary["episodes"] and not summary["policy_steps"]:
        said.append("The VLA took no step, so these figures say nothing of it. With --planner none it drives alone.")
    if failed := summary["failed"]:
        kinds = ", ".join(f"{kind} {count}" for kind, count in summary["failures"].items() if count)
        said.append(
            f"Failures: {len(failed)} ({kinds}), counted as unsuccessful. Without them "
            f"{'the score' if summary['task'] == 'question' else 'SR'} is "
            f"{FIGURES['sr'].shown(summary['without_failures']['success'])}. The same command plays them again. "
            f"The first, episode {failed[0]['id']}: {failed[0]['reason']}"
        )
    if unjudged := summary["unjudged"]:
        said.append(
            f"Answers that were not judged, and are not in LLM-Match: {len(unjudged)}. The same command puts them to "
            f"the judge again, and plays nothing twice. The first, episode {unjudged[0]['id']}: {unjudged[0]['reason']}"
        )
    counted = {
        "Not yet played": summary["unplayed"],
        "Earlier failures, since played again": summary["failures_played_again"],
        "Route reviews that the provider did not answer": summary["lost_reviews"],
        "Ended where no way leads to the goal, and so left out of NE": summary["cut_off_from_goal"],
        "Set apart, and in no figure": len(summary["set_apart"]),
    }
    if len(summary["releases"]) > 1:
        said.append(f"The code changed during the run: {', '.join(summary['releases'])}.")
    return said + [f"{what}: {count}." for what, count in counted.items() if count]


def route_of(episode: Episode) -> Hashable:
    """The same for each telling of one route."""
    return episode.errand.world, episode.errand.position, episode.goal


def by_category(summary: dict[str, Any]) -> str:
    parts = (
        f"{name} {FIGURES['sr'].shown(each['success'])} of {each['episodes']}"
        for name, each in summary["by_category"].items()
    )
    return f"By category, % and episodes: {', '.join(parts)}." if summary["by_category"] else ""


def _success(records: Sequence[Record]) -> float | None:
    values = [record.success for record in records if record.success is not None]
    return fmean(values) if values else None


def _by_category(records: Sequence[Record]) -> dict[str, dict[str, float | None]]:
    groups = defaultdict(list)
    for record in records:
        if (
            record.success is not None
            and (asked := record.episode.question or record.episode.target)
            and asked.category
        ):
            groups[asked.category].append(record)
    return {name: {"episodes": len(group), "success": _success(group)} for name, group in sorted(groups.items())}


def _interval(records: Sequence[Record], name: str, figure: Figure) -> Interval | None:
    values = ((route_of(record.episode), getattr(record.score, name, None)) for record in records)
    sample = [(route, value) for route, value in values if value is not None]
    if not figure.is_fraction:
        return mean_interval(sample, low=0.0)
    is_rate = name != "step_share" and all(value in (0, 1) for _, value in sample)  # As SPL may be.
    return rate_interval(sample) if is_rate else mean_interval(sample, 0.0, 1.0)
