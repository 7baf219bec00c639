"""A run from its setup to its summary. Called again, it plays only what is missing or has failed."""

import contextlib
import hashlib
import json
import re
from collections.abc import Callable, Generator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from appliance.errors import InputError
from appliance.evaluation.episode import Episode
from appliance.evaluation.explaining import explained
from appliance.evaluation.runs.cap import Cap
from appliance.evaluation.runs.cluster import Cluster, play_on_ray
from appliance.evaluation.runs.marking import Marker
from appliance.evaluation.runs.player import PACKAGES, Player
from appliance.evaluation.runs.record import Record
from appliance.evaluation.runs.report import render_report
from appliance.evaluation.runs.store import Run, Store
from appliance.evaluation.runs.summary import summarise_run
from appliance.evaluation.setup import Setup
from appliance.evaluation.suites.datasets import Selection
from appliance.evaluation.suites.selection import select
from appliance.evaluation.ways.catalogue import WAYS
from appliance.evaluation.ways.drivers import identify_policy
from appliance.field.provenance import release

RUNS = Path("navd-eval")
MOST_FAILURES_IN_A_ROW = 5  # Then the key, the credit or the service is gone, and the rest would fail too.

Progress = Callable[[Record, int, int], None]  # The newest record, how many there are, and how many there will be.


def evaluate(
    setup: Setup,
    folder: Path | None = None,
    cluster: Cluster | None = None,
    progress: Progress | None = None,
    selection: Selection | None = None,  # In place of the suite's first episodes.
    cap: Cap | None = None,
) -> dict[str, Any]:
    """With no `folder`, one is named after the settings, the VLA and the code, so that no stale record is taken up."""
    if cluster and WAYS[setup.way].alone:
        raise InputError(f"--way {setup.way} plays one episode at a time.", remedy="Leave out --workers and --ray.")
    if cluster and setup.policy.url and cluster.workers != 1:
        why = "A VLA service holds one episode's history at a time, so workers cannot share it."
        raise InputError(why, remedy="Give --engine DIR, and each loads its own. Or leave out --workers.")
    selection = selection or select(setup)
    with explained():
        policy, digest = identify_policy(setup)
    names = tuple(episode.id for episode in selection.episodes)
    kind, task = selection.kind, selection.episodes[0].task
    run = Run(setup=setup, policy_name=policy, policy_digest=digest, kind=kind, episode_ids=names, task=task)
    store = Store((folder or RUNS / _name(run)).absolute())
    with contextlib.closing(Marker(setup.judge, selection.episodes)) as marker, store.holding(run):
        records = store.records(run)
        jobs = _still_to_play(selection.episodes, records, setup.seed, store.folder)
        store.begin(run)
        records = {name: _marked(record, marker, store) for name, record in records.items()}
        count = cap.count if cap else lambda record: None
        for record in records.values():
            count(record)
        play = partial(play_on_ray, cluster=cluster) if cluster else _in_turn
        played = play(setup, store.folder, jobs, lambda: not (cap and cap.objection()))
        failures_in_a_row = 0
        with contextlib.closing(played):
            for done, new in enumerate(played, start=len(names) - len(jobs) + 1):
                store.keep(record := _after(records.get(new.episode.id), new))
                record = records[new.episode.id] = _marked(record, marker, store)
                count(record)
                if progress:
                    progress(record, done, len(names))
                failures_in_a_row = failures_in_a_row + 1 if record.has_failed else 0
                if failures_in_a_row >= MOST_FAILURES_IN_A_ROW:
                    break
        kept = [records[name] for name in names if name in records]
        attempts = {record.episode.id: record.attempt for record in kept if record.attempt}
        summary = _report(store, run, kept)
        if cap:
            summary["spending"] = {"usd": cap.spent_usd, "cap_usd": cap.usd, "stop": cap.objection()}
        if selection.submit and attempts:
            summary["predictions"] = str(selection.submit(store.folder, attempts))
        store.write("summary.json", json.dumps(summary, indent=2))
    return summary


def reread(folder: Path) -> dict[str, Any]:
    """The summary of the records that a folder has, with a new report. The run may still be under way."""
    store = Store(folder.absolute())
    run = store.run()
    return _report(store, run, list(store.records(run).values()))


def _report(store: Store, run: Run, records: Sequence[Record]) -> dict[str, Any]:
    summary = summarise_run(run, records)
    page = store.write("report.html", render_report(run, records, summary))
    return summary | {"folder": str(store.folder), "report": str(page), "predictions": None}


def _name(run: Run) -> str:
    digest = hashlib.sha256(json.dumps([run.conditions(), release(PACKAGES)]).encode()).hexdigest()
    suite = re.sub(r"[^\w-]", "_", Path(run.setup.suite).name.partition(".")[0])[:60]
    return f"{run.setup.preset or suite}-{run.setup.way}-{digest[:8]}"


def _still_to_play(
    episodes: Sequence[Episode], records: dict[str, Record], seed: int, folder: Path
) -> list[tuple[Episode, int]]:
    """Each with its seed. New ones come before second tries, and those of one world together, since it loads slowly."""
    jobs = []
    for index, episode in enumerate(episodes):
        record = records.get(episode.id)
        if record and not record.episode.is_same_as(episode):
            remedy = "Its file has changed since. Give --out another folder."
            raise InputError(f"Episode {episode.id} is not the one that was played in {folder}.", remedy=remedy)
        if record is None or record.has_failed:
            jobs.append((episode, seed + index))
    return sorted(jobs, key=lambda job: (job[0].id in records, job[0].errand.world))


def _in_turn(
    setup: Setup, folder: Path, jobs: Sequence[tuple[Episode, int]], may_begin: Callable[[], bool]
) -> Generator[Record, None, None]:
    with contextlib.closing(Player(setup, folder)) as player:
        for job in jobs:
            if not may_begin():
                return
            yield player.play(*job)


def _marked(record: Record, marker: Marker, store: Store) -> Record:
    if (marked := marker.marked(record)) is not record:
        store.keep(marked)
    return marked


def _after(old: Record | None, new: Record) -> Record:
    if old is None or old.attempt is None:
        return new
    return new.model_copy(update={"failed_before": (*old.failed_before, old.attempt, *new.failed_before)})
