"""Reads a recording from its start, whether it is finished, cut short, or still being written."""

import os
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from stat import S_ISREG
from typing import Any, BinaryIO, NamedTuple

from google.protobuf.message import DecodeError
from mcap import records
from mcap.writer import MCAP0_MAGIC
from mcap_protobuf.decoder import DecoderFactory
from pydantic_core import from_json

from appliance.errors import InputError
from appliance.recording import framing
from appliance.recording.entries import FORMAT_VERSION, METADATA_NAME

# What a message raises that is not what its topic promises.
_MISREADINGS = (*framing.DECODING_ERRORS, DecodeError, LookupError, TypeError, AttributeError, ArithmeticError)


@dataclass
class Recorded:
    topic: str
    stamp_ns: int  # On the robot's monotonic clock, exactly as it was given to the recorder.
    log_time_ns: int  # Since 1970.
    _data: bytes
    _decode: Callable[[bytes], Any]

    @cached_property
    def content(self) -> Any:
        """A JSON document, or a message of one of Foxglove's schemas. Decoding it is most of the cost of reading."""
        return self._decode(self._data)


class Stored(NamedTuple):
    """A message as the file has it, with all that the file has said about it."""

    metadata: dict[str, str]
    schema: records.Schema | None
    channel: records.Channel
    log_time_ns: int
    publish_time_ns: int
    data: bytes


class Flaw(NamedTuple):
    """A place where more is wrong than a cut can explain."""

    offset: int


class Damaged(InputError):
    """A flaw, for a reader that must not go on without what was there."""


def read_messages(path: Path, topics: Collection[str] | None = None) -> Iterator[Recorded]:
    """The messages in the order in which they were written, in constant memory. Raises `Damaged` at a flaw."""
    factory, decoders = DecoderFactory(), dict[int, Callable[[bytes], Any]]()
    metadata, wall_offset_ns = None, 0
    for stored in read_records(path, topics):
        if isinstance(stored, Flaw):
            raise _damaged(path, stored)
        channel = stored.channel
        if stored.metadata is not metadata or channel.id not in decoders:
            metadata = _checked(path, stored.metadata)
            try:
                wall_offset_ns = int(metadata["wall_offset_ns"])
                decoders[channel.id] = factory.decoder_for(channel.message_encoding, stored.schema) or from_json
            except _MISREADINGS as error:
                raise InputError(f"{path} is damaged in its metadata, or in the schema of {channel.topic}.") from error
        stamp_ns = stored.publish_time_ns - wall_offset_ns
        yield Recorded(channel.topic, stamp_ns, stored.log_time_ns, stored.data, decoders[channel.id])


def feed(path: Path, take: Callable[[Recorded], None], topics: Collection[str] | None = None) -> None:
    """Hand over each message. A file with none is refused, since silence would pass for an uneventful walk."""
    read_provenance(path)
    for message in read_messages(path, topics):
        try:
            take(message)
        except _MISREADINGS as error:
            raise InputError(
                f"{path} has a message on {message.topic} that this navd cannot make sense of: {error!r:.200}.",
                remedy="Read it with the version of navd that recorded it.",
            ) from error


def read_provenance(path: Path) -> dict[str, str]:
    """What made the recording, as of its start: the format's version, and the hashes of config and engine."""
    for stored in read_records(path):
        if isinstance(stored, Flaw):
            raise _damaged(path, stored)
        return _checked(path, stored.metadata)
    raise InputError(f"{path} was cut short before its first message.")


def read_records(path: Path, topics: Collection[str] | None = None) -> Iterator[Stored | Flaw]:
    """It goes on after a flaw, from the next sound chunk."""
    metadata: dict[str, str] = {}
    schemas: dict[int, records.Schema] = {}
    channels: dict[int, records.Channel] = {}
    for offset, part in _read_parts(path):
        match part:
            case Flaw():
                yield part
            case records.Metadata() if part.name == METADATA_NAME:
                metadata = part.metadata
            case records.Schema():  # Out here no checksum covers it, so it overrules nothing.
                schemas.setdefault(part.id, part)
            case records.Channel():
                channels.setdefault(part.id, part)
            case framing.Content(data, declared, messages):
                schemas |= {one.id: one for one in declared if isinstance(one, records.Schema)}
                channels |= {one.id: one for one in declared if isinstance(one, records.Channel)}
                for start, end in messages:
                    channel_id, log_time_ns, publish_time_ns = framing.MESSAGE_HEAD.unpack_from(data, start)
                    if (channel := channels.get(channel_id)) is None:
                        yield Flaw(offset)
                    elif topics is None or channel.topic in topics:
                        payload, schema = data[start + framing.MESSAGE_HEAD.size : end], schemas.get(channel.schema_id)
                        yield Stored(metadata, schema, channel, log_time_ns, publish_time_ns, payload)


def _read_parts(path: Path) -> Iterator[tuple[int, object]]:
    try:
        if not S_ISREG(path.stat().st_mode):  # Opening a pipe could wait for ever.
            raise InputError(f"{path} is not a file.", remedy="Name one recording, such as 20270101-120501-3fa2.mcap.")
        with path.open("rb") as stream:
            if not MCAP0_MAGIC.startswith(stream.read(len(MCAP0_MAGIC))):
                raise InputError(f"{path} is not an MCAP file.")
            yield from _parts(stream, os.fstat(stream.fileno()).st_size)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error


def _parts(stream: BinaryIO, size: int) -> Iterator[tuple[int, object]]:
    """Each record of the data section, or the flaw in its place, with its offset."""
    offset = len(MCAP0_MAGIC)
    while True:
        for span in framing.walk(stream, offset, size):
            try:
                part = framing.decode(stream, span)
            except framing.DECODING_ERRORS:
                break
            if isinstance(part, records.DataEnd):
                return
            yield offset, part
            offset += span.length
        # A cut explains only a ragged end, and only in a file that has no proper one.
        resumed = framing.next_sound_chunk(stream, offset, size)
        ending = os.pread(stream.fileno(), len(MCAP0_MAGIC), max(size - len(MCAP0_MAGIC), 1))
        if resumed or ending == MCAP0_MAGIC:
            yield offset, Flaw(offset)
        if not resumed:
            return
        offset = resumed


def _damaged(path: Path, flaw: Flaw) -> Damaged:
    remedy = "`navd log recover` copies all that is sound into a new file."
    return Damaged(f"{path} is damaged near byte {flaw.offset:,}.", remedy=remedy)


def _checked(path: Path, metadata: dict[str, str]) -> dict[str, str]:
    """Judged only at a message, because metadata that none follows may be the ragged end of a cut file."""
    version = metadata.get("format_version")
    if version is None:
        raise InputError(f"{path} is an MCAP file, but navd did not record it.")
    if version != str(FORMAT_VERSION):
        raise InputError(
            f"{path} is in recording format {version:.20}, and this navd reads format {FORMAT_VERSION}.",
            remedy="Read it with the version of navd that recorded it.",
        )
    return metadata
