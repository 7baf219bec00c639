"""Makes room for each write: recordings stay under their cap and leave some of the disk free."""

import errno
import shutil
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from stat import S_ISREG

from appliance.recording.entries import SECOND_NS
from appliance.recording.names import latch_mark, recording_of
from appliance.recording.settings import RecordingSettings

# Between surveys the total is kept by adding up writes, which misses the pictures saved beside recordings.
_SURVEY_PERIOD_NS = 10 * SECOND_NS


@dataclass
class _Group:
    """A recording and the files beside it."""

    sizes: dict[Path, int] = field(default_factory=dict)
    modified_ns: int = 0
    latched: bool = False

    @property
    def size(self) -> int:
        return sum(self.sizes.values())


class Retention:
    def __init__(self, folder: Path, settings: RecordingSettings) -> None:
        self._folder = folder
        self._settings = settings
        self._used_bytes = 0
        self._survey_due_ns = 0

    def wrote(self, size: int) -> None:
        self._used_bytes += size

    def make_room(self, size: int, in_use: Collection[Path], now_ns: int) -> None:
        """Remove recordings until `size` more bytes fit: the oldest first, and those of latched stops last.

        Raises OSError if they still do not.
        """
        self._folder.mkdir(parents=True, exist_ok=True)
        if now_ns < self._survey_due_ns and self._shortfall(size) <= 0:
            return
        self._survey_due_ns = now_ns + _SURVEY_PERIOD_NS
        groups = self._survey()
        self._used_bytes = sum(group.size for group in groups.values())
        spare = [group for recording, group in sorted(groups.items()) if recording not in in_use]
        if sum(group.size for group in spare) < self._shortfall(size):
            # Evidence is not given up for nothing, as when something else has filled the disk.
            spare = [group for group in spare if not group.latched]
        for group in sorted(spare, key=lambda group: (group.latched, group.modified_ns)):
            if self._shortfall(size) <= 0:
                break
            self._remove(group)
        if self._over_cap(size) > 0:
            raise OSError(errno.EDQUOT, f"Recordings have reached their cap of {self._settings.size_cap_gb:g} GB")
        if self._shortfall(size) > 0:
            raise OSError(errno.ENOSPC, f"The disk is down to its last {self._settings.keep_free_gb:g} GB")

    def _over_cap(self, size: int) -> int:
        return self._used_bytes + size - self._settings.size_cap_bytes

    def _shortfall(self, size: int) -> int:
        return max(self._over_cap(size), self._settings.keep_free_bytes + size - shutil.disk_usage(self._folder).free)

    def _survey(self) -> dict[Path, _Group]:
        groups: dict[Path, _Group] = defaultdict(_Group)
        for path in self._folder.iterdir():
            with suppress(FileNotFoundError):  # The operator may be moving recordings off the robot.
                if (recording := recording_of(path)) and S_ISREG((status := path.lstat()).st_mode):
                    group = groups[recording]
                    group.sizes[path] = status.st_size
                    group.modified_ns = max(group.modified_ns, status.st_mtime_ns)
                    group.latched |= path == latch_mark(recording)
        return groups

    def _remove(self, group: _Group) -> None:
        # The mark is empty and so goes last. A file that cannot be removed must not shield the others.
        with suppress(OSError):
            for path, size in sorted(group.sizes.items(), key=lambda item: item[1], reverse=True):
                path.unlink(missing_ok=True)
                self._used_bytes -= size
