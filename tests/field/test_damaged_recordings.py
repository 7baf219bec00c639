"""Cut and corrupted recordings through every `navd log` tool: the right answer or a clear message, and nothing else."""

import io
import struct
import tracemalloc

import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st
from mcap import records
from mcap.data_stream import RecordBuilder
from mcap.reader import make_reader
from mcap.writer import CompressionType, Writer

from appliance.errors import InputError
from appliance.field.review.explanation import explain
from appliance.field.review.replay import replay
from appliance.field.review.report import write_report
from appliance.recording.reader import Damaged, Flaw, read_messages, read_records
from appliance.recording.recovery import recover
from appliance.safety.faults import Code
from tests.field.taping import taped_stand

EXAMPLES = 60


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    stand, recorder, path = taped_stand(tmp_path_factory.mktemp("recordings"))
    stand.walk(seconds=1.1)
    stand.tick(stops=(Code.ESTOP,))
    stand.run_for(0.5)
    recorder.close()
    return path


@pytest.fixture(scope="module")
def truth(recording):
    return messages(recording), explain(recording)


@pytest.fixture(scope="module")
def chunks(recording):
    with recording.open("rb") as stream:
        return make_reader(stream).get_summary().chunk_indexes


def messages(path):
    found = (stored for stored in read_records(path) if not isinstance(stored, Flaw))
    return [(stored.channel.topic, stored.log_time_ns, stored.data) for stored in found]


def recovered(path):
    with (out := path.with_suffix(".recovered")).open("wb") as stream:
        salvage = recover(path, stream)
    with out.open("rb") as stream:
        assert make_reader(stream).get_summary().statistics.message_count == salvage.messages
    return messages(out), salvage.damage


def answer(tool, path):
    try:
        return tool(path)
    except InputError:
        return None


@settings(max_examples=EXAMPLES, derandomize=True, deadline=None, database=None)
@given(st.data())
def test_no_damage_gives_a_wrong_answer(recording, truth, chunks, data):
    content, (every, explanation) = bytearray(recording.read_bytes()), truth
    # No checksum covers the heads of records, nor what stands between the chunks.
    edges = [0, *(one.chunk_start_offset + length for one in chunks for length in (-40, 0, one.chunk_length))]
    places = st.integers(0, len(content) - 1) | st.tuples(st.sampled_from(edges), st.integers(0, 60)).map(sum)
    patches = st.binary(min_size=1, max_size=8) | st.sampled_from([bytes(512), b"\xff" * 8])
    for place, patch in data.draw(st.lists(st.tuples(places, patches), min_size=1, max_size=3)):
        content[place : place + len(patch)] = patch
    cut = data.draw(st.none() | places)
    (path := recording.with_name("damaged.mcap")).write_bytes(content[:cut])

    if (salvaged := answer(recovered, path)) is None:
        assert not content.startswith(b"\x89MCAP0\r\n")
        return
    kept, damage = salvaged
    rest = iter(every)
    assert all(message in rest for message in kept)
    if not damage:  # Only an end may go missing unremarked, and only with the file's own.
        assert kept == every[: len(kept)]
        assert kept == every or not content[:cut].endswith(b"\x89MCAP0\r\n")
    found, findings = answer(explain, path), answer(replay, path)
    answer(write_report, path)
    assert not (damage and (found or findings))
    assert found in (None, explanation) or kept != every
    assert findings is None or findings.mismatches == 0


@pytest.mark.parametrize("cut", [None, -100], ids=["finished", "cut short"])
@pytest.mark.parametrize("within", [0, 3, 200], ids=["opcode", "length", "content"])
def test_recovery_goes_on_after_a_damaged_chunk(recording, truth, chunks, tmp_path, cut, within):
    content, lost = bytearray(recording.read_bytes()), chunks[2]
    content[lost.chunk_start_offset + within] ^= 1
    (path := tmp_path / "damaged.mcap").write_bytes(content[:cut])
    with pytest.raises(Damaged, match=f"near byte {lost.chunk_start_offset:,}.*navd log recover"):
        explain(path)

    kept, damage = recovered(path)
    assert f"near byte {lost.chunk_start_offset:,}." in damage
    assert kept[-1] == truth[0][-1]
    assert all(lost.message_start_time <= time_ns <= lost.message_end_time for _, time_ns, _ in {*truth[0]} - {*kept})


def test_a_garbled_topic_name_hides_no_stop(recording, truth, tmp_path):
    content = recording.read_bytes()
    assert b"/fault" in content
    (path := tmp_path / "garbled.mcap").write_bytes(content.replace(b"/fault", b"/vault", 1))
    assert explain(path) == truth[1]
    assert truth[1]["stops"]


def test_a_chunk_that_claims_a_gigabyte_is_refused_without_taking_it(recording, chunks, tmp_path):
    packer, packed, size = zstandard.ZstdCompressor(level=1), io.BytesIO(), 1 << 30
    with packer.stream_writer(packed, size, closefd=False) as stream:
        for _ in range(size >> 20):
            stream.write(bytes(1 << 20))
    records.Chunk("zstd", packed.getvalue(), 0, 0, 0, size).write(bomb := RecordBuilder())
    content, at = recording.read_bytes(), chunks[1].chunk_start_offset
    path = tmp_path / "bomb.mcap"
    for inserted in (bomb.end(), struct.pack("<BQ", 6, size)):
        path.write_bytes(content[:at] + inserted + content[at:])
        tracemalloc.start()
        try:
            with pytest.raises(Damaged):
                explain(path)
            assert tracemalloc.get_traced_memory()[1] < 10_000_000
        finally:
            tracemalloc.stop()


@pytest.mark.parametrize("compression", [CompressionType.LZ4, CompressionType.NONE])
def test_a_file_that_another_tool_has_packed_otherwise_is_read(recording, tmp_path, compression):
    with recording.open("rb") as source, (path := tmp_path / "Zürich 東京.MCAP").open("wb") as out:
        reader, writer = make_reader(source), Writer(out, compression=compression)
        writer.start()
        writer.add_attachment(0, 0, "notes.txt", "text/plain", b"A wet floor.")
        writer.add_metadata("navd", next(reader.iter_metadata()).metadata)
        channel = writer.register_channel("/fault", "json", 0)
        for _, _, message in reader.iter_messages(["/fault"]):
            writer.add_message(channel, message.log_time, message.data, message.publish_time)
        writer.finish()
    assert [message.content["code"] for message in read_messages(path)] == ["estop"]
