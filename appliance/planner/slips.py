"""Telling a stored name that was mistyped from the name of something else, which the VLA may go and look for."""

import re
import unicodedata
from itertools import zip_longest

from appliance.planner.spelling import plain

_SHORTEST_WITH_A_SLIP = 5  # Shorter words are often one letter apart, as "hall" and "wall" are.
_AROUND_A_NAME = re.compile(
    r'^(?:(?:the|our|your|route) )+|"'
    r"|(?: (?:route|right|now|immediately|again|thanks|quickly|fast|slowly|carefully))+$"
)
_ACCENT = re.compile("[\u0300-\u036f]")


def is_mistyped(name: str, stored: str) -> bool:
    """Whether only accents or spaces differ, or a letter is wrong, missing, added or swapped. A digit is no slip."""
    words, stored_words = (_AROUND_A_NAME.sub("", plain(each)).split() for each in (name, stored))
    if words == stored_words:
        return False
    if len(words) != len(stored_words):
        return "".join(words) == "".join(stored_words)
    unaccented = zip(map(_without_accents, words), map(_without_accents, stored_words), strict=True)
    differing = [(typed, meant) for typed, meant in unaccented if typed != meant]
    return not differing or (len(differing) == 1 and _has_one_slip(*differing[0]))


def _without_accents(word: str) -> str:
    return unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFD", word)))


def _has_one_slip(typed: str, meant: str) -> bool:
    if len(meant) < _SHORTEST_WITH_A_SLIP or any(map(str.isdigit, typed + meant)):
        return False
    first = next(index for index, (one, other) in enumerate(zip_longest(typed, meant)) if one != other)
    typed, meant = typed[first:], meant[first:]
    return typed[1:] in (meant[1:], meant) or typed in (meant[1:], meant[:2][::-1] + meant[2:])
