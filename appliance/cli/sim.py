"""`navd sim`: run the simulator, read its ground truth, and make things go wrong in it."""

import math
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Literal, get_args, get_origin

import click
from pydantic import ValidationError
from pydantic.fields import FieldInfo

from appliance.cli.common import emit, json_option, note
from appliance.cli.scene import Start, body_option, habitat_option, start_option, world_option
from appliance.errors import InputError, NavdError
from firmware_bridge.bodies import BODIES
from firmware_bridge.catalogue import BRIDGES
from firmware_bridge.errors import BridgeError
from firmware_bridge.interfaces import VIEW_NAMES
from firmware_bridge.sim.control import FaultRefused, SimControl
from firmware_bridge.sim.endpoint import DEFAULT_ENDPOINT, checked_endpoint
from firmware_bridge.sim.faults import KINDS
from firmware_bridge.sim.keys import read_keys, write_new_key
from firmware_bridge.sim.protocol import Status
from firmware_bridge.sim.status import read_status

NOT_STARTED = "No simulator was started."
NONE_RUNS = "Start one with `navd sim serve`, or give its --endpoint."
PITCHED_DEG = 35
VIEW = click.Choice(VIEW_NAMES)


def _checked(endpoint: str, is_keyed: bool = False) -> str:
    try:
        return checked_endpoint(endpoint, is_keyed)
    except ValueError as error:
        raise InputError(str(error)) from error


endpoint_option = click.option(
    "--endpoint", default=DEFAULT_ENDPOINT, show_default=True, metavar="URL", help="tcp:// on loopback, or ipc://PATH."
)
level_option = click.option(
    "--level-m", type=float, metavar="METRES", help="In a Habitat scene, the height of the storey. Default: the lowest."
)
seed_option = click.option(
    "--seed", type=click.IntRange(min=0), default=0, show_default=True, help="Draws the drift and the noise."
)


@click.group()
def command() -> None:
    """Run and inspect the simulator."""


@command.command()
@world_option
@start_option
@level_option
@body_option
@habitat_option
@endpoint_option
@click.option("--listen", metavar="URL", help="A second endpoint, for the daemon alone. It carries no ground truth.")
@click.option("--key-file", type=click.Path(path_type=Path), help="With it, --listen may face another machine.")
@seed_option
@click.option(
    "--dds",
    metavar="INTERFACE",
    help='Also be a Unitree robot there, for bridge = "unitree". Never a robot\'s own network.',
)
@click.option("--dds-no-robot-near", is_flag=True, help="Serve even where a real robot could hear: none is connected.")
@click.option("--dds-sonic", is_flag=True, help='Be a G1 under a stand-in for SONIC, for bridge = "sonic".')
@click.option("--dds-no-odometry", is_flag=True, help="Publish no odometry, as a G1 under SONIC may not.")
@click.option("--mirrored", type=VIEW, multiple=True, help="A camera whose picture is mirrored.")
@click.option("--swapped", type=(VIEW, VIEW), metavar="VIEW VIEW", help="Two cameras in each other's sockets.")
@click.option("--pitched", type=VIEW, multiple=True, help=f"A camera that looks {PITCHED_DEG} degrees down.")
@click.option("--mast", is_flag=True, help="A camera mast in the LiDAR's view.")
@click.option("--mount-error", type=click.IntRange(min=0), metavar="SEED", help="A LiDAR off its factory mount.")
def serve(
    *,
    world: str,
    start: Start | None,
    level_m: float | None,
    robot: str,
    endpoint: str,
    listen: str | None,
    key_file: Path | None,
    seed: int,
    dds: str | None,
    dds_no_robot_near: bool,
    dds_sonic: bool,
    dds_no_odometry: bool,
    mirrored: tuple[str, ...],
    swapped: tuple[str, str] | None,
    pitched: tuple[str, ...],
    mast: bool,
    mount_error: int | None,
) -> None:
    """Be a simulated robot for bridge = "sim", until Ctrl-C or SIGTERM."""
    for ending in (signal.SIGINT, signal.SIGTERM):
        signal.signal(ending, _exit_once)
    endpoint = _checked(endpoint)
    if key_file and not listen:
        raise InputError("--key-file goes with --listen.", NOT_STARTED)
    os.environ.setdefault("OMP_NUM_THREADS", "1")  # NumPy's spare threads would only spin beside the daemon.

    from sim_shim import serving
    from sim_shim.errors import SimulatorError, WorldError
    from sim_shim.listening import Cable
    from sim_shim.rig import Rig
    from sim_shim.robot import pose_of
    from sim_shim.unitree.options import Emulation
    from sim_shim.workers import Setting
    from sim_shim.worlds import World, load_world

    @lru_cache(maxsize=1)
    def open_world(name: str, level_m: float | None) -> World:
        with closing(load_world(name, BODIES[robot], level_m)) as opened:  # Only the children draw.
            return opened

    try:
        cable = Cable(_checked(listen, bool(key_file)), read_keys(key_file) if key_file else None) if listen else None
    except BridgeError as error:
        raise InputError(str(error), NOT_STARTED) from error
    if dds_no_odometry and dds is None:
        raise InputError("--dds-no-odometry needs --dds.", NOT_STARTED)
    if dds is not None and BODIES[robot] not in BRIDGES["unitree"].bodies:
        raise InputError(f"--dds emulates Unitree's robots, and a {robot} is none.", NOT_STARTED)
    if dds_sonic and (dds is None or robot != "g1"):
        raise InputError("--dds-sonic needs --dds and --robot g1.", NOT_STARTED)
    emulation = None
    if dds is not None:
        emulation = Emulation(
            interface=dds, sonic=dds_sonic, odometry=not dds_no_odometry, no_robot_near=dds_no_robot_near
        )
        try:
            emulation.check()
        except SimulatorError as error:
            raise InputError(str(error), NOT_STARTED) from error
    doors = f"{endpoint}{f' and {listen}' if listen else ''}{f' and on {dds}' if dds else ''}"
    ready = f"A simulated {robot} is standing in {world}, at {doors}."
    rig = Rig(
        mirrored=tuple(set(mirrored)),
        swapped=swapped,
        pitched_down=dict.fromkeys(pitched, math.radians(PITCHED_DEG)),
        mast=mast,
        mount_seed=mount_error,
    )
    try:
        setting = Setting(open_world(world, level_m), BODIES[robot], rig, seed)
        serving.serve(setting, endpoint, open_world, start and pose_of(start), cable, emulation, lambda: note(ready))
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
@click.argument("world")
@start_option
@level_option
@seed_option
@endpoint_option
@json_option
def load(*, world: str, start: Start | None, level_m: float | None, seed: int, endpoint: str, as_json: bool) -> None:
    """Stand the robot of a running simulator in another world, or at another start. Disarm its daemon first."""
    control = SimControl(_checked(endpoint))
    with _explained():
        control.load(os.path.abspath(world) if os.path.exists(world) else world, start, level_m, seed)  # noqa: PTH100, PTH110
        _show(control.status(), as_json)


@command.command()
@click.argument("file", type=click.Path(path_type=Path))
def key(file: Path) -> None:
    """Make the secret key of a sim link between two machines."""
    try:
        write_new_key(file)
    except BridgeError as error:
        raise InputError(str(error), "Nothing was changed.") from error
    note(f"Give {file} to the simulator as --key-file, and a copy to the daemon as `key_file` under [robot].")


@command.command()
@endpoint_option
@json_option
def status(endpoint: str, as_json: bool) -> None:
    """Show where the simulated robot truly is, and how often it has touched something."""
    with _explained():
        _show(read_status(_checked(endpoint)), as_json)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        problems = (f"{_flag(str(each['loc'][0]))}: {each['msg']}." for each in error.errors())
        raise InputError(" ".join(problems), "Nothing was changed.") from error
    except FaultRefused as error:
        raise NavdError(str(error), "Nothing was changed.") from error
    except BridgeError as error:
        raise NavdError(str(error), remedy=NONE_RUNS) from error


def _show(truth: Status, as_json: bool) -> None:
    x, y, yaw = truth.true_pose
    emit(
        as_json,
        truth.document(),
        f"A simulated {truth.robot} in {truth.world}, at x {x:.2f} m, y {y:.2f} m, yaw {math.degrees(yaw):.1f}°, "
        f"moving at {truth.speed:.2f} m/s. Stance: {truth.stance}. Contacts: {truth.contacts}. "
        f"Faults: {', '.join(truth.faults) or 'none'}.",
    )


@command.group()
def fault() -> None:
    """Make something go wrong in a running simulator."""


def _add_fault_command(kind: str) -> None:
    model = KINDS[kind]

    @fault.command(kind, help=model.__doc__)
    @endpoint_option
    @json_option
    def inject(endpoint: str, as_json: bool, **given: object) -> None:
        with _explained():
            chosen = model.model_validate({key: value for key, value in given.items() if value is not None})
            began_ns = SimControl(_checked(endpoint)).inject(chosen)
        emit(as_json, {"fault": chosen.model_dump(mode="json"), "began_ns": began_ns}, f"Done: {kind}.")

    inject.params[:0] = [_option(key, field) for key, field in model.model_fields.items() if key != "kind"]


def _option(key: str, field: FieldInfo) -> click.Option:
    """Values stay text here, for the fault's own model to judge."""
    option = click.Option([_flag(key)], help=field.description, metavar="NAME" if key == "name" else "NUMBER")
    if key == "at":
        return click.Option(["--at"], help=field.description, nargs=3, metavar="X Y YAW_DEG")
    if get_origin(field.annotation) is Literal:
        option.metavar = "|".join(get_args(field.annotation))
    if field.is_required():
        option.required = True
    elif field.default is not None:
        option.help = f"{field.description or ''} Default: {field.default}.".strip()
    return option


def _flag(key: str) -> str:
    return f"--{key.replace('_', '-')}"


for _kind in KINDS:
    _add_fault_command(_kind)
