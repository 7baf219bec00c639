"""Stops, restarts, odometry resets, a lost link, and a person at the remote."""

import json
import math
from contextlib import closing

import pytest

from appliance.control.controller import Controller
from appliance.errors import NavdError
from appliance.evaluation.bench.outing import tick_with
from appliance.mission import saving
from appliance.mission.memory import MOST_TRAIL_POINTS
from appliance.planner.direct import DirectLink
from appliance.planner.offline import OfflinePlanner
from appliance.safety.faults import Code
from appliance.safety.fence import Fence
from appliance.safety.latch import Latch, Mode
from appliance.safety.monitors.link import RETREAT_WITHOUT_LINK_M, LinkMonitor
from firmware_bridge.bodies import GO2
from firmware_bridge.geometry import Pose
from firmware_bridge.sim.faults import LidarSilent, OdometryJump, OdometryReset, Remote, SetStance
from tests.mission.rig import TICK_S, BriskLidarRig, BriskRig, ScriptedPolicy, pictures_in, room, towards

MOVE, DRIVE = "navigate_relative", "navigate_by_instruction"


def walking(rig, past_m, distance_m=5):
    call = rig.send(MOVE, turn_deg=0, distance_m=distance_m)
    rig.until(lambda: rig.pose.x > past_m)
    return call


def by_remote(rig, seconds, **sticks):
    rig.simulator.inject(Remote(for_s=seconds, **sticks))
    rig.wait(seconds + 1.5)


def restart(rig, saved, meanwhile=lambda: None):
    """A new daemon: control begins again, and has yet to hear from the robot when the mission is restored."""
    robot = rig.robot
    robot.stop()
    robot.advance(1.5)
    meanwhile()
    robot.controller = Controller(robot.body, epoch=robot.controller.epoch + 1)
    robot._report = robot.report()._replace(pose=None, mode=Mode.DISARMED)
    rig.restart(json.loads(json.dumps(saved, allow_nan=False)))
    rig.wait(1)
    robot.arm()
    robot.run()


def test_a_stopped_move_says_how_far_it_got_and_nothing_more_runs():
    rig = BriskRig()
    call = walking(rig, 1)
    rig.robot.stop()
    rig.wait(2)
    stopped_x = rig.pose.x
    by_remote(rig, 1, forward=0.5)
    assert call not in rig.results
    rig.resume()
    result = rig.result(call)
    assert (result.status["outcome"], len(pictures_in(result))) == ("interrupted", 4)
    assert result.status["walked_m"] == pytest.approx(stopped_x, abs=0.06)
    assert result.status["you_are_at_xy"][0] == pytest.approx(rig.pose.x, abs=0.06) != stopped_x
    assert rig.move(0, 0.5)["outcome"] == "arrived"


@pytest.mark.parametrize("arguments", [{"turn_deg": 90, "distance_m": 1}, {}], ids=[MOVE, DRIVE])
def test_a_move_that_was_planned_before_a_pause_is_not_begun(arguments):
    rig, tool = BriskRig(policy=ScriptedPolicy(towards(1, 0))), MOVE if arguments else DRIVE
    rig.wait(0.1)
    rig.robot.stop()
    rig.wait(0.1)
    look, move = rig.send("observe_panorama", turn=90), rig.send(tool, turn=90, **arguments)
    rig.wait(1)
    rig.resume()
    assert rig.result(look).ok
    assert (rig.result(move).status["outcome"], rig.pose) == ("interrupted", Pose())
    assert rig.status(tool, **arguments)["outcome"] == "arrived"


def test_an_interrupted_route_is_resumed_by_an_empty_call():
    rig = BriskRig(policy=ScriptedPolicy(towards(3, 0)))
    call = rig.send(DRIVE, instruction="To the mat.")
    rig.until(lambda: rig.pose.x > 1)
    rig.robot.stop()
    rig.wait(2)
    rig.resume()
    assert rig.result(call).status["outcome"] == "interrupted"
    status = rig.status(DRIVE)
    assert (status["outcome"], status["instruction_given"]) == ("arrived", "To the mat.")
    assert status["distance_travelled_m"] == pytest.approx(rig.pose.x, abs=0.1)


def test_after_thirty_seconds_of_protective_stop_the_mission_waits_for_resume():
    rig = BriskLidarRig()
    call = walking(rig, 0.3)
    rig.simulator.inject(LidarSilent(for_s=32))
    rig.wait(34)
    assert (rig.robot.report().mode, call in rig.results) == (Mode.ARMED, False)
    rig.robot.run()
    status = rig.result(call).status
    assert (status["outcome"], status["protective_stops"]) == ("interrupted", ["lidar_stale"])


def test_a_robot_that_does_not_obey_is_named_to_the_planner():
    rig = BriskRig()
    call = rig.send(MOVE, turn_deg=0, distance_m=1)
    rig.simulator.inject(SetStance(to="locked"))
    rig.wait(5)
    assert rig.robot.report().mode is Mode.LATCHED
    rig.simulator.inject(SetStance(to="ready"))
    rig.wait(5)
    rig.resume()
    assert rig.result(call).status["outcome"] == "interrupted"
    assert rig.results[call].status["why"] != "The mission was paused."


@pytest.mark.parametrize("jump", [OdometryJump(), OdometryJump(ahead_m=0, yaw_deg=90)], ids=["2m", "90deg"])
def test_an_odometry_jump_voids_the_places_and_is_not_corrected(jump):
    rig = BriskLidarRig()
    rig.status("annotate_node", name="start")
    call = walking(rig, 1)
    rig.simulator.inject(jump)
    rig.wait(3)
    stood = rig.pose
    rig.resume()
    status = rig.result(call).status
    rig.wait(1)
    assert rig.pose == stood
    assert (status["outcome"], [node["id"] for node in status["nodes"]]) == ("interrupted", [1])
    assert (status["walked_m"], status["turned_deg"]) == (pytest.approx(stood.x, abs=0.1), pytest.approx(0, abs=3))
    assert "Odometry was reset" in status["notices"][0]
    assert "void" in rig.call("navigate_to_node", target=0).status["error"]
    assert not rig.call("navigate_to_node", target="start").ok
    status = rig.move(0, 0.5)
    assert (status["outcome"], "notices" in status) == ("arrived", False)
    assert rig.pose.xy == pytest.approx((stood.x + 0.5, 0), abs=0.1)


def test_a_restart_keeps_the_route_the_map_the_budgets_and_the_calls():
    rig = BriskRig(policy=ScriptedPolicy(towards(2, 0)))
    rig.status("annotate_node", name="home", caption="By the door.")
    rig.status(DRIVE)
    began_x, seen_m2 = rig.pose.x, rig.status("observe_map")["seen_area_m2"]
    walking(rig, began_x + 0.6, 3)
    saved = rig.save()
    restart(rig, saved)
    briefing = rig.mission.briefing()
    assert [past.call.name for past in briefing.past_calls] == ["annotate_node", DRIVE, "observe_map"]
    assert briefing.so_far == ()
    stood, status = rig.pose, rig.move(0, 3)
    assert (status["outcome"], rig.pose) == ("interrupted", stood)
    assert status["walked_m"] == pytest.approx(stood.x - began_x, abs=0.06)
    assert status["steps_taken_total"] > saved["spent"]["steps"] > 0
    assert "lost its history" in status["notices"][0]
    assert saving.restore(saved)[1].seen_area_m2 >= seen_m2 - 0.1
    assert rig.status("navigate_to_node", target="wp 4")["arrived"]
    assert rig.status("navigate_to_node", target="home")["arrived"]
    assert math.hypot(*rig.pose.xy) < 0.2


def test_a_robot_that_rebooted_while_navd_was_down_has_no_old_places():
    rig = BriskRig()
    rig.move(0, 1)
    restart(rig, rig.save(), lambda: rig.simulator.inject(OdometryReset()))
    assert "Odometry was reset" in rig.status("observe_panorama")["notices"][0]
    assert "void" in rig.call("navigate_to_node", target=0).status["error"]


def test_a_damaged_save_is_refused_in_plain_words():
    rig = BriskRig()
    saved = rig.save()
    for damage, cause in [
        ({"version": 3}, "version 3"),
        ({"spent": None}, "spent"),
        ({"memory": saved["memory"] | {"trail": []}}, "trail"),
        ({"memory": saved["memory"] | {"turned": math.inf}}, "finite"),
        ({"observed": [0.05, [[0, 0, "AAAA"]]]}, "cannot be read"),
    ]:
        with pytest.raises(NavdError, match=cause):
            rig.restart(saved | damage)


def test_a_save_is_bounded():
    rig = BriskRig()
    for _ in range(100):
        rig.call("annotate_node", name="door", caption="x" * 4000)
    memory = rig.mission._situation.memory
    for index in range(2 * MOST_TRAIL_POINTS):
        memory.track(Pose(5 * math.sin(index / 17), 5 - 5 * math.cos(index / 17)))
    saved = rig.save()
    assert len(json.dumps(saved)) < 600_000
    rig.restart(saved)
    assert "latest calls" in rig.mission.briefing().so_far[0].text


def lose_link(rig):
    """Returns where the link last worked."""
    last_worked = rig.pose
    for tenths in range(21):
        rig.mission.note_link(tenths / 10)
        rig.wait(0.1)
    rig.mission.note_link(60.0)
    return last_worked


def test_without_the_link_the_robot_walks_a_metre_holds_and_later_goes_on():
    rig = BriskRig()
    call = walking(rig, 0.5, 4)
    rig.mission.note_link(60.0)
    rig.wait(12)
    assert rig.pose.x < 1.55
    rig.mission.note_link(0.0)
    assert rig.result(call).status["outcome"] == "arrived"


def test_if_configured_it_walks_back_once_to_where_the_link_last_worked():
    rig = BriskRig(retreat_after_s=4)
    call = walking(rig, 1, 6)
    last_worked = lose_link(rig)
    status = rig.result(call).status
    assert status["outcome"] == "link_lost"
    assert status["walked_m"] > last_worked.x + 0.5
    assert last_worked.x - 0.6 < rig.pose.x < last_worked.x
    assert status["you_are_at_xy"][0] == pytest.approx(rig.pose.x, abs=0.1)
    assert abs(rig.pose.yaw) < 0.1
    stood = rig.pose
    rig.wait(6)
    assert rig.pose == stood
    rig.mission.note_link(0.0)
    assert rig.move(0, 0.5)["outcome"] == "arrived"


def test_a_stop_ends_a_retreat_for_good():
    rig = BriskRig(retreat_after_s=3)
    walking(rig, 1, 6)
    lose_link(rig)
    rig.until(lambda: abs(rig.pose.yaw) > 1)
    rig.robot.stop()
    rig.wait(2)
    stood = rig.pose
    rig.resume()
    rig.wait(6)
    assert rig.pose == stood


def test_a_retreat_has_one_bounded_allowance_and_renews_no_other():
    monitor, metres = LinkMonitor(), 0.0
    while monitor.check(60.0, 0.01, GO2, retreating=True) is None:
        metres += 0.01
        assert metres < RETREAT_WITHOUT_LINK_M
    assert metres > RETREAT_WITHOUT_LINK_M - 0.5
    assert monitor.check(60.0, 0.0, GO2) is monitor.check(60.0, 0.0, GO2, retreating=True) is Code.LINK_LOST
    assert monitor.check(0.0, 0.0, GO2) is None


def in_shadow(**more):
    rig = BriskRig(room((-3, 9), (-5, 5)), **more)
    rig.robot.controller = Controller(GO2, epoch=2, shadow=True, latch=Latch(Mode.RUNNING))
    rig.simulator.command = lambda twist: None
    rig.robot.advance(0.5)
    rig.restart(None, shadow=True)
    return rig


def test_in_shadow_the_vla_waits_for_the_person_and_follows_where_they_drive():
    rig = in_shadow(policy=ScriptedPolicy(towards(2, 0)))
    call = rig.send(DRIVE)
    rig.wait(15)
    assert (rig.pose, call in rig.results, len(rig.policy.history)) == (Pose(), False, 1)
    assert rig.robot.report().sent.vx > 0
    rig.simulator.inject(Remote(forward=0.3))
    rig.until(lambda: rig.pose.x > 1.85)
    by_remote(rig, 0.01)
    status = rig.result(call).status
    assert (status["outcome"], status["distance_travelled_m"]) == ("arrived", pytest.approx(rig.pose.x, abs=0.2))
    assert "shadow mode" in status["notices"][0]
    rig.status("terminate_episode", achieved=True)
    assert "shadow mode" in rig.mission.ending.reason


def test_in_shadow_a_move_that_the_person_does_not_make_is_not_reported_as_made():
    rig = in_shadow()
    call = rig.send(MOVE, turn_deg=0, distance_m=2)
    rig.wait(10)
    assert call not in rig.results
    by_remote(rig, 6, forward=0.3, left=0.8)
    assert rig.result(call).status["outcome"] == "off_course"


def test_the_offline_planner_finishes_its_legs_across_a_restart():
    rig, legs = BriskRig(), "walk forward 1 m, turn left 90 degrees, then walk 2 m"

    def pursue(until):
        with closing(DirectLink(OfflinePlanner())) as link:
            link.open_mission(rig.mission.briefing().model_copy(update={"instruction": legs}))
            while not until():
                assert rig.seconds < 60, rig.mission.activity
                tick_with(link, rig.mission, 0)
                rig.robot.advance(TICK_S)

    pursue(lambda: rig.pose.y > 0.7)
    restart(rig, rig.save())
    pursue(lambda: rig.mission.ending)
    assert rig.mission.ending.outcome == "completed"
    assert rig.pose.xy == pytest.approx((1, 2), abs=0.15)


def test_a_geofence_is_told_to_the_planner():
    rig = BriskRig()
    rig.robot.controller.fence = Fence(((-2, -2), (1.5, -2), (1.5, 2), (-2, 2)))
    status = rig.move(0, 3)
    assert (status["outcome"], status["blocked_by"]) == ("blocked", "geofence")
    assert rig.pose.x < 1.5
