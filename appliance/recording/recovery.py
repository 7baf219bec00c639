"""A whole, indexed MCAP file from what can be read of a cut or damaged one."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

from mcap.writer import Writer

from appliance.recording.entries import METADATA_NAME
from appliance.recording.reader import Flaw, Stored, read_records


class Salvage(NamedTuple):
    messages: int
    damage: str  # Empty if the file was whole, or only cut short.


def recover(recording: Path, out: BinaryIO) -> Salvage:
    flaws: set[int] = set()

    def sound() -> Iterator[Stored]:
        for stored in read_records(recording):
            if isinstance(stored, Flaw):
                flaws.add(stored.offset)
            else:
                yield stored

    messages = rewrite(sound(), out)
    if not flaws:
        return Salvage(messages, "")
    others = f", and in {len(flaws) - 1:,} more places" * (len(flaws) > 1)
    return Salvage(messages, f"{recording} is damaged near byte {min(flaws):,}{others}. What was there is left out.")


def rewrite(messages: Iterable[Stored], out: BinaryIO) -> int:
    """Returns how many there were."""
    writer, count = Writer(out), 0
    writer.start(library="navd")
    metadata: dict[str, str] = {}
    schemas: dict[int, int] = {}  # From the old file's ids to the new one's.
    channels: dict[int, int] = {}
    for stored in messages:
        if stored.metadata != metadata:
            writer.flush()  # It holds for the messages that follow it, so none may be overtaken.
            writer.add_metadata(METADATA_NAME, metadata := stored.metadata)
        schema, channel = stored.schema, stored.channel
        if channel.id not in channels:
            if schema and schema.id not in schemas:
                schemas[schema.id] = writer.register_schema(schema.name, schema.encoding, schema.data)
            channels[channel.id] = writer.register_channel(
                channel.topic, channel.message_encoding, schemas.get(channel.schema_id, 0), channel.metadata
            )
        writer.add_message(channels[channel.id], stored.log_time_ns, stored.data, stored.publish_time_ns)
        count += 1
    writer.finish()
    return count
