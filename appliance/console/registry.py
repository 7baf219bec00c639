"""The site's places, routes and zones, for the operator. It also keeps the gate told of the zones."""

import asyncio
from collections.abc import Sequence
from functools import lru_cache

from appliance.config import Config
from appliance.console.archive import NotFound
from appliance.console.status import Board
from appliance.console.teacher import Teacher
from appliance.control.orders import Report
from appliance.errors import NavdError
from appliance.ipc import mailbox
from appliance.ipc.bus import Bus
from appliance.mission import pictures
from appliance.mission.ports import VIEWS_LIFETIME_NS, Journal
from appliance.safety.keep_out import KeepOut
from appliance.sites import doubts, marking, naming
from appliance.sites.marks import Mark, Place, Route, Zone, key_of
from appliance.sites.presence import NO_SITE, SECURE, SECURING_S, Presence, doubt_of, remedy_for, secured
from appliance.sites.store import About, Marks, Site, Store
from appliance.sites.tracking.feed import ChartReader
from appliance.sites.tracking.fix import Anchor, Chart
from appliance.sites.warden import Warden
from appliance.topics import channels
from appliance.topics.messages import Document
from firmware_bridge.geometry import Point, Pose, length_m

PERIOD_S = 0.1
READ_EVERY = 10  # Periods. `navd site` changes the store without the daemon.
PATIENCE_S = 10.0  # For a locator that is starting, or searching.
PICTURE_PX = 640


class Registry:
    def __init__(self, config: Config, bus: Bus, board: Board, journal: Journal) -> None:
        self._store = Store(config.state_dir)
        self._runtime = config.runtime
        self._board = board
        self._journal = journal
        self._charts = ChartReader(bus)
        self._views = bus.reader(channels.VIEWS)
        self._keep_outs = bus.writer(channels.KEEP_OUT)
        self._warden = Warden(self._store)
        self._reading = asyncio.Lock()
        self._told: KeepOut | None = None
        self._teacher = Teacher(bus)
        self._step()  # Before anybody can arm the robot.

    async def keep_up(self) -> None:
        """Runs for as long as the console does."""
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._keep_reading())
            while True:
                self._step()
                await asyncio.sleep(PERIOD_S)

    def presence(self) -> Presence:
        return Presence.of(self._store, self._chart)

    @property
    def teaching(self) -> Document | None:
        lesson = self._teacher.lesson
        return {"name": lesson.name, "length_m": round(lesson.length_m, 2)} if lesson else None

    async def listing(self, kind: type[Mark]) -> Document:
        """While the robot is unsure, of the site that it expects to be in, as that was saved."""
        chart = self._chart
        sites, doubt = Presence.of(self._store, chart)
        marks = await asyncio.to_thread(_marks, sites[0]) if len(sites) == 1 else None
        pose = chart.fix.to_map(odometry).document() if chart and not doubt and (odometry := self._pose) else None
        listing: Document = {"site": marks and marks.about.name, "sure": not doubt, "reason": doubt, "pose": pose}
        rows = await asyncio.to_thread(_rows, kind, sites[0], marks, None if doubt else chart) if marks else []
        if kind is Route:
            listing["recording"] = self.teaching
        return listing | {f"{kind.kind}s": rows}

    async def picture(self, name: str) -> bytes:
        site, place = await self._find(Place, name)
        if jpeg := await asyncio.to_thread(site.picture, place.name):
            return jpeg
        raise NotFound(f'The place "{place.name}" has no picture.')

    async def add_place(self, name: str, at: Point | None, replace: bool) -> None:
        name = marking.checked_name(name)
        chart, pose, _ = await self._located()
        if at:
            place, jpeg = marking.place_at(chart, name, at), None
        else:
            place, jpeg = Place(name=name, anchor=chart.anchor(pose)), await self._front_view()
        site = await self._secure()
        if at:
            marking.require_floor(await asyncio.to_thread(site.occupancy), at)
        await self._put(site, place, jpeg, replace)

    async def accept(self, name: str) -> None:
        site, place = await self._find(Place, name)
        jpeg = await asyncio.to_thread(site.picture, place.name)
        await self._put(site, place.model_copy(update={"proposed": False}), jpeg, True, "accepted")

    async def add_zone(self, name: str, corners: Sequence[Point], replace: bool) -> None:
        zone = marking.zone_within((await self._located())[0], name, corners)
        await self._put(await self._secure(), zone, None, replace)

    async def remove(self, kind: type[naming.M], name: str) -> None:
        site, mark = await self._find(kind, name)
        await asyncio.to_thread(site.remove, kind, mark.name)
        await self._changed(mark, "removed")

    async def begin_lesson(self, name: str, replace: bool) -> None:
        name = marking.checked_name(name)
        await self._located()
        for site in self.presence().sites:
            if (await asyncio.to_thread(_marks, site)).route(name) and not replace:
                raise NavdError(f'There is a route "{name}" already.', remedy="Give another name, or replace it.")
        chart, _, report = await self._located()
        self._teacher.begin(name, replace, chart, report)

    async def finish_lesson(self) -> None:
        """If it cannot be stored, the recording goes on."""
        lesson = self._teacher.require_lesson()
        chart, _, report = await self._located()
        self._teacher.follow(chart, report)
        route = await asyncio.to_thread(lesson.route, chart)
        await self._put(await self._secure(), route, None, lesson.replaces)
        self._teacher.end(lesson)

    def discard_lesson(self) -> None:
        self._teacher.end(self._teacher.require_lesson())

    @property
    def _chart(self) -> Chart | None:
        chart, report = self._charts.latest(), self._board.report
        return chart if chart and report and chart.fix.holds(report) else None

    @property
    def _pose(self) -> Pose | None:
        return report.pose if (report := self._board.report) else None

    def _step(self) -> None:
        chart, report = self._chart, self._board.report
        if chart and report:
            self._teacher.follow(chart, report)
        if (keep_out := self._warden.keep_out(chart)) != self._told:
            self._keep_outs.send(keep_out)
            self._told = keep_out

    async def _keep_reading(self) -> None:
        while True:
            await asyncio.sleep(READ_EVERY * PERIOD_S)
            await self._read()

    async def _read(self) -> None:
        async with self._reading:
            await asyncio.to_thread(self._warden.read)
            sites, _ = await asyncio.to_thread(self._store.listing)
            self._board.site_names = {about.id: about.name for about in sites}

    async def _located(self) -> tuple[Chart, Pose, Report]:
        """Sure of itself, in a stored site or on the map that will become the first."""
        for _ in range(round(PATIENCE_S / PERIOD_S)):
            chart, report = self._chart, self._board.report
            if chart and report and report.pose and chart.fix.sure:
                return chart, report.pose, report
            if chart and chart.fix.doubt != doubts.LOOKING:
                break
            await asyncio.sleep(PERIOD_S)
        raise NavdError(doubt_of(chart), "Nothing was stored.", remedy_for(doubt_of(chart)))

    async def _secure(self) -> Site:
        reply = await asyncio.to_thread(mailbox.ask, self._runtime.mailbox("locator"), SECURE, SECURING_S)
        site = secured(self._store, reply)
        for _ in range(round(PATIENCE_S / PERIOD_S)):  # Only the next fix names a site that has just been started.
            if (chart := self._chart) is None or doubt_of(chart) != NO_SITE:
                break
            await asyncio.sleep(PERIOD_S)
        return site

    async def _front_view(self) -> bytes | None:
        views, report = self._views.latest(), self._board.report
        if not (views and report and views.has(0) and report.stamp.ns - views.stamp_ns < VIEWS_LIFETIME_NS):
            return None
        return await asyncio.to_thread(lambda: pictures.encoded(pictures.scaled(views.images[0], PICTURE_PX)).jpeg)

    async def _find(self, kind: type[naming.M], name: str) -> tuple[Site, naming.M]:
        sites, doubt = self.presence()
        if len(sites) > 1:
            raise NavdError(doubt, remedy="Say which site is meant, with `navd site use NAME`.")
        marks = await asyncio.to_thread(_marks, sites[0]) if sites else None
        mark = naming.find(kind, getattr(marks, f"{kind.kind}s", ()), name)
        return sites[0], mark

    async def _put(self, site: Site, mark: Mark, jpeg: bytes | None, replace: bool, change: str = "added") -> None:
        await asyncio.to_thread(site.put, mark, jpeg, replace=replace)
        await self._changed(mark, change)

    async def _changed(self, mark: Mark, change: str) -> None:
        """The gate has been told by the time that the operator is answered."""
        await self._read()
        self._step()
        self._journal(mark.kind, {"name": mark.name, "change": change})


def _marks(site: Site) -> Marks:
    return _marks_as_of(site, site.about())


@lru_cache(1)
def _marks_as_of(site: Site, _: About) -> Marks:
    """Reading any mark means reading every route's waypoints, so that is done once for each revision."""
    return site.marks()


def _rows(kind: type[Mark], site: Site, marks: Marks, chart: Chart | None) -> list[Document]:
    keyframes = {**marks.poses, **(chart.keyframes if chart else {})}

    def pose_of(anchor: Anchor) -> Pose:
        return keyframes[anchor.keyframe].compose(anchor.offset)

    def points_of(mark: Mark) -> list[Point]:
        return [(round(pose.x, 3), round(pose.y, 3)) for pose in map(pose_of, mark.anchors)]

    if kind is Zone:
        return [{"name": zone.name, "corners": points_of(zone)} for zone in marks.zones]
    if kind is Route:
        lines = ((route.name, points_of(route)) for route in marks.routes)
        return [{"name": name, "length_m": round(length_m(points), 2), "points": points} for name, points in lines]
    pictured = site.pictured()
    return [
        {"name": place.name, **pose_of(place.anchor).document(), **({} if place.has_heading else {"yaw_deg": None})}
        | {"caption": place.caption, "proposed": place.proposed, "has_picture": key_of(place.name) in pictured}
        for place in marks.places
    ]
