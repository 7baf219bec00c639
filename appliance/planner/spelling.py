"""One spelling for what keyboards, editors and chat programs write in many ways. It never changes a number's value."""

import itertools
import re
import unicodedata

_LOOK_ALIKES = str.maketrans(
    {chr(code): chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)}  # The full-width forms of ASCII.
    | dict.fromkeys("\ufeff\u200b\u2060\u00ad")  # These draw nothing. Direction marks stay: they can reorder digits.
    | dict.fromkeys("\u201c\u201d\u201e", '"')
    | dict.fromkeys("\u2018\u2019", "'")
    | dict.fromkeys("\u2010\u2011", "-")
    | dict.fromkeys("\u00ba\u02da", "°")
    | {"\u2026": "...", "\u2044": "/"}
)
_QUOTED = re.compile(r"""(["'])([^"']*)\1""")
# Only before a verb: "- two metres forward" may have a minus sign.
_LIST_MARK = re.compile(r"^(?:[-*•]|(?P<number>[0-9]{1,2})[.)]) (?=walk|go|move|step|turn|rotate|return|follow)", re.M)


def plain(text: str) -> str:
    """Unlike a name's key, it leaves "½" as it is. A hyphen goes as in "forty-five"; a minus sign stays."""
    folded = unicodedata.normalize("NFC", text.translate(_LOOK_ALIKES).casefold())
    return re.sub(r"(?<=[a-z0-9])-(?=[a-z])", " ", folded)


def tidied(instruction: str) -> str:
    """Also with single spaces, no quotes around the whole, and no marks of a list whose items are in order."""
    text = "\n".join(" ".join(line.split()) for line in plain(instruction).splitlines()).strip()
    if quoted := _QUOTED.fullmatch(text):
        text = quoted[2].strip()
    numbers = itertools.count(1)
    return _LIST_MARK.sub(lambda mark: mark[0] if mark["number"] and int(mark["number"]) != next(numbers) else "", text)
