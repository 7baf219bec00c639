"""`navd bench`."""

import importlib
import tempfile
from pathlib import Path

import click

from appliance.cli.common import emit, json_option, note
from appliance.evaluation.bench.result import Benchmark, Options
from engines.sizes import SIZES, SizeName

GROUPS = {
    "startup": "`--help` and `status`, a start of the daemon, and its CPU and memory at rest, without an engine",
    "halt": "from a stop to zero at the bridge, and the control loop's lateness, with inference running",
    "wire": "from a stop, and from a cloud with an obstacle, to zero on the DDS wire of each emulated robot",
    "console": "from a closed tab or a cut network to zero when driving by hand; the halt beside ten open consoles",
    "doors": "features through the CLI, HTTP, the live feeds, the link and MCP, with usual and tenfold stored state",
    "upkeep": "`calibrate`, `vouch`, and a staged `install`, `upgrade` and `rollback`",
    "sonic": "from a stop, and from the loss of the body process, to a halt on SONIC's wire",
    "walking": "contacts, false stops and mean speed on long walks in virtual time; --trials counts metres",
    "sites": "drift on 200 m walks, the CPU that matching takes, and finding a stored site; in virtual time",
    "long_mission": "the tools, ticks, saves and memory of a mission after 200 m and 2 km, and `go` across a campus",
    "campus": "finding oneself, tracking, saving and exchanging on a stored site of 200 m and one of 2 km",
    "vla": "a step of the VLA and its stages, in both modes, beside the authors' method",
    "history": "a step of the VLA and its memory after 500 and 5,000 steps, also served; --trials counts steps",
    "route": "the time for a route when walking on during inference, beside stopping for it",
    "worlds": "the simulator in the map of a floor and of a campus; decoding a usual and a tenfold cloud",
    "virtual": "virtual time over CPU time, in episodes without cameras",
    "score": "`navd score` on 2,349 generated episodes and on ten times as many: time and memory",
    "fleet": "what one planner host adds to each call of 100 robots, with and without a stalled one",
    "conversation": "a planner's call after 50 and 500 calls; a workspace, a program and a gesture of two sizes",
    "programs": "the start of a program, the halt beside one that hogs the machine, and the check of a gesture",
    "vla_scale": "export and one step at the 4B's size; 27 GB of disk, so only when named",
    "logs": "`navd log` on 12 minutes and on two hours (--trials minutes); 5 GB of disk, so only when named",
    "drills": "1,000 trials over all drills, half of them under load; over an hour, so only when named",
    "soak": "an hour of missions: memory, descriptors, shared memory and orphans; only when named",
}
ONLY_WHEN_NAMED = ("vla_scale", "logs", "drills", "soak")

_FOLDER = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)


@click.command(epilog="\b\nGroups:\n" + "\n".join(f"  {name:<8} {what}" for name, what in GROUPS.items()))
@click.argument("groups", nargs=-1, type=click.Choice(list(GROUPS)), metavar="[GROUP...]")
@click.option("--trials", type=click.IntRange(1, 100_000), help="How many samples to take. Each group has a default.")
@click.option("--bundle", type=_FOLDER, help="A published bundle to measure, in place of random weights.")
@click.option("--engine", type=_FOLDER, help="A built engine to run, in place of random weights.")
@click.option(
    "--out",
    type=click.Path(file_okay=False, resolve_path=True, path_type=Path),
    help="Where drills and soak keep their evidence. An interrupted series of drills goes on.",
)
@click.option(
    "--map",
    "maps",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False, resolve_path=True, path_type=Path),
    help="The YAML file of a ROS occupancy map for `walking` and `sites`, beside the generated flats.",
)
@click.option("--seed", type=click.IntRange(0, 10**9), default=0, help="Which flat the VLA's walk leads through.")
@click.option(
    "--camera", type=click.IntRange(128, 2048), nargs=2, default=(400, 400), metavar="W H", help="Its frames."
)
@click.option(
    "--size", type=click.Choice(list(SIZES)), default="quarter", help="Of the random weights that `vla` runs."
)
@click.option("--torch", "on_torch", is_flag=True, help="Run `vla` on the torch back end, and build no engine.")
@json_option
def command(
    groups: tuple[str, ...],
    trials: int | None,
    bundle: Path | None,
    engine: Path | None,
    out: Path | None,
    maps: tuple[Path, ...],
    seed: int,
    camera: tuple[int, int],
    size: SizeName,
    on_torch: bool,
    as_json: bool,
) -> None:
    """Measure navd on this machine, on simulators of its own. With no GROUP, all but the long ones run."""
    if on_torch and engine:
        raise click.UsageError("--torch runs a bundle, not an engine. Give --bundle or --size.")
    benchmarks: list[Benchmark] = []
    for group in dict.fromkeys(groups or (name for name in GROUPS if name not in ONLY_WHEN_NAMED)):
        with tempfile.TemporaryDirectory(prefix="navd-bench-") as folder:
            options = Options(Path(folder), note, trials, bundle, engine, out, maps, seed, camera, size, on_torch)
            benchmarks += importlib.import_module(f"appliance.evaluation.bench.{group}").run(options)
    emit(as_json, {"benchmarks": [benchmark.document() for benchmark in benchmarks]}, _table(benchmarks))


def _table(benchmarks: list[Benchmark]) -> str:
    width = max(len(benchmark.name) for benchmark in benchmarks)
    lines = [f"{'':<{width}} {'ours':>9} {'baseline':>9} {'ratio':>9}  unit"]
    for one in benchmarks:
        figures = " ".join(
            f"{'-' if value is None else f'{value:.4g}':>9}" for value in (one.ours, one.baseline, one.ratio)
        )
        lines.append(f"{one.name:<{width}} {figures}  {one.unit:<6} {one.method}".rstrip())
    return "\n".join(lines)
