"""Makes a repeated request run once, across restarts too.

A request's id is on disk before it takes effect. A refusal changed nothing, so it frees the id. If the console dies
in between, the entry stays unsettled, and whoever meets it again must find out whether it ran, or refuse.
"""

import asyncio
import contextlib
import hashlib
import logging
import weakref
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, ValidationError

from appliance.console.flaws import flaw_of
from appliance.console.roles import Caller
from appliance.errors import InputError, NavdError
from appliance.storage import write_atomically

FILE = "requests.json"
KEPT_PER_CALLER = 1000
KEPT = 5000

log = logging.getLogger(__name__)


class Unanswered(NavdError):
    """A process or the robot was asked and gave no answer in time, so it may yet have acted."""


class Entry(BaseModel):
    model_config = ConfigDict(extra="forbid")

    caller: str
    request_id: str
    sha256: str  # Of what was asked.
    mission_id: str = ""
    has_run: bool = False


class Claim(NamedTuple):
    entry: Entry
    is_first: bool


class _Stored(BaseModel):
    model_config = ConfigDict(extra="forbid")

    version: Literal[1]
    entries: list[Entry]


class Ledger:
    def __init__(self, state_dir: Path) -> None:
        self._file = state_dir / FILE
        self._entries: dict[tuple[str, str], Entry] = {}
        self._turns: weakref.WeakValueDictionary[tuple[str, str], asyncio.Lock] = weakref.WeakValueDictionary()
        self._writing = asyncio.Lock()
        self._trouble = ""
        try:
            stored = _Stored.model_validate_json(self._file.read_text("utf-8-sig"))
            self._entries = {(entry.caller, entry.request_id): entry for entry in stored.entries}
        except FileNotFoundError:
            pass
        except (OSError, UnicodeError, ValidationError) as error:
            self._trouble = f"{self._file} cannot be read: {flaw_of(error)}."
            log.error("%s Requests with an id, and schedulers' missions, are refused.", self._trouble)

    def has_started(self, caller: Caller, mission_id: str) -> bool:
        return any((entry.caller, entry.mission_id) == (caller.name, mission_id) for entry in self._entries.values())

    @contextlib.asynccontextmanager
    async def claim(self, caller: Caller, request_id: str, gist: str, mission_id: str = "") -> AsyncIterator[Claim]:
        """The request has run if the block ends well. A repeat that comes meanwhile waits its turn."""
        if self._trouble:
            remedy = "Restore or remove that file, then restart the daemon."
            raise NavdError(f"Cannot tell whether this request has run. {self._trouble}", remedy=remedy)
        key, sha256 = (caller.name, request_id), hashlib.sha256(gist.encode()).hexdigest()
        new = Entry(caller=caller.name, request_id=request_id, sha256=sha256, mission_id=mission_id)
        async with self._turns.setdefault(key, asyncio.Lock()):
            entry = self._entries.setdefault(key, new)
            if entry.sha256 != sha256:
                raise InputError(f"The request id {request_id} was used for another request.", remedy="Use a new id.")
            try:
                if entry is new:
                    await self._store()
                yield Claim(entry, entry is new)
            except NavdError as error:
                if entry is new and not isinstance(error, Unanswered):
                    self._entries.pop(key, None)
                    await self._settle()
                raise
            if not entry.has_run:
                entry.has_run = True
                self._forget_oldest(caller.name)
                await self._settle()

    def _forget_oldest(self, caller: str) -> None:
        """A caller's own go first, so that a busy one does not push out the others'."""
        for key in [key for key in self._entries if key[0] == caller][:-KEPT_PER_CALLER]:
            del self._entries[key]
        for key in list(self._entries)[:-KEPT]:
            del self._entries[key]

    async def _settle(self) -> None:
        """If this fails, the entry on disk is merely unsettled."""
        with contextlib.suppress(NavdError):
            await self._store()

    async def _store(self) -> None:
        async with self._writing:
            content = _Stored(version=1, entries=list(self._entries.values())).model_dump_json().encode()
            try:
                await asyncio.to_thread(write_atomically, self._file, content, durable=True)
            except OSError as error:
                raise NavdError(f"Cannot write {self._file}: {error.strerror}.", "The request did not run.") from None
