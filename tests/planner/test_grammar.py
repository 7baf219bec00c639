import gzip
import json
import re
from dataclasses import astuple

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from appliance.planner.doubts import doubt
from appliance.planner.grammar import ReturnToStart, Turn, Walk, read, read_legs
from appliance.planner.spelling import tidied

UNDERSTOOD = {
    "walk forward 2 m, turn left 90 degrees, then walk 1.5 meters": [Walk(2), Turn(90), Walk(1.5)],
    "Walk 1,5 m": [Walk(1.5)],
    "turn LEFT 90°": [Turn(90)],
    "Go two and a half metres.": [Walk(2.5)],
    "go a meter and a half": [Walk(1.5)],
    "go half a metre and turn around": [Walk(0.5), Turn(180)],
    "walk three quarters of a meter": [Walk(0.75)],
    "walk a quarter of a meter": [Walk(0.25)],
    "walk 1 1/2 m; walk 1½ m; walk 1/2 m": [Walk(1.5), Walk(1.5), Walk(0.5)],
    "walk one point two five meters": [Walk(1.25)],
    "move .5m": [Walk(0.5)],
    "go back 1 m": [Walk(1, backwards=True)],
    "back up 30 cm": [Walk(0.3, backwards=True)],
    "go 2 m forward and 1 m back": [Walk(2), Walk(1, backwards=True)],
    "turn around and walk backwards 1 m": [Turn(180), Walk(1, backwards=True)],
    "walk ten feet": [Walk(3.048)],
    "walk sixteen inches": [Walk(0.4064)],
    "walk 500 mm": [Walk(0.5)],
    "turn right": [Turn(-90)],
    "Turn forty-five degrees to the right": [Turn(-45)],
    "turn left one hundred and eighty degrees and walk one meter": [Turn(180), Walk(1)],
    "rotate 30 deg counter-clockwise, rotate clockwise by 10 degrees": [Turn(30), Turn(-10)],
    "\tPlease walk\u00a02 m.\r\nTurn left\r\nThen return to the start, and stop!": [Walk(2), Turn(90), ReturnToStart()],
    "walk forward 2 m turn left 90 degrees walk 1 m": [Walk(2), Turn(90), Walk(1)],
    "make a 45-degree right turn": [Turn(-45)],
    "turn around 180 degrees, turn one hundred eighty degrees": [Turn(180), Turn(180)],
    "go back to where you started": [ReturnToStart()],
    "turn left 90º, turn left 90\u02da": [Turn(90), Turn(90)],
    "walk 2m.": [Walk(2)],
    "walk 0.500 m, walk 1.2500 m, walk 1\u20442 m": [Walk(0.5), Walk(1.25), Walk(0.5)],
    "\uff57\uff41\uff4c\uff4b\u3000\uff11\uff0e\uff15\uff4d": [Walk(1.5)],
    "\ufeffwalk 2\u202fm\u200b\r\n": [Walk(2)],
    "\u201cWalk 2 m\u2026 turn left. Thanks!\u201d": [Walk(2), Turn(90)],
    "1. Walk 2 m\r\n2) Turn left\r\n\r\n- go 1 m": [Walk(2), Turn(90), Walk(1)],
    "first turn left, then walk 2 m": [Turn(90), Walk(2)],
    "turn left first, then walk 2 m": [Turn(90), Walk(2)],
    "walk 2 m, then 1 m back": [Walk(2), Walk(1, backwards=True)],
    "go back 1 m, continue forward 2 m": [Walk(1, backwards=True), Walk(2)],
}

# By what the operator is told.
REFUSED = {
    "asks for no move": """
        | stop | then | STOP NOW! | please stop | stop the robot | emergency stop | E-stop
        | \uff33\uff34\uff2f\uff30 | wait here
        | stand still | hold on | wait 5 seconds | cancel that | no, no | never mind | ??? | 👍 | do nothing
        | don't move
        | don\u2019t turn left | dont turn left | do not walk 2 m | never go to the kitchen | stay away from the stairs
        | you mustn't go into the lab | stop, don't turn left | hold position | stand by | remain still | wait for me
        | don't move, there is a person behind you | stop, stop, there's a child at the door | stop following me
        | stay where you are until I come back | stop the robot before it hits the wall | lie down""",
    "cannot wait for a time": """
        in 5 minutes, go to the sofa | go to the sofa at 5 pm | at 17:30 go to the sofa | go to the sofa tomorrow
        | wait 5 seconds, then walk 2 m | wait a minute, then go to the sofa""",
    "cannot judge a condition": """
        if the door is open, walk 2 m | walk 2 m if it is clear | turn left, unless someone is there
        | when I say go, turn left | if you see nobody, walk 2 m | walk 2 m, but only if the way is free
        | go to the kitchen if the light is on""",
    "no mark for thousands": """
        walk 1,500 m | walk 1.500 m | walk 1.500 mm | walk 1 000 cm | walk 1\u202f500 mm | walk 1'000 mm
        | back up 1,500 mm | walk 1,500 m, then return to the start | walk 1.500 mm to the door""",
    "no minus sign": """
        walk -2 m | walk \u22122 m | turn left -90 degrees | walk minus two metres | walk -.5 m
        | walk -2 m to the door""",
    "not a range": "walk 2-3 m | walk 2\u20133 m | walk 2 to 3 m | walk 2 or 3 m",
    "digits 0 to 9": "walk \u0662 m | walk 1\u06605 m | turn left \u096f\u0966 degrees",
    "could be either way": "turn around and go back 2 m",
    "Give each move in order": """
        walk 2 m? | can you walk 2 m? | walk 2 | 2m. | walk 5' | walk 5'6" | walk 5 ft 6 | walk 5 ft 6 in | go 2 m 50
        | walk 2 miles | walk 2 min | walk 2 m/s | walk 2 m² | walk two-three meters | walk 2-three meters | walk 1, 5 m
        | walk 1.2.3 m | walk 11/2 m | walk 1e3 m | walk ⅓ m | walk 05 m | walk 2 m.5 m forward | walk 2 m,5 m forward
        | walk 2 m...5 m forward | walk 2 m\u20265 m forward | ,5 m forward | - 2 m forward | walk 1.5 m and a half
        | walk left 2 m | wlak 2 m | walk 2 metrs | walk 2 m slowly | walk about 2 m | walk 2 m north | walk 2 m twice
        | turn 90 degrees | turn left 90 | turn left 090 degrees | turn left, 45 degrees | turn left one eighty degrees
        | turn left 1 radian | turn left twice | turn around 90 degrees | do a 180 | walk 2 m turn
        | walk 2 m, stop, walk 1 m | walk 2 m, no wait | walk 2 m, no, 3 m | turn left, no, right | turn left or right
        | don't turn left, walk 2 m | walk 2 m, I mean 3 m | before walking 2 m, turn left
        | I want you to walk backwards 2 m | hey robot, back up 1 m | walk backwards 2 m slowly and carefully
        | back up | back off | go backwards | reverse | move back a bit
        | walk 2 m, turn left first | walk 2 m, first turn left | walk 2 m first turn left
        | walk 2 m but first turn left
        | 2. walk 2 m\n1. turn left | walk 2 feet and 6 inches back | walk 1 m, 100 cm forward
        | turn left, 90 degrees anticlockwise | turn around, 180 degrees left | turn left, turn left, go back 2 m
        | go back 1 m, continue 2 m | back up 1 m and go another 1 m""",
}

FOR_THE_VLA = """
    go to the kitchen | walk 2 m to the door | walk 2 m, then find the kitchen
    | walk 2 m and exit | turn left at the sofa
    | walk 3 steps | pass two doors | go up 2 stairs | take the 2nd left | go to room 2 | go to 204 | make a left turn
    | go back | return to the start of the corridor | stop at the door | wait by the sofa | go to the one on the left
    | don't enter the kitchen, go to the sofa | don't stop until you reach the sofa | when you reach the sofa, turn left
    | if you look left you will see two chairs; go there | turn 90 degrees and walk to the door | gehe 2 m zur Küche
    | walk 2-3 m past the sofa | walk between two pillars | avoid the rug on your way to the kitchen
    | leave the bedroom, don't go upstairs, and stop at the second door | do not enter the kitchen, wait at its door
    | go back up the stairs | stop before the door | no, go to the sofa"""


def each_of(texts):
    return [text.strip() for text in texts.split("|")]


def why_refused(text):
    legs, _, unread = read(text)
    assert legs is None
    return doubt(tidied(text), unread)


@pytest.mark.parametrize("text", UNDERSTOOD)
def test_everyday_wording_is_understood(text):
    assert read_legs(text) == tuple(UNDERSTOOD[text])


@pytest.mark.parametrize("advice", REFUSED)
def test_what_would_be_misread_is_refused_with_advice(advice):
    assert [text for text in each_of(REFUSED[advice]) if advice not in why_refused(text)] == []


def test_a_route_past_things_is_left_to_the_vla():
    assert [text for text in each_of(FOR_THE_VLA) if why_refused(text)] == []


def test_no_instruction_of_r2r_is_refused(shared):
    routes = json.loads(gzip.decompress((shared / "datasets/r2r/R2R_val_unseen.json.gz").read_bytes()))
    assert [text for route in routes for text in route["instructions"] if why_refused(text)] == []


legs = st.one_of(
    st.builds(Walk, st.integers(0, 5000).map(lambda cm: cm / 100), st.booleans()),
    st.builds(Turn, st.integers(-360, 360)),
    st.just(ReturnToStart()),
)


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(legs, min_size=1, max_size=6), st.sampled_from([", ", " then ", ". ", " and ", "\n"]), st.data())
def test_legs_read_back_as_printed_until_one_foreign_word_is_added(route, joint, data):
    text = joint.join(map(str, route))
    assert read_legs(text) == tuple(route)
    words = text.split(" ")
    words.insert(data.draw(st.integers(0, len(words))), data.draw(st.sampled_from(["not", "door", "or", "twice"])))
    assert read_legs(" ".join(words)) is None


def meanings(figure):
    """Every value that a reader could give it, whichever mark their country has for decimals and for thousands."""
    found = set()
    for point, group in (".,", ",.", ". ", ", "):
        whole = rf"[0-9]*|[1-9][0-9]{{0,2}}(?:{re.escape(group)}[0-9]{{3}})+"
        if match := re.fullmatch(rf"({whole})(?:{re.escape(point)}([0-9]+))?", figure):
            found.add(float(f"0{match[1].replace(group, '')}.{match[2] or 0}"))
    return found


figures = st.lists(st.sampled_from([*"0125", "00", "500", "75", *".,., -/'\u0665"]), min_size=1, max_size=4).map(
    "".join
)
FORMS = {  # With what one unit of it does.
    "walk {} m": Walk(1),
    "walk {}cm backwards": Walk(0.01, backwards=True),
    "{} feet forward": Walk(0.3048),
    "turn left {}°": Turn(1),
    "{} degrees right": Turn(-1),
}
typed_legs = st.lists(st.tuples(st.sampled_from(list(FORMS)), figures), min_size=1, max_size=3)


@settings(derandomize=True, deadline=None, database=None, max_examples=400)
@given(typed_legs, st.sampled_from([", ", " then ", ". ", "\r\n", "\u00a0and\u00a0", "\u2026"]))
def test_each_figure_is_done_as_its_only_meaning_or_nothing_moves(typed, joint):
    text = joint.join(form.format(figure) for form, figure in typed)
    if (done := read_legs(text)) is None:
        assert why_refused(text) or not all(re.search(r"\d", figure) for _, figure in typed)
        return
    for leg, (form, figure) in zip(done, typed, strict=True):
        # Marks that stand apart are punctuation, and "5-cm" has a hyphen.
        unit, figure = FORMS[form], re.sub(r"^(?:[., ]* )", "", figure).strip().removesuffix("-")
        [amount] = {0.5} if figure == "1/2" else meanings(figure)
        assert astuple(leg) == pytest.approx((amount * astuple(unit)[0], *astuple(unit)[1:]), abs=1e-6)
        assert type(leg) is type(unit)
