"""Names in instructions, near misses, and names that are refused."""

import pytest

from appliance.errors import InputError
from appliance.planner.destinations import Follow, GoTo, Names
from appliance.planner.grammar import ReturnToStart, Turn, Walk, read, read_legs
from appliance.planner.slips import is_mistyped
from appliance.sites.marking import checked_name
from appliance.sites.naming import suggestion

PLACES = ("Pantry", "pantry door", "bed and breakfast", "Küche", "my desk", "The Lab", "home", "room 2", "wash-room")
NAMES = Names((*PLACES, "a-b", "a b", "(x+"), ("night round",))
PANTRY = GoTo("Pantry")

UNDERSTOOD = {
    "go to the pantry": [PANTRY],
    "Please walk over to the PANTRY.": [PANTRY],
    "could you head to pantry?": [PANTRY],
    "take me to the pantry, please": [PANTRY],
    'navigate to "pantry" and wait there': [PANTRY],
    "go back to the pantry then stop": [PANTRY],
    "go to the pantry door": [GoTo("pantry door")],
    "go into the bed and breakfast and turn left": [GoTo("bed and breakfast"), Turn(90)],
    "go to the KU\u0308CHE": [GoTo("Küche")],
    "come to my desk": [GoTo("my desk")],
    "visit the lab": [GoTo("The Lab")],
    "go home": [GoTo("home")],
    "go to the wash room": [GoTo("wash-room")],
    "go to (x+": [GoTo("(x+")],
    "walk 2 m, go to room 2, then to the pantry\r\nreturn to the start": [
        Walk(2),
        GoTo("room 2"),
        PANTRY,
        ReturnToStart(),
    ],
    "turn left go to the pantry turn right": [Turn(90), PANTRY, Turn(-90)],
    "go to the pantry and back": [PANTRY, ReturnToStart()],
    "go to the pantry, then go back 1 m": [PANTRY, Walk(1, backwards=True)],
    "follow the night round, then go home": [Follow("night round"), GoTo("home")],
    "run route night round": [Follow("night round")],
}

OTHER_TEXT = [
    "go to the sofa",
    "go to the pantries",
    "go to the pantry window",
    "go to room 22",
    "go to room 2.5",
    "do not go to the pantry",
    "go past the pantry",
    "go to the pantry and find the tea",
    "go to the pantry, go to the lab and come back",
    "go to a b",
    "follow the pantry",
    "pantry",
]


@pytest.mark.parametrize("text", UNDERSTOOD)
def test_stored_names_are_read(text):
    assert list(read_legs(text, NAMES)) == UNDERSTOOD[text]
    assert read(text).wanted  # So the planner asks the robot for the names.


@pytest.mark.parametrize("text", OTHER_TEXT)
def test_anything_else_is_other_text(text):
    assert read_legs(text, NAMES) is None


@pytest.mark.parametrize("text", ["follow the corridor", "walk along the main hallway", "take the stairs", "walk back"])
def test_a_route_does_not_take_over_everyday_directions(text):
    names = Names(routes=("corridor", "Main hallway", "stairs", "back"))
    assert read_legs(text, names) is None
    assert read_legs("follow the corridor route, then patrol the stairs", names) == tuple(
        map(Follow, names.routes[::2])
    )


def test_a_place_called_start_is_meant_only_where_a_return_would_be_no_move():
    names = Names(("start",))
    assert read("go to the start")[:2] == ((ReturnToStart(),), "the start")
    assert read_legs("go to the start, walk 2 m, go to the start", names) == (GoTo("start"), Walk(2), ReturnToStart())
    assert read_legs("return to the start", names) == (ReturnToStart(),)


def test_a_near_miss_is_told_what_it_is_near_to():
    assert read("turn left, go to the pantri, then stop", NAMES).wanted == "the pantri"
    assert suggestion("the pantri", PLACES) == 'Did you mean "Pantry"?'
    assert suggestion("desk", PLACES) == 'Did you mean "my desk"?'
    assert not suggestion("garage", PLACES)


def test_a_slip_is_told_from_another_name():
    slips = {"the pantri": "Pantry", "kitchn": "kitchen", "loobby": "lobby", "tea pnatry": "tea pantry"}
    slips |= {"our pantyr now": "pantry", '"pantyr"': "pantry", "the nihgt round route": "night round"}
    slips |= {"the cafe": "café", "Buro": "Büro", "annas desk": "Anna's desk", "stoer room": "store-room"}
    slips |= {"loadingdock": "loading dock", "the pantyr quickly": "pantry"}
    others = {"dining room": "living room", "wall": "hall", "room13": "room12", "lab b": "lab a", "pantry": "pantry"}
    assert [name for name, stored in (slips | others).items() if is_mistyped(name, stored)] == list(slips)


@pytest.mark.parametrize("name", ["", " \t", "up/down", "..", "x" * 61, "bell\a"])
def test_a_name_that_could_not_be_asked_for_is_refused(name):
    with pytest.raises(InputError):
        checked_name(name)
