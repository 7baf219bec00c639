"""`navd service`: what the units and `navd upgrade` run. Older releases call these, so their names are fixed."""

import json
from pathlib import Path

import click

from appliance.cli.common import note
from appliance.errors import NavdError


@click.group()
def command() -> None:
    """Steps that the service's units and `navd upgrade` run. An operator needs none of them."""


@command.command()
def brake() -> None:
    """Stop the robot, if the daemon has gone and may have left it moving."""
    from appliance.daemon.aftermath import brake_if_left_moving
    from appliance.locations import SERVICE_STATE, Runtime

    if brake_if_left_moving(Runtime.of(SERVICE_STATE)):
        note("The daemon ended while it was in charge of the robot, so a stop was sent.")


@command.command()
@click.option("--config", type=click.Path(path_type=Path), help="None on a planner host.")
@click.option("--staged", is_flag=True, help="Ask nothing of this machine.")
def check(config: Path | None, staged: bool) -> None:
    """Find what would keep this release from starting, without touching the robot."""
    from importlib.metadata import version

    from appliance.config import load_config
    from appliance.field.service.assembly import UNITS

    settings = load_config(config) if config else None
    if not staged:
        try:
            import systemd.daemon  # noqa: F401
        except ImportError:
            raise NavdError("It lacks systemd-python.", remedy="Add the `robot` or the `service` extra.") from None
        if settings:
            from appliance.daemon.launch import find_bridge

            find_bridge(settings)
    click.echo(json.dumps({"navd": version("navd"), "units": str(UNITS)}))


@command.command()
def revert() -> None:
    """Go back from a release whose trial was cut short. Its unit holds the lock."""
    from appliance.field.service import changes
    from appliance.field.service.system import System

    system = System(None)
    system.require_control()
    changes.revert(system, note)
