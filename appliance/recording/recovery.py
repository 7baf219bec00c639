"""A whole, indexed MCAP file from what can be read of a cut or damaged one."""

from pathlib import Path
from typing import BinaryIO, NamedTuple

from mcap import records
from mcap.writer import Writer

from appliance.recording.reader import Damaged, read_records


class Salvage(NamedTuple):
    messages: int
    damage: str  # Empty if the file was whole, or only cut short.


def recover(recording: Path, out: BinaryIO) -> Salvage:
    writer, messages, damage = Writer(out), 0, ""
    writer.start(library="navd")
    schemas: dict[int, int] = {0: 0}
    channels: dict[int, int] = {}
    try:
        for record in read_records(recording):
            match record:
                case records.Message():
                    channel = channels[record.channel_id]
                    writer.add_message(channel, record.log_time, record.data, record.publish_time, record.sequence)
                    messages += 1
                case records.Schema():
                    schemas[record.id] = writer.register_schema(record.name, record.encoding, record.data)
                case records.Channel():
                    channels[record.id] = writer.register_channel(
                        record.topic, record.message_encoding, schemas[record.schema_id], record.metadata
                    )
                case records.Metadata():
                    writer.flush()  # It holds for the messages that follow it, so none may be overtaken.
                    writer.add_metadata(record.name, record.metadata)
    except Damaged as error:
        damage = error.message
    writer.finish()
    return Salvage(messages, damage)
