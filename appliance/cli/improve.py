"""`navd workspace improve`."""

import contextlib
import hashlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from appliance.cli.common import emit, note, printable
from appliance.cli.pair import state_dir_option
from appliance.cli.revisions import Target, describe, diff_text, on_a_workspace, verdict
from appliance.errors import InputError, NavdError

if TYPE_CHECKING:
    from appliance.planner.spending.account import Treasury

TRAINING_EPISODES = 8
RECENT_MISSIONS = 10

_PATH = click.Path(path_type=Path)
_COUNT = click.IntRange(0, 1000)


@click.command()
@click.option("--provider", type=click.Choice(["anthropic", "openai", "local"]), required=True)
@click.option("--model", help="Of the planner in the episodes, and of the improver.")
@click.option("--improver-model", metavar="MODEL", help="Another model of that provider, for the improver.")
@click.option("--base-url", help="Where its API is.")
@click.option("--harness", "of_harness", is_flag=True, help="Revise prompt, display and bundle, not notes and skills.")
@click.option("--mission", "named", multiple=True, metavar="ID", help="A robot's, to learn from. Default: the last 10.")
@click.option("--suite", default="legs", show_default=True, metavar="NAME|FILE", help="As for `navd eval`.")
@click.option("--train", type=_COUNT, metavar="N", help="Episodes to practise on. Default: 8; for a robot, 0.")
@click.option("--held-out", type=click.IntRange(1, 1000), default=16, show_default=True, help="Episodes to judge by.")
@click.option("--set", "others", multiple=True, metavar="KEY=VALUE", help="Any setting that `navd eval list` shows.")
@click.option("--rounds", type=click.IntRange(1, 1000), default=1, help="In simulation, so many one after another.")
@click.option("--workers", type=click.IntRange(1, 4096), metavar="N", help="Play N episodes at once, on Ray.")
@click.option("--ray", "address", metavar="ADDRESS", help="Use this running Ray cluster, such as `auto`.")
@click.option("--gpus", type=click.FloatRange(0, 1), default=0.0, help="Each worker's share of a GPU.")
@click.option("--out", type=_PATH, metavar="DIR", help="For the rounds' episodes. Default: one under navd-eval.")
@click.option("--restart", is_flag=True, help="Leave an unfinished round, and begin a new one.")
@click.option("--payer", metavar="NAME", help="Whose caps apply. Default: the --robot's name, else `simulation`.")
@click.option("--planner-config", type=_PATH, help="Prices and caps. Default: planner.toml in --state-dir.")
@state_dir_option
@on_a_workspace
def improve(target: Target, as_json: bool, **given: Any) -> None:
    """Have a model propose the next revision, and keep it only if it tests and scores well.

    Run it on the planner host, which has the API key. The same command again goes on where it stopped.
    """
    from appliance.evaluation.composing import compose, read_setting
    from appliance.evaluation.runs.cluster import Cluster
    from appliance.evaluation.runs.runner import RUNS
    from appliance.learning.improving.playing import Workers, judge_model
    from appliance.learning.improving.rounds import Order, Rounds
    from appliance.programs.workspace.curator import Curator
    from appliance.programs.workspace.revision import Revision

    flags = {"suite": "suite", "planner.name": "provider", "planner.model": "model", "planner.base_url": "base_url"}
    settings = dict(map(read_setting, given["others"]))
    if taken := [key for key in settings if key in (*flags, "episodes", "control") or key.startswith("workspace.")]:
        raise InputError(f"`{taken[0]}` cannot be set with --set here.", remedy="See `navd workspace improve --help`.")
    settings |= {key: given[flag] for key, flag in flags.items() if given[flag] is not None}
    training = given["train"] if given["train"] is not None else 0 if target.robot else TRAINING_EPISODES
    if not target.robot and (given["named"] or not training):
        raise InputError("A --workspace folder has no recordings.", remedy="It learns from --train episodes.")
    if target.robot and given["rounds"] > 1:
        raise InputError("On a robot, the operator answers each round.", remedy="Leave out --rounds.")
    setup = compose(settings, Revision("any"))
    model = _checked_model(target, given["provider"], given["model"], given["base_url"])

    order = Order(
        settings=settings,
        training=training,
        held_out=given["held_out"],
        missions=given["named"] or RECENT_MISSIONS,
        of_harness=given["of_harness"],
        improver_model=given["improver_model"],
    )
    is_spread = given["address"] or given["gpus"] or (given["workers"] or 1) > 1
    cluster = Cluster(given["workers"], given["address"], given["gpus"]) if is_spread else None
    payer = given["payer"] or ("simulation" if isinstance(target.custodian, Curator) else target.name)
    folder = given["out"] or RUNS / f"improve-{hashlib.sha256(os.fsencode(target.name)).hexdigest()[:8]}"
    results = []
    with _treasury(given["state_dir"], given["planner_config"], model) as treasury:
        for other in filter(None, (order.improver_model, judge_model(setup))):
            treasury.settings.price_of(other)  # Under a cap, these must have one too.
        note(f"Booked to {printable(payer)}. {treasury.terms(treasury.settings.robots)}")
        if isinstance(target.custodian, Curator):
            target.custodian.start()
        workers = Workers(cluster, treasury, given["state_dir"].absolute(), payer, lambda line: note(printable(line)))
        rounds = Rounds(target.custodian, target.robot, order, workers, folder.absolute())
        for number in range(given["rounds"]):
            results.append(rounds.run(restart=given["restart"] and not number))
            if not as_json:
                click.echo(_report(target, results[-1]))
    if as_json:
        emit(True, {**results[-1], "rounds": results}, "")


def _checked_model(target: Target, provider: str, model: str | None, base_url: str | None) -> str:
    """Before anything is made or held."""
    import asyncio

    from appliance.planner.providers.catalogue import PROVIDERS, connect
    from appliance.programs.workspace.remote import LocalCurator

    entry = PROVIDERS[provider]
    if isinstance(target.custodian, LocalCurator) and entry.base_url and not os.environ.get(entry.key_variable):
        remedy = "Keys stay off the robot: run this on the planner host, with --robot NAME from `navd robot add`."
        raise InputError(f"{entry.key_variable} is not set.", remedy=remedy)
    asyncio.run(connect(provider, model, base_url, None).close())
    return model or entry.model or ""


@contextlib.contextmanager
def _treasury(state_dir: Path, config: Path | None, model: str) -> Iterator["Treasury"]:
    """The ledger is the one that `navd planner serve` keeps, so a day's cap covers both."""
    from appliance.planner.spending.account import Treasury
    from appliance.planner.spending.ledger import FILE_NAME, Ledger
    from appliance.planner.spending.settings import load_settings

    try:
        state_dir.mkdir(0o700, parents=True, exist_ok=True)
        (state_dir / FILE_NAME).touch(0o600)
        if os.geteuid() == 0:  # The service must still be able to write there.
            os.chown(state_dir / FILE_NAME, state_dir.stat().st_uid, state_dir.stat().st_gid, follow_symlinks=False)
    except OSError as error:
        remedy = "If it is the service's, run this with sudo."
        raise NavdError(f"Cannot use the ledger in {state_dir}: {error.strerror}.", remedy=remedy) from None
    with contextlib.closing(Ledger(state_dir)) as ledger:
        yield Treasury(load_settings(config, state_dir), model, ledger)


def _report(target: Target, result: dict[str, Any]) -> str:
    if (entry := result["revision"]) is None:
        return f"Round {result['round']}: the improver changed nothing."
    changes = diff_text(target.custodian.show(entry["id"])["diff"])
    return "\n\n".join([describe(entry), changes, f"Round {result['round']}: {verdict(target, entry)}"])
