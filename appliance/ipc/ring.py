"""A ring of messages in shared memory, with one writer that never waits and any number of readers.

Each entry carries a checksum seeded with its sequence number. A reader copies the entry out and then checks it, which
exposes a torn or overwritten one whatever order the CPU made the stores visible in.
"""

import mmap
import struct
import zlib

_HEAD = struct.Struct("=Q")  # The sequence number of the newest entry; the first is 1.
_ENTRY = struct.Struct("=II")  # Length and checksum.


class Ring:
    def __init__(self, fd: int, entries: int, entry_bytes: int) -> None:
        self.entries = entries
        self.entry_bytes = entry_bytes
        self._memory = mmap.mmap(fd, self.size(entries, entry_bytes))
        self._head = memoryview(self._memory)[: _HEAD.size].cast("Q")  # Read and written as one aligned word.

    @staticmethod
    def size(entries: int, entry_bytes: int) -> int:
        return _HEAD.size + entries * (_ENTRY.size + entry_bytes)

    @property
    def head(self) -> int:
        return self._head[0]

    def write(self, payload: bytes) -> None:
        if len(payload) > self.entry_bytes:
            raise ValueError(f"a message of {len(payload)} bytes does not fit an entry of {self.entry_bytes}")
        sequence = self.head + 1
        start = self._offset(sequence) + _ENTRY.size
        self._memory[start : start + len(payload)] = payload
        _ENTRY.pack_into(self._memory, start - _ENTRY.size, len(payload), _checksum(payload, sequence))
        self._head[0] = sequence

    def read(self, sequence: int) -> bytes | None:
        """None if that entry is half written, or has been overwritten."""
        start = self._offset(sequence) + _ENTRY.size
        length, checksum = _ENTRY.unpack_from(self._memory, start - _ENTRY.size)
        payload = self._memory[start : start + min(length, self.entry_bytes)]
        return payload if checksum == _checksum(payload, sequence) else None

    def _offset(self, sequence: int) -> int:
        return self.size(sequence % self.entries, self.entry_bytes)


def _checksum(payload: bytes, sequence: int) -> int:
    return zlib.crc32(payload, sequence & 0xFFFFFFFF)
