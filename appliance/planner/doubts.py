"""Why text that the grammar could not read is kept from the VLA, in words that tell the operator what to do.

The VLA sets out on whatever it is told, so it gets only what `routes` knows for a route. Even then it would misread a
request to stay put or to step back, a condition, a time, and figures that have no one meaning.
"""

import re

from appliance.mission.instructions import STOP_WORDS, means_stop
from appliance.planner.grammar import NUMBER_WORDS, UNITS
from appliance.planner.routes import FIGURE, MEASURE, clauses_of, is_order, is_route

_FORBIDS = (
    r"(?:don'?t|do not|never(?:mind)?|(?:you )?(?:(?:must|should|may|can) ?n[o']t|can'?t)|avoid"
    r"|(?:stay|keep) (?:away|out))\b"
)
_NEGATION = (
    r"(?:don'?t|do not|never|(?:must|should|may|can) ?n[o']t|can'?t|no (?:circumstances?|account|point)"
    r"|forbid(?:den)?|prohibited|(?:not|\w+n't) (?:allowed|permitted|safe)|(?:dangerous|unsafe)(?= to| for))"
)
# It may reach past an aside, as in "never, ever, go down", past an "and", as in "don't turn and go down", or to the end
# of a list.
_OPEN_NEGATION = re.compile(
    rf"[^.,;:!?]*?\b{_NEGATION}(?:(?: ever)?(?: ?[,:(\u2013\u2014]| -)| [^.,;:!?]* and | [^.;:!?]*,[^.;:!?,]* n?or )"
    r"|[^.;:!?]*\b(?:any|every)(?:where| \w+),? (?:but|except|other than|apart from)\b"
    r"|(?:(?!\bpas[st])[^.;:!?])*\bexcept\b"  # "Past all the doors except the last" only describes the way.
)
_ON_THE_WAY = r".*\b(?:on (?:your|the) way|while \w+ing|as you \w+) to\b"
_WAITS = f"(?:{'|'.join(STOP_WORDS)}|wait|stay|remain|stand|hold|hang|pause|cancel|abort|no|whoa|sit|lie)"
_IN_PLACE = (
    r"(?:the|your|it|that|mission|moving|walking|turning|following|still|put|on|by|down|in place|position|right|t?here"
    r"|where you are|for|me|us|a|moment|\d+|sec|seconds?|minutes?"
    r"|(?:until|till|while|because|before (?:it|you)|by for|at (?:once|ease|attention)|in front of you)\b.*)"
)
_STAYS_PUT = re.compile(
    rf"{_FORBIDS}(?! stop|{_ON_THE_WAY}).*|do nothing|(?:keep|be) still|{_WAITS}(?: (?:{_WAITS}|{_IN_PLACE}))*"
)
_TAKEN_BACK = re.compile(
    r"\b(?:never ?mind|cancel|(?:cancel|forget|scratch) (?:it|that)|kidding|or not|don'?t"
    r"|but (?:don'?t|do not) (?:go|move)(?: yet)?"
    r"|(?:no|actually)\W+(?:wait|stop|no|(?:don'?t|do not) (?:go|move)|stay(?: here| put)?))\W*$"
)
_NUMBER = rf"(?:\d+(?:[.,]\d+)?(?!\d)|{'|'.join(NUMBER_WORDS)})"
_A_WHILE = (
    rf"(?:(?:{_NUMBER}|an?|about|another|and|few|couple|of|half|quarter) ?){{1,6}}"
    r"(?:(?<![a-z])[sh]|sec(?:ond)?s?|min(?:ute)?s?|h(?:ou)?rs?|days?|while|moment|bit)\b"
)
_CLAUSE_END = r"(?=\W*$|,| and | then )"
_A_ROOM = rf"[1-9][6-9]\d{_CLAUSE_END}"  # "At 275" is no time.
_TIME_OR_ROOM = re.compile(rf"\bat [1-9][0-5]\d{_CLAUSE_END}")
_AN_HOUR = (
    rf"(?:(?:half|quarter) past |quarter to )?(?!{_A_ROOM}){_NUMBER}(?: {_NUMBER})?"
    rf"(?:[:h]\d\d| ?[ap]\.?m| ?h| hours| o'?clock| sharp|{_CLAUSE_END})"
)
_AN_OCCASION = (
    r"(?:noon|midnight|sunrise|sunset|dawn|dusk|dark|breakfast|lunch|dinner"
    r"|work|closing(?: time)?|meeting|break|shift|class|party)"
)
_LATER = re.compile(
    rf"\b(?:tomorrow|tonight|(?<!will )later|not (?:right |just )?(?:now|yet)|(?:in(?! a bit \w)|after) {_A_WHILE}"
    rf"|(?:at|after|after the) {_AN_OCCASION}\b(?! \w)|(?:at|after) {_AN_HOUR}"
    rf"|(?:by|around|about|before) {_NUMBER}(?::\d\d| ?[ap]\.?m)|every (?:{_A_WHILE}|hour|day|morning|night)"
    r"|next week|(?:on|at) (?:my|our) (?:signal|command|mark|word)"
    r"|(?:on|next) (?:mon|tues|wednes|thurs|fri|satur|sun)day|(?:this|in the) (?:morning|afternoon|evening)(?! room))\b"
    rf"|^wait (?:for )?{_A_WHILE}"
)
# "After the concert" reads like "after the sofa". Beside a turn, or an earlier leg, it is taken for a place.
_SENT_TO = r"(?:please )?(?:go|walk|head|come|return|navigate)(?: back| over)? to(?!.* (?:first|second|third|next) )"
_AFTER_A_THING = r"(?:after|during) (?!you |\w+ing (?:the|a|an|through|past|in|into|out|up|down)\b)[^.,;]+"
_TIME_OR_PLACE = re.compile(
    rf"{_AFTER_A_THING},? {_SENT_TO} .*|{_SENT_TO} (?:(?!\b(?:and|then)\b)[^.,;])+,? {_AFTER_A_THING}\W*", re.DOTALL
)
# "When you reach the sofa" and "once past the sofa" are on the way.
_AN_EVENT = (
    r"(?:when(?:ever)?|once|as soon as) "
    r"(?:the|it|i|we|s?he|they|my|there(?: is| are|'s)|(?:some|every|no ?)(?:one|body)|you hear"
    r"|(?!(?:you|past|inside|outside|in|at|on|up|down|through|\w+ing)\b)\w+ (?:is|are|has|have|\w+[^\Ws]s))"
)
_CONDITION = re.compile(
    rf"\b(?:if|unless|provided|in case|as long as|{_AN_EVENT}|after (?:i|we|he|she|they))\b"
    r"|^(?:first )?(?:wait|stay|stand|hold on)(?: here| still)? (?:for|until|till)\b"
)
_CONDITION_ADDED = re.compile(rf"(?:only )?(?:if (?!you (?!hear))|unless|provided|as long as|{_AN_EVENT}\b)")
_AWAITS_A_WORD = re.compile(
    r"\b(?:when|until|once) (?:i|we) (?:say|tell)\b|\bfor (?:my|our) (?:signal|command|mark|word)\W+(?!please)\w"
)
# "Go back to the sofa" and "go back up the stairs" are walked forwards.
_STEPPING_BACK = re.compile(
    r"^(?:reverse|retreat|back (?:up(?! the)|off|out|towards?))\b|\b(?:backwards?|in reverse|back (?:away|from))\b"
    rf"|\b(?:steps?|paces?|stand|{UNITS}) back\b(?! (?:in|on)?to\b)|^(?:move|get) back$|\bto the rear$"
    rf"|(?<!the )\bback (?:{FIGURE.pattern}|a (?:bit|little|few|couple|step|pace|{UNITS})\b)"
)

_THOUSANDS = r"\d[., '_]\d{3}(?!\d)"
_MINUS = r"(?<!\w)[-\u2212\u2013][\d.,]*\d"
_MISLEADS_ANYWHERE = re.compile(rf"(?:{_THOUSANDS}|{_MINUS}) ?{UNITS}(?!\w)")
_ADVICE = (  # The first that fits is given.
    (r"(?![0-9])\d", "Write numbers with the digits 0 to 9."),
    (_THOUSANDS, "Write a number with no mark for thousands, and two decimals at most."),
    (rf"{_MINUS}|minus|negative", 'Use no minus sign: say "backwards", "left" or "right".'),
    (r"\d ?(?:[-\u2013]|to|or) ?\d", "Give one figure, not a range."),
    (r"(?s)around\b.*\bback\b", 'After a turn, "back" could be either way: say "forward" or "backwards".'),
)
_HOW_TO_MEASURE = (
    'Give each move in order, with a verb, a direction and a unit: "walk forward 1.5 m, turn left 90 degrees".'
)
_HOW_TO_SEND = 'Say where to go: "go to the kitchen". To stop the robot, use `navd stop`.'
_SECOND_THOUGHT = re.compile(r"\b(?:left|right),? (?:no|or)\b")


def doubt(text: str, unread: str) -> str:
    """Why a tidied text is refused, if it is. `unread` is its end, from where the grammar gave up."""
    clauses = clauses_of(text)
    if means_stop(text) or _asks_for_no_move(clauses):
        return "The instruction asks for no move. To stop the robot, use `navd stop`."
    if _OPEN_NEGATION.match(text):
        return f"The offline planner cannot be sure how much is forbidden. {_HOW_TO_SEND}"
    if _TIME_OR_ROOM.search(text):
        return 'The offline planner cannot wait for a time. If you mean a room, say "room 214".'
    if _LATER.search(text):
        return "The offline planner cannot wait for a time. Give the instruction when it is due."
    if _TIME_OR_PLACE.fullmatch(text):
        return 'The offline planner cannot wait for a time. If you mean a place, say "past the sofa".'
    if _sets_a_condition(text, clauses, unread):
        return "The offline planner cannot judge a condition. Give the instruction once it holds."
    steps_back = any(_STEPPING_BACK.search(clause) for clause in clauses if not clause.startswith(("stop ", "wait ")))
    if is_route(text, unread) and not (steps_back or _MISLEADS_ANYWHERE.search(unread) or _TAKEN_BACK.search(text)):
        return ""
    is_a_move = steps_back or FIGURE.search(text) or _SECOND_THOUGHT.search(text)
    fitting = (advice for pattern, advice in _ADVICE if re.search(pattern, text))
    advice = next(fitting, _HOW_TO_MEASURE) if is_a_move else _HOW_TO_SEND
    return f"The offline planner cannot be sure what {unread[:80]!r} means. {advice}"


def _sets_a_condition(text: str, clauses: list[str], unread: str) -> bool:
    """In the midst of a route, and as in "if you look left, you will see it", a condition only describes the way."""
    if _AWAITS_A_WORD.search(text) or (_CONDITION_ADDED.match(clauses[-1]) and not is_order(clauses[-1])):
        return True
    return any(
        _CONDITION.search(clause) and (MEASURE.search(text) or not re.search("if you (?!hear)", clause))
        for clause in (clauses[0], *clauses_of(unread)[:1])
    )


def _asks_for_no_move(clauses: list[str]) -> bool:
    """What follows a halt is taken for its reason, as in "stop, there is a child", unless it is an order to move."""
    others = [clause for clause in clauses if not (_STAYS_PUT.fullmatch(clause) or means_stop(clause))]
    return not others or (others[0] != clauses[0] and not any(map(_is_no_warning, filter(is_order, others))))


def _is_no_warning(order: str) -> bool:
    """After a halt, "step ahead" and "exit blocked" are warnings."""
    return not re.fullmatch(r"(?:step|exit) (?!left|right|forward|to|into)\w+", order)
