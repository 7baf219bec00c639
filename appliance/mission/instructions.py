"""What counts as an instruction. One that passes goes to the planner and the VLA exactly as it was given."""

import re
import unicodedata

from appliance.errors import InputError

MAX_INSTRUCTION_CHARACTERS = 4000
STOP_WORDS = ("stop", "estop", "halt", "freeze")
# For each language, the words for stop, and then those that may go with them. In a fright people use their own.
_STOPS_IN = {
    "English": (
        ", ".join(STOP_WORDS),
        "please, just, emergency, e, now, right now, here, right here, there, right there, immediately, at once, "
        "robot, the robot, it, that, this, everything, moving, walking, driving, going, turning, ok, okay, hey, oh, "
        "no, whoa, wait, i said, i told you to, i want you to, i need you to, you, can, could, will, would, must, "
        "should, need to, have to, come to a, full, all, hard, complete, dead, dammit, damn, god, already, thanks",
    ),
    "German": (
        "stopp, stoppen, anhalten, halt an, stehenbleiben, stehen bleiben, bleib stehen, nothalt",
        "bitte, jetzt, sofort",
    ),
    "French": ("arrête, arrêtez, arrêt, halte", "toi, vous, maintenant, tout de suite, s'il te plaît, s'il vous plaît"),
    "Spanish and Portuguese": ("alto, para, pare, parar, párate, detente, deténgase", "por favor, ya, ahora, agora"),
    "Italian": ("alt, fermo, ferma, fermati, fermatevi", "per favore, subito"),
    "Russian and Ukrainian": ("стоп, стой, стойте, стій, остановись, остановитесь", "пожалуйста, сейчас, немедленно"),
    "Chinese": ("停, 停止, 停下, 停下来, 站住, 急停", "请, 快, 马上, 立即, 一下, 吧"),
    "Japanese": ("止まれ, 止まって, 止めて, とまれ, とまって, ストップ", "ください, 今すぐ"),
    "Korean": ("멈춰, 멈춰요, 멈추세요, 정지", "제발, 당장, 주세요"),
    "Hindi and Telugu": ("रुको, रुकिए, रुक जाओ, रुक जाइए, ఆగు, ఆపు, ఆగండి, ఆపండి", "कृपया, अभी, దయచేసి"),
    "Arabic": ("قف, توقف", "الآن, من فضلك"),
}


def _bare(text: str) -> str:
    """Words in lower case, with no accent or other mark, and no letter twice in a row, since "stoppp" is a stop."""
    signs = unicodedata.normalize("NFKD", text).casefold()
    letters = "".join(sign for sign in signs if not unicodedata.category(sign).startswith("M"))
    # Chinese and Japanese have no spaces, so each of their signs counts as a word. Nor has a hasty "stopstop".
    word = r"[\u3040-\u9fff]|(?:e?stop|halt|freze)(?=e?stop|halt|freze)|[^\W_]+"
    return " ".join(re.findall(word, re.sub(r"(.)\1+", r"\1", letters)))


_STOPS = {_bare(phrase) for stops, _ in _STOPS_IN.values() for phrase in stops.split(",")}
_URGINGS = {_bare(phrase) for _, urgings in _STOPS_IN.values() for phrase in urgings.split(",")}


def means_stop(text: str) -> bool:
    """Whether it says nothing else, as "Stop!" and "I said stop, please" do."""
    if len(text) >= 200:
        return False
    rest, is_stop = f"{_bare(text)} ", False
    while fitting := [phrase for phrase in _STOPS | _URGINGS if rest.startswith(f"{phrase} ")]:
        phrase = max(fitting, key=len)
        rest, is_stop = rest.removeprefix(f"{phrase} "), is_stop or phrase in _STOPS
    return is_stop and not rest


def names_a_stop(text: str) -> bool:
    """Whether a word for stop is anywhere in it."""
    words = f" {_bare(text)} "
    return any(f" {stop} " in words for stop in _STOPS)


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
