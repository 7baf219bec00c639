"""The SDK's message types, to and from the wire without a Python object for each element.

Its own decoder holds the GIL for 7 ms to turn one cloud into a list of integers. Each format here is derived from the
SDK's type and announced as that type, so a peer sees no difference.
"""

import struct
from abc import ABC, abstractmethod
from typing import Any, get_args

import numpy as np
from cyclonedds.idl import make_idl_struct, types
from cyclonedds.idl._type_normalize import get_extended_type_hints

Message = Any  # The SDK has no annotations.
Layout = np.dtype[Any]

_LITTLE_ENDIAN_CDR = b"\0\1\0\0"


class _Sample:
    """What the DDS binding reads and writes in place of a message."""

    def __init__(self, data: bytes) -> None:
        self.data = data

    def serialize(self, **_: object) -> bytes:
        return self.data

    @classmethod
    def deserialize(cls, data: bytes) -> "_Sample":
        return cls(data)


class Format(ABC):
    """Making one takes tens of milliseconds, so formats are made at import, before a process turns real-time."""

    def __init__(self, sdk_type: Any) -> None:
        sdk_type.__idl__.fill_type_data()
        self.sample_type = type(sdk_type.__name__, (_Sample,), {"__idl__": sdk_type.__idl__})

    @abstractmethod
    def encode(self, message: Message) -> bytes: ...

    @abstractmethod
    def decode(self, data: bytes) -> Message:
        """Raises ValueError for anything but a message of this type."""


class Record(Format):
    """A type of fixed size, as a NumPy record over its bytes."""

    def __init__(self, sdk_type: Any) -> None:
        super().__init__(sdk_type)
        self._layout = _lay_out(sdk_type, 0)[0]

    def blank(self) -> Message:
        return np.zeros(1, self._layout)[0]

    def encode(self, message: Message) -> bytes:
        return _LITTLE_ENDIAN_CDR + bytes(message.tobytes())

    def decode(self, data: bytes) -> Message:
        record = np.frombuffer(data, self._layout, 1, len(_LITTLE_ENDIAN_CDR))[0]
        if not data[1] & 1:
            raise ValueError("it is big-endian")
        return record


class Blob(Format):
    """A type with one sequence of octets, which stays `bytes`."""

    def __init__(self, sdk_type: Any, octets: str) -> None:
        super().__init__(sdk_type)
        members = {**get_extended_type_hints(sdk_type), octets: bytes}
        self.make = make_idl_struct(sdk_type.__name__, sdk_type.__idl_typename__, members)
        self.make.__idl__.populate()

    def encode(self, message: Message) -> bytes:
        return bytes(message.serialize())

    def decode(self, data: bytes) -> Message:
        try:
            return self.make.deserialize(data)
        except struct.error as error:
            raise ValueError("it is cut short") from error


def _lay_out(member: Any, start: int) -> tuple[Layout, int]:
    """A member's layout and where it begins. CDR aligns each number to its own size, and pads nothing else."""
    if isinstance(member, types.array):
        element, begin = _lay_out(member.subtype, start)
        if element.names:
            element, begin = _repeating(element, member.subtype, begin + element.itemsize)
        return np.dtype((element, member.length)), begin
    if not hasattr(member, "__idl__"):
        number = np.dtype(get_args(member)[1]).newbyteorder("<")
        return number, start + -start % number.itemsize
    fields: Any = {}
    end = start
    for name, inner in get_extended_type_hints(member).items():
        layout, begin = _lay_out(inner, end)
        fields[name], end = (layout, begin - start), begin + layout.itemsize
    return np.dtype(fields), start


def _repeating(first: Any, structure: Any, first_end: int) -> tuple[Layout, int]:
    """An array's first structure may be padded less than the others. A member which that displaces is left out."""
    later: Any = _lay_out(structure, first_end)[0]
    shift = later.itemsize - first.itemsize
    regular = [name for name in later.names if later.fields[name][1] == first.fields[name][1] + shift]
    return later[regular], first_end - later.itemsize
