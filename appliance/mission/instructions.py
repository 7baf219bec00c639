"""What counts as an instruction. One that passes goes to the planner and the VLA exactly as it was given."""

import re
import unicodedata

from appliance.errors import InputError

MAX_INSTRUCTION_CHARACTERS = 4000
_STOP = r"e?stop|halt|freeze"
_URGING = (
    r"please|just|emergency|e|(right )?(now|here|there)|immediately|at once|(the )?robot|it|moving|walking|everything"
)
# Without the word's end, "estop" could be read in two ways, and each one would double the time of a search.
_ONLY_STOP = re.compile(rf"(({_URGING}) )*({_STOP})( ?({_STOP})| ({_URGING})\b)*")
# In a fright people use their own language, and a VLA would take the word for a route.
_STOP_IN = {
    "German": "stopp anhalten stehenbleiben nothalt",
    "French": "arrête arrêtez arrêt halte",
    "Spanish and Portuguese": "alto para pare parar detente deténgase",
    "Italian": "alt fermo ferma fermati",
    "Russian and Ukrainian": "стоп стой стій остановись",
    "Chinese": "停 停止 停下 停下来 站住 急停",
    "Japanese": "止まれ 止まって とまれ ストップ",
    "Korean": "멈춰 정지",
    "Hindi and Telugu": "रुको रुकिए ఆగు ఆపు",
    "Arabic": "قف توقف",
}


def _bare_words(text: str) -> list[str]:
    """In lower case, with no accent or other mark."""
    signs = unicodedata.normalize("NFKD", text).casefold()
    return re.findall(r"[^\W_]+", "".join(sign for sign in signs if not unicodedata.category(sign).startswith("M")))


_IN_ENGLISH = dict.fromkeys(_bare_words(" ".join(_STOP_IN.values())), "stop")


def means_stop(text: str) -> bool:
    """Whether it says nothing else, as "Stop!" and "please stop the robot now" do."""
    if len(text) >= 200:
        return False
    return _ONLY_STOP.fullmatch(" ".join(_IN_ENGLISH.get(word, word) for word in _bare_words(text))) is not None


def check_instruction(text: str, consequence: str = "No mission was started.") -> None:
    if flaw := instruction_flaw(text):
        raise InputError(
            f"The instruction {flaw}.",
            robot=consequence,
            remedy='Give the route in plain words, such as "walk forward 2 m, then turn left".',
        )


def check_question(text: str) -> None:
    if flaw := instruction_flaw(text):
        remedy = 'Ask in plain words, such as "How many chairs are in the kitchen?"'
        raise InputError(f"The question {flaw}.", robot="No mission was started.", remedy=remedy)


def instruction_flaw(text: str) -> str | None:
    """What is wrong with the text, as the rest of a sentence about it."""
    if len(text) > MAX_INSTRUCTION_CHARACTERS:
        return f"has {len(text):,} characters, and the limit is {MAX_INSTRUCTION_CHARACTERS:,}"
    for position, character in enumerate(text, start=1):
        category = unicodedata.category(character)
        if category == "Cs":  # How Python keeps the bytes of an argument that are not UTF-8.
            return f"is not valid UTF-8 at character {position}"
        if category == "Cc" and character not in "\t\r\n":
            return f"holds the control character U+{ord(character):04X} at position {position}"
    if not any(character.isprintable() and not character.isspace() for character in text):
        return "is empty"
    return None
