"""What the CLI and the operator API can ask of a workspace, with the checks that go before each change."""

import contextlib
import json
from pathlib import Path
from typing import Annotated, Any, Literal, Protocol

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, ValidationError

from appliance.errors import InputError, NavdError
from appliance.ipc.answers import RevisionEntry, RevisionShown
from appliance.programs.workspace import checks
from appliance.programs.workspace.revision import MAX_BYTES, Flaw, Revision
from appliance.programs.workspace.store import SHORT_ID, Workspace
from appliance.storage import read_at_most

IN_FORCE = "current"
MAX_DOCUMENT_BYTES = 8 * MAX_BYTES  # JSON may spell a byte with six.
SUMMARY_CHARACTERS = 200

Name = Annotated[str, StringConstraints(max_length=200)]


class Submission(BaseModel):
    """A proposed revision."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)

    base: Name
    """The id of the revision that it was made from, or `current`."""
    changes: dict[Name, str | None]
    """Each file's new text, or null to remove it."""
    author: Name
    summary: str = Field(min_length=1, max_length=SUMMARY_CHARACTERS)
    round: Name | None = None
    """A submission that repeats an earlier one's round is answered with that one."""
    objections: list[str] = []
    """With any, it is stored as rejected."""
    origins: dict[Name, list[Name]] = {}
    scores: dict[str, Any] | None = None


class Custodian(Protocol):
    """A workspace, here or on a robot elsewhere."""

    def log(self) -> list[RevisionEntry]: ...

    def show(self, name: str = IN_FORCE, since: str | None = None) -> RevisionShown: ...

    def submit(self, submission: Submission) -> RevisionEntry: ...

    def accept(self, name: str) -> RevisionEntry: ...

    def reject(self, name: str) -> RevisionEntry: ...

    def restore(self, name: str, author: str) -> RevisionEntry: ...


class Curator:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def start(self) -> None:
        """Makes an empty workspace, if there is none."""
        self._workspace.create()

    def log(self) -> list[RevisionEntry]:
        return self._workspace.log()

    def show(self, name: str = IN_FORCE, since: str | None = None) -> RevisionShown:
        entry, files = self._entry(name), None
        with contextlib.suppress(Flaw):  # A person's own commit may break the rules, and must still be seen.
            files = dict(self._workspace.revision(entry["id"]).files)
        diff = self._workspace.diff(entry["id"], since and self._entry(since)["id"])
        return {"revision": entry, "diff": diff, "files": files}

    def submit(self, submission: Submission) -> RevisionEntry:
        """The skills' tests run here, whatever the sender says of them."""
        if earlier := submission.round and [each for each in self.log() if each["round"] == submission.round]:
            return earlier[0]
        self.start()
        base = self._workspace.revision(self._entry(submission.base)["id"])
        draft = base.changed(submission.changes)
        if not draft.changes_from(base):
            raise NavdError(f"That is what revision {base.id[:SHORT_ID]} holds already.")
        objections = submission.objections or checks.failures(draft)
        facts = submission.model_dump(include={"round", "origins", "scores"}) | {"objections": objections}
        return self._workspace.propose(
            base.id, draft, submission.author, submission.summary, facts, rejected=bool(objections)
        )

    def accept(self, name: str) -> RevisionEntry:
        return self._workspace.accept(name)

    def reject(self, name: str) -> RevisionEntry:
        return self._workspace.reject(name)

    def restore(self, name: str, author: str) -> RevisionEntry:
        """A new revision with an old one's files. Going back needs no sandbox; what was never kept is only proposed."""
        wanted, head = self._entry(name), self._workspace.entry()["id"]
        draft = self._workspace.revision(wanted["id"])
        if not self._workspace.diff(wanted["id"], head):
            raise NavdError(f"The revision in force has the files of {draft.id[:SHORT_ID]} already.")
        objections = [] if wanted["state"] == "kept" else checks.failures(draft)
        summary = f"Restore {draft.id[:SHORT_ID]}: {wanted['summary']}"[:SUMMARY_CHARACTERS]
        facts = {"objections": objections}
        entry = self._workspace.propose(head, draft, author, summary, facts, rejected=bool(objections))
        return self.accept(entry["id"]) if wanted["state"] == "kept" else entry

    def commit(self, author: str, summary: str) -> RevisionEntry:
        """Keeps a person's own edits of the folder."""
        draft, now = self._workspace.edited(), self.show()
        if draft.files == now["files"]:
            raise NavdError(f"Nothing has been edited in {self._workspace.folder}.")
        if failed := checks.failures(draft):
            raise NavdError("\n".join(failed), remedy="\nNothing was committed, and the edits are still there.")
        return self.accept(self._workspace.propose(now["revision"]["id"], draft, author, summary, {})["id"])

    def _entry(self, name: str) -> RevisionEntry:
        return self._workspace.entry(None if name == IN_FORCE else name)


class Export(BaseModel):
    """One revision in one file, to carry it from simulation to a robot, or from one robot to the next."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    version: Literal[1]
    id: Name
    summary: str
    files: dict[Name, str]


def usable(shown: RevisionShown) -> Revision:
    revision_id = shown["revision"]["id"]
    if shown["files"] is None:
        remedy = "Run `navd workspace revert`, or mend it and run `navd workspace commit`."
        raise NavdError(f"Revision {revision_id[:SHORT_ID]} has a file that a workspace cannot hold.", remedy=remedy)
    return Revision(revision_id, shown["files"])


def read_export(file: Path) -> Export:
    try:
        return Export.model_validate(json.loads(read_at_most(file, MAX_DOCUMENT_BYTES, "an exported revision")))
    except ValidationError as error:
        problem = error.errors()[0]
        why = f"{'.'.join(map(str, problem['loc'])) or 'the document'}: {problem['msg']}"
        raise InputError(f"{file} is not what this navd's `workspace export` writes: {why:.200}.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file} is not valid JSON in UTF-8: {error}.") from None
