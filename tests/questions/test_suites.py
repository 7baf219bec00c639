"""The built-in questions can be answered by looking, and only so."""

import math
from collections import Counter, defaultdict
from itertools import islice
from types import SimpleNamespace

import pytest

from appliance.evaluation.scenes.boxes import BoxScene
from appliance.evaluation.scoring.objectnav import distance_m, nearest
from appliance.evaluation.suites import objects, questions
from firmware_bridge.geometry import Pose
from sim_shim.scenery.boxes import Eye
from sim_shim.scenery.stock import COLOURS, draw_stocked, threshold
from sim_shim.worlds import load_world
from tests.questions.seeing import boxes_in

GO2_CAMERA_M = 0.5


def blind_accuracy(taught, tried):
    """Of a guesser that has learnt, for each wording, how often each answer is right. And of chance."""
    counts = defaultdict(Counter)
    for question in taught:
        counts[question.text].update(question.answers)
    right = sum(max(each.options, key=counts[each.text].__getitem__) in each.answers for each in tried)
    return right / len(tried), sum(1 / len(each.options) for each in tried) / len(tried)


def test_neither_the_words_nor_the_letter_gives_an_answer_away():
    drawn = [episode.question for episode in islice(questions.choices(0), 120)]
    learnt, chance = blind_accuracy(drawn[:60], drawn[60:])
    assert chance == pytest.approx(0.35) and learnt < chance + 0.1
    assert sum(each.options[0] in each.answers for each in drawn) / len(drawn) < chance + 0.08


def test_the_open_questions_are_the_same_without_their_options():
    for closed, opened in islice(zip(questions.choices(3), questions.open_ended(3), strict=True), 5):
        assert opened.errand.instruction == closed.question.text and not opened.question.options
        assert (opened.question.answers, opened.errand.world) == (closed.question.answers, closed.errand.world)


def test_every_box_shows_whole_from_inside_its_rooms_door():
    stocked = draw_stocked(2351441216)
    world, shown = stocked.world("stocked"), 0
    for room, door in zip(stocked.flat.rooms[2:], stocked.flat.doors[1:], strict=True):
        eye = threshold(room, door)
        for colour, box in stocked.boxes[room.style.name]:
            facing = Pose(*eye.xy, math.atan2(box.centre.y - eye.y, box.centre.x - eye.x))
            (picture,) = world.render([Eye(facing, GO2_CAMERA_M)], math.radians(120), ())
            assert any(left < 0.5 < right for (left, _, right, _), _ in boxes_in(picture, colour))
            shown += 1
    assert shown > len(COLOURS)


def test_an_object_goal_is_the_nearest_view_point_along_the_floor():
    episode = next(each for each in objects.draw(0) if each.target.category == "bookcase")
    mesh, start = BoxScene(load_world(episode.errand.world)).navmesh(), episode.errand.position
    points = episode.target.view_points[::7]
    assert nearest(mesh, start, points)[0] == pytest.approx(
        min(mesh.geodesic(each, start) for each in points), abs=0.05
    )
    assert "bookcase" in episode.errand.instruction and episode.goal == start


def test_the_height_of_a_navmesh_over_the_floor_is_no_distance_to_an_object():
    raised = SimpleNamespace(snap=lambda place: (*place[:2], 0.15), geodesic=math.dist)  # As Habitat measures.
    assert distance_m(raised, (2.0, 1.0, 0.0), [(2.05, 1.0, 0.15)]) == pytest.approx(0.05)
