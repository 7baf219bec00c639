"""`navd sim`: run the built-in simulator, and read its ground truth."""

import math
import os
import signal
import sys

import click

from appliance.cli.common import emit, json_option, note
from appliance.errors import InputError, NavdError
from firmware_bridge.bodies import BODIES
from firmware_bridge.errors import BridgeError
from firmware_bridge.geometry import Pose, wrap
from firmware_bridge.sim.endpoint import DEFAULT_ENDPOINT, checked_endpoint

NOT_STARTED = "No simulator was started."


def _checked(endpoint: str) -> str:
    try:
        return checked_endpoint(endpoint)
    except ValueError as error:
        raise InputError(str(error)) from error


endpoint_option = click.option(
    "--endpoint", default=DEFAULT_ENDPOINT, show_default=True, metavar="URL", help="tcp:// on loopback, or ipc://PATH."
)


@click.group()
def command() -> None:
    """Run and inspect the built-in simulator."""


@command.command()
@click.option(
    "--world", default="flat", show_default=True, metavar="NAME|FILE", help="flat, flat-<seed>, or a ROS map's YAML."
)
@click.option(
    "--start", type=(float, float, float), metavar="X Y YAW_DEG", help="Default: a place with room around it."
)
@click.option("--robot", type=click.Choice(list(BODIES)), default="go2", show_default=True)
@endpoint_option
@click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True, help="Draws the drift and the noise.")
def serve(world: str, start: tuple[float, float, float] | None, robot: str, endpoint: str, seed: int) -> None:
    """Be a simulated robot for bridge = "sim", until Ctrl-C or SIGTERM."""
    for ending in (signal.SIGINT, signal.SIGTERM):
        signal.signal(ending, _exit_once)
    endpoint = _checked(endpoint)
    if start and not all(map(math.isfinite, start)):
        raise InputError("--start takes three finite numbers.", NOT_STARTED)
    os.environ.setdefault("OMP_NUM_THREADS", "1")  # NumPy's spare threads would only spin beside the daemon.

    from sim_shim import server
    from sim_shim.errors import SimulatorError, WorldError
    from sim_shim.worlds import load_world

    pose = Pose(start[0], start[1], wrap(math.radians(start[2]))) if start else None
    ready = f"A simulated {robot} is standing in {world}, at {endpoint}."
    try:
        server.serve(load_world(world), BODIES[robot], endpoint, pose, seed, on_ready=lambda: note(ready))
    except WorldError as error:
        raise InputError(str(error), NOT_STARTED) from error
    except SimulatorError as error:
        raise NavdError(str(error)) from error


def _exit_once(*_: object) -> None:
    """A second signal must not interrupt the tidying up."""
    for ending in (signal.SIGINT, signal.SIGTERM):
        signal.signal(ending, signal.SIG_IGN)
    sys.exit(0)


@command.command()
@endpoint_option
@json_option
def status(endpoint: str, as_json: bool) -> None:
    """Show where the simulated robot truly is, and how often it has touched something."""
    from firmware_bridge.sim.status import read_status

    try:
        truth = read_status(_checked(endpoint))
    except BridgeError as error:
        raise NavdError(str(error), remedy="Start one with `navd sim serve`, or give its --endpoint.") from error
    x, y, yaw = truth.true_pose
    emit(
        as_json,
        truth.document(),
        f"A simulated {truth.robot} in {truth.world}, at x {x:.2f} m, y {y:.2f} m, yaw {math.degrees(yaw):.1f}°, "
        f"moving at {truth.speed:.2f} m/s. Contacts: {truth.contacts}.",
    )
