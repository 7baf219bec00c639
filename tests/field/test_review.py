"""`navd log`, on a recording of the real controller that is stopped twice."""

import io
import json
import os
import sys

import pytest
from click.testing import CliRunner
from mcap.reader import make_reader

from appliance.cli import log
from appliance.errors import InputError, NavdError
from appliance.evaluation.bench.logs import repeat
from appliance.field.review.explanation import explain
from appliance.field.review.replay import replay
from appliance.field.review.report import write_report
from appliance.field.service import assembly
from appliance.field.service.releases import Shelf
from appliance.recording.reader import read_messages
from appliance.recording.recovery import recover
from appliance.safety.faults import Code
from appliance.safety.latch import Verb
from tests.field.taping import taped_stand
from tests.planner.host import command
from tests.recording.feeds import MISSION, START, new_recorder, run

MARKUP = '<img src=x onerror="alert(1)">'


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    stand, recorder, path = taped_stand(tmp_path_factory.mktemp("recordings"))
    taped = stand.controller
    recorder.event("mission", stand.now_ns, {"instruction": MARKUP})
    recorder.event("tool_call", stand.now_ns, {"name": "save_node", "arguments": {"name": MARKUP}})
    recorder.event("planner", stand.now_ns, {"text": MARKUP, "thought": MARKUP})
    recorder.event("refusal", stand.now_ns, {"name": MARKUP, "error": MARKUP})
    stand.walk(seconds=2)
    stand.roll = 0.5
    stand.run_for(0.5)
    stand.roll = 0.0
    stand.run_for(2)
    taped.lost = ("/gate/tick",)
    stand.run_for(0.4)
    taped.lost = ()
    stand.run_for(1)
    stand.tick(stops=(Code.ESTOP,))
    taped.lost = ("/lidar",)
    stand.run_for(5)
    taped.lost = ()
    stand.ask(Verb.CLEAR)
    recorder.event("operator", stand.now_ns, {"request": "clear", "refusal": ""})
    stand.run_for(0.2)
    ending = {"outcome": "failed", "reason": MARKUP, "report": MARKUP, "planner": MARKUP, "cost_usd": 1.5}
    recorder.event("mission_result", stand.now_ns, ending)
    recorder.close()
    return path


def test_a_recording_from_before_replay_is_refused_plainly(tmp_path):
    recorder = new_recorder(tmp_path)
    path = recorder.open_mission(MISSION, START)
    recorder.tick(START, {"inputs": {}, "grid_ns": None, "outputs": {}, "late_ns": 0})
    recorder.close()
    with pytest.raises(InputError, match="older than"):
        replay(path)


def test_explain_gives_each_stops_cause_timing_and_sequel(recording):
    tilt, estop = explain(recording)["stops"]
    assert [[cause["code"] for cause in stop["causes"]] for stop in (tilt, estop)] == [["tilt"], ["estop"]]
    assert (tilt["to_zero_ms"], tilt["speed_mps"], estop["resumed_after_s"]) == (0.7, 0.6, None)
    assert tilt["resumed_after_s"] == pytest.approx(1.5, abs=0.15)
    assert 0 <= estop["to_rest_m"] < 0.05
    assert "by itself" in tilt["text"]
    assert estop["text"].endswith("The operator gave: clear.")


def test_each_frozen_gesture_is_a_stop_of_its_own(tmp_path):
    recorder = new_recorder(tmp_path)
    path = recorder.open_mission(MISSION, START)
    for ticket in (1, 2):
        recorder.event("gesture", START + 2 * ticket * 10**9, {"ticket": ticket})
        recorder.event("gesture_cut", START + (2 * ticket + 1) * 10**9, {"ticket": ticket, "why": "It was revoked."})
    recorder.close()
    stops = explain(path)["stops"]
    assert [stop["resumed_after_s"] for stop in stops] == [1.0, None]
    assert all(stop["text"].startswith("It was revoked. The arms were frozen.") for stop in stops)


def test_the_report_shows_each_gap_and_markup_stays_text(recording):
    page, found = write_report(recording)
    lengths = {gap["topic"]: gap["to_s"] - gap["from_s"] for gap in found["gaps"]}
    assert lengths == pytest.approx({"/gate/tick": 0.4, "/lidar": 5.0}, abs=0.15)
    assert "Nothing for 5." in page
    assert "<img src=x" not in page
    assert page.count("&lt;img src=x") == 10
    assert "$1.50" in page


def test_replay_finds_no_mismatch_and_counts_what_a_gap_hides(recording):
    findings = replay(recording)
    assert (findings.mismatches, findings.missing) == (0, 80)
    assert 0 < findings.unchecked < 400 < findings.ticks


def test_replay_under_another_limit_has_mismatches(recording):
    ran = CliRunner().invoke(log.command, ["replay", str(recording), "--limits", "crawl", "--json"])
    found = json.loads(ran.stdout)
    assert ran.exit_code == 1
    assert found["mismatches"] > 0
    assert "sent" in found["differences"][0]["fields"]


def test_replay_under_one_changed_limit_has_mismatches_only_if_it_binds(recording):
    assert replay(recording, changed={"max_backward_mps": 0.05}).mismatches == 0
    ran = CliRunner().invoke(log.command, ["replay", str(recording), "--set", "max_forward_mps=0.3"])
    assert ran.exit_code == 1 and "sent was (0.6, 0, 0), and is now (0." in ran.output


def test_an_upgrade_is_refused_if_the_new_gate_decides_otherwise(recording, tmp_path, monkeypatch):
    def install_wheels(release, wheelhouse, say):
        """Our own code, after the Python that the wheelhouse holds has changed it."""
        main = f"{(wheelhouse / 'change').read_text()}; from appliance.cli.main import main; main()"
        (release.venv / "bin").mkdir(parents=True)
        (python := release.venv / "bin/python").write_text(
            f"#!/bin/sh\nshift 3\nexec {sys.executable} -c '{main}' \"$@\""
        )
        python.chmod(0o755)

    monkeypatch.setattr(assembly, "_install_wheels", install_wheels)
    root, options = tmp_path / "image", (tmp_path, "--root", tmp_path / "image")
    first = command("install", "--root", root)["release"]
    (recordings := root / "var/lib/navd/recordings").mkdir(parents=True)
    (recordings / recording.name).hardlink_to(recording)

    (tmp_path / "change").write_text("from appliance.safety import protective; protective.RECOVERY_NS //= 2")
    with pytest.raises(NavdError, match=r"mismatches.*as it was.*--accept-differences"):
        command("upgrade", *options)
    assert [release.name for release in Shelf(root).releases()] == [first]
    command("upgrade", *options, "--accept-differences")
    assert command("upgrade", *options)["previous"] != first  # The same difference is not brought up again.


def test_a_file_cut_at_every_byte_is_recovered_for_the_official_reader(tmp_path):
    recorder = new_recorder(tmp_path)
    path = recorder.open_mission(MISSION, START)
    run(recorder, START, 0.01, grids=False)
    recorder.close()
    whole, cut, counts = path.read_bytes(), tmp_path / "cut.mcap", set()
    for size in range(len(whole) + 1):
        cut.write_bytes(whole[:size])
        salvage = recover(cut, out := io.BytesIO())
        out.seek(0)
        assert len(list(make_reader(out, validate_crcs=True).iter_messages())) == salvage.messages
        counts.add(salvage.messages)
    assert len(counts) == 4 and max(counts) == len(list(read_messages(path)))


def test_a_file_cut_anywhere_is_recovered_for_the_official_reader(recording, tmp_path):
    whole, cut, out, counts = recording.read_bytes(), tmp_path / "cut.mcap", tmp_path / "out.mcap", []
    for size in (0, 5, 8, 40, 300, *(len(whole) // share for share in (20, 7, 3)), len(whole) - 1):
        cut.write_bytes(whole[:size])
        with out.open("wb") as stream:
            counts.append(recover(cut, stream).messages)
        with out.open("rb") as stream:
            assert make_reader(stream).get_summary().statistics.message_count == counts[-1]
    assert counts == sorted(counts)
    assert [one.stamp_ns for one in read_messages(out)] == [one.stamp_ns for one in read_messages(recording)]


@pytest.mark.parametrize("tool", ["recover", "report"])
def test_no_tool_overwrites_its_input(recording, tool):
    before = recording.read_bytes()
    with pytest.raises(InputError, match="exists already"):
        command("log", tool, recording, "--out", recording)
    assert recording.read_bytes() == before


@pytest.mark.parametrize("tool", [explain, write_report, replay])
def test_another_kind_of_file_is_named(tmp_path, tool):
    (tmp_path / "notes.txt").write_text("These are not the messages.")
    with pytest.raises(InputError, match="not an MCAP file"):
        tool(tmp_path / "notes.txt")
    (tmp_path / "empty.mcap").touch()
    with pytest.raises(InputError, match="before its first message"):
        tool(tmp_path / "empty.mcap")
    os.mkfifo(tmp_path / "pipe")
    for name in ("pipe", "."):
        with pytest.raises(InputError, match="not a file"):
            tool(tmp_path / name)


def test_a_message_of_another_shape_is_named(tmp_path):
    recorder = new_recorder(tmp_path)
    path = recorder.open_mission(MISSION, START)
    recorder.event("fault", START, {"severity": 3})
    recorder.close()
    with pytest.raises(InputError, match="message on /fault"):
        explain(path)


def test_a_repeated_mission_has_each_tick_again(recording, tmp_path):
    """As `navd bench logs` builds its long recordings."""
    seconds = repeat(recording, twice := tmp_path / "twice.mcap", 25)
    assert seconds == pytest.approx(2 * 11.2, abs=1)
    assert replay(twice).ticks == 2 * replay(recording).ticks
