"""The operator's approvals of programs and gestures, by the digest of their content.

A proposal has a request, which the mission process makes, and a verdict, which only the console writes: so no code
that serves a planner can approve. What is missing, damaged or of another version is not approved.
"""

import contextlib
import hashlib
import json
import operator
import re
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple, Protocol, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from appliance.errors import NavdError
from appliance.ipc.answers import ApprovalKind, ApprovalState
from appliance.storage import write_atomically

MOST_UNAPPROVED = 32  # Older requests are forgotten. Approvals never are, except those for one occasion.

_DIGEST = re.compile("[0-9a-f]{64}")


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    version: Literal[1] = 1


Stored = TypeVar("Stored", bound=_Stored)


class Proposal(_Stored):
    """All that would run. Whatever else the operator is shown is no part of the digest, and decides nothing."""

    kind: ApprovalKind
    source: str
    skills: dict[str, str] = {}
    occasion: str = Field(default="", exclude_if=operator.not_)  # Set, the approval is of one playing and no other.

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps(self.model_dump(), sort_keys=True).encode()).hexdigest()


class Request(_Stored):
    proposal: Proposal
    name: str  # Its author's word for it.
    summary: str  # Our words: what it is about to do.
    mission_id: str
    asked_at: str


class Verdict(_Stored):
    state: Literal["approved", "declined", "revoked"]
    by: str
    at: str
    reason: str = ""
    mission_id: str = ""  # Of the request that it answers. A later mission may ask again.

    def holds_in(self, mission_id: str) -> bool:
        return self.state == "approved" or self.mission_id == mission_id


class Entry(NamedTuple):
    request: Request
    verdict: Verdict | None  # None while it is pending.
    has_picture: bool

    @property
    def state(self) -> ApprovalState:
        return self.verdict.state if self.verdict else "pending"


class Approver(Protocol):
    """A mission's side. No call waits for anybody."""

    def ask(self, request: Request, jpeg: bytes | None) -> None:
        """Raises OSError if the request cannot be put to the operator."""

    def verdict(self, digest: str) -> Verdict | None: ...


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


class Approvals:
    def __init__(self, state_dir: Path) -> None:
        self.folder = state_dir / "approvals"

    def ask(self, request: Request, jpeg: bytes | None) -> None:
        digest = request.proposal.digest
        self.folder.mkdir(parents=True, exist_ok=True)
        self._forget_the_oldest()
        picture = self._file(digest, "jpg")
        write_atomically(picture, jpeg) if jpeg else picture.unlink(missing_ok=True)
        write_atomically(self._file(digest, "request"), request.model_dump_json().encode())

    def verdict(self, digest: str) -> Verdict | None:
        return self._read(digest, "verdict", Verdict)

    def entry(self, digest: str) -> Entry | None:
        request, verdict = self._read(digest, "request", Request), self.verdict(digest)
        if request is None or request.proposal.digest != digest:
            return None
        holds = verdict is not None and (verdict.holds_in(request.mission_id) or verdict.at > request.asked_at)
        return Entry(request, verdict if holds else None, self._file(digest, "jpg").exists())

    def entries(self) -> list[Entry]:
        """Newest first."""
        found = (self.entry(file.stem) for file in self.folder.glob("*.request"))
        return sorted(filter(None, found), key=lambda entry: entry.request.asked_at, reverse=True)

    def picture(self, digest: str) -> bytes:
        """Raises OSError."""
        return self._file(digest, "jpg").read_bytes()

    def decide(self, request: Request, verdict: Verdict) -> None:
        """The operator's side. An approval keeps its request on disk with it, so that it can be found and revoked."""
        digest = request.proposal.digest
        try:
            if verdict.state == "approved":
                write_atomically(self._file(digest, "request"), request.model_dump_json().encode(), durable=True)
            else:  # First, since this works on a full disk.
                self._file(digest, "verdict").unlink(missing_ok=True)
            write_atomically(self._file(digest, "verdict"), verdict.model_dump_json().encode(), durable=True)
        except OSError as error:
            problem = f"The verdict could not be stored in {self.folder}: {error.strerror}."
            raise NavdError(problem, remedy="Check that state_dir is writable and its disk is not full.") from None

    def _forget_the_oldest(self) -> None:
        requests = sorted(self.folder.glob("*.request"), key=lambda file: file.stat().st_mtime_ns, reverse=True)
        for file in [file for file in requests if not self._is_lasting(file.stem)][MOST_UNAPPROVED - 1 :]:
            for suffix in (".verdict", ".jpg", ".request"):
                file.with_suffix(suffix).unlink(missing_ok=True)

    def _is_lasting(self, digest: str) -> bool:
        if not ((verdict := self.verdict(digest)) and verdict.state == "approved"):
            return False
        return not ((request := self._read(digest, "request", Request)) and request.proposal.occasion)

    def _read(self, digest: str, suffix: str, shape: type[Stored]) -> Stored | None:
        with contextlib.suppress(OSError, ValueError):
            return shape.model_validate_json(self._file(digest, suffix).read_bytes())
        return None

    def _file(self, digest: str, suffix: str) -> Path:
        """Only a well-formed digest becomes part of a path."""
        if not _DIGEST.fullmatch(digest):
            raise FileNotFoundError
        return self.folder / f"{digest}.{suffix}"
