"""An MCAP file that can be carried on: after a failed write, after a crash, and after it was finished.

The `mcap` package encodes the records. Its `Writer` is not used because it can do none of those three.

The file grows by batches, each one write and one sync: any new metadata, schemas and channels, then one chunk, then
its message indexes. So only the last batch can be incomplete, and the next batch simply overwrites it. The summary is
gathered from records that are on disk, by the same walk whether they were written just now or by an earlier process.
"""

import io
import json
import os
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import zstandard
from mcap import records
from mcap.data_stream import ReadDataStream, RecordBuilder
from mcap.exceptions import McapError
from mcap.opcode import Opcode
from mcap.well_known import MessageEncoding, SchemaEncoding
from mcap.writer import MCAP0_MAGIC
from mcap_protobuf.schema import build_file_descriptor_set

from appliance.recording.entries import FORMAT_VERSION, METADATA_NAME, TERRAIN, Entry
from appliance.recording.framing import (
    CHUNK_HEAD,
    DECODING_ERRORS,
    INDEX_HEAD,
    MESSAGE_HEAD,
    Content,
    Span,
    sound_content,
    split,
    walk,
)
from appliance.recording.names import damaged_path
from appliance.recording.schemas import json_schema
from appliance.storage import sync_folder

BATCH_BYTES = 4_000_000

_INDEX_ENTRY_BYTES = 16


def _encode(items: Iterable[records.McapRecord]) -> bytes:
    builder = RecordBuilder()
    for record in items:
        record.write(builder)
    return bytes(builder.end())


def _chunk_with_indexes(content: Content) -> bytes:
    offsets: dict[int, list[tuple[int, int]]] = defaultdict(list)
    for start, _ in content.messages:
        channel_id, log_time, _ = MESSAGE_HEAD.unpack_from(content.data, start)
        offsets[channel_id].append((log_time, start))
    indexes = [records.MessageIndex(channel_id, sorted(found)) for channel_id, found in offsets.items()]
    chunk = records.Chunk(
        compression="zstd",
        data=zstandard.compress(content.data),
        message_start_time=min(index.records[0][0] for index in indexes),
        message_end_time=max(index.records[-1][0] for index in indexes),
        uncompressed_crc=zlib.crc32(content.data),
        uncompressed_size=len(content.data),
    )
    return _encode([chunk, *indexes])


class _Summary:
    """What the end of the file says about the rest."""

    def __init__(self) -> None:
        self.schemas: list[records.Schema] = []
        self.channels: list[records.Channel] = []
        self._metadata: list[records.MetadataIndex] = []
        self._chunks: list[records.ChunkIndex] = []
        self._counts: Counter[int] = Counter()
        self.most_bytes = 1_000  # An upper bound on its encoded size.

    @property
    def last_log_time_ns(self) -> int:
        return max(chunk.message_end_time for chunk in self._chunks)

    def note(self, span: Span) -> None:
        self.most_bytes += 2 * len(span.body) + 10 if span.opcode != Opcode.MESSAGE_INDEX else 10
        match span.opcode:
            case Opcode.SCHEMA:
                self.schemas.append(records.Schema.read(ReadDataStream(io.BytesIO(span.body))))
            case Opcode.CHANNEL:
                self.channels.append(records.Channel.read(ReadDataStream(io.BytesIO(span.body))))
            case Opcode.METADATA:
                self._metadata.append(records.MetadataIndex(span.offset, span.length, METADATA_NAME))
            case Opcode.CHUNK:
                start_time, end_time, size, compressed_size = CHUNK_HEAD.unpack(span.body)
                index = records.ChunkIndex(
                    chunk_length=span.length,
                    chunk_start_offset=span.offset,
                    compression="zstd",
                    compressed_size=compressed_size,
                    message_end_time=end_time,
                    message_index_length=0,
                    message_index_offsets={},
                    message_start_time=start_time,
                    uncompressed_size=size,
                )
                self._chunks.append(index)
            case Opcode.MESSAGE_INDEX:
                channel, size = INDEX_HEAD.unpack_from(span.body)
                self._counts[channel] += size // _INDEX_ENTRY_BYTES
                self._chunks[-1].message_index_offsets[channel] = span.offset
                self._chunks[-1].message_index_length += span.length

    def encode(self, offset: int) -> bytes:
        """The rest of a file whose data ends at `offset`."""
        statistics = records.Statistics(
            attachment_count=0,
            channel_count=len(self.channels),
            channel_message_counts=self._counts,
            chunk_count=len(self._chunks),
            message_count=self._counts.total(),
            message_start_time=min(chunk.message_start_time for chunk in self._chunks),
            message_end_time=max(chunk.message_end_time for chunk in self._chunks),
            metadata_count=len(self._metadata),
            schema_count=len(self.schemas),
        )
        data_end = _encode([records.DataEnd(data_section_crc=0)])
        summary = _encode([*self.schemas, *self.channels, statistics, *self._chunks, *self._metadata])
        footer = records.Footer(summary_start=offset + len(data_end), summary_offset_start=0, summary_crc=0)
        footer.summary_crc = zlib.crc32(summary + _encode([footer])[:-4])  # It covers the footer up to itself.
        return data_end + summary + _encode([footer]) + MCAP0_MAGIC


class McapFile:
    """Any method may raise OSError, and leaves the object as it was if it does."""

    def __init__(self, path: Path, provenance: Mapping[str, str], wall_offset_ns: int) -> None:
        self.path = path
        self.size = 0
        self._wall_offset_ns = wall_offset_ns
        self._summary = _Summary()
        self._start_ns = 0
        if path.exists():
            self._carry_on()
        metadata = {**provenance, "format_version": str(FORMAT_VERSION), "wall_offset_ns": str(wall_offset_ns)}
        self._unwritten_metadata = [records.Metadata(METADATA_NAME, metadata)]

    @property
    def summary_bytes(self) -> int:
        return self._summary.most_bytes

    @property
    def last_log_time_ns(self) -> int:
        return self._summary.last_log_time_ns

    def pack(self, entries: Sequence[Entry]) -> bytes:
        """The next batch, for `append`."""
        if self._unwritten_metadata:
            self._start_ns = entries[0].stamp_ns
        schemas = {schema.name: schema.id for schema in self._summary.schemas}
        channels = {(channel.topic, channel.schema_id): channel.id for channel in self._summary.channels}
        announced: list[records.McapRecord] = []
        messages = []
        for entry in entries:
            name = entry.schema.DESCRIPTOR.full_name if entry.schema else json_schema(entry.topic)[0]
            if name not in schemas:
                schemas[name] = len(schemas) + 1
                announced.append(_schema(schemas[name], name, entry))
            key = entry.topic, schemas[name]
            if key not in channels:
                channels[key] = len(channels) + 1
                encoding = MessageEncoding.Protobuf if entry.schema else MessageEncoding.JSON
                announced.append(records.Channel(channels[key], entry.topic, encoding, {}, schemas[name]))
            # The grid in force at the start may be hours old. Only its publish time says so, or the timeline would too.
            logged_ns = max(entry.stamp_ns, self._start_ns) if entry.topic == TERRAIN else entry.stamp_ns
            log_time, publish_time = (max(ns + self._wall_offset_ns, 0) for ns in (logged_ns, entry.stamp_ns))
            messages.append(records.Message(channels[key], log_time, entry.data, publish_time, sequence=0))
        opening = b"" if self.size else MCAP0_MAGIC + _encode([records.Header(profile="", library="navd")])
        # Schemas and channels go both before the chunk, where they outlast its loss, and under its checksum.
        chunk = _chunk_with_indexes(split(_encode([*announced, *messages])))
        return opening + _encode([*self._unwritten_metadata, *announced]) + chunk

    def append(self, batch: bytes) -> None:
        self._write(batch)
        for span in walk(io.BytesIO(batch), 0 if self.size else len(MCAP0_MAGIC), len(batch)):
            self._summary.note(span._replace(offset=self.size + span.offset))
        self.size += len(batch)
        self._unwritten_metadata = []

    def finish(self) -> None:
        """Add the index that viewers need. A later `append` takes it off again."""
        if self.size:
            self._write(self._summary.encode(self.size))

    def _write(self, data: bytes) -> None:
        with self.path.open("r+b" if self.size else "wb") as stream:
            stream.seek(self.size)
            stream.write(data)
            stream.truncate()
            os.fdatasync(stream)
        if not self.size:
            sync_folder(self.path.parent)  # Or a power cut could lose the new file's name, and so all of the file.

    def _carry_on(self) -> None:
        """Take over an existing file at the end of its last sound chunk."""
        size = self.path.stat().st_size
        with self.path.open("rb") as stream:
            is_mcap = MCAP0_MAGIC.startswith(stream.read(len(MCAP0_MAGIC)))
            spans = list(walk(stream, len(MCAP0_MAGIC), size))
            unreadable_bytes = size - (spans[-1].offset + spans[-1].length if spans else 0)
            content = None
            while spans and not content:
                last = spans.pop()
                content = sound_content(stream, last)
        try:
            if not is_mcap or unreadable_bytes > 2 * BATCH_BYTES:
                raise McapError("More is wrong than a cut can explain.")
            if content:
                for span in spans:
                    self._summary.note(span)
                self.size = last.offset
                self.append(_chunk_with_indexes(content))  # The same bytes again, and any indexes that were cut off.
        except (*DECODING_ERRORS, IndexError):
            self.path.rename(damaged_path(self.path))
            self.size, self._summary = 0, _Summary()


def _schema(schema_id: int, name: str, entry: Entry) -> records.Schema:
    if entry.schema is None:
        declared = json.dumps(json_schema(entry.topic)[1]).encode()
        return records.Schema(schema_id, declared, SchemaEncoding.JSONSchema, name)
    descriptors = build_file_descriptor_set(entry.schema).SerializeToString()
    return records.Schema(schema_id, descriptors, SchemaEncoding.Protobuf, name)
