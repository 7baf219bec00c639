"""What `navd install`, `upgrade` and `rollback` share."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from appliance.cli.common import emit

if TYPE_CHECKING:
    from appliance.field.service.releases import Release
    from appliance.field.service.system import System

_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)

wheelhouse_argument = click.argument("wheelhouse", required=False, type=_FOLDER)
engine_option = click.option("--engine", type=_FOLDER, help="An engine to copy into the release, and to drive with.")
root_option = click.option(
    "--root",
    type=click.Path(file_okay=False, path_type=Path),
    help="Stage the files under this folder, and start nothing.",
)


def describe(release: "Release") -> dict[str, object]:
    return {"release": release.name, "folder": str(release.folder)} | release.manifest.model_dump(exclude={"version"})


def announce(system: "System", release: "Release", as_json: bool, next_step: str) -> None:
    state = f"is staged under {system.root}. Nothing was started." if system.is_staged else f"is running. {next_step}"
    text = f"Release {release.name} (navd {release.manifest.navd}) {state}".strip()
    emit(as_json, describe(release) | {"staged": system.is_staged}, text)
