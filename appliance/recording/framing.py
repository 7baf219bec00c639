"""An MCAP file as a row of records, each checked before it is believed.

The `mcap` package decodes the small records. Its own reader is not used: it allocates whatever size a damaged file
names, cannot go on after damage, and builds an object for every message, wanted or not.
"""

import io
import struct
import zlib
from collections.abc import Callable, Iterator
from typing import BinaryIO, NamedTuple

import lz4.frame
import zstandard
from mcap import records
from mcap.data_stream import ReadDataStream
from mcap.exceptions import McapError
from mcap.opcode import Opcode

MAX_RECORD_BYTES = 64_000_000  # Packed or unpacked. The recorder's own stay under 10 MB.
# What bytes that are cut short or garbled raise. The last is lz4's.
DECODING_ERRORS = (McapError, struct.error, ValueError, OverflowError, zstandard.ZstdError, RuntimeError)

RECORD_HEAD = struct.Struct("<BQ")  # Opcode, length.
MESSAGE_HEAD = struct.Struct("<9xH4xQQ")  # From the record's start: channel, log time, publish time.
CHUNK_HEAD = struct.Struct("<QQQ4x4x4xQ")  # First and last log time, size; after the CRC and "zstd", compressed size.
INDEX_HEAD = struct.Struct("<HI")  # Channel, size.

_OPCODES = frozenset(Opcode)
_ZSTD, _ZSTD_AT = b"\x04\x00\x00\x00zstd", RECORD_HEAD.size + 28  # What each of our chunks says, and where.
_SEARCH_BYTES = 1 << 20
_READERS: dict[int, Callable[[ReadDataStream], records.McapRecord]] = {
    Opcode.HEADER: records.Header.read,
    Opcode.SCHEMA: records.Schema.read,
    Opcode.CHANNEL: records.Channel.read,
    Opcode.CHUNK: records.Chunk.read,
    Opcode.ATTACHMENT: records.Attachment.read,
    Opcode.METADATA: records.Metadata.read,
    Opcode.DATA_END: records.DataEnd.read,
}


class Span(NamedTuple):
    """One whole record in the file."""

    opcode: int
    offset: int
    length: int
    body: bytes  # Of a schema or a channel all of it, and of the rest only the beginning.


class Content(NamedTuple):
    """What a chunk holds."""

    data: bytes
    declared: list[records.McapRecord]  # Schemas and channels.
    messages: list[tuple[int, int]]  # Where each record starts and ends in `data`.


def walk(stream: BinaryIO, start: int, size: int) -> Iterator[Span]:
    """The records from `start`, up to the first that is not whole."""
    while start + RECORD_HEAD.size <= size:
        stream.seek(start)
        opcode, body_length = RECORD_HEAD.unpack(stream.read(RECORD_HEAD.size).ljust(RECORD_HEAD.size, b"\0"))
        length = RECORD_HEAD.size + body_length
        if opcode not in _OPCODES or start + length > size or length > MAX_RECORD_BYTES:
            return
        whole = opcode in (Opcode.SCHEMA, Opcode.CHANNEL)
        yield Span(opcode, start, length, stream.read(body_length if whole else min(body_length, CHUNK_HEAD.size)))
        start += length


def decode(stream: BinaryIO, span: Span) -> records.McapRecord | Content | None:
    """A record of the data section, or None for an index. Raises one of `DECODING_ERRORS` unless it is sound."""
    if span.opcode == Opcode.MESSAGE_INDEX:
        if RECORD_HEAD.size + INDEX_HEAD.size + INDEX_HEAD.unpack_from(span.body)[1] != span.length:
            raise McapError("An index disagrees with its own length.")
        return None
    stream.seek(span.offset + RECORD_HEAD.size)
    record = parse(span.opcode, stream.read(span.length - RECORD_HEAD.size))
    return _unpack(record) if isinstance(record, records.Chunk) else record


def parse(opcode: int, body: bytes) -> records.McapRecord:
    fields = ReadDataStream(io.BytesIO(body))
    if opcode in _READERS and (record := _READERS[opcode](fields)) and fields.count == len(body):
        return record
    raise McapError("A record is not what its head says.")


def sound_content(stream: BinaryIO, span: Span) -> Content | None:
    try:
        content = decode(stream, span) if span.opcode == Opcode.CHUNK else None
    except DECODING_ERRORS:
        return None
    return content if isinstance(content, Content) else None


def next_sound_chunk(stream: BinaryIO, after: int, size: int) -> int | None:
    """Where reading can go on, when the record at `after` is damaged and so its length says nothing."""
    place = after + 1 + _ZSTD_AT
    while place < size:
        stream.seek(place)
        if (found := stream.read(_SEARCH_BYTES + len(_ZSTD)).find(_ZSTD)) < 0:
            place += _SEARCH_BYTES
            continue
        span = next(walk(stream, place + found - _ZSTD_AT, size), None)
        if span and sound_content(stream, span):
            return span.offset
        place += found + 1
    return None


def split(data: bytes) -> Content:
    content, start = Content(data, [], []), 0
    while start < len(data):
        opcode, body_length = RECORD_HEAD.unpack_from(data, start)
        end = start + RECORD_HEAD.size + body_length
        if opcode == Opcode.MESSAGE and start + MESSAGE_HEAD.size <= end <= len(data):
            content.messages.append((start, end))
        else:
            content.declared.append(parse(opcode, data[start + RECORD_HEAD.size : end]))
        start = end
    return content


def _unpack(chunk: records.Chunk) -> Content:
    """The `mcap` command rewrites files with any of the three compressions."""
    data, size = chunk.data, chunk.uncompressed_size
    if size > MAX_RECORD_BYTES:
        raise McapError("A chunk is too large.")
    if chunk.compression == "zstd":
        data = zstandard.ZstdDecompressor().stream_reader(data).read(size)
    elif chunk.compression == "lz4":
        data = lz4.frame.LZ4FrameDecompressor().decompress(data, max_length=size)
    if len(data) != size or chunk.uncompressed_crc not in (0, zlib.crc32(data)):
        raise McapError("A chunk fails its checksum.")
    return split(data)
