"""The releases under /opt/navd. Each is a folder with all that a rollback must bring back.

releases/NAME/navd            the command
releases/NAME/venv            the code
releases/NAME/etc             navd.toml and the engine; /etc/navd leads here
releases/NAME/units           its systemd files
releases/NAME/release.json    written last: a folder without it is an upgrade that never finished
current, fallback             links to a release; the second exists only while the first is on trial
"""

import contextlib
import fcntl
import os
import secrets
import shutil
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from appliance.errors import NavdError
from appliance.locations import SERVICE_CONFIG, SERVICE_HOME
from appliance.storage import sync_folder, write_atomically

Service = Literal["navd", "navd-planner"]

RELEASES_KEPT = 5
_LOCK_PATIENCE_S = 3.0


class Manifest(BaseModel):
    """Unknown keys are let pass, since an old release must be able to roll a newer one back."""

    version: Literal[1] = 1
    navd: str
    services: tuple[Service, ...]
    previous: str | None


@dataclass(frozen=True)
class Release:
    folder: Path

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def command(self) -> Path:
        return self.folder / "navd"

    @property
    def venv(self) -> Path:
        return self.folder / "venv"

    @property
    def config(self) -> Path:
        return self.folder / "etc" / SERVICE_CONFIG.name

    @property
    def units(self) -> Path:
        return self.folder / "units"

    @property
    def is_whole(self) -> bool:
        return self._manifest_file.exists()

    @property
    def manifest(self) -> Manifest:
        try:
            return Manifest.model_validate_json(self._manifest_file.read_bytes())
        except ValidationError:
            raise NavdError(f"{self._manifest_file} is damaged, or from a newer navd.") from None

    def seal(self, manifest: Manifest) -> None:
        write_atomically(self._manifest_file, manifest.model_dump_json().encode(), durable=True)

    def remove(self) -> None:
        self._manifest_file.unlink(missing_ok=True)  # First, so that half a release is never taken for one.
        shutil.rmtree(self.folder)

    @property
    def _manifest_file(self) -> Path:
        return self.folder / "release.json"


class Shelf:
    def __init__(self, root: Path) -> None:
        self.home = under(root, SERVICE_HOME)
        self.current_link = self.home / "current"
        self.fallback_link = self.home / "fallback"
        self._releases = self.home / "releases"

    @property
    def current(self) -> Release | None:
        return Release(self.current_link.resolve()) if self.current_link.exists() else None

    @property
    def fallback(self) -> Release | None:
        return Release(self.fallback_link.resolve()) if self.fallback_link.exists() else None

    def releases(self) -> list[Release]:
        """The oldest first."""
        return [release for release in self._folders() if release.is_whole]

    def begin_release(self) -> Release:
        """Numbered, since a robot's clock may be wrong. The random part keeps a failed one's name from coming again."""
        for unfinished in self._folders():
            if not unfinished.is_whole:
                unfinished.remove()
        number = max(map(_number, self._folders()), default=0) + 1
        release = Release(self._releases.resolve() / f"{number}-{secrets.token_hex(2)}")
        release.folder.mkdir(parents=True)
        return release

    def prune(self, current: Release) -> None:
        for release in self.releases()[:-RELEASES_KEPT]:
            if release.name not in (current.name, current.manifest.previous):
                release.remove()

    def end_trial(self) -> None:
        self.fallback_link.unlink(missing_ok=True)
        sync_folder(self.home)

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        self.home.mkdir(parents=True, exist_ok=True)
        (lock_file := self.home / "lock").touch(mode=0o600)
        deadline = time.monotonic() + _LOCK_PATIENCE_S
        with lock_file.open() as lock:
            while True:
                with contextlib.suppress(BlockingIOError):
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                if time.monotonic() > deadline:
                    raise NavdError("Another install, upgrade or rollback is under way.", remedy="Wait for it to end.")
                time.sleep(0.05)
            yield

    def _folders(self) -> list[Release]:
        pattern = "[0-9]*-" + "[0-9a-f]" * 4
        found = (Release(folder.resolve()) for folder in self._releases.glob(pattern))
        return sorted((release for release in found if release.name[:-5].isdecimal()), key=_number)


def under(root: Path, path: Path | str) -> Path:
    return root / Path(path).relative_to("/")


def point(link: Path, target: Path) -> None:
    """Make or move a link in one step. It is relative, so that a staged tree can be moved."""
    link.parent.mkdir(parents=True, exist_ok=True)
    draft = link.with_name(f".{link.name}.draft")
    draft.unlink(missing_ok=True)
    draft.symlink_to(os.path.relpath(target, link.parent.resolve()))
    draft.replace(link)
    sync_folder(link.parent)


def _number(release: Release) -> int:
    return int(release.name[:-5])
