"""Git's objects and references, and the working tree beside them.

Only dulwich's stores are used. They read no configuration, attribute or hook, so nothing that a person has set up for
git runs or applies here.
"""

import contextlib
import fcntl
import os
import shutil
import stat
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

from dulwich.file import FileLocked
from dulwich.index import Index, IndexEntry, commit_tree
from dulwich.object_store import DiskObjectStore, iter_tree_contents
from dulwich.objects import S_ISGITLINK, Blob, Commit, ObjectID
from dulwich.refs import DiskRefsContainer, Ref
from dulwich.repo import Repo

from appliance.errors import NavdError
from appliance.programs.workspace.revision import FOLDERS, MAX_FILE_BYTES, Flaw, check_path, is_content
from appliance.storage import sync_folder, write_atomically

MAIN = "refs/heads/main"
FILE_MODE = 0o100644
_OF_A_GROUP = stat.S_ISGID | stat.S_IWGRP

Listing = dict[str, tuple[int, ObjectID]]
"""Each file's mode and blob."""


def create(folder: Path, readme: str, message: str) -> None:
    """It is built aside and moved in, so it is there whole or not at all."""
    folder.mkdir(parents=True, exist_ok=True)
    with _locked(folder):
        if (folder / ".git").exists():
            return
        draft = folder / ".draft"
        shutil.rmtree(draft, ignore_errors=True)
        _share(folder)
        with Repo.init(draft, mkdir=True, default_branch=b"main") as repo:
            if _is_shared(folder):  # For the git program, under a person's umask.
                (settings := repo.get_config()).set(b"core", b"sharedRepository", b"group")
                settings.write_to_path()
        with contextlib.closing(Repository(draft)) as repository:
            listing = repository.stored({"README.md": readme.encode()})
            repository.point(MAIN, repository.commit(listing, None, "navd", message))
            repository.write_index(listing)
        if not (folder / "README.md").exists():
            write_atomically(folder / "README.md", readme.encode())
        (draft / ".git").rename(folder / ".git")
        sync_folder(folder)
        shutil.rmtree(draft)


class Repository:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._git = folder / ".git"
        self._writing = self._git / "navd-writing"
        self._leaving = self._git / "navd-leaving"  # Names the commit that the working tree may still show.
        self._objects = DiskObjectStore(self._git / "objects", fsync_object_files=True)
        self._refs = DiskRefsContainer(self._git)
        self._commits: dict[str, Commit] = {}  # One command walks the history several times.

    def close(self) -> None:
        self._objects.close()

    @property
    def head(self) -> str:
        return self._refs[Ref(MAIN.encode())].decode()

    @property
    def has_main(self) -> bool:
        return Ref(MAIN.encode()) in self._refs

    def under(self, prefix: str) -> set[str]:
        return {sha.decode() for sha in self._refs.as_dict(Ref(prefix.encode())).values()}

    def read_commit(self, commit_id: str) -> Commit:
        if commit_id not in self._commits:
            if not isinstance(commit := self._objects[ObjectID(commit_id.encode())], Commit):
                raise KeyError(commit_id)
            self._commits[commit_id] = commit
        return self._commits[commit_id]

    def listing(self, commit_id: str) -> Listing:
        entries = iter_tree_contents(self._objects, self.read_commit(commit_id).tree)
        return {os.fsdecode(entry.path): (entry.mode, entry.sha) for entry in entries}

    def content(self, listing: Listing) -> dict[str, bytes]:
        for path, (mode, _) in listing.items():
            if is_content(path) and not stat.S_ISREG(mode):
                raise _not_a_file(path)
        return self.blobs(listing)

    def blobs(self, listing: Listing) -> dict[str, bytes]:
        """As `content`, but a link is the name of its target."""
        wanted = (path for path, (mode, _) in listing.items() if is_content(path) and not S_ISGITLINK(mode))
        return {path: self._objects[listing[path][1]].as_raw_string() for path in wanted}

    def working_content(self) -> dict[str, bytes]:
        """Of a file over the limit, only enough to show that it is."""
        found = {}
        for folder in filter(os.path.lexists, (self.folder / name for name in FOLDERS)):
            if folder.is_symlink() or not folder.is_dir():
                raise Flaw(f"{folder} must be a plain folder.")
            for file in sorted(folder.iterdir()):
                if is_content(path := f"{folder.name}/{file.name}"):
                    check_path(path)
                    if not stat.S_ISREG(file.lstat().st_mode):
                        raise _not_a_file(path)
                    with file.open("rb") as stream:
                        found[path] = stream.read(MAX_FILE_BYTES + 1)
        return found

    # What follows is called only while `writing`.

    @contextlib.contextmanager
    def writing(self) -> Iterator[None]:
        """One writer at a time. It first finishes whatever a killed one left."""
        with _locked(self.folder):
            if self._refs.read_ref(Ref(b"HEAD")) != f"ref: {MAIN}".encode():
                raise NavdError(f"{self.folder} is not on its branch main.", remedy="Run `git switch main` there.")
            if self._writing.exists():  # The locks of git's that lie about are then a killed writer's, not a person's.
                for lock in [*self._git.glob("index.lock"), *self._git.glob("[or]*/**/*.lock")]:
                    lock.unlink()
            if (self._git / "index.lock").exists():
                raise FileLocked(bytes(self._git / "index"), bytes(self._git / "index.lock"))
            _share(self.folder)
            write_atomically(self._writing, b"", durable=True)
            try:
                if self._leaving.exists():
                    self._check_out(self._leaving.read_text())
                yield
            finally:
                self._writing.unlink()

    def stored(self, content: Mapping[str, bytes]) -> Listing:
        blobs = {path: Blob.from_string(data) for path, data in content.items()}
        for blob in blobs.values():
            self._objects.add_object(blob)
        return {path: (FILE_MODE, blob.id) for path, blob in blobs.items()}

    def commit(self, listing: Listing, parent: str | None, author: str, message: str) -> str:
        commit = Commit()
        commit.tree = commit_tree(
            self._objects, [(os.fsencode(path), sha, mode) for path, (mode, sha) in listing.items()]
        )
        commit.parents = [ObjectID(parent.encode())] if parent else []
        commit.author = commit.committer = (
            f"{''.join(c for c in author if c.isprintable() and c not in '<>')} <>".encode()
        )
        commit.author_time = commit.commit_time = int(time.time())
        commit.author_timezone = commit.commit_timezone = 0
        commit.message = f"{message}\n".encode(errors="replace")
        self._objects.add_object(commit)
        for folder in (*self._git.glob("objects/??"), self._git / "objects"):  # Before any reference leads to them.
            sync_folder(folder)
        return commit.id.decode()

    def point(self, ref: str, commit_id: str, old: str | None = None) -> None:
        was = ObjectID(old.encode()) if old else None
        if not self._refs.set_if_equals(Ref(ref.encode()), was, ObjectID(commit_id.encode())):
            raise NavdError("Somebody committed to the workspace meanwhile.", remedy="Try again.")
        sync_folder((self._git / ref).parent)

    def advance(self, old: str, new: str) -> None:
        """Moves main, and the working tree after it. An edit by hand is never overwritten."""
        before, after = self.listing(old), self.listing(new)
        for path in _differing(before, after):
            if self._on_disk(path) not in (_blob(before, path), _blob(after, path)):
                remedy = "Keep the edit with `navd workspace commit`, or undo it. Nothing has changed."
                raise NavdError(f"{self.folder / path} has been edited, and would be overwritten.", remedy=remedy)
            holder = parent if (parent := (self.folder / path).parent).exists() else self.folder
            if not os.access(holder, os.W_OK):
                remedy = f"Its owner can mend that with `chmod -R g+rwX {holder}`. Nothing has changed."
                raise NavdError(f"This user may not write in {holder}.", remedy=remedy)
        write_atomically(self._leaving, old.encode(), durable=True)
        self.point(MAIN, new, old)
        self._check_out(old)

    def write_index(self, listing: Listing) -> None:
        """With no sizes or times, so git compares each file's content."""
        index = Index(self._git / "index", read=False)
        for path, (mode, sha) in listing.items():
            index[os.fsencode(path)] = IndexEntry(0, 0, 0, 0, mode, 0, 0, 0, sha)
        index.write()

    def _check_out(self, old: str) -> None:
        before, after = self.listing(old), self.listing(self.head)
        for path in _differing(before, after):
            file = self.folder / path
            if self._on_disk(path) != _blob(before, path):
                continue
            if path in after:
                file.parent.mkdir(exist_ok=True)
                file.with_name(f".{file.name}.draft").unlink(missing_ok=True)
                write_atomically(file, self._objects[after[path][1]].as_raw_string(), durable=True)
            else:
                file.unlink()
        self.write_index(after)
        self._leaving.unlink()

    def _on_disk(self, path: str) -> ObjectID | None:
        file = self.folder / path
        if file.parent.is_symlink():
            raise Flaw(f"{file.parent} must be a plain folder.")
        if file.is_symlink():
            return Blob.from_string(os.fsencode(file.readlink())).id
        return Blob.from_string(file.read_bytes()).id if file.is_file() else None


def _is_shared(folder: Path) -> bool:
    """Whether it lies in a folder that belongs to a group, as the service's does."""
    return folder.parent.stat().st_mode & _OF_A_GROUP == _OF_A_GROUP


def _share(folder: Path) -> None:
    """What an operator made under their own umask, the daemon and the other operators must be able to replace."""
    if not _is_shared(folder):
        return
    inside = [each for name in FOLDERS if not (each := folder / name).is_symlink() and each.is_dir()]
    for path in (folder, *inside, *(file for each in inside for file in each.iterdir())):
        if (found := path.lstat()).st_uid == os.geteuid() and not stat.S_ISLNK(found.st_mode):
            path.chmod(found.st_mode | (found.st_mode & stat.S_IRWXU) >> 3)


def _differing(before: Listing, after: Listing) -> list[str]:
    """Git lets a tree name `..`, which `is_content` does not."""
    return [
        path for path in sorted({*before, *after}) if is_content(path) and _blob(before, path) != _blob(after, path)
    ]


def _blob(listing: Listing, path: str) -> ObjectID | None:
    return listing[path][1] if path in listing else None


def _not_a_file(path: str) -> Flaw:
    return Flaw(f"{path!r:.100} is a link or a device, and a workspace holds only plain files.")


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
