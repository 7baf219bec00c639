"""Each end's own key and the keys that it trusts: one small file each, under `state_dir/keys`."""

import base64
import logging
import os
import re
import tempfile
import time
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from appliance.errors import InputError, NavdError
from appliance.storage import sync_folder
from firmware_bridge.keyed_socket import ClientKeys, KeyPair

Role = Literal["robot", "planner"]

_ROBOT_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")
_ROSTER_LIFETIME_S = 0.5
_MOST_CHARACTERS = 65_536  # A longer key file is read no further, and so counts as damaged.
_HOW_TO_PAIR = "Run `navd pair planner` on the planner host, and follow what it prints."


def spell_key(role: Role, public: bytes) -> str:
    """A public key as people copy it: safe in a shell, with its role in front and a checksum behind."""
    checksum = zlib.crc32(role.encode() + public).to_bytes(4)[:3]
    return f"{role}-{base64.b32encode(public + checksum).decode().lower()}"


def read_key(role: Role, text: str) -> bytes:
    spelling = "".join(text.split()).lower()
    found_role, _, digits = spelling.partition("-")
    remedy = f"Copy the whole key, which starts with `{role}-`, from what `navd pair {role}` prints."
    if found_role != role:
        raise InputError(f"That is not a {role}'s key.", "Nothing was paired.", remedy)
    if re.fullmatch("[a-z2-7]{56}", digits):
        public = base64.b32decode(digits.upper())[:32]
        if spell_key(role, public) == spelling:
            return public
    raise InputError(f"That {role} key is cut short or mistyped.", "Nothing was paired.", remedy)


class RobotKeys:
    """A robot trusts one planner."""

    def __init__(self, state_dir: Path) -> None:
        self._own = state_dir / "keys" / "robot.secret"
        self._planner = state_dir / "keys" / "planner.public"

    def own(self) -> KeyPair:
        return _own_pair(self._own)

    def planner(self) -> bytes | None:
        return _read(self._planner)

    def trust(self, planner: bytes, replace: bool = False) -> None:
        _trust(self._planner, planner, replace, "This robot is already paired with another planner.")

    def for_dialling(self) -> ClientKeys:
        secret, planner = _read(self._own, is_secret=True), self.planner()
        if secret is None or planner is None:
            raise NavdError(
                "The configuration names a planner, but this robot is not paired with one.",
                robot="No mission can start.",
                remedy=f"{_HOW_TO_PAIR} Or remove [planner] to use the offline planner.",
            )
        return ClientKeys(KeyPair.from_secret(secret), planner)


class PlannerKeys:
    """A planner host trusts any number of robots, each under a name."""

    def __init__(self, state_dir: Path) -> None:
        self._own = state_dir / "keys" / "planner.secret"
        self._robots = state_dir / "keys" / "robots"

    def own(self) -> KeyPair:
        return _own_pair(self._own)

    def robots(self, on_damage: Callable[[NavdError], None] | None = None) -> dict[bytes, str]:
        names = {}
        for path in sorted(self._robots.glob("*.public")):
            try:
                if key := _read(path):
                    names[key] = path.stem
            except NavdError as error:
                if on_damage is None:
                    raise
                on_damage(error)
        return names

    def edition(self) -> set[tuple[str, int, int]]:
        """Changes when a robot's file does, and is far cheaper to take than reading them all."""
        try:
            with os.scandir(self._robots) as files:
                return {(file.name, file.inode(), file.stat().st_ctime_ns) for file in files}
        except OSError:
            return set()

    def trust(self, robot: bytes, name: str | None = None, replace: bool = False) -> str:
        known_as = self.robots().get(robot)
        if known_as is not None and name not in (None, known_as):
            raise NavdError(
                f"That robot is already paired, as {known_as}.",
                remedy=f"To rename it, first run `navd pair forget {known_as}`.",
            )
        name = name or known_as or spell_key("robot", robot)[:12]
        _trust(self._path(name), robot, replace, f"Another robot is already paired as {name}.")
        return name

    def forget(self, name: str) -> None:
        try:
            self._path(name).unlink()
        except FileNotFoundError:
            paired = ", ".join(sorted(path.stem for path in self._robots.glob("*.public"))) or "none"
            raise InputError(f"No robot is paired as {name}.", remedy=f"Paired robots: {paired}.") from None
        except OSError as error:
            raise NavdError(f"Cannot remove {self._path(name)}: {error.strerror}.") from error

    def _path(self, name: str) -> Path:
        if not _ROBOT_NAME.fullmatch(name):
            raise InputError(f"{name!r} cannot name a robot.", remedy="Use up to 64 letters, digits, dots and dashes.")
        return self._robots / f"{name}.public"


class Roster:
    """The paired robots as a running server sees them: pairing and forgetting need no restart."""

    def __init__(self, keys: PlannerKeys) -> None:
        self.own = keys.own()
        self._keys = keys
        self._trouble = ""
        self._edition = keys.edition()
        self._names = keys.robots(on_damage=self._report)
        self._read_s = time.monotonic()

    @property
    def names(self) -> list[str]:
        return list(self._current().values())

    def admits(self, public: bytes) -> bool:
        return public in self._current()

    def name_of(self, public: bytes) -> str:
        return self._current().get(public, "a forgotten robot")

    def _current(self) -> dict[bytes, str]:
        if time.monotonic() - self._read_s >= _ROSTER_LIFETIME_S:
            self._read_s, edition = time.monotonic(), self._keys.edition()
            if edition != self._edition or len(edition) != len(self._names):  # A file that failed is tried again.
                self._edition, self._names = edition, self._keys.robots(on_damage=self._report)
        return self._names

    def _report(self, error: NavdError) -> None:
        """One damaged file shuts out its own robot, and leaves the others' missions running."""
        if str(error) != self._trouble:
            self._trouble = str(error)
            logging.getLogger(__name__).warning("%s", error)


class _KeyFile(BaseModel):
    model_config = ConfigDict(extra="forbid")

    version: Literal[1]
    key: str = Field(pattern="^[0-9a-f]{64}$")


def _own_pair(path: Path) -> KeyPair:
    """Made at first use, and never again: every peer knows this end by it."""
    while (secret := _read(path, is_secret=True)) is None:
        _write(path, KeyPair.generate().secret, replace=False)
    return KeyPair.from_secret(secret)


def _trust(path: Path, key: bytes, replace: bool, clash: str) -> None:
    _write(path, key, replace)
    if _read(path) != key:
        raise NavdError(clash, "Nothing was changed.", "Add --replace if you mean to drop that one.")


def _read(path: Path, is_secret: bool = False) -> bytes | None:
    if not os.path.lexists(path):
        return None
    try:
        if is_secret and path.stat().st_mode & 0o077:
            raise NavdError(f"Other users can read the secret key {path}.", remedy="Give it mode 600 with chmod.")
        with path.open(encoding="utf-8-sig") as stream:
            return bytes.fromhex(_KeyFile.model_validate_json(stream.read(_MOST_CHARACTERS)).key)
    except OSError as error:
        raise NavdError(f"Cannot read {path}: {error.strerror}.", remedy="Run this as the file's owner.") from error
    except (ValidationError, UnicodeDecodeError):
        # Not chained: the validator's message would quote the secret.
        raise NavdError(
            f"The key file {path} is damaged, or from a newer navd.",
            remedy="Restore it from a backup, or move it away and pair again with `navd pair`.",
        ) from None


def _write(path: Path, key: bytes, replace: bool) -> None:
    """The file appears whole or not at all. Without `replace`, one that is already there wins."""
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            draft = Path(scratch) / "draft"
            draft.touch(mode=0o600)
            with draft.open("w") as file:
                print(_KeyFile(version=1, key=key.hex()).model_dump_json(), file=file, flush=True)
                os.fsync(file)
            if replace:
                draft.replace(path)
            elif not os.path.lexists(path):
                path.hardlink_to(draft)  # Unlike a rename, this cannot overwrite.
        sync_folder(path.parent)
    except OSError as error:
        raise NavdError(f"Cannot write {path}: {error.strerror}.", remedy="Check the folder and its owner.") from error
