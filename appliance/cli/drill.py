"""`navd drill`."""

import getpass
import signal
import sys
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

from appliance import locations
from appliance.cli.common import config_option, emit, json_option, note, printable
from appliance.errors import InputError
from firmware_bridge.bodies import BODIES


@click.command()
@click.argument("names", nargs=-1, metavar="[NAME...]")
@click.option("--sim", is_flag=True, help="Start a simulator and a daemon of their own. No person is needed.")
@click.option("--trials", type=click.IntRange(1, 9999), default=3, show_default=True, help="Of each drill.")
@click.option("--out", type=click.Path(path_type=Path), help="The evidence folder. A series that is there goes on.")
@click.option("--operator", help="Whose name the evidence bears. Default: your login.")
@click.option("--dds", is_flag=True, help="With --sim: through Unitree's SDK and the emulator, in a private network.")
@click.option("--robot", type=click.Choice(list(BODIES)), help="With --sim: the body. Default: go2.")
@click.option(
    "--engine",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    help="With --sim: a VLA, so that there is a policy process to kill and freeze.",
)
@click.option("--list", "listing", is_flag=True, help="Show the drills, and run none.")
@config_option
@json_option
def command(
    names: tuple[str, ...],
    sim: bool,
    trials: int,
    out: Path | None,
    operator: str | None,
    dds: bool,
    robot: str | None,
    engine: Path | None,
    listing: bool,
    config_path: Path | None,
    as_json: bool,
) -> None:
    """Prove that the robot stops: set it walking, cause a fault, time the stop, and walk through recovery.

    With no NAME, every drill runs. A first word, such as `kill`, names a family. Without --sim the drills move the
    robot of the running daemon, and a person takes part.
    """
    from appliance.field.drills.catalogue import select

    drills = select(names)
    if listing:
        rows = [{"name": drill.name, "what": drill.what} for drill in drills]
        return emit(as_json, {"drills": rows}, "\n".join(f"{drill.name:<19}{drill.what}" for drill in drills))
    if not sim and (dds or robot or engine):
        raise InputError("--dds, --robot and --engine go with --sim.", "Nothing has moved.")
    wanted = {drill.name: trials for drill in drills}
    operator = printable(operator or getpass.getuser())
    for number in (signal.SIGTERM, signal.SIGHUP):  # Each stops the robot and thaws what is frozen, as Ctrl-C does.
        signal.signal(number, signal.default_int_handler)
    if sim:
        document = _simulated(wanted, out or _dated(Path("navd-drills")), operator, robot or "go2", dds, engine)
    else:
        document = _attended(wanted, out, operator, locations.config_file(config_path))
    emit(as_json, document, _table(document))
    sys.exit(not document["passed"])


def _simulated(
    wanted: Mapping[str, int], out: Path, operator: str, robot: str, dds: bool, engine: Path | None
) -> dict[str, Any]:
    from appliance.evaluation.drills.stage import SimulatedStage
    from appliance.field.drills.catalogue import DRILLS
    from appliance.field.drills.series import open_series
    from appliance.field.drills.sitting import describe, run_trials

    with open_series(out) as series:
        note(f"Starting a simulated {robot} and a daemon. The evidence goes to {series.folder}.")
        hosted = "link-cut" in wanted and all(DRILLS[name].needs.process != "planner" for name in wanted)
        with SimulatedStage(series.folder / "logs", robot, dds, engine, hosted) as stage:
            series.sit(describe(stage, operator), same_config=False)  # Each simulator has paths of its own.
            run_trials(series, stage, wanted, note)
        return series.document()


def _attended(wanted: Mapping[str, int], out: Path | None, operator: str, config_file: Path) -> dict[str, Any]:
    from appliance.field.doctor.drills import Result, note_results
    from appliance.field.drills.attended import AttendedStage
    from appliance.field.drills.series import open_series
    from appliance.field.drills.sitting import describe, run_trials

    stage = AttendedStage(config_file, note, _ask)
    sitting = describe(stage, operator)
    with open_series(out or _dated(stage.config.state_dir / "drills")) as series:
        series.sit(sitting, same_config=True)
        note(f"The robot is {sitting.nature}. The evidence goes to {series.folder}.")
        try:
            run_trials(series, stage, wanted, note)
        finally:
            facts = sitting.model_dump(include=set(Result.model_fields))
            run_now = [tally for tally in series.tallies() if tally.trials[-1].sitting == len(series.sittings)]
            note_results(stage.config.state_dir, {one.name: Result(passed=one.passed, **facts) for one in run_now})
        return series.document()


def _dated(parent: Path) -> Path:
    return parent / time.strftime("%Y%m%d-%H%M%S")


def _ask(question: str) -> bool:
    """Only a typed yes is a yes, and only a typed no is a no: with nobody there, the series ends."""
    while True:
        note(f"{question} [y/n]")
        if not (line := sys.stdin.readline()):
            raise KeyboardInterrupt
        if (answer := line.strip().lower()) in ("y", "yes", "n", "no"):
            return answer.startswith("y")


def _table(document: Mapping[str, Any]) -> str:
    def figure(value: float | None, digits: int = 1) -> str:
        return f"{'-' if value is None else f'{value:.{digits}f}':>9}"

    heads = ("trials", "missed", "p50 ms", "p95 ms", "max ms", "target", "rest m")
    lines = [f"{'':<18}{''.join(f'{head:>9}' for head in heads)}"]
    for drill in document["drills"]:
        counts = f"{drill['trials']:>9}{drill['missed']:>9}"
        figures = "".join(map(figure, drill["to_zero_ms"].values())) + figure(drill["target_ms"], 0)
        verdict = "passed" if drill["passed"] else f"FAILED. {' '.join(drill['problems'])}"
        lines.append(f"{drill['name']:<18}{counts}{figures}{figure(drill['to_rest_m'], 2)}  {verdict}")
    lines += [f"{one['name']:<18} not run. {one['reason']}" for one in document["skipped"]]
    if not document["sittings"][-1]["realtime"]:
        lines.append("The daemon ran at normal priority. The targets assume SCHED_FIFO, which needs CAP_SYS_NICE.")
    if not document["complete"]:
        lines.append(f"The series is not finished. To go on, run it with --out {Path(document['page']).parent}.")
    lines.append(f"The robot was {document['nature']}. Evidence: {document['page']}")
    return "\n".join(map(printable, lines))
