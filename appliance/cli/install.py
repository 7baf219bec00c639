"""`navd install`."""

import os
from pathlib import Path

import click

from appliance.cli.common import json_option, note
from appliance.cli.releasing import announce, engine_option, root_option, wheelhouse_argument


@click.command()
@wheelhouse_argument
@click.option(
    "--config",
    type=click.Path(path_type=Path),
    help="The configuration to copy. Default: NAVD_CONFIG, else /etc/navd/navd.toml.",
)
@engine_option
@click.option("--planner", is_flag=True, help="Install the planner host's service, not the robot's.")
@root_option
@json_option
def command(
    wheelhouse: Path | None, config: Path | None, engine: Path | None, planner: bool, root: Path | None, as_json: bool
) -> None:
    """Install navd.service, and start it disarmed.

    WHEELHOUSE is a folder that scripts/wheelhouse made; no network is needed. Without one, the service runs this very
    installation in place.
    """
    from appliance.field.service import changes
    from appliance.field.service.assembly import Parts
    from appliance.field.service.system import PLANNER_SETTINGS, System

    if config is None and not planner and os.environ.get("NAVD_CONFIG"):
        config = Path(os.environ["NAVD_CONFIG"])
    system = System(root)
    parts = Parts(wheelhouse, config and config.resolve(), engine, "navd-planner" if planner else "navd")
    next_step = (
        f"Choose the model in {PLANNER_SETTINGS}, and pair robots with `sudo navd pair planner`."
        if planner
        else "Let yourself operate it with `sudo adduser $USER navd`, log in again, and run `navd doctor`."
    )
    announce(system, changes.install(system, parts, note), as_json, next_step)
