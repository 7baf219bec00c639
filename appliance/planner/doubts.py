"""Text that the grammar could not read, and that the VLA must not get either.

The VLA sets out on whatever it is told. That suits a route past things that it can see. It would misread a request to
stay put or to step back, a condition, a time, and figures that have no one meaning.
"""

import re

from appliance.planner.grammar import NUMBER_WORDS, UNITS, WORDS

_NUMERALS = r"\d¼-¾⅐-⅞²³"
_WORD = re.compile(rf"back up|[^\W_{_NUMERALS}]+(?:'[a-z]+)?")
_FIGURE = re.compile(rf"[{_NUMERALS}]|\b(?:{'|'.join(NUMBER_WORDS)}|twice)\b")
_MEASURE = re.compile(rf"(?:{_FIGURE.pattern}) ?{UNITS}(?!\w)")
_CLAUSE_ENDS = re.compile(r"[;:!?\n\u2014]|[.,](?!\d)| [-\u2013] |\b(?:and|but|then)\b")
_FILLER = re.compile(r"\b(?:please|(?:right )?now|ok(?:ay)?|hey|robot|just|immediately|thanks|can you)\b|[^\w']")

_FORBIDS = r"(?:don'?t|do not|never(?:mind)?|(?:you )?(?:must|should) ?n[o']t|avoid|(?:stay|keep) (?:away|out))\b"
_ON_THE_WAY = r".*\b(?:on (?:your|the) way|while \w+ing|as you \w+) to\b"
_HALTS = "(?:emergency |e ?)?(?:stop|halt|freeze|wait|stay|remain|stand|hold|pause|cancel|abort|no|whoa|sit|lie)"
_IN_PLACE = (
    r"(?:the|your|it|that|mission|moving|walking|turning|following|still|put|on|by|down|in place|position|right|t?here"
    r"|where you are|for|me|us|a|moment|\d+|seconds?|minutes?|(?:until|till|while|because|before (?:it|you) hits?) .*)"
)
_STAYS_PUT = re.compile(
    rf"{_FORBIDS}(?! stop|{_ON_THE_WAY}).*|do nothing|(?:keep|be) still|{_HALTS}(?: (?:{_HALTS}|{_IN_PLACE}))*"
)
_SETS_OUT = re.compile(
    r"(?:(?:instead|first|next|rather|you (?:should|can|must|will)) )?"
    r"(?:go|walk|move|step|turn|head|take|enter|exit|leave|follow|find|continue|proceed|come|pass|cross|climb|return"
    r"|navigate|make|use|keep|veer|bear|face|(?:stop|wait|stand|stay) (?:at|by|in|on|near|next|beside|outside))\b"
)
_A_WHILE = rf"(?:\d+|an?|a few|half an|{'|'.join(NUMBER_WORDS)}) (?:seconds?|minutes?|hours?)\b"
_LATER = re.compile(
    rf"\b(?:tomorrow|tonight|(?:in|after) {_A_WHILE}|at \d\d?(?::\d\d| ?[ap]m\b| o'clock))|^wait (?:for )?{_A_WHILE}"
)
_CONDITION = re.compile(r"\b(?:if|unless|provided|in case|as long as|(?:when|until|once) (?:i|we) (?:say|tell))\b")
_STEPPING_BACK = re.compile(r"\b(?:back (?:up|off|a)|backwards?|reverse|step back)\b")
_SECOND_THOUGHT = re.compile(r"\b(?:no|not|don'?t|never|or|sorry|actually|instead)\b")

# Beside the grammar's own words, these name nothing that a camera could find.
_NO_LANDMARK = WORDS | {"back up"}
_NO_LANDMARK |= set(
    re.findall(
        r"\S+",
        """about approximately roughly almost exactly between least most than more less just only maybe so but can could
        minus negative plus times twice again repeat in or no not don't dont never wait sorry actually instead
        km mile miles rad radian radians e x s seconds min minutes per slowly quickly sideways full thousand
        i i'd you me want need like would will kindly hey robot ok okay mean meant oops that very carefully gently
        before walking turning moving going off bit little""",
    )
)
_BEFORE_A_LANDMARK = ("the", "to", "a", "an", "your", "in", "on", "of", "around")
_COUNTS_WHAT_IS_SEEN = re.compile(
    rf"\b(?:steps|paces|(?:one|1) step|the one|\d+(?:st|nd|rd|th)|between two (?!{UNITS}\b)\w+s)\b|^\D* to \d+\W*$"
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
    ("", 'Give each move in order, with a verb, a direction and a unit: "walk forward 1.5 m, turn left 90 degrees".'),
)


def doubt(text: str, unread: str) -> str:
    """Why a tidied text is refused, if it is. `unread` is its end, from where the grammar gave up."""
    clauses = _clauses(text)
    if _asks_for_no_move(clauses):
        return "The instruction asks for no move. To stop the robot, use `navd stop`."
    if _LATER.search(text):
        return "The offline planner cannot wait for a time. Give the instruction when it is due."
    # Further on in a route, and as in "if you look left, you will see it", a condition only describes the way.
    for clause in (clauses[0], *_clauses(unread)[:1]):
        if _CONDITION.search(clause) and (_MEASURE.search(text) or "if you " not in clause):
            return "The offline planner cannot judge a condition. Give the instruction once it holds."
    needs_exact_reading = _FIGURE.search(text) or _SECOND_THOUGHT.search(text) or _STEPPING_BACK.search(text)
    if _MISLEADS_ANYWHERE.search(unread) or (needs_exact_reading and _has_no_landmark(unread)):
        advice = next(advice for pattern, advice in _ADVICE if re.search(pattern, text))
        return f"The offline planner cannot be sure what {unread[:80]!r} means. {advice}"
    return ""


def _clauses(text: str) -> list[str]:
    return list(filter(None, (" ".join(_FILLER.sub(" ", clause).split()) for clause in _CLAUSE_ENDS.split(text))))


def _asks_for_no_move(clauses: list[str]) -> bool:
    """What follows a halt is taken for its reason, as in "stop, there is a child", unless it is an order to move."""
    others = [clause for clause in clauses if not _STAYS_PUT.fullmatch(clause)]
    return not others or (others[0] != clauses[0] and not any(map(_SETS_OUT.match, others)))


def _has_no_landmark(unread: str) -> bool:
    """One strange word beside a figure is taken for a slip, or for a unit or a manner that we do not know."""
    if _COUNTS_WHAT_IS_SEEN.search(unread):
        return False
    words = _WORD.findall(unread)
    strange = [(before, word) for before, word in zip(["", *words], words, strict=False) if word not in _NO_LANDMARK]
    if len(strange) != 1:
        return not strange
    [(before, word)] = strange
    is_beside_a_figure = any(word in clause and _FIGURE.search(clause) for clause in _CLAUSE_ENDS.split(unread))
    return word.isascii() and before not in _BEFORE_A_LANDMARK and is_beside_a_figure
