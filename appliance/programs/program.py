"""A program: its source and the skills that it imports. It has no other input, so approving these approves it all."""

import ast
import contextlib
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Self

from appliance.errors import InputError

MOST_BYTES = 100_000  # With its skills. The link and the recording each carry it in one message.
SHORTEST_S, LONGEST_S = 0.1, 600.0  # The time limits that it may be given.

_GAP = r"[ \t\f]|\\\n"
_STRING = "|".join(rf"{quote}(?:\\.|(?!{quote})[^\\])*+(?:{quote})?" for quote in ('"""', "'''", '"', "'"))
_FROM = rf"from\b(?:[\w.]|{_GAP}){{1,200}}?"
_NAMES = rf"(?:[\w.,*]|{_GAP})*+(?:\((?:#[^\n]*+|[^#)])*+\)?)?"
# A skill that this misses is left out of the sandbox, so it can fail a program but never get past an approval.
_LEXEME = re.compile(rf"#[^\n]*|{_STRING}|\b(?P<statement>(?:{_FROM})?\bimport\b{_NAMES})", re.DOTALL)


@dataclass(frozen=True)
class Program:
    source: str
    skills: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def gather(cls, source: str, library: Mapping[str, str]) -> Self:
        """With the skills that it imports, and those that they import. Raises `InputError`."""
        source = source.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")  # As Python reads it.
        skills: dict[str, str] = {}
        unread, size = [source], 0
        while unread:
            text = unread.pop()
            if (size := size + len(text.encode(errors="replace"))) > MOST_BYTES:
                raise InputError(f"A program and the skills that it imports may have {MOST_BYTES:,} bytes at most.")
            for name in set(_imported_skills(text) if library else ()).intersection(library).difference(skills):
                skills[name] = library[name]
                unread.append(library[name])
        return cls(source, dict(sorted(skills.items())))


def _imported_skills(source: str) -> Iterator[str]:
    """Only the import statements are parsed, since a whole program would hold up the mission for many ticks."""
    for statement in {found["statement"] for found in _LEXEME.finditer(source) if found["statement"]}:
        with contextlib.suppress(SyntaxError, ValueError):  # The sandbox will say what is wrong with it.
            match ast.parse(statement).body:
                case [ast.Import(names=aliases)]:
                    names = [alias.name for alias in aliases]
                case [ast.ImportFrom(module=module, names=aliases, level=level)]:
                    package = ".".join(filter(None, ["skills" if level else "", module]))
                    names = [f"{package}.{alias.name}" for alias in aliases]
                case _:
                    continue
            yield from (name.split(".")[1] for name in names if name.startswith("skills."))
