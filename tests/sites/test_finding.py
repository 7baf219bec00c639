"""A few of the trials of `navd bench sites`, and what the keeper does with a site once it is on one."""

import math
from types import SimpleNamespace

import numpy as np
import pytest

from appliance.errors import NavdError
from appliance.evaluation.bench import site_finding as trials
from appliance.evaluation.bench import site_worlds as worlds
from appliance.evaluation.bench.outing import drifting
from appliance.sites import doubts, walls
from appliance.sites.columns import Columns
from appliance.sites.keeper import SiteKeeper
from appliance.sites.marks import Place
from appliance.sites.presence import Presence, require_known
from appliance.sites.sitemap import SiteMap
from appliance.sites.store import Store
from appliance.sites.tracking.locator import Locator
from appliance.terrain.grid import Cell
from appliance.topics.messages import Errand
from firmware_bridge.bodies import G1, GO2
from firmware_bridge.geometry import Pose
from sim_shim.scenery.box_world import BoxWorld
from sim_shim.scenery.boxes import block, floor
from sim_shim.scenery.flats import START, draw_flat

FLAT = draw_flat(0)
HOME, OTHER = worlds.world_of(FLAT), worlds.world_of(draw_flat(5))
FACING_THE_ROOM = Pose(2.5, 3.0, 1.2)


class Robot:
    def __init__(self, state_dir, world, start, maps_terrain=False):
        self.store = Store(state_dir)
        self.keeper = SiteKeeper(self.store, GO2)
        self.locator = Locator(GO2, self.keeper)
        self.guide = worlds.Guide(drifting(world, GO2, start, 1), self.locator, maps_terrain)
        self.guide.stand(3.0)

    def carry_to(self, world, pose, seconds):
        """With its legs still, so that odometry knows nothing of it."""
        elsewhere = drifting(world, GO2, pose, 2)
        elsewhere.step(self.guide.simulator.now_ns / 1e9)
        self.guide.simulator = elsewhere
        self.guide.stand(seconds)

    @property
    def error_m(self):
        assert self.locator.fix.site, self.locator.fix.doubt
        return START.compose(self.locator.pose).distance_to(self.guide.simulator.true_pose)


@pytest.mark.parametrize(("body", "seed"), [(GO2, 0), (GO2, 1), (GO2, 2), (GO2, 3), (G1, 4), (G1, 5)])
def test_it_is_found_anywhere_among_moved_furniture(mapped, body, seed):
    finding = trials.boot_in_flat(mapped, worlds.rearranged(FLAT, seed), body, seed, is_mapped=True)
    assert (finding.doubt, finding.error_m < 0.15) == ("", True)


def test_in_the_most_alike_of_other_flats_it_is_unsure_and_stores_nothing(mapped):
    (site,) = Store(mapped).sites()
    before = site.file.read_bytes()
    for seed, twin in enumerate(trials.look_alikes(FLAT, [draw_flat(seed) for seed in range(1, 40)])[:2]):
        assert "The robot" in trials.boot_in_flat(mapped, twin, (GO2, G1)[seed % 2], seed, is_mapped=False).doubt
    assert site.file.read_bytes() == before


def test_the_same_walls_and_one_sofa_in_the_same_spot_are_not_enough(tmp_path):
    trials.map_flat(tmp_path, draw_flat(100), GO2, 100, living_room_only=True)
    assert trials.boot_in_flat(tmp_path, draw_flat(10158), GO2, 103, is_mapped=False).doubt


def test_in_a_corridor_like_the_mapped_one_it_is_unsure(tmp_path):
    world = worlds.corridors()
    first = Robot(tmp_path, world, Pose(worlds.wing_x(1), 7.0, math.pi / 2), maps_terrain=True)
    first.guide.walk([(worlds.wing_x(1), 11.0)])
    first.guide.turn(math.pi)
    first.keeper.secure(first.locator)
    twin = trials.boot(tmp_path, world, GO2, Pose(worlds.wing_x(2), 11.0, math.pi / 2), 0, world.start)
    assert twin.doubt == doubts.CORRIDOR


def test_a_corridor_is_one_whichever_ends_of_its_walls_stand_out():
    y = np.arange(0.0, 14.0, 0.1)
    xy = np.array([(side, each) for side in (-1.0, 1.0) for each in y])
    tops_m = 1.5 + 0.01 * xy[:, 0] * (xy[:, 1] - 7)  # Each wall is traced from where it is tallest.
    columns = Columns(xy, xy * (-1, 0), np.column_stack([np.zeros(len(xy)), tops_m]))
    found = list(walls.lines(columns, columns.widths_m()))
    assert [wall.centre[1] for wall in found] == pytest.approx([6.95, 6.95])
    assert walls.in_corridor(xy, found).all()


def test_another_building_takes_one_step_and_each_is_then_found(mapped):
    (home,) = Store(mapped).sites()
    before, robot = home.file.read_bytes(), Robot(mapped, OTHER, FACING_THE_ROOM, maps_terrain=True)
    with pytest.raises(NavdError, match="navd site new"):
        robot.keeper.secure(robot.locator)
    annex = robot.keeper.start(robot.locator, "annex")
    robot.guide.turn(math.tau)
    assert robot.keeper.secure(robot.locator) == annex
    assert home.file.read_bytes() == before
    assert Robot(mapped, OTHER, Pose(3.0, 4.0, 1.0)).locator.site == annex.id
    assert Robot(mapped, HOME, FACING_THE_ROOM).locator.site == home.id
    robot.store.choose(annex)
    assert Robot(mapped, HOME, FACING_THE_ROOM).locator.doubt


def test_carried_off_it_loses_confidence_and_finds_itself_again(mapped):
    robot = Robot(mapped, HOME, FACING_THE_ROOM)
    before = robot.keeper.site.file.read_bytes()
    robot.carry_to(OTHER, Pose(9.0, 4.8, 3.0), 12.0)
    assert (robot.locator.fix.site, robot.locator.fix.sure) == ("", False)
    robot.carry_to(HOME, Pose(3.5, 6.0, -2.0), 10.0)
    assert robot.error_m < 0.1
    assert robot.keeper.site.file.read_bytes() == before


def test_taken_by_lift_to_a_storey_with_the_same_walls_it_doubts_and_stores_nothing(mapped):
    robot = Robot(mapped, HOME, FACING_THE_ROOM)
    file = robot.keeper.site.file
    robot.guide.turn(math.tau)
    robot.guide.stand(6.0)
    before = robot.keeper.secure(robot.locator).file.read_bytes()
    storey = trials.look_alikes(FLAT, [draw_flat(seed) for seed in range(1, 100)])[0]
    robot.carry_to(worlds.world_of(storey), robot.guide.simulator.true_pose, 3.0)
    robot.guide.turn(math.tau)
    robot.guide.walk([(3.0, 5.0), (3.0, 3.0)])
    assert (robot.locator.fix.site, robot.locator.fix.sure) == ("", False)
    assert file.read_bytes() == before


def test_on_the_operators_word_it_learns_refurnished_rooms(mapped):
    world = worlds.world_of(worlds.rearranged(FLAT, 1, share=1.0))
    robot = Robot(mapped, world, START.compose(Pose(0.4, -0.3, 0.3)))
    robot.keeper.locate(robot.locator, "küche 厨房")
    robot.guide.turn(math.tau)
    robot.guide.walk([(3.0, 3.0), (3.0, 5.0), FACING_THE_ROOM.xy])
    robot.keeper.secure(robot.locator)
    assert Robot(mapped, world, FACING_THE_ROOM).error_m < 0.1


def test_after_the_robot_restarts_under_a_running_daemon_it_finds_itself_again(mapped):
    robot = Robot(mapped, HOME, FACING_THE_ROOM)
    restarted = drifting(HOME, GO2, Pose(3.5, 6.0, -2.0), 2)
    restarted.step(10.0)
    in_new_frame = SimpleNamespace(step=lambda cloud, _, grid: robot.locator.step(cloud, (1, 1), grid))
    robot.guide = worlds.Guide(restarted, in_new_frame, maps_terrain=False)
    robot.guide.stand(1.0)
    assert not robot.locator.fix.sure
    robot.guide.stand(4.0)
    assert robot.error_m < 0.1


def test_the_operators_word_settles_a_doubt_but_not_a_contradiction(mapped):
    robot = Robot(mapped, HOME, Pose(START.x - 0.4, START.y - 0.5, -2.3))  # It faces a corner.
    assert robot.locator.doubt
    near = Robot(mapped, worlds.world_of(worlds.rearranged(FLAT, 1, share=1.0)), START.compose(Pose(0.4, -0.3, 0.3)))
    near.keeper.locate(near.locator, "the küche 厨房")
    near.guide.stand(1.0)
    assert near.error_m < 0.1

    far = Robot(mapped, HOME, Pose(*FLAT.rooms[1].centre))
    with pytest.raises(NavdError, match="does not fit"):
        far.keeper.locate(far.locator, "küche 厨房")
    with pytest.raises(NavdError, match="no place"):
        far.keeper.locate(far.locator, "pantry")


def test_a_damaged_site_hides_no_other(mapped):
    (mapped / "sites" / "00000000.site").write_bytes(b"x" * 5000)
    robot = Robot(mapped, HOME, START.compose(Pose(0.4, -0.3, 0.3)))
    just_booted = Presence(tuple(robot.store.sites()), doubts.LOOKING)
    assert require_known(just_booted, Errand(place="küche 厨房")).place == "Küche 厨房"
    robot.keeper.locate(robot.locator, "küche 厨房")
    robot.guide.stand(1.0)
    assert robot.error_m < 0.1


def test_a_damaged_site_may_be_a_twin_until_the_operator_chooses(mapped):
    (home,) = Store(mapped).sites()
    (mapped / "sites" / "00000000.site").write_bytes(home.file.read_bytes()[:5000])
    robot = Robot(mapped, HOME, FACING_THE_ROOM)
    assert robot.locator.doubt == doubts.UNSEARCHED
    robot.store.choose(home)
    robot.guide.stand(4.0)
    assert robot.error_m < 0.1


def test_the_map_stays_current_and_does_not_grow_on_a_known_floor(mapped):
    robot, spot = Robot(mapped, HOME, FACING_THE_ROOM, maps_terrain=True), (4.2, 4.0)

    def pace():
        robot.guide.walk([(3.0, 5.0), (2.5, 3.0)])
        site = robot.keeper.secure(robot.locator)
        around = [START.relative(Pose(spot[0] - 0.2 + step, spot[1])).xy for step in (-0.05, 0.0, 0.05)]
        return {site.occupancy().at(point) for point in around}, len(site.read_map().parts)

    robot.guide.simulator.place_box(block((4.0, 4.4), (3.8, 4.2), (0, 0.13)))  # Too low to be matched on.
    cells, _ = pace()
    assert Cell.OBSTACLE in cells
    robot.guide.simulator.place_box(None)
    (_, parts), (cells, parts_later) = pace(), pace()
    assert cells == {Cell.GROUND}
    assert parts_later <= parts + 1


def test_the_ground_follows_a_loop_closure(mapped):
    whole = SiteMap.load(Store(mapped).sites()[0], GO2.height_m)
    before, shift = whole.occupancy(), Pose(1.0, -2.0, 0.5)
    whole.keyframes.move({key: shift.compose(pose) for key, pose in whole.keyframes.poses.items()})
    after, floor = whole.occupancy(), before.centres(np.argwhere(before.cells == Cell.GROUND))[::50]
    assert np.mean([after.at(shift.compose(Pose(*point)).xy) is Cell.GROUND for point in floor]) > 0.95


def test_on_an_empty_floor_only_the_operators_word_finds_it(tmp_path):
    field = BoxWorld([floor((-30, 30), (-30, 30))])
    first = Robot(tmp_path, field, Pose())
    site = first.keeper.secure(first.locator)
    site.put(Place(name="middle", anchor=first.locator.chart().anchor(Pose())))
    second = Robot(tmp_path, field, Pose())
    assert second.locator.doubt == doubts.TOO_LITTLE
    second.keeper.locate(second.locator, "middle")
    second.guide.stand(8.0)
    assert (second.locator.fix.site, second.locator.fix.sure) == (site.id, True)
