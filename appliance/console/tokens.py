"""The tokens that open the TCP door. Only their hashes are kept, so a token is seen once, when it is made."""

import hashlib
import logging
import operator
import re
import secrets
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, ValidationError

from appliance.console.flaws import flaw_of
from appliance.console.roles import Caller, Role
from appliance.errors import InputError, NavdError
from appliance.ipc import answers
from appliance.storage import write_atomically

MOST_TOKENS = 256
PREFIX = "navd_"  # So that a person, or a scanner of secrets, knows one on sight.

log = logging.getLogger(__name__)


class _Token(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str
    role: answers.TokenRole
    made_at: AwareDatetime
    sha256: str  # A token is 256 random bits, so a slow hash would add nothing.
    expires_at: AwareDatetime | None = Field(default=None, exclude_if=operator.not_)

    @property
    def is_valid(self) -> bool:
        """A robot that has lost the time boots in the past, and that must not revive an expired token."""
        return self.expires_at is None or self.made_at <= datetime.now(UTC) < self.expires_at

    def document(self) -> answers.Token:
        expires_at = self.expires_at.isoformat() if self.expires_at else None
        return {"name": self.name, "role": self.role, "made_at": self.made_at.isoformat(), "expires_at": expires_at}


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    version: Literal[1]
    tokens: tuple[_Token, ...]


class Tokens:
    """The console alone writes the file. If it cannot be read, no token opens anything, and it is left as it is."""

    def __init__(self, state_dir: Path) -> None:
        self._file = state_dir / "tokens.json"
        self._by_hash: dict[str, _Token] = {}
        self._trouble = ""
        try:
            stored = _Stored.model_validate_json(self._file.read_text("utf-8-sig"))
            self._by_hash = {token.sha256: token for token in stored.tokens}
        except FileNotFoundError:
            pass
        except (OSError, UnicodeError, ValidationError) as error:
            self._trouble = f"{self._file} cannot be read, so no token is valid: {flaw_of(error)}."
            log.error("%s", self._trouble)

    def bearer_of(self, secret: str) -> Caller | None:
        token = self._by_hash.get(_hash(secret))
        return Caller(token.name, Role[token.role.upper()]) if token and token.is_valid else None

    def listing(self) -> list[answers.Token]:
        return [token.document() for token in self._all()]

    def add(self, name: str, role: answers.TokenRole, replace: bool, days: float | None = None) -> str:
        if not re.fullmatch("[A-Za-z0-9][A-Za-z0-9._-]{0,63}", name):
            remedy = "Use up to 64 letters without accents, digits, dots, dashes and underscores."
            raise InputError(f"{name!r:.80} cannot name a token.", remedy=remedy)
        others = [token for token in self._all() if token.name != name]
        if len(others) < len(self._by_hash) and not replace:
            raise NavdError(f"There is a token named {name} already.", remedy="Choose another name, or add --replace.")
        if len(others) >= MOST_TOKENS:
            raise NavdError(f"There are {MOST_TOKENS} tokens already.", remedy="Revoke one that is no longer used.")
        secret, now = PREFIX + secrets.token_urlsafe(32), datetime.now(UTC).replace(microsecond=0)
        expires_at = None if days is None else now + timedelta(seconds=round(days * 86_400))
        tokens = [*others, _Token(name=name, role=role, made_at=now, sha256=_hash(secret), expires_at=expires_at)]
        self._store(tokens, "No token was made.")
        self._by_hash = {token.sha256: token for token in tokens}
        return secret

    def revoke(self, name: str) -> None:
        """It holds at once, even if the disk then fails."""
        others = [token for token in self._all() if token.name != name]
        if len(others) == len(self._by_hash):
            raise NavdError(f"There is no token named {name}.", remedy="See `navd token list`.")
        self._by_hash = {token.sha256: token for token in others}
        self._store(others, "The token is revoked only until the console restarts.")

    def _all(self) -> list[_Token]:
        if self._trouble:
            raise NavdError(self._trouble, remedy="Restore or remove that file, then restart the daemon.")
        return list(self._by_hash.values())

    def _store(self, tokens: list[_Token], otherwise: str) -> None:
        try:
            stored = _Stored(version=1, tokens=tuple(tokens))
            write_atomically(self._file, stored.model_dump_json(indent=2).encode(), durable=True)
        except OSError as error:
            raise NavdError(f"Cannot write {self._file}: {error.strerror}. {otherwise}") from None


def _hash(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
