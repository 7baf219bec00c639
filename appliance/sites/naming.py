"""Finding a mark by the name that somebody gives. A near miss gets a suggestion, and never a guess."""

import difflib
import reprlib
from collections.abc import Iterable, Sequence
from typing import TypeVar

from appliance.errors import NavdError
from appliance.sites.marks import MAX_NAME_CHARACTERS, Place, Route, Zone, key_of, visible

NAMES_TOLD = 12
_LIKENESS = 0.7

M = TypeVar("M", Place, Route, Zone)


class NoSuchMark(NavdError):
    pass


def find(kind: type[M], marks: Sequence[M], name: str) -> M:
    """Whatever its case, and with or without "the"."""
    for spelling in (key_of, bare):
        if found := [mark for mark in marks if spelling(mark.name) == spelling(name)]:
            return found[0]
    names = [mark.name for mark in marks]
    told = f'"{name}"' if name.isprintable() and len(name) <= MAX_NAME_CHARACTERS else reprlib.repr(name)
    raise NoSuchMark(f"There is no {kind.kind} {told}.", remedy=suggestion(name, names) or _choices(kind.kind, names))


def bare(name: str) -> str:
    return key_of(visible(name)).removeprefix("the ")


def suggestion(name: str, names: Iterable[str]) -> str:
    """A question about the names that are spelt nearly so, or that hold all its words. Empty if there are none."""
    wanted, by_key = bare(name)[: 2 * MAX_NAME_CHARACTERS], {bare(each): each for each in names}
    near = difflib.get_close_matches(wanted, by_key, cutoff=_LIKENESS)
    near += [key for key in by_key if wanted and key not in near and set(wanted.split()) <= set(key.split())]
    return f"Did you mean {' or '.join(_quoted(by_key[key] for key in near[:3]))}?" if near else ""


def _choices(kind: str, names: Sequence[str]) -> str:
    if not names:
        return f"No {kind} is stored."
    more = f" and {len(names) - NAMES_TOLD} more" if len(names) > NAMES_TOLD else ""
    return f"The {kind}s are {', '.join(_quoted(names[:NAMES_TOLD]))}{more}."


def _quoted(names: Iterable[str]) -> list[str]:
    return [f'"{name}"' for name in names]
