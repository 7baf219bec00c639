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


def means_stop(text: str) -> bool:
    """Whether it says nothing else, as "Stop!" and "please stop the robot now" do."""
    if len(text) >= 200:
        return False
    words = re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", text).casefold())
    return _ONLY_STOP.fullmatch(" ".join(words)) is not None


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
