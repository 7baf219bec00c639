"""The legs that name something stored in the site: "go to the pantry", and "follow the night round"."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from appliance.planner.spelling import plain
from firmware_bridge.geometry import Point


@dataclass(frozen=True)
class GoTo:
    place: str
    point: Point | None = None  # On the site's map, if an operator pointed there.
    site: str = ""  # The id of that site.

    def __str__(self) -> str:
        return f"go to x {self.point[0]:.2f}, y {self.point[1]:.2f}" if self.point else f'go to "{self.place}"'


@dataclass(frozen=True)
class Follow:
    route: str

    def __str__(self) -> str:
        return f'follow the route "{self.route}"'


class Names(NamedTuple):
    places: tuple[str, ...] = ()
    routes: tuple[str, ...] = ()


VERBS = "(?:navigate|take|bring|lead|get|visit|follow|run|patrol|repeat|do|wait|stay|back)"
_ASKING = "(?:(?:can|could|would|will) you (?:please )?)?"
_ARTICLE = re.compile("(?:the|our|your) ")
_MOVE = (
    "(?:walk|go|move|drive|head|continue|proceed|come|navigate|return|get|make your way|(?:take|bring|lead) (?:me|us))"
)
_TO_A_PLACE = re.compile(
    rf"{_ASKING}(?:(?:{_MOVE} )?(?:(?:back|over|on|straight) )?(?:to|into|in to) |visit |{_MOVE} (?:back )?(?=home\b))"
)
_ALONG_A_ROUTE = re.compile(rf"{_ASKING}(?P<verb>follow|run|patrol|repeat|do|take|walk(?: along)?) ")
# "Follow the corridor" and "walk back" are everyday directions, whatever a route is called.
_EVERYDAY = re.compile(
    r"(?:.* )?(?:(?:corridor|hall|hallway|passage|aisle|wall|path|walkway|road|line|door|exit|stair|ramp|lift|elevator"
    r"|sign|arrow|turn|step|left|right|forward|backward)s?|back|ahead|straight|around|on|in|out|up|down|me|it|this|that)"
)


def destinations(text: str, position: int, names: Names) -> Iterator[tuple[GoTo | Follow, int]]:
    """Each reading of the words at `position`, with where it ends. The longest name comes first."""
    if lead := _TO_A_PLACE.match(text, position):
        yield from ((GoTo(name), end) for name, end in _named(text, lead.end(), names.places, ("{}",)))
    if lead := _ALONG_A_ROUTE.match(text, position):
        is_plain = lead["verb"] in ("run", "patrol", "repeat")
        distinct = [name for name in names.routes if is_plain or not _EVERYDAY.fullmatch(plain(name))]
        for routes, forms in ((names.routes, ("{} route", "route {}")), (distinct, ("{}",))):
            yield from ((Follow(name), end) for name, end in _named(text, lead.end(), routes, forms))


def wanted_name(text: str, position: int) -> str:
    """What the words at `position` may be the name of. Empty unless they send the robot to or along something."""
    lead = _TO_A_PLACE.match(text, position) or _ALONG_A_ROUTE.match(text, position)
    return re.split(r"[,;!?\n]|\.(?![0-9])| (?:and|then|please)\b", text[lead.end() :])[0].strip() if lead else ""


def _named(text: str, start: int, names: Iterable[str], forms: tuple[str, ...]) -> Iterator[tuple[str, int]]:
    spellings = [(plain(name).removeprefix("the "), name) for name in names]
    counts = Counter(spelling for spelling, _ in spellings)  # Two names that are spelt alike would need a guess.
    article = _ARTICLE.match(text, start)  # It may be the name's own first word, as in "our room".
    for begin in dict.fromkeys((start, article.end() if article else start)):
        for spelling, name in sorted(spellings, key=lambda pair: -len(pair[0])):
            for words in (form.format(quoted) for form in forms for quoted in (spelling, f'"{spelling}"')):
                if counts[spelling] == 1 and text.startswith(words, begin):
                    yield name, begin + len(words)
