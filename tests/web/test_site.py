"""The site in Chromium: its marks on the map, and what a click can and cannot do."""

import math

import pytest
from playwright.sync_api import expect

from appliance.sites.doubts import LOOKING
from firmware_bridge.geometry import Pose
from firmware_bridge.sim.control import SimControl
from firmware_bridge.sim.faults import OdometryJump, Remote
from tests.planner.mocks.service import Say, use
from tests.web.seat import ONE_TRY_MS, PHONE, markup

NAME = "<b id=x>café 100%? #1"
SEND = "Send the robot here"
COLOUR_AT = """(canvas, [x, y]) => {
    const pixel = canvas.getContext("2d").getImageData(x * devicePixelRatio, y * devicePixelRatio, 1, 1).data;
    return "#" + [...pixel.slice(0, 3)].map((byte) => byte.toString(16).padStart(2, "0")).join("");
}"""
SEND_LATE = "async (body) => (await import('/page/link/api.js')).post('/v1/go', body).catch(String)"
INK, MARK = "#17212b", "#2f5bd0"


@pytest.fixture
def rig(rig):
    """On no site; and none is left for the other tests."""
    rig.wait_for_status(lambda status: (status["location"] or {}).get("sure"), "a position")
    rig.wait_for_rest()
    yield rig
    rig.rearm_when_able()
    for site in rig.client.sites()["sites"]:
        rig.client.remove_site(site["id"])


def on_map(rig):
    pose = rig.wait_for_status(lambda status: status["location"], "a position")["location"]["pose"]
    return Pose(pose["x"], pose["y"], math.radians(pose["yaw_deg"]))


def is_found_after_a_jump(status):
    if not ((location := status["location"]) and location["site"] and location["sure"]):
        return False
    return math.dist(*((pose["x"], pose["y"]) for pose in (status["pose"], location["pose"]))) > 2


class Map:
    """The page centres it on the robot, and shows 10 m across its shorter side. Offsets are along the world's axes."""

    def __init__(self, seat):
        self.seat, self.canvas, pose = seat, seat.page.locator("#map canvas"), on_map(seat.rig)
        self.centre = pose._replace(yaw=pose.yaw - seat.rig.truth().true_pose.yaw)

    def pixel(self, east_m, north_m=0.0):
        point, box = self.centre.compose(Pose(east_m, north_m)), self.canvas.bounding_box()
        scale = min(box["width"], box["height"]) / 10
        across, up = (point.x - self.centre.x) * scale, (point.y - self.centre.y) * scale
        return {"x": box["width"] / 2 + across, "y": box["height"] / 2 - up}

    def click(self, *offset):
        self.canvas.click(position=self.pixel(*offset))

    def tap(self, *offset):
        self.canvas.tap(position=self.pixel(*offset))

    def shows(self, colour, *offset):
        pixel = list(self.pixel(*offset).values())
        return self.seat.rig.wait_for(lambda: self.canvas.evaluate(COLOUR_AT, pixel) == colour, colour, 60)


def test_a_click_names_a_place_and_a_second_press_sends_the_robot_though_odometry_has_jumped(rig, sit):
    seat = sit()
    (chart := Map(seat)).click(1.0)
    expect(seat["choice"]).to_contain_text("name a place first")
    seat.enter("Name a place", "The place's name", NAME)
    expect(seat["site-chip"]).to_have_text("site 1")
    (place,) = rig.wait_for(lambda: rig.client.places()["places"] or None, "the place")  # The site comes first.
    assert place["name"] == NAME and math.dist((place["x"], place["y"]), chart.centre.compose(Pose(1.0)).xy) < 0.1

    SimControl(rig.endpoint).inject(OdometryJump(ahead_m=3, left_m=-2, yaw_deg=70))
    rig.wait_for_status(is_found_after_a_jump, "the site")
    rig.rearm_when_able()
    seat, start = sit(), rig.truth().true_pose
    chart = Map(seat)
    assert chart.shows(MARK, 1.0) and chart.shows(INK, 0.0)
    chart.click(1.0)
    expect(seat["choice"]).to_contain_text(NAME)
    assert seat.page.locator("b").count() == 0

    chart.canvas.dblclick(position=chart.pixel(0.5, 0.4))
    expect(seat.button(SEND)).to_be_enabled()
    assert rig.status()["mission"] is None
    mission = seat.until(lambda: seat.click(SEND), lambda status: status["mission"])["mission"]
    assert rig.client.wait(mission["id"])["outcome"] == "completed"
    assert rig.truth().true_pose.distance_to(Pose(start.x + 0.5, start.y + 0.4)) < 0.3


def test_on_a_phone_a_drag_or_a_pinch_chooses_nothing_and_taps_draw_a_zone(rig, sit):
    assert rig.client.add_place("home")["sure"]  # At once, though this starts the site.
    seat = sit(device=PHONE)
    chart, screen = Map(seat), seat.page.context.new_cdp_session(seat.page)
    expect(seat["site-chip"]).to_be_visible()
    corners = [(1.5, 0.0), (1.5, 1.0), (2.5, 1.0)]
    chart.tap(*corners[0])
    seat.button("Draw a zone").tap()
    seat.enter(None, "The zone's name", "spill")
    expect(seat["choice"]).to_contain_text("three corners")
    for corner in corners[1:]:
        chart.tap(*corner)
    seat.enter(None, "The zone's name", "spill")
    (zone,) = rig.wait_for(lambda: rig.client.zones()["zones"] or None, "the zone")
    for stored, corner in zip(zone["corners"], corners, strict=True):
        assert math.dist(stored, chart.centre.compose(Pose(*corner)).xy) < 0.15

    watcher = sit(role="viewer")
    expect(watcher["marks"]).to_contain_text("spill")
    Map(watcher).click(0.0)
    expect(watcher.page.get_by_alt_text("The view from home")).to_be_visible()
    expect(watcher["choice"].get_by_role("button")).to_have_accessible_name("Close")
    watcher.page.close()

    chart.tap(1.8, 0.7)
    remove = seat["choice"].get_by_role("button", name="Remove")
    remove.click()
    assert rig.client.zones()["zones"]
    seat.until(lambda: remove.click(timeout=ONE_TRY_MS), lambda _: not rig.client.zones()["zones"])
    expect(seat["choice"]).to_be_hidden()

    box = chart.canvas.bounding_box()
    x, y = box["x"] + 150, box["y"] + 250

    def stroke(first, *later):
        """Each step says how far to the right each finger is."""
        for kind, fingers in (("touchStart", first), *(("touchMove", each) for each in later), ("touchEnd", [])):
            points = [{"x": x + offset, "y": y, "id": index} for index, offset in enumerate(fingers)]
            screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        assert seat["choice"].is_hidden()

    seat.until(lambda: stroke([0], [40], [80], [0]), lambda _: seat["recentre"].is_visible(), each_s=1)
    stroke([0, 40], [-20, 60], [-40, 80])
    stroke([0, 40])
    assert rig.status()["mission"] is None


def test_a_choice_is_void_on_another_map_and_an_unsure_robot_is_told_where_it_is(rig, sit):
    site = rig.client.start_site("office")["id"]
    seat, frame = sit(), rig.status()["location"]["map_frame"]
    expect(seat["site-chip"]).to_be_visible()
    Map(seat).click(1.0)
    expect(seat.button(SEND)).to_be_enabled()
    at = on_map(rig).compose(Pose(1.0)).xy
    rig.client.import_site(rig.client.export_site(site), "twin")
    rig.client.add_place("home")
    elsewhere = rig.client.start_site("elsewhere")["id"]
    expect(seat["choice"]).to_contain_text("The map has changed")
    expect(seat.button(SEND)).to_have_count(0)
    late = {"stamp": rig.status()["stamp"], "at": at, "map_frame": frame}  # A press that was already on its way.
    assert "no longer sure" in seat.page.evaluate(SEND_LATE, late)

    rig.client.remove_site(elsewhere)  # The two that are left look alike.
    rig.wait_for_status(lambda status: (status["location"] or {}).get("doubt") not in (None, "", LOOKING), "a doubt")
    expect(seat["site-chip"]).to_have_text("Unsure where it is")
    seat["site-chip"].click()
    expect(seat["whereabouts"]).to_contain_text("stand it at a place")
    expect(seat.button("Start a new site")).to_be_visible()
    seat.until(lambda: seat.click("It stands there"), lambda status: (status["location"] or {}).get("site"))
    expect(seat["whereabouts"]).to_have_text("officeSure")


def test_a_route_is_taught_and_run_and_a_proposed_place_accepted(rig, sit, model):
    seat, start, simulator = sit(), rig.truth().true_pose, SimControl(rig.endpoint)
    seat.tab("Site")
    seat.enter("Name this spot", "Where the robot stands", "dock")
    expect(seat["marks"]).to_contain_text("dock")
    seat.enter("Teach a route", "The route's name", "round")
    expect(seat["lesson"]).to_contain_text("round")
    seat.button("Save the route").click()
    expect(seat["teaching"]).to_contain_text("which is no route")
    simulator.inject(Remote(forward=0.3))
    rig.wait_for(lambda: rig.truth().true_pose.distance_to(start) > 0.8, "the hand remote")
    simulator.clear()
    rig.wait_for_rest()
    seat.until(lambda: seat.click("Save the route"), lambda _: rig.client.routes()["routes"])

    rig.rearm_when_able()
    proposal = Say([("propose_place", {"name": "nook", "caption": markup("caption")})])
    model.task += [proposal, use("terminate_episode", achieved=True, report="Proposed.")]
    rig.client.wait(rig.client.start_mission("Find a nook.")["id"])
    expect(seat["site-chip"]).to_contain_text("1 proposed")
    seat["marks"].get_by_text("nook").click()
    expect(seat["marks"]).to_contain_text(markup("caption"))
    seat.until(lambda: seat.click("Accept"), lambda _: not any(at["proposed"] for at in rig.client.places()["places"]))

    seat["marks"].get_by_text("round").click()
    status = seat.until(lambda: seat.click("Walk the route"), lambda status: status["mission"])
    assert "round" in status["mission"]["instruction"]
