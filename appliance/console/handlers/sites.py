"""The stored sites: which there are, which one the robot is in, and taking them to and from other robots."""

import asyncio
import base64
import time
from collections.abc import Mapping

from starlette.responses import Response

from appliance.console import bodies
from appliance.console.archive import NotFound
from appliance.console.desk import Desk
from appliance.console.endpoints import Call, content_of
from appliance.errors import NavdError
from appliance.ipc import mailbox
from appliance.sites import drawing
from appliance.sites.exchange import export_site, import_site
from appliance.sites.marks import MAX_SITE_BYTES, tidy
from appliance.sites.presence import NO_FIX, SECURING_S, secured
from appliance.sites.store import Site, Store
from appliance.topics.messages import Document

SETTLING_S, POLL_S = 5.0, 0.05


async def listing(call: Call[object]) -> Document:
    """The stored sites, and whether the robot knows where it is."""
    fix, report, store = call.desk.board.fix, call.desk.board.report, _store(call)
    (names, rows, damaged), chosen = await asyncio.to_thread(_inventory, store), store.chosen()
    call.desk.board.site_names = names
    reason = fix.doubt if fix else NO_FIX
    present = names.get(fix.site) if fix and not reason else None
    pose = fix.to_map(report.pose).document() if fix and present and report and report.pose else None
    whereabouts = {"present": present, "sure": not reason, "reason": reason, "pose": pose}
    return whereabouts | {"chosen": chosen and names.get(chosen), "sites": rows, "damaged": damaged}


async def picture(call: Call[None]) -> Document:
    """The site's ground as a PNG, north up, with a pixel for each cell. What is unknown is transparent."""

    def draw(site: Site) -> Document:
        revision, grid = site.about().map_revision, site.occupancy()
        frame = {"origin": grid.origin, "resolution_m": grid.resolution_m}
        size = dict(zip(("width", "height"), grid.cells.shape, strict=True))
        return {"map_revision": revision, **frame, **size, "png": base64.b64encode(drawing.picture(grid)).decode()}

    return await asyncio.to_thread(draw, _site(call))


async def ros(call: Call[bodies.RosImage]) -> Document:
    """The site's ground as a ROS occupancy map."""
    site = await _saved(call)
    description, image = await asyncio.to_thread(lambda: drawing.ros_map(site.occupancy(), call.body.image))
    return {"yaml": description.decode(), "pgm": base64.b64encode(image).decode()}


async def export(call: Call[None]) -> Response:
    """The whole site as one file, for another robot."""
    return Response(await asyncio.to_thread(export_site, await _saved(call)), media_type="application/octet-stream")


async def import_(call: Call[bodies.NewSite]) -> Document:
    """Add a site. The request's body is a file that an export gave."""
    content, height_m = await content_of(call.request, MAX_SITE_BYTES), call.desk.calibrator.body.height_m
    site = await asyncio.to_thread(import_site, _store(call), content, height_m, call.body.name)
    return await _changed(call, site, "imported")


async def start(call: Call[bodies.NewSite]) -> Document:
    """Start a new site where the robot stands."""
    _require_no_mission(call.desk, "start a site")
    name = None if call.body.name is None else tidy(call.body.name)
    return await _changed(call, await _ask(call, {"site": "start", "name": name}), "started")


async def locate(call: Call[bodies.Locating]) -> Document:
    """Take the operator's word that the robot stands at a place, unless the LiDAR contradicts it."""
    _require_no_mission(call.desk, "locate the robot")
    return await _changed(call, await _ask(call, {"site": "locate", "place": tidy(call.body.place)}), "located")


async def use(call: Call[bodies.SiteChoice]) -> Document:
    """Choose the only site that the robot looks for itself in."""
    _require_no_mission(call.desk, "choose a site")
    site = None if call.body.id is None else _site(call, call.body.id)
    await asyncio.to_thread(_store(call).choose, site)
    await _tell_locator(call)
    return await _changed(call, site, "chosen")


async def rename(call: Call[bodies.SiteName]) -> Document:
    """Give a site another name."""
    await asyncio.to_thread(_store(call).rename, site := _site(call), call.body.name)
    return await _changed(call, site, "renamed")


async def remove(call: Call[None]) -> Document:
    """Delete a site, with its places, routes and keep-out zones."""
    _require_no_mission(call.desk, "remove a site")
    await asyncio.to_thread(_store(call).remove, site := _site(call))
    await _tell_locator(call)
    return await _changed(call, site, "removed")


def _store(call: Call[object]) -> Store:
    return Store(call.desk.config.state_dir)


def _site(call: Call[object], site_id: str | None = None) -> Site:
    wanted = call.path("id") if site_id is None else site_id
    if site := next((site for site in _store(call).sites() if site.id == wanted), None):
        return site
    raise NotFound("There is no site with that id.", remedy="`navd site list` shows the sites.")


def _inventory(store: Store) -> tuple[dict[str, str], list[Document], list[Document]]:
    """The names by id, the sound sites and the damaged ones."""
    named, damaged = store.listing()
    names, rows = {about.id: about.name for about in named}, []
    for about in named:
        try:
            rows.append(about._asdict() | store.site(about.id).counts())
        except NavdError as error:
            damaged[about.id] = f'{error.message} Its name is "{about.name}".'
    return names, rows, [{"id": site_id, "reason": reason} for site_id, reason in damaged.items()]


def _require_no_mission(desk: Desk, action: str) -> None:
    if desk.board.state() == "running":
        raise NavdError(f"Cannot {action} during a mission.", remedy="Wait for it, or run `navd pause`.")


async def _saved(call: Call[object]) -> Site:
    """With what the robot has seen of it up to now."""
    site, fix = _site(call), call.desk.board.fix
    if fix and fix.sure and fix.site == site.id:
        await _letter(call, {"site": "save"})
    return site


async def _letter(call: Call[object], request: Mapping[str, str | None]) -> dict[str, str] | None:
    """The locator's reply. The status shows its new mind by the time that this returns."""
    desk = call.desk
    reply: dict[str, str] | None = await asyncio.to_thread(
        mailbox.ask, desk.config.runtime.mailbox("locator"), request, SECURING_S
    )
    answered_ns = time.monotonic_ns()
    for _ in range(round(SETTLING_S / POLL_S) if reply and "error" not in reply and request["site"] != "save" else 0):
        if (fix := desk.board.fix) is None or fix.stamp_ns > answered_ns:
            break
        await asyncio.sleep(POLL_S)
    return reply


async def _ask(call: Call[object], request: Mapping[str, str | None]) -> Site:
    return secured(_store(call), await _letter(call, request))


async def _tell_locator(call: Call[object]) -> None:
    """One that does not answer will see the change by itself."""
    await _letter(call, {"site": "refresh"})


async def _changed(call: Call[object], site: Site | None, change: str) -> Document:
    call.desk.journal("site", {"id": site and site.id, "change": change})
    return await listing(call) | {"id": site and site.id}
