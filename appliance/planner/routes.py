"""The evidence that a text is a route: an order to move, and something to see on the way. Other text is no route."""

import itertools
import re

from appliance.planner.grammar import NUMBER_WORDS, UNITS, WORDS
from appliance.planner.languages import is_foreign_route

FIGURE = re.compile(rf"[\d¼-¾⅐-⅞²³]|\b(?:{'|'.join(NUMBER_WORDS)}|twice)\b")
MEASURE = re.compile(rf"(?:{FIGURE.pattern}) ?{UNITS}(?!\w)")

_CLAUSE_ENDS = re.compile(r"[;:!?\n\u2014]|[.,](?!\d)| [-\u2013] |\b(?:and|but|then)\b")
_FILLER = re.compile(
    r"\b(?:please|now|right now|ok(?:ay)?|hey|robot|just|immediately|thanks|(?:can|could|would|will) you)\b|[^\w']"
)
_LEAD = re.compile(
    r"(?:(?:instead|first|next|rather|so|hi|hello|yes|alright|\w+ly|let'?s|try to|from t?here"
    r"|go(?= find| look| search)|(?:what|all) you (?:want|need|have) to do is(?: to)?"
    r"|(?:i|we)(?: want| need|'d like| would like) you to"
    r"|you(?:'ll| will| should| can| must| need to| have to| are going to)) )*"
)
_QUESTION = re.compile(
    r"(?:wh(?:at(?! you (?:want|need|have) to do is )|ere|o|y|ich)|how|is|are|was|were|did|does"
    r"|(?:do|have) you|(?:should|shall|can) i)\b"
)

_TOWARDS = "to|into|onto|towards?|through|thru|past|passed|across|along(?:side)?|up|down|a?round|out|over"
_AT = "at|by|in|on|near|next|beside|between|behind|before|after|under|inside|outside|within|until|till|from"
_ARTICLE = "the|an?|my|your|our|this|that|any|some"
_GOES = (
    "go|walk|move|step|head|drive|continue|proceed|come(?! on$)|return|navigate|travel|run|veer|bear|advance|carry on"
    rf"|(?:turn|rotate)(?! (?:on|off|up|down) (?!(?:(?:{_ARTICLE}) )?(?:hall|corridor|stair|left|right|at|to|into)))"
    r"|keep (?:left|right)|meet (?:me|us)"
    r"|(?:keep|start) (?:going|walking|moving|heading)|start(?= (?:up|down) the (?:stair|steps|hall))|pop(?= out| in)"
    r"|(?:don'?t|do not) stop(?= until| till)|avoid(?=.* on (?:your|the) way to)"
    rf"|(?:get|(?:take|bring|lead|guide) (?:me|us|this))(?= (?:back |closer? )?(?:{_TOWARDS})\b)|make your way"
    r"|(?:make|take|hang) (?:an?|the|your|another)(?: \w+)? (?:left|right|u turn)|take a (?:walk|stroll)"
)
_SEEKS = (
    "find(?! out)|locate|(?:look|search|head) for|search|explore|enter|exit|pass|cross|climb|ascend|descend"
    "|leave(?!.* (?:open|closed|on|off|alone)$)|goto|go check|follow|approach|reach|visit|face"
)
_ENDS_AT = rf"(?:stop|wait|stand|park)(?: right| directly)?(?= (?:{_AT}|past|passed|once|when)\b)"
_WAYS = "door|gate|stair|steps|hall|corridor|ramp|exit|path|passage|aisle"
_TAKES_A_WAY = rf"(?:take|use)(?= (?:\w+ ){{0,3}}(?:{_WAYS}))"
_ORDER = re.compile(rf"\b(?:(?P<takes_an_object>{_SEEKS}|{_TAKES_A_WAY})|{_GOES}|{_ENDS_AT})\b(?! no(?:where)?\b)")
# A verb that comes after one of these in its clause is forbidden, or is the speaker's own.
_VOIDS_AN_ORDER = re.compile(r"\b(?:no|not|never|cannot|i(?:'m|'ll| am| will))\b|n't\b")
_PREPOSITION = re.compile(rf"\b(?:{_TOWARDS}|{_AT})\b")
_WITH_NO_VERB = re.compile(rf"(?:(?:back|straight(?: ahead)?|left|right) )?(?:(?:{_TOWARDS}|of) )+(?:{_ARTICLE})\b")
_SETS_THE_SCENE = re.compile(rf"(?:{_AT}|with|once|when|facing)\b")
_SIGHTING = re.compile(
    rf"^(?:{_AT}|with|facing)\b|\byou(?:'ll| will| should)? (?:see|reach|pass|get to|come to|are)\b"
    r"|\b(?:entering|exiting|leaving|passing)\b"
)
_NEXT_TURN = re.compile(r"\bthen (?:left|right) at\b")  # With no "then", "right at the stairs" may be a warning.
_SEEN_WITH_NO_NAME = re.compile(
    r"\b(?:(?:up|down)stairs|(?:in|out)side|the one|(?:first|second|third|next|\d+(?:st|nd|rd|th)) (?:left|right))\b"
    r"|^exit$|\bto the steps?\b|(?<!turn )\bto (?:room )?\d+$|\b(?:up|down)(?: \w+){1,2} steps\b|\bto (?:the )?\w+ly$"
)
_PLAIN_MOVE = re.compile(
    rf"(?:{_GOES})(?: (?:left|right|straight|ahead|forwards?|on|a?round|turn|to (?:the|your) (?:left|right)"
    r"|slightly|a (?:little bit|little|bit)|\w+ (?:steps|paces)))+|(?:make|take) a (?:left|right)|go back"
    r"|take \w+ (?:steps?|paces?) forwards?"
)
_ENDING = re.compile(r"(?:stop|wait)(?: there)?")
_TOKEN_GOAL = re.compile(r'\{"goal": "[^"]+", (?:"quality": \d, )?"end_pose": ')

_SIDES = ("left", "right", "forward", "back", "backward", "backwards")
_SLIPS = [sorted(word) for word in (*_SIDES, "lft", "rght")]
# A landmark's name may come after these.
_BEFORE_A_NAME = (WORDS - {"counter"}) | set(
    f"{_TOWARDS}|{_AT}|{_ARTICLE}|you|are|see|reach|get|me|us|it|him|her|them|here|there|away|once|when|about|front"
    "|side|north|south|east|west|little|bit|few|very|same|wrong|second|walking|turning|going|moving".split("|")
)
# "The family room" is a landmark, and "slowly" alone is none.
_PART_OF_A_NAME = re.compile(r"\w+ly|rest|square|\d.*")
# What follows the figure in "by 45 degres" is a unit, however it is spelt.
_AN_AMOUNT = re.compile(r"\b(?:by|at|a?round) \d[\d ]*(?![\d ])(?!st|nd|rd|th).*")
_NO_LANDMARK = re.compile(
    r"sleep|hell|standby|idle|mode|place|spot|tracks|alone|again|off|moment|sec|seconds|minutes?|time|speed"
    r"|pace|steps?|paces|circles?|direction|way|orders?|instructions?|mission|program|app|is|be|or|not|no|i"
    r"|km|miles?|radians?|times|twice|standstill|while|something|anything|somewhere|anywhere"
    r"|rear|total|axis|opposite|navd"
)
_WORDS_UP_TO_A_NAME = 12


def clauses_of(text: str) -> list[str]:
    """With no marks, and no words of politeness."""
    return list(filter(None, (" ".join(_FILLER.sub(" ", clause).split()) for clause in _CLAUSE_ENDS.split(text))))


def is_order(clause: str) -> bool:
    """Whether it tells the robot to move, which "did you go" and "don't go" do not."""
    return _order(clause) is not None


def is_route(text: str, unread: str) -> bool:
    """Of a tidied text. The evidence has to be in `unread`, its end from where the grammar gave up."""
    if _TOKEN_GOAL.match(text) or is_foreign_route(unread):
        return True
    clauses = clauses_of(unread)
    if not clauses or _QUESTION.match(clauses[0]):
        return False
    if any(map(_leads_somewhere, clauses)):
        return True
    has_a_sight = any(_names_a_landmark(clause, _SIGHTING) for clause in clauses)
    if any(map(is_order, clauses_of(text))) and (has_a_sight or _names_a_landmark(unread, _NEXT_TURN)):
        return True
    # With nothing to see, only what cannot be misread is left: "bear left", and "walk 2 m and wait".
    moves = [clause for clause in clauses if not _ENDING.fullmatch(clause)]
    if not moves:
        return unread.startswith("wait") and text.endswith(f" and {unread}") and "back" not in text
    return not MEASURE.search(text) and all(map(_PLAIN_MOVE.fullmatch, moves))


def _order(clause: str) -> re.Match[str] | None:
    if _SETS_THE_SCENE.match(clause):  # "At the sofa turn left" has no comma.
        order = _ORDER.search(clause)
        return None if order and _VOIDS_AN_ORDER.search(clause, endpos=order.start()) else order
    lead = _LEAD.match(clause)
    return _ORDER.match(clause, lead.end() if lead else 0)


def _leads_somewhere(clause: str) -> bool:
    if (order := _order(clause)) is None:
        return bool(_WITH_NO_VERB.match(clause)) and _opens_with_a_landmark(clause)
    rest = clause[order.end() :]
    if _SEEN_WITH_NO_NAME.search(clause) and not MEASURE.search(rest[:12]):
        return True
    return (bool(order["takes_an_object"]) and _opens_with_a_landmark(rest)) or _names_a_landmark(rest, _PREPOSITION)


def _names_a_landmark(clause: str, after: re.Pattern[str]) -> bool:
    clause = _AN_AMOUNT.sub("", clause)
    return any(_opens_with_a_landmark(clause[mark.end() :]) for mark in after.finditer(clause))


def _opens_with_a_landmark(phrase: str) -> bool:
    phrase = phrase.replace("counter clockwise", "").replace("straight line", "")
    words = phrase.split(maxsplit=_WORDS_UP_TO_A_NAME)[:_WORDS_UP_TO_A_NAME]
    name = list(itertools.takewhile(_may_name, itertools.dropwhile(lambda word: not _may_name(word), words)))
    if not name or name[-1] in ("mode", "control"):
        return False
    # "The rear" is no landmark, and "the rear door" is one.
    telling = name[:2] if "the" in words[: words.index(name[0])] else name[:1]
    return any(not _NO_LANDMARK.fullmatch(word) and sorted(word) not in _SLIPS for word in telling)


def _may_name(word: str) -> bool:
    return word not in _BEFORE_A_NAME and not _PART_OF_A_NAME.fullmatch(word)
