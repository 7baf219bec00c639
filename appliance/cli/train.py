"""`navd train`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import click

from appliance.cli.common import emit, json_option, note
from appliance.cli.engine import FOLDER, device_option, operator_errors
from engines.errors import EngineError
from engines.options import Device, Head

if TYPE_CHECKING:
    from engines.training.run import Point

CORES_FOR_A_GPU = 2  # One launches its work, and one receives the batches.


@click.group("train", invoke_without_command=True)
@click.option("--out", type=FOLDER, default="navd-train", show_default=True, help="The run's folder.")
@click.option("--from", "parent", type=FOLDER, metavar="BUNDLE", help="Fine-tune this. Default: a new pocket model.")
@click.option("--head", type=click.Choice(get_args(Head)), help="Default: the bundle's own, or action.")
@click.option("--walks", type=FOLDER, metavar="DIR", help="Train on these walks, not in simulated flats.")
@click.option("--steps", type=click.IntRange(1, 10**9), help="Default: 12,000.")
@click.option("--minutes", type=click.FloatRange(0, 10**6, min_open=True), help="Fit the schedule into this time.")
@click.option("--rows", type=click.IntRange(1, 1024), help="Rows of packed prompts in a step. Default: 64.")
@click.option("--learning-rate", type=click.FloatRange(0, 1, min_open=True), help="Default: by the model's width.")
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), help="Default: 0.")
@click.option("--resume", is_flag=True, help="Go on with the run in --out, by its own recipe.")
@device_option
@click.option("--workers", type=click.IntRange(1, 256), help="Processes that make examples. Default: by the cores.")
@json_option
@click.pass_context
def command(
    context: click.Context,
    /,
    out: Path,
    parent: Path | None,
    head: Head | None,
    walks: Path | None,
    resume: bool,
    device: Device | None,
    workers: int | None,
    as_json: bool,
    **recipe: Any,
) -> None:
    """Train a pocket VLA in the built-in simulator, or fine-tune a bundle. The result is OUT/bundle."""
    if context.invoked_subcommand:
        return
    if resume and any(value is not None for value in (parent, head, walks, *recipe.values())):
        raise click.UsageError("--resume keeps the run's own recipe. It takes only --out, --device and --workers.")
    with operator_errors():
        import torch

        from appliance.learning import curves, training
        from engines.training.run import BUNDLE, Run

        device, cores = training.choose_device(device), len(os.sched_getaffinity(0))
        workers = workers or max(cores - CORES_FOR_A_GPU if device == "cuda" else cores // 8, 1)
        torch.set_num_threads(1 if device == "cuda" else cores)
        run = Run.resume(out) if resume else training.begin(out, parent, head, walks, **recipe)
        size = run.objective.model.parameter_count
        note(f"Training {size / 1e6:.1f} million parameters on {device}. --resume goes on from the last line below.")

        def show(point: "Point") -> None:
            curves.write(out, run.curves)
            note(curves.line(point))

        if not run.is_done:
            try:
                run.train(training.source_of(run.recipe), device, workers, show)
            except torch.OutOfMemoryError:
                raise EngineError("The GPU is out of memory.", "Start again with fewer --rows.") from None
    last, bundle = run.curves[-1], (out / BUNDLE).resolve()
    marked = run.objective.model.architecture.model.navd.simulator_only
    document = {"bundle": str(bundle), "curves": str((out / curves.PICTURE).resolve()), "simulator_only": marked}
    text = f"{bundle} is trained{', for the simulator only' * marked}. `navd engine build` makes an engine of it."
    emit(as_json, document | {"parameters": size, **last._asdict()}, text)


@command.command()
@click.argument("recordings", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--out", required=True, type=FOLDER, metavar="DIR", help="The folder of walks to add to.")
@click.option("--instruction", metavar="TEXT", help="What the whole walk did. Default: the mission's own.")
@json_option
def convert(recordings: tuple[Path, ...], out: Path, instruction: str | None, as_json: bool) -> None:
    """Turn recorded missions or teleoperated walks into walks to train on."""
    from appliance.learning.converting import convert_recordings

    with operator_errors():
        walks = convert_recordings(recordings, out, instruction)
    documents = [{"file": str(file), "steps": len(walk.poses), "instruction": walk.instruction} for file, walk in walks]
    emit(
        as_json,
        {"walks": documents},
        "\n".join("{file}: {steps} steps of {instruction!r}".format(**d) for d in documents),
    )
