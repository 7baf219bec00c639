"""Keep-out zones: in the gate, on their way to it, and in the plans of `go`."""

import math
import random

import pytest

from appliance.control.orders import Path
from appliance.control.ticks import Mandate
from appliance.errors import InputError
from appliance.safety.authority import Action
from appliance.safety.commands import Reason, Verdict
from appliance.safety.faults import Code
from appliance.safety.fence import Fence, berth_m
from appliance.safety.keep_out import UNPLACED, KeepOut
from appliance.sites import doubts, marking
from appliance.sites.marks import Zone
from appliance.sites.store import MapContent
from appliance.sites.tracking.fix import Anchor
from appliance.sites.warden import MOST_CORNERS, TRUSTED_M, Warden
from firmware_bridge.bodies import BODIES, GO2
from firmware_bridge.geometry import STILL, Pose, Twist
from tests.control.stand import Stand, moves
from tests.control.test_teleop import Hand
from tests.mission.rig import ScriptedPolicy, room, towards
from tests.places.rig import SiteRig, two_doors

FRAME = (1, 0)


def box(x, y):
    return Fence(((x[0], y[0]), (x[1], y[0]), (x[1], y[1]), (x[0], y[1])))


def placed(*zones, trusted_m=50.0):
    return KeepOut(True, FRAME, zones, (0.0, 0.0), trusted_m)


def test_a_zone_holds_the_whole_body_out_and_lets_it_turn_and_leave():
    stand = Stand().walk(seconds=0.3)
    stand.tick(keep_out=placed(box((2, 3), (-1, 1))))
    stand.run_for(5)
    assert 1.4 < stand.pose.x < 2.0 - berth_m(GO2)
    assert (stand.report.reason, stand.report.advisories) == (Reason.KEEP_OUT, (Code.KEEP_OUT,))
    stand.tick(mandate=Mandate(None))
    stand.path = Path((stand.pose.xy, (0.5, 0.0)))
    stand.run_for(8)
    assert stand.pose.x == pytest.approx(0.5, abs=0.15)


def test_a_zone_holds_a_hand():
    hand = Hand(keep_out=placed(box((2, 3), (-1, 1)))).arm()
    hand.press().run_for(6)
    assert (hand.report.sent, hand.report.reason) == (STILL, Reason.KEEP_OUT) and hand.pose.x < 2 - GO2.length_m / 2


def test_inside_a_zone_only_a_hand_or_a_way_out_goes_deeper():
    zones = placed(box((-0.5, 4), (-3, 3)))
    stand = Stand(keep_out=zones).arm()
    with pytest.raises(AssertionError):
        stand.walk()
    assert stand.report.reason is Reason.KEEP_OUT
    Stand(keep_out=zones).walk(Path(((0.0, 0.0), (-2.0, 0.0)), backwards=True))
    Hand(keep_out=zones).arm().drive()
    leaving = Stand(keep_out=zones)
    leaving.permissions += (Action.LEAVE_ZONE,)
    leaving.walk()


@pytest.mark.parametrize("zones", [UNPLACED, placed()._replace(odometry=(1, 7))], ids=["never placed", "old frame"])
def test_zones_that_are_not_placed_leave_only_turning_and_the_hand(zones):
    stand = Stand(keep_out=zones).arm()
    with pytest.raises(AssertionError):
        stand.walk()
    assert not moves(stand.heard) and stand.report.advisories == (Code.ZONES_UNPLACED,)
    Stand(keep_out=zones).walk(Path(final_yaw=2.0, turn=2.0))
    Hand(keep_out=zones).arm().drive()


def test_a_placing_is_trusted_only_so_far():
    stand = Stand(keep_out=placed(trusted_m=1.0)).walk()
    stand.run_for(3)
    assert stand.report.reason is Reason.ZONES_UNPLACED and stand.pose.x == pytest.approx(1.0, abs=0.02)


@pytest.mark.parametrize("body", BODIES.values(), ids=BODIES)
def test_no_driver_gets_a_late_robot_into_a_zone_of_any_shape(body):
    draw, step_s, nearest_m = random.Random(1), 0.02, math.inf
    for _ in range(25):
        angles = sorted(draw.uniform(0, math.tau) for _ in range(draw.randint(3, 9)))
        zone = Fence(tuple((2.2 + (r := draw.uniform(0.1, 1.6)) * math.cos(a), r * math.sin(a)) for a in angles))
        pose, on_the_way = Pose(), [STILL] * round(body.reaction_s / step_s)
        for tick in range(600):
            if tick % 40 == 0:
                towards_it = math.atan2(*pose.relative(Pose(2.2, 0)).xy[::-1])
                wanted = body.within_limits(Twist(draw.uniform(0.2, 1), 0.0, towards_it + draw.uniform(-1, 1)))
            sent = placed(zone).restrain(Verdict(wanted, Reason.ALLOWED), pose, FRAME, body, False, False).twist
            assert sent.speed <= wanted.speed
            on_the_way.append(sent)
            pose = pose.advanced(on_the_way.pop(0), step_s)
            nearest_m = min(nearest_m, -zone.depth_m(pose.xy))
    assert berth_m(body) - 0.05 < nearest_m < berth_m(body) + 0.1


def test_relative_moves_and_the_vla_are_held_and_told_why(tmp_path):
    rig = SiteRig(tmp_path, policy=ScriptedPolicy(towards(4, 0)))
    rig.add_zone("wet floor", (1.5, 2.5), (-3, 3))
    assert rig.move(0, 3)["blocked_by"] == "keep_out"
    assert rig.status("navigate_by_instruction")["outcome"] != "arrived"
    assert max(pose.x for pose in rig.trace) < 1.5 - GO2.length_m / 2


def test_go_plans_round_a_zone_even_one_drawn_on_the_way_and_refuses_a_place_in_one(tmp_path):
    rig = SiteRig(tmp_path, two_doors())
    rig.add_place("pantry", 3.8, 0)
    rig.add_place("door", 2, 0)
    call = rig.send("go_to_place", place="pantry")
    rig.until(lambda: rig.pose.x > 0.2)
    rig.add_zone("wet floor", (1.7, 2.3), (-0.6, 0.6))
    assert rig.result(call).status["arrived"] and rig.passed(2, 3) and not rig.passed(2, 0)
    status = rig.go("door")
    assert "wet floor" in status["why"] and not status["walked_m"]


def test_go_leaves_a_room_that_has_become_a_zone_by_its_door(tmp_path):
    rig = SiteRig(tmp_path, room((-0.8, 5), (-1.5, 1.5)))
    rig.add_place("hall", 4, 0)
    rig.add_zone("kitchen", (-0.8, 2.5), (-1.5, 1.5))
    assert rig.go("hall")["arrived"]


def test_a_zone_drawn_round_a_robot_on_its_way_keeps_it_from_a_place_within(tmp_path):
    rig = SiteRig(tmp_path)
    rig.add_place("pantry", 4, 0)
    call = rig.send("go_to_place", place="pantry")
    rig.until(lambda: rig.pose.x > 0.3)
    rig.add_zone("spill", (0, 5), (-2.5, 2.5))
    assert "spill" in rig.result(call).status["why"] and rig.pose.x < 1


def test_what_the_gate_is_told_while_the_robot_is_unsure(tmp_path):
    rig = SiteRig(tmp_path)
    sure = rig.oracle.chart()
    unsure = sure._replace(fix=sure.fix._replace(site="", doubt=doubts.FOREIGN))
    assert [rig.warden.keep_out(chart) for chart in (sure, unsure, None)] == [KeepOut()] * 3

    rig.add_zone("near", (1, 2), (-1, 1))
    rig.add_zone("far", (20, 21), (-1, 1))
    last = rig.warden.keep_out(sure)
    assert len(last.zones) == 1 and last.zones[0].depth_m((0, 0)) == pytest.approx(-1, abs=0.05)
    assert rig.warden.keep_out(unsure) == rig.warden.keep_out(None) == last
    assert Warden(rig.store).keep_out(unsure) == UNPLACED

    rig.store.choose(rig.store.create("elsewhere", MapContent({9: Pose()})))
    assert Warden(rig.store).keep_out(unsure) == KeepOut()
    rig.store.site(rig.store.chosen()).put(Zone(name="pit", corners=[Anchor(9, Pose(x, x * x)) for x in range(3)]))
    rig.warden.read()
    assert rig.warden.keep_out(unsure) == UNPLACED  # The last placing was of the other site's zones.
    rig.store.choose(None)
    rig.site.file.write_bytes(b"damaged")
    assert Warden(rig.store).keep_out(unsure) == UNPLACED


def test_more_zones_than_a_tick_has_time_for_shorten_the_trust(tmp_path):
    rig = SiteRig(tmp_path)
    for number in range(MOST_CORNERS // 4 + 1):
        rig.add_zone(f"zone {number}", (2 + number / 20, 5), (-1, 1))
    told = rig.warden.keep_out(rig.oracle.chart())
    assert len(told.zones) == MOST_CORNERS // 4 and 0 < told.trusted_m < TRUSTED_M
    assert rig.site.remove(Zone, "zone 0")


def test_a_zone_must_be_a_plain_polygon_near_the_map(tmp_path):
    chart = SiteRig(tmp_path).oracle.chart()
    assert len(marking.zone_within(chart, "ring", [(0, 0), (1, 0), (1, 1), (0, 0)]).corners) == 3
    for corners, words in (
        ([(0, 0), (2, 1), (2, 0), (0, 2)], "cross"),
        ([(0, 0), (1, 1), (2, 2)], "no area"),
        ([(1, 1)] * 3, "no area"),
        ([(0, 0), (3000, 0), (0, 3000)], "off the map"),
    ):
        with pytest.raises(InputError, match=words):
            marking.zone_within(chart, "zone", corners)
