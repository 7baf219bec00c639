"""A workspace's history. Revisions are kept in a line, on git's branch main; proposals hang beside it, for good."""

import contextlib
import difflib
import functools
import json
import zlib
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, Self

from dulwich.errors import ChecksumMismatch, FileFormatException
from dulwich.file import FileLocked

from appliance.errors import InputError, NavdError
from appliance.ipc.answers import RevisionEntry as Entry
from appliance.programs.workspace import repository
from appliance.programs.workspace.repository import Repository
from appliance.programs.workspace.revision import FOLDERS, Flaw, Revision, decoded, is_content

FOLDER_NAME = "workspace"
VERSION = 1
SHORT_ID = 12
SHORTEST_ID = 7

_PROPOSED, _REJECTED = "refs/navd/proposed", "refs/navd/rejected"
_FACTS = "\n\nNavd: "
_README = """# A navd workspace

Missions read the newest commit of the branch `main`, never the files as they lie here.

- `notes/NAME.md` goes to the planner at the start of each mission.
- `skills/name.py` is what a program gets from `from skills import name`. `tests/test_name.py` tests it.
- `harness/prompt.md` is added to the system prompt. `harness/settings.toml` may set `bundle` and `display`.

After an edit, run `navd workspace commit -m "What changed"`.
"""


class UnknownRevision(InputError):
    """No revision has that id."""


class Workspace:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @classmethod
    def of(cls, state_dir: Path) -> Self:
        return cls(state_dir / FOLDER_NAME)

    @property
    def exists(self) -> bool:
        return (self.folder / ".git").is_dir()

    def create(self) -> None:
        with self._explained():
            if self.exists:
                return
            own = (*FOLDERS, "README.md")
            if any(file.name not in own for file in self.folder.glob("[!.]*")):
                raise InputError(f"{self.folder} holds other files, and no workspace.", remedy="Name a new folder.")
            repository.create(self.folder, _README, _message("Start an empty workspace", {}))

    def revision(self, name: str | None = None) -> Revision:
        """By its id, or else the one in force. With no workspace, that is the empty one."""
        with self._explained():
            if not (name or self.exists):
                return Revision()
        with self._reading() as git:
            return _revision(git, _find(git, name) if name else git.head)

    def edited(self) -> Revision:
        """A draft, of the files as they lie in the folder."""
        self.create()
        with self._writing() as git:
            return Revision("", {path: decoded(path, data) for path, data in git.working_content().items()})

    def log(self) -> list[Entry]:
        """Newest first, each kept revision below what was proposed on top of it."""
        with self._explained():
            if not self.exists:
                return []
        with self._reading() as git:
            states, head = _states(git), git.head
            entries = [_entry(git, each, state, head) for each, state in states.items()]
        place = {each: index for index, each in enumerate(states)}
        entries.sort(key=lambda entry: entry["time"], reverse=True)
        return sorted(
            entries,
            key=lambda each: place[each["id"]] if each["state"] == "kept" else place.get(each["parent"] or "", 0) - 0.5,
        )

    def entry(self, name: str | None = None) -> Entry:
        with self._reading() as git:
            found = _find(git, name) if name else git.head
            return _entry(git, found, _states(git)[found], git.head)

    def diff(self, name: str, since: str | None = None) -> str:
        """What a revision changes: in `since`, or else in the one that it was made from."""
        with self._reading() as git:
            new = _find(git, name)
            old = _find(git, since) if since else _parent(git, new)
            sides = [git.blobs(git.listing(each)) if each else {} for each in (old, new)]
        return diff_of(*({path: data.decode(errors="replace") for path, data in side.items()} for side in sides))

    def propose(
        self, base: str, draft: Revision, author: str, summary: str, facts: Mapping[str, Any], *, rejected: bool = False
    ) -> Entry:
        """Stores a draft beside the line. Nothing that a mission reads changes."""
        with self._writing() as git:
            base = _find(git, base)
            listing = {path: blob for path, blob in git.listing(base).items() if not is_content(path)}
            listing |= git.stored(_as_saved(git, base, draft))
            commit = git.commit(listing, base, author, _message(summary, facts))
            git.point(f"{_REJECTED if rejected else _PROPOSED}/{commit}", commit)
        return self.entry(commit)

    def accept(self, name: str) -> Entry:
        """The id fixes both the proposal and what it was made from, so exactly its diff comes into force."""
        with self._writing() as git:
            found = _find(git, name)
            if found != git.head:
                if (state := _states(git)[found]) != "proposed":
                    remedy = f"To have its files, run `navd workspace revert {found[:SHORT_ID]}`."
                    raise NavdError(f"Revision {found[:SHORT_ID]} is {_STATE_WORDS[state]}.", remedy=remedy)
                _revision(git, found)
                git.advance(_parent(git, found) or "", found)
        return self.entry(found)

    def reject(self, name: str) -> Entry:
        with self._writing() as git:
            if _states(git)[found := _find(git, name)] == "kept":
                raise NavdError(
                    f"Revision {found[:SHORT_ID]} was kept.", remedy="Undo it with `navd workspace revert`."
                )
            git.point(f"{_REJECTED}/{found}", found)
        return self.entry(found)

    @contextlib.contextmanager
    def _reading(self) -> Iterator[Repository]:
        with self._explained():
            if not self.exists:
                remedy = "`navd workspace commit` or `navd workspace improve` starts one."
                raise UnknownRevision(f"There is no workspace in {self.folder}.", remedy=remedy)
            with contextlib.closing(Repository(self.folder)) as git:
                _check_format(git)
                yield git

    @contextlib.contextmanager
    def _writing(self) -> Iterator[Repository]:
        with self._reading() as git, git.writing():
            yield git

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise NavdError(f"Cannot use the workspace {self.folder}: {error.strerror}.") from None
        except FileLocked:
            raise NavdError(f"Git is at work in {self.folder}.", remedy="Try again once it has finished.") from None
        except (KeyError, ValueError, zlib.error, FileFormatException, ChecksumMismatch) as error:
            remedy = "Run `git fsck` there. Or move it away, to start again with none."
            raise NavdError(f"The workspace {self.folder} is damaged ({error!r:.100}).", remedy=remedy) from None


def diff_of(old: Mapping[str, str], new: Mapping[str, str]) -> str:
    lines: list[str] = []
    for path in sorted({*old, *new}):
        if old.get(path) != new.get(path):
            lines += [f"--- {f'a/{path}' if path in old else '/dev/null'}"]
            lines += [f"+++ {f'b/{path}' if path in new else '/dev/null'}"]
            hunks = difflib.unified_diff(old.get(path, "").splitlines(), new.get(path, "").splitlines(), lineterm="")
            lines += list(hunks)[2:]
    return "\n".join(lines)


State = Literal["kept", "proposed", "outdated", "rejected"]
_STATE_WORDS = {
    "kept": "an earlier one",
    "outdated": "outdated: the workspace has changed since it was proposed",
    "rejected": "one that was rejected",
}


def _states(git: Repository) -> dict[str, State]:
    """Of every revision, with the kept ones first and in order."""
    states: dict[str, State] = dict.fromkeys(_line(git), "kept")
    for each in git.under(_REJECTED):
        states.setdefault(each, "rejected")
    head = git.head
    for each in git.under(_PROPOSED).difference(states):
        states[each] = "proposed" if _parent(git, each) == head else "outdated"
    return states


def _line(git: Repository) -> Iterator[str]:
    commit: str | None = git.head
    while commit:
        yield commit
        commit = _parent(git, commit)


def _check_format(git: Repository) -> None:
    """The first commit says whose repository it is, so that a wrong folder never gets a model's commits."""
    if not (git.has_main and _facts(git, list(_line(git))[-1])):
        why = f"{git.folder} is a git repository, but no workspace that this navd can read."
        raise InputError(why, remedy="Name another folder.")


def _facts(git: Repository, commit: str) -> dict[str, Any]:
    """A person's own commit has none."""
    with contextlib.suppress(ValueError):
        told = json.loads(git.read_commit(commit).message.partition(_FACTS.encode())[2])
        if isinstance(told, dict) and told.get("version") == VERSION:
            return told
    return {}


def _parent(git: Repository, commit: str) -> str | None:
    return next((parent.decode() for parent in git.read_commit(commit).parents), None)


def _find(git: Repository, name: str) -> str:
    found = [each for each in _states(git) if each.startswith(name.strip().lower())]
    if len(name.strip()) < SHORTEST_ID or len(found) != 1:
        remedy = f"Give {SHORTEST_ID} or more characters of an id from `navd workspace log`."
        raise UnknownRevision(f"There is no one revision {name!r:.60}.", remedy=remedy)
    return found[0]


def _revision(git: Repository, commit: str) -> Revision:
    try:
        return Revision(commit, {path: decoded(path, data) for path, data in git.content(git.listing(commit)).items()})
    except Flaw as flaw:
        remedy = f"{flaw.remedy} Mend it and run `navd workspace commit`, or run `navd workspace revert`.".strip()
        raise Flaw(
            f"The workspace's revision {commit[:SHORT_ID]} cannot be used. {flaw.message}", remedy=remedy
        ) from None


def _as_saved(git: Repository, base: str, draft: Revision) -> dict[str, bytes]:
    """A file that a person saved with other line ends keeps its bytes, so that git sees no edit in it."""
    content = {path: text.encode() for path, text in draft.files.items()}
    for read in (functools.partial(git.content, git.listing(base)), git.working_content):
        with contextlib.suppress(Flaw):
            content |= {path: data for path, data in read().items() if decoded(path, data) == draft.files.get(path)}
    return content


def _message(summary: str, facts: Mapping[str, Any]) -> str:
    """On one line, a model's summary cannot pass for the facts below it."""
    subject = " ".join("".join(c if c.isprintable() else " " for c in summary).split())
    return f"{subject}{_FACTS}{json.dumps({**facts, 'version': VERSION})}"


def _entry(git: Repository, commit_id: str, state: State, head: str) -> Entry:
    commit, facts = git.read_commit(commit_id), _facts(git, commit_id)
    return {
        "id": commit_id,
        "parent": _parent(git, commit_id),
        "state": state,
        "in_force": commit_id == head,
        "time": datetime.fromtimestamp(commit.commit_time, UTC).isoformat(),
        "author": commit.author.decode(errors="replace").partition(" <")[0],
        "summary": commit.message.decode(errors="replace").partition("\n")[0],
        "round": facts.get("round"),
        "objections": facts.get("objections", []),
        "origins": facts.get("origins", {}),
        "scores": facts.get("scores"),
    }
