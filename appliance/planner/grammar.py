"""The instructions that need no model: measured walks and turns, a return to the start, and stored places and routes.

A text is read whole or not at all. One word that is not understood, or one phrase with two readings, makes all of it
other text, which `doubts` refuses or lets through to the VLA.
"""

import itertools
import re
from dataclasses import dataclass
from typing import NamedTuple

from appliance.planner.destinations import VERBS, Follow, GoTo, Names, destinations, wanted_name
from appliance.planner.spelling import tidied


@dataclass(frozen=True)
class Walk:
    distance_m: float
    backwards: bool = False

    def __str__(self) -> str:
        return f"walk {'backwards' if self.backwards else 'forward'} {self.distance_m:g} m"


@dataclass(frozen=True)
class Turn:
    left_deg: float

    def __str__(self) -> str:
        return f"turn {'right' if self.left_deg < 0 else 'left'} {abs(self.left_deg):g} degrees"


@dataclass(frozen=True)
class ReturnToStart:
    def __str__(self) -> str:
        return "return to the start"


Leg = Walk | Turn | ReturnToStart | GoTo | Follow


class Reading(NamedTuple):
    legs: tuple[Leg, ...] | None  # None for other text.
    wanted: str = ""  # A name that the text may send the robot to, and that the given names do not settle.
    unread: str = ""  # The tidied text, from where it could not be read.


NO_NAMES = Names()

_ONES = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
_TEENS = ("ten", "eleven", "twelve", "thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen")
_TENS = ("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
_WORD_VALUES = {word: value for value, word in enumerate(("zero", *_ONES, *_TEENS))}
_WORD_VALUES |= {word: 10 * value for value, word in enumerate(_TENS, start=2)} | {"a": 1, "an": 1}
_FRACTIONS = {
    **dict.fromkeys(("half", "a half", "one half", "1/2", "½"), 0.5),
    **dict.fromkeys(("quarter", "a quarter", "one quarter", "1/4", "¼"), 0.25),
    **dict.fromkeys(("three quarters", "3/4", "¾"), 0.75),
}
_METRES_PER = {
    **dict.fromkeys(("m", "meter", "meters", "metre", "metres"), 1.0),
    **dict.fromkeys(("cm", "centimeter", "centimeters", "centimetre", "centimetres"), 0.01),
    **dict.fromkeys(("mm", "millimeter", "millimeters", "millimetre", "millimetres"), 0.001),
    **dict.fromkeys(("ft", "foot", "feet"), 0.3048),
    **dict.fromkeys(("inch", "inches"), 0.0254),
    **dict.fromkeys(("yd", "yard", "yards"), 0.9144),
}

_ONE = f"(?:{'|'.join(_ONES)})"
_BELOW_100 = f"(?:(?:{'|'.join(_TENS)})(?: {_ONE})?|{'|'.join(_TEENS)}|{_ONE})"
_WHOLE_WORDS = f"(?:(?:a|{_ONE}) hundred(?:(?: and)? {_BELOW_100})?|{_BELOW_100}|zero)"
_FRACTION = f"(?:{'|'.join(_FRACTIONS)})"
_DIGITS = "(?:0|[1-9][0-9]*)"  # "05" may have lost its point, and "090" is a compass bearing.
# The mark in "1,500" and "1.500" may be for thousands, and the last point of "...5" is no decimal one.
_DECIMAL = rf"(?![1-9][0-9]{{0,2}}\.[0-9]{{3}}(?![0-9]))(?:{_DIGITS}|(?<![.,]))\.[0-9]+|{_DIGITS},[0-9]{{1,2}}"
_NUMBER = (
    rf"(?:(?P<decimal>{_DECIMAL})"
    rf"|(?P<whole>{_DIGITS}|{_WHOLE_WORDS})"
    rf"(?:(?: and | (?=[0-9½¼¾])|(?=[½¼¾]))(?P<part>{_FRACTION})| point(?P<digits>(?: (?:zero|{_ONE}))+))?"
    rf"|(?P<fraction>{_FRACTION})(?:(?: of)? an?)?|(?P<article>an?)(?= ))"
)
_DISTANCE = rf"(?:for |by |another )?{_NUMBER} ?(?P<unit>{'|'.join(_METRES_PER)})(?P<and_a_half> and a half)?"
_DEGREES = "(?:degrees?|deg|°)"
_ANGLE = rf"(?:by )?{_NUMBER} ?{_DEGREES}"
_HALF_TURN = rf"(?:by )?(?:180|(?:a|one) hundred(?: and)? eighty) ?{_DEGREES}"  # The one angle that needs no side.

_GO = "(?:walk|go|move|step|drive|head|continue|proceed|come)"
_WAY = "(?P<way>straight ahead|straight forward|straight on|straight|ahead|forwards?|backwards?|back)"
_TURN = "(?:turn|rotate|spin|pivot)"
_SIDE = "(?:to the |to your )?(?P<side>left|right|clockwise|(?:counter|anti) ?clockwise)"

_LINK_WORDS = "(?:and|then|next|finally|after that|afterwards|first|now|please|thanks|thank you)"
_JOINT = re.compile(rf"(?:[ ;!\n]|[.,](?![0-9])|\b{_LINK_WORDS}\b)*")
_LEG_ENDS = rf"(?= ?(?:[,;.!](?![0-9])|\n|$)| (?:{_LINK_WORDS}|{_GO}|{_TURN}|return)\b)"  # Dictation has no commas.
_IN_SEQUENCE = re.compile(r"then|next|finally|after")
_FIRST_OF_ALL = re.compile(r" first(?:[,;.!\n]| and| then|$)(?!.*first)", re.DOTALL)
_GOING_ON = re.compile(r"continue|proceed|another")
_VERB = re.compile(rf"(?:{_GO}|{_TURN}|advance|back up|reverse|make|do|return) ")
_LAST_WORDS = re.compile(r"(?:stop|halt)(?: there)?")
_NAME_ENDS = re.compile(rf"\?|{_LEG_ENDS}| (?={VERBS}\b)")
_STAYING = re.compile(r"(?:wait|stay)(?: there)?")
_COMING_BACK = re.compile(rf"(?:(?:come|go|walk|head) back|back|return)(?: here| again)?{_LEG_ENDS}")
_TO_THE_START = re.compile(rf"{_GO} to (?:the |your )?start")
_LEGS = [
    re.compile(pattern + _LEG_ENDS)
    for pattern in (
        rf"(?:{_GO} )?{_WAY} {_DISTANCE}",
        rf"(?:{_GO} )?{_DISTANCE} {_WAY}",
        rf"(?:{_GO}|advance) {_DISTANCE}",
        rf"(?P<way>back up|reverse) {_DISTANCE}",
        rf"(?:{_TURN} )?{_SIDE} {_ANGLE}",
        rf"(?:{_TURN} )?{_ANGLE} {_SIDE}",
        r"turn (?:to the |to your )?(?P<side>left|right)",
        rf"(?:make|do) an? {_NUMBER} ?{_DEGREES} (?P<side>left|right) turn",
        rf"(?:turn|rotate) (?P<about>(?:a?round )?{_HALF_TURN})",
        r"turn (?P<about>a?round)",
        rf"(?P<home>(?:return|{_GO} back|{_GO}) to "
        r"(?:(?:the |your )?(?:start|starting (?:point|position)|start (?:point|position))|where you started))",
    )
]

UNITS = f"(?:{'|'.join(_METRES_PER)}|{_DEGREES})"
NUMBER_WORDS = (*_ONES, *_TEENS, *_TENS, "zero", "hundred", "half", "quarter")
WORDS = frozenset(  # All that a measured leg is made of.
    re.findall(
        r"[a-z]+",
        f"{' '.join((*NUMBER_WORDS, *_METRES_PER))} {_GO} {_TURN} {_LINK_WORDS} a an of point quarters for by another "
        "straight ahead on forward forwards backward backwards back reverse advance around round make do degree "
        "degrees deg to the your left right clockwise counter anti counterclockwise anticlockwise stop halt "
        "return start starting position where started",
    )
)


def read_legs(instruction: str, names: Names = NO_NAMES) -> tuple[Leg, ...] | None:
    """The legs of an instruction, or None for other text."""
    return read(instruction, names).legs


def read(instruction: str, names: Names = NO_NAMES) -> Reading:
    text = tidied(instruction)
    legs: list[Leg] = []
    position, wanted = _past_joint(text, 0), ""
    before: re.Match[str] | None = None  # The last leg, if it was a measured one.
    # Before it has moved, "go to the start" can only mean a place of that name, if there is one.
    if _TO_THE_START.match(text, position):
        if named := _destination(text, position, names):
            legs, position = [named[0]], _past_joint(text, named[1])
        else:
            wanted = wanted_name(text, position)
    while position < len(text):
        is_at_a_place = bool(legs) and isinstance(legs[-1], GoTo | Follow)
        last_words = _LAST_WORDS.match(text, position) or (is_at_a_place and _STAYING.match(text, position))
        if last_words and _past_joint(text, last_words.end()) == len(text):
            break
        if measured := next(filter(None, (pattern.match(text, position) for pattern in _LEGS)), None):
            if _has_two_readings(measured, legs) or (before and _may_complete(before, measured)):
                return Reading(None, unread=text[position:])
            leg, end = _leg(measured.groupdict()), measured.end()
        elif named := _destination(text, position, names):
            leg, end = named
        elif is_at_a_place and len(legs) == 1 and (match := _COMING_BACK.match(text, position)):
            leg, end = ReturnToStart(), match.end()  # After more legs, "back" could be to any of them.
        else:
            return Reading(None, wanted_name(text, position), text[position:])
        before, start, position = measured, position, _past_joint(text, end)
        # "Walk 2 m, but turn left first" is not in the order in which it is written.
        if "first" in text[end:position] and (legs or not _FIRST_OF_ALL.match(text, end)):
            return Reading(None, unread=text[start:])
        legs.append(leg)
    return Reading(tuple(legs) or None, wanted)


def _destination(text: str, position: int, names: Names) -> tuple[Leg, int] | None:
    endings = ((leg, _NAME_ENDS.match(text, end)) for leg, end in destinations(text, position, names))
    return next(((leg, ending.end()) for leg, ending in endings if ending), None)


def _past_joint(text: str, position: int) -> int:
    joint = _JOINT.match(text, position)
    return joint.end() if joint else position


def _has_two_readings(measured: re.Match[str], earlier: list[Leg]) -> bool:
    words = measured.groupdict()
    if words.get("and_a_half") and not (
        words["article"] or (words["whole"] and not words["part"] and not words["digits"])
    ):
        return True
    if words.get("way") == "back":  # After "turn around", it may mean the way the robot came, which is now forward.
        turns = itertools.takewhile(lambda leg: isinstance(leg, Turn), reversed(earlier))
        return 90 < sum(turn.left_deg for turn in turns if isinstance(turn, Turn)) % 360 < 270
    if _GOING_ON.search(measured[0]) and words.get("way") in (None, "straight", "straight on"):
        return next((leg.backwards for leg in reversed(earlier) if isinstance(leg, Walk)), False)
    return False


def _may_complete(before: re.Match[str], measured: re.Match[str]) -> bool:
    """Whether two legs may be one, as in "walk 2 feet and 6 inches back" and "turn left, 90° anticlockwise"."""
    if _VERB.match(measured[0]) or _IN_SEQUENCE.search(measured.string, before.end(), measured.start()):
        return False
    first, second = before.groupdict(), measured.groupdict()
    if "unit" in second:
        return "unit" in first and "way" not in first and measured.start("way") > measured.start("unit")
    return "about" in first or ("side" in first and "whole" not in first)


def _leg(words: dict[str, str]) -> Leg:
    if "home" in words:
        return ReturnToStart()
    if "about" in words:
        return Turn(180.0)
    if "side" in words:
        degrees = _number(words) if "whole" in words else 90.0
        return Turn(-degrees if words["side"] in ("right", "clockwise") else degrees)
    amount = _number(words) + (0.5 if words["and_a_half"] else 0.0)
    return Walk(round(amount * _METRES_PER[words["unit"]], 6), words.get("way", "").startswith(("back", "reverse")))


def _number(words: dict[str, str]) -> float:
    if words["decimal"]:
        return float(words["decimal"].replace(",", "."))
    if words["fraction"]:
        return _FRACTIONS[words["fraction"]]
    digits = "".join(str(_WORD_VALUES[word]) for word in (words["digits"] or "").split())
    return _whole(words["whole"] or "one") + _FRACTIONS.get(words["part"], 0.0) + float(f"0.{digits}")


def _whole(text: str) -> float:
    if text.isdigit():
        return float(text)
    value = 0
    for word in text.replace(" and ", " ").split():
        value = value * 100 if word == "hundred" else value + _WORD_VALUES[word]
    return value
