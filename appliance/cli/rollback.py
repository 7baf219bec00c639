"""`navd rollback`."""

from pathlib import Path

import click

from appliance.cli.common import emit, json_option, note
from appliance.cli.releasing import announce, describe, root_option


@click.command()
@click.argument("release", required=False)
@click.option("--list", "only_list", is_flag=True, help="List the releases, and change nothing.")
@root_option
@json_option
def command(release: str | None, only_list: bool, root: Path | None, as_json: bool) -> None:
    """Go back to the release before this one, or to RELEASE, with its configuration, calibration and engine."""
    from appliance.field.service import changes
    from appliance.field.service.system import System

    system = System(root)
    if not only_list:
        reminder = "It has the calibration that it last ran with: if a sensor has moved since, run `navd calibrate`."
        target = changes.roll_back(system, release, note)
        return announce(system, target, as_json, reminder * ("navd" in target.manifest.services))
    rows = [describe(kept) | {"current": kept == system.shelf.current} for kept in system.shelf.releases()]
    lines = [f"{'*' if row['current'] else ' '} {row['release']:<9} navd {row['navd']}" for row in rows]
    emit(as_json, {"releases": rows}, "\n".join(lines) or "navd is not installed.")
