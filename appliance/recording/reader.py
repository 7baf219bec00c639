"""Reads a recording from its start, whether it is finished, cut short, or still being written."""

import json
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from mcap import records
from mcap.stream_reader import StreamReader
from mcap.writer import MCAP0_MAGIC
from mcap_protobuf.decoder import DecoderFactory

from appliance.errors import InputError
from appliance.recording.container import BATCH_BYTES, DECODING_ERRORS
from appliance.recording.entries import FORMAT_VERSION, METADATA_NAME


@dataclass(frozen=True)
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


class Damaged(InputError):
    """More is wrong with a recording than a cut can explain."""


def read_messages(path: Path, topics: Collection[str] | None = None) -> Iterator[Recorded]:
    """The messages in the order in which they were written, in constant memory."""
    decoders = DecoderFactory()
    for metadata, schema, channel, message in _read_in_context(path):
        if topics is None or channel.topic in topics:
            decode = decoders.decoder_for(channel.message_encoding, schema) or json.loads
            stamp_ns = message.publish_time - int(metadata["wall_offset_ns"])
            yield Recorded(channel.topic, stamp_ns, message.log_time, message.data, decode)


def read_provenance(path: Path) -> dict[str, str]:
    """What made the recording, as of its start: the format's version, and the hashes of config and engine."""
    for metadata, *_ in _read_in_context(path):
        return metadata
    raise InputError(f"{path} was cut short before its first message.")


def _read_in_context(path: Path) -> Iterator[tuple[dict[str, str], records.Schema, records.Channel, records.Message]]:
    metadata: dict[str, str] = {}
    schemas: dict[int, records.Schema] = {}
    channels: dict[int, records.Channel] = {}
    for record in read_records(path):
        match record:
            case records.Message():
                # Judged only now, because metadata that no message follows may be the ragged end of a cut file.
                _check_version(path, metadata)
                channel = channels[record.channel_id]
                yield metadata, schemas[channel.schema_id], channel, record
            case records.Metadata() if record.name == METADATA_NAME:
                metadata = record.metadata
            case records.Schema():
                schemas[record.id] = record
            case records.Channel():
                channels[record.id] = record


def read_records(path: Path) -> Iterator[records.McapRecord]:
    try:
        stream = path.open("rb")
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    with stream:
        if not MCAP0_MAGIC.startswith(stream.read(len(MCAP0_MAGIC))):
            raise InputError(f"{path} is not an MCAP file.")
        stream.seek(max(path.stat().st_size - len(MCAP0_MAGIC), 1))
        finished = stream.read() == MCAP0_MAGIC
        stream.seek(0)
        try:
            for record in StreamReader(stream, validate_crcs=True, record_size_limit=4 * BATCH_BYTES).records:
                if isinstance(record, records.DataEnd):
                    return
                yield record
        except DECODING_ERRORS as error:
            if finished:  # A cut explains a ragged end only in a file that has no proper one.
                raise Damaged(f"{path} is damaged near byte {stream.tell()}.") from error


def _check_version(path: Path, metadata: dict[str, str]) -> None:
    version = metadata.get("format_version")
    if version is None:
        raise InputError(f"{path} is an MCAP file, but navd did not record it.")
    if version != str(FORMAT_VERSION):
        raise InputError(
            f"{path} is in recording format {version}, and this navd reads format {FORMAT_VERSION}.",
            remedy="Read it with the version of navd that recorded it.",
        )
