"""`navd site`."""

import base64
from pathlib import Path

import click

from appliance.cli.common import emit, json_option, printable
from appliance.cli.operating import columns, connect, pose_text, target_options
from appliance.errors import InputError, NavdError
from appliance.ipc.answers import Sites, StoredSite
from appliance.ipc.client import Client
from appliance.storage import write_atomically

_ROS, _PICTURE = (".yaml", ".yml"), ".png"


@click.group()
def command() -> None:
    """The buildings that the robot knows. Naming the first place starts one."""


@command.command("list")
@target_options
@json_option
def list_(config_path: Path | None, robot: str | None, as_json: bool) -> None:
    """The sites, and whether the robot knows where it is."""
    sites = connect(config_path, robot).sites()
    rows = [
        (site["name"], *(str(count) for count in (site["places"], site["routes"], site["zones"])), _remark(site, sites))
        for site in sites["sites"]
    ]
    lines = [columns(("NAME", "PLACES", "ROUTES", "ZONES", ""), *rows)] if rows else []
    lines += [printable(f"{site['reason']} Its id is {site['id']}.") for site in sites["damaged"]]
    emit(as_json, sites, "\n".join([*lines, _whereabouts(sites)]))


@command.command()
@target_options
@json_option
def status(config_path: Path | None, robot: str | None, as_json: bool) -> None:
    """Where the robot is, or why it is unsure. Exits 1 unless it knows where in a site it is."""
    sites = connect(config_path, robot).sites()
    emit(as_json, sites, _whereabouts(sites))
    if not sites["present"]:
        raise click.exceptions.Exit(1)


@command.command()
@click.argument("name", required=False)
@target_options
@json_option
def new(name: str | None, config_path: Path | None, robot: str | None, as_json: bool) -> None:
    """Start another site here, as in a building that is new to the robot."""
    sites = connect(config_path, robot).start_site(name)
    emit(as_json, sites, printable(f'Started the site "{_changed(sites)["name"]}". Its map grows as the robot walks.'))


@command.command()
@click.argument("place")
@target_options
@json_option
def locate(place: str, config_path: Path | None, robot: str | None, as_json: bool) -> None:
    """Tell the robot that it stands at PLACE, facing as it did when that was named."""
    sites = connect(config_path, robot).locate(place)
    emit(as_json, sites, _whereabouts(sites))


@command.command()
@click.argument("name", required=False)
@click.option("--any", "by_lidar", is_flag=True, help="Leave it to the LiDAR again.")
@target_options
@json_option
def use(name: str | None, by_lidar: bool, config_path: Path | None, robot: str | None, as_json: bool) -> None:
    """Have the robot look for itself in this site alone. It lasts through restarts."""
    if by_lidar == (name is not None):
        raise click.UsageError("Give a site's NAME, or --any.")
    client = connect(config_path, robot)
    sites = client.use_site(None if name is None else _id_of(client.sites(), name))
    emit(as_json, sites, _whereabouts(sites))


@command.command()
@click.argument("name")
@click.argument("new_name")
@target_options
@json_option
def rename(name: str, new_name: str, config_path: Path | None, robot: str | None, as_json: bool) -> None:
    """Give a site another name."""
    client = connect(config_path, robot)
    sites = client.rename_site(_id_of(client.sites(), name), new_name)
    emit(as_json, sites, printable(f'The site is now "{_changed(sites)["name"]}".'))


@command.command()
@click.argument("name")
@click.option("--force", is_flag=True, help="Even if it has places, routes or zones.")
@target_options
@json_option
def remove(name: str, force: bool, config_path: Path | None, robot: str | None, as_json: bool) -> None:
    """Delete a site for good."""
    client = connect(config_path, robot)
    site_id = _id_of(sites := client.sites(), name)
    site = next((its for its in sites["sites"] if its["id"] == site_id), None)
    if not (site or force):
        raise NavdError(f'The site "{name}" cannot be read, and may hold places.', remedy="Add --force to delete it.")
    if site and site["places"] + site["routes"] + site["zones"] and not force:
        remedy = "Add --force to delete them too. `navd site export` keeps a copy."
        raise NavdError(f'The site "{name}" has places, routes or zones.', remedy=remedy)
    emit(as_json, client.remove_site(site_id), printable(f'Removed the site "{name}".'))


@command.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--site", "name", metavar="NAME", help="Default: the present site, or the only one.")
@click.option("--replace", is_flag=True, help="Overwrite files that exist.")
@target_options
@json_option
def export(
    file: Path, name: str | None, replace: bool, config_path: Path | None, robot: str | None, as_json: bool
) -> None:
    """Write a site to FILE: NAME.yaml gives a ROS occupancy map, NAME.png a picture, and any other name all of it."""
    client = connect(config_path, robot)
    files = _exported(client, _id_of(client.sites(), name), file)
    if not replace and (taken := next((path for path in files if path.exists()), None)):
        raise InputError(f"{taken} exists.", remedy="Give another name, or add --replace.")
    try:
        for path, content in files.items():
            write_atomically(path, content, durable=True)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
    emit(as_json, {"files": list(map(str, files))}, "\n".join(map(str, files)))


@command.command("import")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--name", help="Default: the name that it had.")
@target_options
@json_option
def import_(file: Path, name: str | None, config_path: Path | None, robot: str | None, as_json: bool) -> None:
    """Add a site that `navd site export` wrote, on this robot or another."""
    from appliance.sites.marks import MAX_SITE_BYTES

    try:
        if not file.is_file() or file.stat().st_size > MAX_SITE_BYTES:
            raise InputError(f"{file} is not a file of at most {MAX_SITE_BYTES:,} bytes, so it is no site.")
        content = file.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}.") from None
    site = _changed(sites := connect(config_path, robot).import_site(content, name))
    counts = f"places: {site['places']}, routes: {site['routes']}, zones: {site['zones']}"
    emit(as_json, sites, printable(f'Imported the site "{site["name"]}" ({counts}).'))


def _exported(client: Client, site_id: str, file: Path) -> dict[Path, bytes]:
    if file.suffix.lower() in (*_ROS, ".pgm"):
        description = file if file.suffix.lower() in _ROS else file.with_suffix(".yaml")
        image = file.with_suffix(".pgm")
        ros = client.site_for_ros(site_id, image.name)
        return {image: base64.b64decode(ros["pgm"]), description: ros["yaml"].encode()}
    if file.suffix.lower() == _PICTURE:
        return {file: base64.b64decode(client.site_map(site_id)["png"])}
    return {file: client.export_site(site_id)}


def _id_of(sites: Sites, name: str | None) -> str:
    """By its name, or else by its id, which is all that a damaged one has."""
    from appliance.sites.marks import key_of, visible

    names = [site["name"] for site in sites["sites"]]
    known = f"The sites are {', '.join(map(repr, names))}." if names else "`navd place add NAME` starts the first."
    if name is None and not (name := sites["present"] or sites["chosen"] or (names[0] if len(names) == 1 else None)):
        raise InputError("Name a site with --site." if names else "No site is stored.", remedy=known)
    ids = {site["id"]: site["id"] for site in sites["damaged"]}
    ids |= {key_of(site["name"]): site["id"] for site in sites["sites"]}
    if site_id := ids.get(key_of(name)) or ids.get(key_of(visible(name))):
        return site_id
    raise InputError(f"There is no site {name!r}.", remedy=known)


def _changed(sites: Sites) -> StoredSite:
    return next(site for site in sites["sites"] if site["id"] == sites.get("id"))


def _remark(site: StoredSite, sites: Sites) -> str:
    return ", ".join(role for role in ("present", "chosen") if sites.get(role) == site["name"])


def _whereabouts(sites: Sites) -> str:
    from appliance.sites import doubts

    if sites["present"]:
        return printable(f'The robot is in "{sites["present"]}", at {pose_text(sites["pose"])}.')
    if not (sites["sites"] or sites["damaged"]):
        return "No site is stored. `navd place add NAME` starts one."
    is_passing = sites["reason"] in ("", doubts.LOOKING)
    return doubts.LOOKING if is_passing else f"{sites['reason']} {doubts.REMEDY}"
