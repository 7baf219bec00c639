"""One revision of a workspace: which files it may hold, and what a mission takes from them. It touches no disk."""

import ast
import functools
import keyword
import re
import tomllib
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

from pydantic import BaseModel, ConfigDict, ValidationError

from appliance.errors import InputError
from appliance.mission.settings import Bundle, Display

MAX_FILES = 100
MAX_FILE_BYTES = 16_000
MAX_PROSE_BYTES = 24_000  # Of the notes and the prompt together, which every request to the model carries.
MAX_BYTES = 256_000

PROMPT = "harness/prompt.md"
SETTINGS = "harness/settings.toml"
FOLDERS = ("notes", "skills", "tests", "harness")
LAYOUT = f"notes/NAME.md, skills/name.py, tests/test_name.py, {PROMPT} or {SETTINGS}"

BARRED_BUNDLES = {
    "asena": "only the configuration can let a planner run programs, gesture and speak",
    "forward_only": "a planner would have no way to give up",
}

_MODULE = r"[a-z][a-z0-9_]{0,39}"
_NOTE = r"\w[\w .,'()-]{0,59}\.(?:md|MD)"
_PATH = re.compile(rf"notes/{_NOTE}|skills/{_MODULE}\.py|tests/test_{_MODULE}\.py|{PROMPT}|{SETTINGS}")
_JOINERS = "\u200c\u200d"  # Persian and the Indic scripts are spelt with these.

Changes = Mapping[str, str | None]
"""Each file's new text, or None to remove it."""


class Flaw(InputError):
    """A workspace cannot hold this."""


class Harness(BaseModel):
    """The only settings that a revision can choose. No budget, limit or safety setting is among them."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    bundle: Bundle | None = None
    display: Display | None = None


@dataclass(frozen=True)
class Revision:
    """It cannot be made with a file that breaks the rules, so no path or text in it needs checking again."""

    id: str = ""  # The commit's. Empty for no workspace, and for a draft.
    files: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if len(self.files) > MAX_FILES:
            raise Flaw(f"A workspace holds at most {MAX_FILES} files.")
        for path, text in self.files.items():
            _check_file(path, text)
        prose = [*self.notes.values(), self.prompt]
        for what, texts, limit in (
            ("notes and prompt", prose, MAX_PROSE_BYTES),
            ("files", self.files.values(), MAX_BYTES),
        ):
            if (size := sum(len(text.encode()) for text in texts)) > limit:
                raise Flaw(f"The {what} come to {size:,} bytes, and the limit is {limit:,}.")

    @property
    def notes(self) -> dict[str, str]:
        return {path: text for path, text in sorted(self.files.items()) if path.startswith("notes/")}

    @property
    def skills(self) -> dict[str, str]:
        """Each one's source, by the name under which a program imports it from `skills`."""
        return self._modules("skills/")

    @property
    def tests(self) -> dict[str, str]:
        """By the name of the skill that each is for."""
        return self._modules("tests/test_")

    @property
    def prompt(self) -> str:
        return self.files.get(PROMPT, "")

    @property
    def harness(self) -> dict[str, str]:
        """The mission settings that it chooses."""
        return _harness(self.files.get(SETTINGS, "")).model_dump(exclude_none=True)

    def changed(self, changes: Changes) -> Self:
        """A draft."""
        for path in changes:
            check_path(path)
        files = {**self.files, **changes}
        return type(self)("", {path: text.replace("\r\n", "\n") for path, text in files.items() if text is not None})

    def changes_from(self, base: "Revision") -> dict[str, str | None]:
        paths = sorted({*self.files, *base.files})
        return {path: self.files.get(path) for path in paths if self.files.get(path) != base.files.get(path)}

    def _modules(self, prefix: str) -> dict[str, str]:
        inside = (path for path in sorted(self.files) if path.startswith(prefix))
        return {path.removeprefix(prefix).removesuffix(".py"): self.files[path] for path in inside}


def is_content(path: str) -> bool:
    """Whether navd reads this file. A README, an editor's backup and Python's cache are the person's own."""
    folder, *rest = path.split("/")
    is_litter = any(part.startswith((".", "#", "__pycache__")) or part.endswith("~") for part in rest)
    return folder in FOLDERS and not is_litter


def check_path(path: str) -> None:
    is_keyword = path.startswith("skills/") and keyword.iskeyword(path[len("skills/") : -len(".py")])
    # The vowels of Indic scripts are marks, and so are accents as a Mac saves them.
    lettered = "".join("É" if unicodedata.category(each) in ("Mn", "Mc") else each for each in path[:200])
    if is_keyword or not _PATH.fullmatch(lettered):
        raise Flaw(f"A workspace cannot hold {path!r:.100}.", remedy=f"A file is {LAYOUT}.")


def decoded(path: str, content: bytes) -> str:
    """A file as any editor saves it."""
    check_path(path)
    _check_size(path, len(content))
    try:
        return content.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError:
        raise Flaw(f"{path} is not UTF-8 text.", remedy="Save it as UTF-8.") from None


def _check_size(path: str, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise Flaw(f"{path} is over the limit of {MAX_FILE_BYTES:,} bytes.")


@functools.lru_cache(2 * MAX_FILES)  # Each edit makes a revision, in which all files but one are as they were.
def _check_file(path: str, text: str) -> None:
    check_path(path)
    _check_size(path, len(text.encode(errors="replace")))
    # An operator accepts what a diff shows, so nothing may hide from it, or steer a terminal.
    for character in set(text).difference("\t\n", _JOINERS):
        if unicodedata.category(character) in ("Cc", "Cf", "Cs", "Zl", "Zp"):
            line = text.count("\n", 0, text.index(character)) + 1
            raise Flaw(f"{path} holds the invisible character U+{ord(character):04X} in line {line}.")
    if path == SETTINGS:
        _harness(text)
    elif path.endswith(".py"):
        try:
            ast.parse(text)
        except (SyntaxError, RecursionError, MemoryError) as error:
            raise Flaw(f"{path} is not valid Python: {error}.") from None


def _harness(text: str) -> Harness:
    try:
        harness = Harness.model_validate(tomllib.loads(text))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise Flaw(f"{SETTINGS} is not valid TOML: {error}.") from None
    except ValidationError as error:
        problem = error.errors()[0]
        why = "only `bundle` and `display` can be set" if problem["type"] == "extra_forbidden" else problem["msg"]
        raise Flaw(f"{SETTINGS} cannot set {problem['loc'][0]!r:.60}: {why}.") from None
    if harness.bundle in BARRED_BUNDLES:
        raise Flaw(f"{SETTINGS} cannot choose {harness.bundle}: {BARRED_BUNDLES[harness.bundle]}.")
    return harness
