import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from appliance.planner.grammar import ReturnToStart, Turn, Walk, read_legs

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
}

OTHER_TEXT = [
    "",
    "stop",
    "then",
    "go to the kitchen",
    "walk 2 m to the door",
    "walk 2 m, then find the kitchen",
    "turn left at the sofa",
    "do not walk 2 m",
    "walk 2 m?",
    "walk 2",
    "walk 3 steps",
    "walk 2 miles",
    "walk 2 min",
    "walk 2 m/s",
    "walk 2 m²",
    "walk -2 m",
    "walk 2-3 m",
    "walk two-three meters",
    "walk 1,500 m",
    "walk 1, 5 m",
    "walk 1 500 mm",
    "walk 1.2.3 m",
    "walk 11/2 m",
    "walk 1e3 m",
    "walk nan m",
    "walk 2 m.5 m forward",
    "walk 2 m,5 m forward",
    "walk 1.5 m and a half",
    "walk left 2 m",
    "walk am",
    "turn 90 degrees",
    "turn left 90",
    "turn left -90 degrees",
    "turn left, 45 degrees",
    "turn left one eighty degrees",
    "turn left 1 radian",
    "turn left twice",
    "turn around 90 degrees",
    "make a left turn",
    "walk 2 m turn",
    "walk 2-three meters",
    "go back",
    "turn around and go back 2 m",
    "walk 2 m, stop, walk 1 m",
    "return to the start of the corridor",
]


@pytest.mark.parametrize("text", UNDERSTOOD)
def test_everyday_wording_is_understood(text):
    assert read_legs(text) == tuple(UNDERSTOOD[text])


@pytest.mark.parametrize("text", OTHER_TEXT)
def test_anything_doubtful_is_other_text(text):
    assert read_legs(text) is None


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
