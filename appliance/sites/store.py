"""Sites on disk: one SQLite file each. This is the only part of `sites` that touches the disk.

Every change is one transaction, so a kill or a power cut leaves the site as it was or as it was meant to be. The
locator alone writes the map. Any process may write a mark, and is refused unless the map on disk holds its keyframes.
"""

import contextlib
import fcntl
import itertools
import json
import os
import secrets
import sqlite3
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, TypeVar

from pydantic import TypeAdapter, ValidationError

from appliance.errors import InputError, NavdError
from appliance.sites.marks import MAX_PICTURE_BYTES, Mark, Name, Place, Route, Zone, as_stored, key_of, tidy
from appliance.sites.occupancy import unpack
from appliance.storage import sync_folder, write_atomically
from appliance.terrain.grid import Grid
from firmware_bridge.geometry import Pose

VERSION = 1
MOST_SITES = 32
PATIENCE_S = 10.0  # For another process's transaction.
KEYFRAMES, OCCUPANCY, SHEET = "keyframes", "occupancy", "sheet."  # A map's parts. Each sheet adds its number.
_SCHEMA = f"""
    PRAGMA user_version = {VERSION};
    CREATE TABLE about (name TEXT NOT NULL, revision INTEGER NOT NULL, map_revision INTEGER NOT NULL);
    CREATE TABLE poses (keyframe INTEGER PRIMARY KEY, x REAL NOT NULL, y REAL NOT NULL, yaw REAL NOT NULL);
    CREATE TABLE parts (key TEXT PRIMARY KEY, content BLOB NOT NULL);
    CREATE TABLE marks (kind TEXT, key TEXT, document TEXT NOT NULL, picture BLOB, PRIMARY KEY (kind, key));
"""

_ABOUT = TypeAdapter(tuple[Name, int, int])

M = TypeVar("M", Place, Route, Zone)


class About(NamedTuple):
    id: str
    name: str
    revision: int  # Rises at every change.
    map_revision: int  # Rises when the map is saved.


@dataclass(frozen=True)
class Marks:
    """A site's marks, with the keyframes' poses as they were saved, all of one instant."""

    about: About
    poses: Mapping[int, Pose]
    places: tuple[Place, ...]
    routes: tuple[Route, ...]
    zones: tuple[Zone, ...]

    def place(self, name: str) -> Place | None:
        return next((place for place in self.places if key_of(place.name) == key_of(name)), None)

    def route(self, name: str) -> Route | None:
        return next((route for route in self.routes if key_of(route.name) == key_of(name)), None)


@dataclass(frozen=True)
class MapContent:
    """A map, or what has changed in one."""

    poses: Mapping[int, Pose]
    parts: Mapping[str, bytes] = field(default_factory=dict)
    dropped: Collection[str] = ()  # Parts that are no longer wanted.


@dataclass(frozen=True)
class Site:
    """Holds nothing open, so any thread or process may use one."""

    file: Path

    @property
    def id(self) -> str:
        return self.file.stem

    def about(self) -> About:
        with self._transaction() as database:
            return self._about(database)

    def marks(self) -> Marks:
        with self._transaction() as database:
            places, routes, zones = _marks(database, Place), _marks(database, Route), _marks(database, Zone)
            return Marks(self._about(database), _poses(database), places, routes, zones)

    def counts(self) -> dict[str, int]:
        """It looks through the whole file, so it raises for damage that `about` does not come upon."""
        with self._transaction() as database:
            if database.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
                raise ValueError("the file is damaged")
            counts = dict(database.execute("SELECT kind, COUNT(*) FROM marks GROUP BY kind"))
        return {f"{kind.kind}s": counts.get(kind.kind, 0) for kind in (Place, Route, Zone)}

    def picture(self, place: str) -> bytes | None:
        """A JPEG."""
        with self._transaction() as database:
            query = "SELECT CAST(picture AS BLOB) FROM marks WHERE kind = ? AND key = ?"
            row = database.execute(query, (Place.kind, _key(place))).fetchone()
        return row[0] if row else None

    def pictured(self) -> set[str]:
        """The keys of the places that have a picture."""
        with self._transaction() as database:
            query = "SELECT key FROM marks WHERE kind = ? AND length(picture) > 0"
            return {key for (key,) in database.execute(query, (Place.kind,))}

    def put(self, mark: Mark, picture: bytes | None = None, *, replace: bool = False) -> None:
        with self._transaction(writing=True) as database:
            _put(database, mark, picture, replace)

    def remove(self, kind: type[Mark], name: str) -> bool:
        """False if there was none of that name."""
        with self._transaction(writing=True) as database:
            query = "DELETE FROM marks WHERE kind = ? AND key = ?"
            return database.execute(query, (kind.kind, _key(name))).rowcount > 0

    def occupancy(self) -> Grid:
        """The ground in the map frame, as it was when the map was last saved."""
        with self._transaction() as database:
            row = database.execute("SELECT content FROM parts WHERE key = ?", (OCCUPANCY,)).fetchone()
            return unpack(row[0] if row else b"")

    def read_map(self) -> MapContent:
        with self._transaction() as database:
            parts = {str(key): content for key, content in database.execute("SELECT key, content FROM parts")}
            return MapContent(_poses(database), parts)

    def save_map(self, changes: MapContent) -> None:
        """Refused if it lacks a keyframe that is on disk, since a mark may hang on that."""
        with self._transaction(writing=True) as database:
            if not _poses(database).keys() <= changes.poses.keys():
                raise ValueError("the map in hand is older than the one in it")
            _save_map(database, changes)

    def _rename(self, name: str) -> None:
        with self._transaction(writing=True) as database:
            database.execute("UPDATE about SET name = ?", (name,))

    def _about(self, database: sqlite3.Connection) -> About:
        return About(self.id, *_ABOUT.validate_python(database.execute("SELECT * FROM about").fetchone()))

    @contextlib.contextmanager
    def _transaction(self, writing: bool = False) -> Iterator[sqlite3.Connection]:
        address = f"{self.file.absolute().as_uri()}?mode=rw"  # A site that has been removed must not come back empty.
        try:
            with contextlib.closing(sqlite3.connect(address, PATIENCE_S, isolation_level=None, uri=True)) as database:
                database.execute("PRAGMA synchronous = EXTRA")  # A commit outlasts a power cut just after it.
                database.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
                if not (version := database.execute("PRAGMA user_version").fetchone()[0]):
                    raise ValueError("the file is empty, or no site")
                if version != VERSION:
                    raise ValueError(f"it is of version {version}, and this navd reads version {VERSION}")
                yield database
                if writing:
                    database.execute("UPDATE about SET revision = revision + 1")
                database.execute("COMMIT")
        except (sqlite3.Error, ValueError, TypeError) as error:
            cause = "the file is damaged" if isinstance(error, ValidationError | TypeError) else str(error)
            cause = cause.splitlines()[0] if self.file.exists() else "it has been removed"
            is_full = getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL
            remedy = "Make room on the disk." if is_full else "Check the disk, or import the site again."
            raise NavdError(
                f"The site {self.file} cannot be {'written' if writing else 'read'}: {cause}.",
                remedy=f"Nothing in it was changed. {remedy}",
            ) from error


class Store:
    def __init__(self, state_dir: Path) -> None:
        self.folder = state_dir / "sites"
        self._choice = self.folder / "choice.json"

    def sites(self) -> list[Site]:
        return [Site(file) for file in sorted(self.folder.glob("*.site"))]

    def site(self, site_id: str) -> Site:
        """By its id, which a `Fix` gives, and which a new name does not change."""
        return Site(self.folder / f"{site_id}.site")

    def listing(self) -> tuple[list[About], dict[str, str]]:
        """The sites that can be read, and by id what is wrong with each of the others."""
        sound, damaged = [], {}
        for site in self.sites():
            try:
                sound.append(site.about())
            except NavdError as error:
                damaged[site.id] = error.message
        return sorted(sound, key=lambda about: key_of(about.name)), damaged

    def create(self, name: str | None, content: MapContent, marks: Iterable[tuple[Mark, bytes | None]] = ()) -> Site:
        """It appears whole or not at all. With no name, it is "site 1", or the next number that is free."""
        with self._alone():
            if len(self.sites()) >= MOST_SITES:
                raise NavdError(f"This robot holds {MOST_SITES} sites, which is the limit.", remedy="Remove one.")
            name = self.free_name(name)
            draft, site = self.folder / ".draft", self.site(secrets.token_hex(4))
            draft.unlink(missing_ok=True)
            try:
                with contextlib.closing(sqlite3.connect(draft)) as database:
                    database.executescript(f"PRAGMA journal_mode = OFF; {_SCHEMA}")
                    database.execute("INSERT INTO about VALUES (?, 0, 0)", (name,))
                    _save_map(database, content)
                    for mark, picture in marks:
                        _put(database, mark, picture, replace=False)
                    database.commit()
                draft.replace(site.file)
            finally:
                draft.unlink(missing_ok=True)
            return site

    def rename(self, site: Site, name: str) -> None:
        with self._alone():
            site._rename(self.free_name(name, but_for=site.id))

    def remove(self, site: Site) -> None:
        with self._alone():
            site.file.unlink(missing_ok=True)
            site.file.with_suffix(".site-journal").unlink(missing_ok=True)

    def chosen(self) -> str | None:
        """The id of the only site that the robot is to look for itself in. None leaves that to the LiDAR."""
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
            choice = json.loads(self._choice.read_bytes())
            return next(
                (site.id for site in self.sites() if (choice["version"], choice["site"]) == (VERSION, site.id)), None
            )
        return None

    def choose(self, site: Site | None) -> None:
        with self._alone():
            choice = {"version": VERSION, "site": site and site.id}
            write_atomically(self._choice, json.dumps(choice).encode(), durable=True)

    def free_name(self, name: str | None, but_for: str = "") -> str:
        taken = {key_of(about.name) for about in self.listing()[0] if about.id != but_for}
        if name is None:
            return next(name for number in itertools.count(1) if (name := f"site {number}") not in taken)
        if key_of(name := tidy(name)) in taken:
            raise InputError(f'There is a site "{name}" already.', remedy="Give another name, or remove that one.")
        return name

    @contextlib.contextmanager
    def _alone(self) -> Iterator[None]:
        """One process at a time changes which sites there are, and what they are called."""
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            descriptor = os.open(self.folder, os.O_RDONLY)
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX)
                yield
            finally:
                os.close(descriptor)
            sync_folder(self.folder)
            sync_folder(self.folder.parent)
        except (OSError, sqlite3.Error) as error:
            cause = getattr(error, "strerror", None) or error
            raise NavdError(f"Cannot write in {self.folder}: {cause}.", remedy="Check the disk.") from error


def readable_marks(sites: Iterable[Site]) -> dict[Site, Marks]:
    """A damaged site hides no other's marks. It raises only if there is no other."""
    marks, trouble = {}, None
    for site in sites:
        try:
            marks[site] = site.marks()
        except NavdError as error:
            trouble = error
    if trouble and not marks:
        raise trouble
    return marks


def _key(name: str) -> str:
    return key_of(as_stored(name))


def _poses(database: sqlite3.Connection) -> dict[int, Pose]:
    rows = database.execute("SELECT keyframe, x, y, yaw FROM poses")
    return {keyframe: Pose(float(x), float(y), float(yaw)) for keyframe, x, y, yaw in rows}


def _marks(database: sqlite3.Connection, kind: type[M]) -> tuple[M, ...]:
    rows = database.execute("SELECT document FROM marks WHERE kind = ? ORDER BY key", (kind.kind,))
    return tuple(kind.model_validate_json(document) for (document,) in rows)


def _save_map(database: sqlite3.Connection, changes: MapContent) -> None:
    database.executemany("REPLACE INTO poses VALUES (?, ?, ?, ?)", ((id_, *at) for id_, at in changes.poses.items()))
    database.executemany("DELETE FROM parts WHERE key = ?", ((key,) for key in changes.dropped))
    database.executemany("REPLACE INTO parts VALUES (?, ?)", changes.parts.items())
    database.execute("UPDATE about SET map_revision = map_revision + 1")


def _put(database: sqlite3.Connection, mark: Mark, picture: bytes | None, replace: bool) -> None:
    kind, key = mark.kind, key_of(mark.name)
    others = {key for (key,) in database.execute("SELECT key FROM marks WHERE kind = ?", (kind,))}
    if key in others and not replace:
        raise NavdError(f'There is a {kind} "{mark.name}" already.', remedy="Give another name, or remove that one.")
    if len(others - {key}) >= mark.most:
        raise NavdError(f"The site holds {mark.most:,} {kind}s, which is the limit.", remedy="Remove one.")
    if picture and len(picture) > MAX_PICTURE_BYTES:
        raise InputError(f'The picture of "{mark.name}" is over {MAX_PICTURE_BYTES:,} bytes.')
    query = "SELECT 1 FROM poses WHERE keyframe = ?"
    if not all(database.execute(query, (each,)).fetchone() for each in {keyframe for keyframe, _ in mark.anchors}):
        raise NavdError(f'The {kind} "{mark.name}" lies on a part of the map that is not saved.', remedy="Try again.")
    database.execute("REPLACE INTO marks VALUES (?, ?, ?, ?)", (kind, key, mark.model_dump_json(), picture))
