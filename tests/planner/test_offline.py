import subprocess
import sys
from contextlib import closing

import pytest

from appliance.link.messages import PastCall, Review, Text, ToolCall, ToolResult
from appliance.planner.direct import DirectLink
from appliance.planner.offline import OfflinePlanner
from tests.planner.desk import brief, result, run

THREE_LEGS = "walk forward 2 m, turn right 90 degrees, then go back 50 cm"


def moves(outcome):
    return [tuple(call.arguments.values()) for call in outcome.calls]


def test_each_leg_is_one_call():
    outcome = run(OfflinePlanner(), brief(THREE_LEGS + " and return to the start"))
    assert outcome.achieved
    assert moves(outcome) == [(0, 2, False), (-90, 0), (0, 0.5, True), (0,)]


def test_an_interrupted_leg_is_finished_not_repeated():
    stopped = {"outcome": "interrupted", "why": "The operator stopped it."}
    answers = [stopped | {"walked_m": 0.5}, stopped | {"walked_m": 0.25}, {}, stopped | {"turned_deg": -30}]
    outcome = run(OfflinePlanner(), brief(THREE_LEGS), *answers)
    assert outcome.achieved
    assert moves(outcome) == [(0, 2, False), (0, 1.5, False), (0, 1.25, False), (-90, 0), (-60, 0), (0, 0.5, True)]


def test_a_blocked_leg_ends_the_mission_with_the_cause_and_the_distance():
    blocked = {"outcome": "blocked", "why": "An obstacle is 0.3 m ahead.", "walked_m": 1.2}
    outcome = run(OfflinePlanner(), brief(THREE_LEGS), blocked)
    assert not outcome.achieved and len(outcome.calls) == 1
    assert all(fact in outcome.report for fact in ("Leg 1 of 3", "1.20 m", "An obstacle is 0.3 m ahead."))


def test_a_cancelled_mission_ends_the_errand_quietly(caplog):
    cancelled = {"outcome": "interrupted", "why": "Cancelled.", "episode_over": True}
    outcome = run(
        OfflinePlanner(), brief(THREE_LEGS), lambda call: result(call).model_copy(update={"status": cancelled})
    )
    assert len(outcome.calls) == 1 and caplog.text == ""


def test_a_late_call_is_made_anew_and_any_other_refusal_ends_the_mission():
    answers = [lambda call, late=late: ToolResult.refusal(call.call_id, "No.", late=late) for late in (True, False)]
    outcome = run(OfflinePlanner(), brief(THREE_LEGS), *answers)
    assert moves(outcome) == [(0, 2, False)] * 2
    assert not outcome.achieved and "refused: No." in outcome.report


@pytest.mark.parametrize(
    ("mission", "report"),
    [
        (brief("walk 1 m, then walk 500 m"), "at most 50 m"),
        (brief(f"walk 1 m, then walk {'9' * 400} m"), "at most 50 m"),
        (brief("walk 1 m, turn right 720 degrees"), "at most 360 degrees"),
        (brief("walk 1 m, then walk 1.500 mm"), "no mark for thousands"),
        (brief("don't turn left"), "asks for no move"),
        (brief("walk 1 m", bundle="core"), "no navigate_relative"),
        (brief("walk 1 m, then find the kitchen", has_policy=False), "no VLA"),
        (brief(THREE_LEGS, so_far=(Text(text="It walked 1 m."),)), "cannot tell how far"),
    ],
)
def test_what_cannot_be_done_whole_moves_nothing(mission, report):
    outcome = run(OfflinePlanner(), mission)
    assert not outcome.achieved and outcome.calls == [] and report in outcome.report


def test_other_text_goes_whole_to_the_vla_whose_arrival_is_a_claim():
    text = "  Walk 2 m, then find the CAFÉ.\n"
    answers = [
        {"outcome": "interrupted"},
        {"outcome": "paused", "handoff": "scheduled"},
        {"vla_suggests_arrival": True},
    ]
    outcome = run(OfflinePlanner(), brief(text), *answers)
    assert moves(outcome) == [(text,)] * 3
    assert outcome.achieved and "claims" in outcome.report


def test_a_vla_that_gets_stuck_fails_the_mission():
    outcome = run(OfflinePlanner(), brief(), {"outcome": "spinning", "why": "It only turned."})
    assert not outcome.achieved and "It only turned." in outcome.report


def test_after_a_restart_it_goes_on_from_the_record_of_calls():
    first = run(OfflinePlanner(), brief(THREE_LEGS)).calls
    past = (
        PastCall(call=first[0], result=result(first[0])),
        PastCall(call=first[1], result=result(first[1], outcome="interrupted", turned_deg=-10)),
    )
    outcome = run(OfflinePlanner(), brief(THREE_LEGS, past_calls=past))
    assert outcome.achieved and moves(outcome) == [(-80, 0), (0, 0.5, True)]


def test_it_does_not_go_on_from_another_planners_calls():
    call = ToolCall(call_id="a", turn=1, name="navigate_relative", arguments={"turn_deg": -90, "distance_m": 2})
    outcome = run(OfflinePlanner(), brief(THREE_LEGS, past_calls=(PastCall(call=call, result=result(call)),)))
    assert not outcome.achieved and outcome.calls == [] and "cannot tell how far" in outcome.report


def test_a_bug_in_a_planner_ends_the_mission_instead_of_hanging_it():
    outcome = run(OfflinePlanner(), brief(THREE_LEGS), {"walked_m": None})
    assert not outcome.achieved and "TypeError" in outcome.report


def test_a_review_is_answered_without_pretence():
    with closing(DirectLink(OfflinePlanner())) as link:
        link.open_mission(brief())
        link.poll(0)
        link.send(Review(review_id=2, status={}))
        [call] = link.poll(0)
    assert (call.thread, call.arguments["verdict"]) == ("review", "continue")
    assert "cannot judge pictures" in call.arguments["reason"]


def test_a_planner_starts_without_the_sdks_and_the_robots_libraries():
    heavy = "{'anthropic', 'openai', 'numpy'}"
    code = f"import sys, appliance.planner.server, appliance.planner.choice; sys.exit(bool({heavy} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", code], check=True)
