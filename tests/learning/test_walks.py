"""From a recording to a fine-tuned bundle, as a team would do it."""

import json
import math
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest
from PIL import Image

from appliance.errors import InputError
from appliance.learning.converting import convert_recordings
from appliance.learning.training import begin
from appliance.learning.walks import read_walks, recorded
from appliance.recording.entries import SECOND_NS
from appliance.recording.recorder import Recorder
from appliance.recording.settings import RecordingSettings
from engines.bundle import Bundle
from engines.errors import BadInput
from engines.training.examples import Classroom
from firmware_bridge.geometry import STILL, Pose
from firmware_bridge.interfaces import BodyState, Views
from tests.engines.support import navd, random_frames
from tests.engines.tiny_bundle import write_tiny_bundle

TOLD = "Geh zur Küche."
# North for 1.5 m, and then a left turn across the seam of the compass.
TRACK = [Pose(5, 0.125 * n, math.pi / 2) for n in range(13)]
TRACK += [Pose(5, 1.5, math.remainder(math.pi / 2 + 0.14 * n, math.tau)) for n in range(1, 18)]


def record(folder, track=TRACK, told=(TOLD,)):
    recorder = Recorder(folder, RecordingSettings(), {}, wall_offset_ns=1_800_000_000 * SECOND_NS)
    file = recorder.open_mission("20270101-120000-abcd", SECOND_NS)
    for topic, instruction in zip(("mission", "correction"), told, strict=False):
        recorder.event(topic, SECOND_NS, {"instruction": instruction})
    for frame, pose in enumerate(track):
        stamp_ns = SECOND_NS + (frame + 1) * SECOND_NS // 4
        recorder.body(BodyState(stamp_ns + 5_000_000, pose, STILL, 0.3, 0.0, 0.0, 0.9))
        recorder.views(Views(stamp_ns, pose, tuple(random_frames(frame, 32, 32)), math.radians(120), 0.5))
        recorder.flush(stamp_ns)
    recorder.close()
    return file


@pytest.fixture(scope="module")
def walks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a team's")
    (made,) = navd("train", "convert", record(folder), "--out", folder / "our walks")["walks"]
    assert (made["instruction"], made["steps"]) == (TOLD, 16)
    return folder / "our walks"


def test_a_step_is_labelled_with_where_the_robot_went_next(walks):
    ((_, walk),) = read_walks(walks)
    assert walk.waypoints(0) == pytest.approx(np.outer(np.arange(1, 9), (0.125, 0, 0)), abs=1e-6)
    assert walk.waypoints(6) == pytest.approx(np.outer(np.arange(1, 9), (0, 0, math.radians(15))), abs=1e-6)
    assert not walk.waypoints(15).any()


def test_a_published_bundle_that_is_tuned_on_the_flats_alone_is_marked(tmp_path):
    run = begin(tmp_path / "the run", write_tiny_bundle(tmp_path / "published"), None, None)
    assert run.objective.model.architecture.model.navd.simulator_only


def test_a_published_bundle_is_fine_tuned_and_stays_unmarked(walks, tmp_path, monkeypatch):
    monkeypatch.setattr("torch.set_num_threads", lambda count: None)  # It would hold for every later test.
    parent = write_tiny_bundle(tmp_path / "published")
    for file in parent.glob("*.json"):  # As Windows saves them.
        file.write_text(file.read_text(), encoding="utf-8-sig", newline="\r\n")
    options = ("--out", tmp_path / "the run", "--device", "cpu")
    result = navd("train", *options, "--from", parent, "--walks", walks, "--steps", 1, "--rows", 1)
    before, after = Bundle(parent), Bundle(Path(result["bundle"]))
    assert (result["step"], result["simulator_only"], after.architecture) == (1, False, before.architecture)
    assert "navd" not in json.loads((after.folder / "config.json").read_text())
    assert not after.read("action_head.2.weight").equal(before.read("action_head.2.weight").bfloat16())
    assert Image.open(result["curves"]).width > 500
    assert "--resume" in navd("train", *options, expect=2)["remedy"]


@pytest.mark.parametrize(
    ("recording", "words"),
    [
        ({"track": [Pose()] * 4}, "stood still"),
        ({"track": [Pose(), Pose(0.3), Pose(3)]}, "gap"),
        ({"told": ("Go left.", "No, right.")}, "2 instructions"),
        ({"told": ("Another.",)}, "holds another walk"),
    ],
)
def test_a_recording_that_would_teach_wrongly_is_refused(walks, tmp_path, recording, words):
    with pytest.raises(InputError, match=words):
        convert_recordings([record(tmp_path, **recording)], walks, None)
    assert [stored.walk.instruction for stored in read_walks(walks)] == [TOLD]


@pytest.mark.parametrize(
    ("member", "content", "words"),
    [("walk.json", b'{"version": 2}', "version"), ("0-left.jpg", b"no picture", "unreadable picture at step 0")],
)
def test_a_damaged_walk_is_named(walks, tmp_path, member, content, words):
    (file,) = walks.iterdir()
    with ZipFile(file) as whole, ZipFile(tmp_path / file.name, "w") as damaged:
        for name in whole.namelist():
            damaged.writestr(name, content if name == member else whole.read(name))
    classroom = Classroom(Bundle(write_tiny_bundle(tmp_path / "bundle")).architecture, "")
    with pytest.raises(BadInput, match=words):
        next(recorded(read_walks(tmp_path), classroom))


def test_every_eighth_walk_is_held_out(walks, tmp_path):
    stored = read_walks(walks) * 7
    stored.append(stored[0]._replace(walk=stored[0].walk.model_copy(update={"instruction": "Apart."})))
    architecture = Bundle(write_tiny_bundle(tmp_path / "bundle")).architecture
    for held_out, told in ((False, TOLD), (True, "Apart.")):
        examples = recorded(stored, Classroom(architecture, "", held_out))
        assert {next(examples).answers[0].instruction for _ in range(8)} == {told}
