import os
import random
import shutil
from types import SimpleNamespace

import pytest

from tests.recording.feeds import MISSION, SECOND, START, contents, indexed, new_recorder

KB = 1000
GB = 1_000_000_000


def old_recording(folder, day, latched=False, kind=""):
    """100 kB, with the files that the daemon saves beside it."""
    stem = f"202612{day:02}-080000-abcd{kind}"
    sizes = {".mcap": 70 * KB, ".map.png": 10 * KB, ".views.jpg": 15 * KB, ".json": 5 * KB}
    for suffix, size in (sizes | ({".latched": 0} if latched else {})).items():
        (folder / f"{stem}{suffix}").write_bytes(bytes(size))
        os.utime(folder / f"{stem}{suffix}", (day, day))


def days(folder):
    return {int(path.name[6:8]) for path in folder.glob("202612*")}


def used(folder):
    return sum(path.stat().st_size for path in folder.iterdir())


def write(recorder, second, size):
    recorder.event("noise", START + second * SECOND, {"data": random.Random(second).randbytes(size)})
    recorder.flush(START + second * SECOND)


@pytest.fixture
def disk(tmp_path, monkeypatch):
    """A disk that holds only the recordings, and has `spare` bytes more than 1 GB."""
    disk = SimpleNamespace(spare=0)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=GB + disk.spare - used(tmp_path)))
    return disk


@pytest.mark.parametrize("limit", ["cap", "disk"])
def test_a_growing_mission_pushes_out_the_oldest_first_and_latched_stops_last(tmp_path, disk, limit):
    old_recording(tmp_path, 1, latched=True, kind=".stop")
    old_recording(tmp_path, 2, latched=True)
    old_recording(tmp_path, 4)
    old_recording(tmp_path, 3, kind=".events")
    disk.spare = 450 * KB if limit == "disk" else GB
    recorder = new_recorder(tmp_path, size_cap_gb=450 * KB / GB if limit == "cap" else 1)
    path = recorder.open_mission(MISSION, START)
    seen = []
    for second in range(30):
        write(recorder, second, 20 * KB)
        assert used(tmp_path) <= 450 * KB
        seen += [] if days(tmp_path) in seen else [days(tmp_path)]
    assert seen == [{1, 2, 3, 4}, {1, 2, 4}, {1, 2}, {2}, set()]
    assert recorder.losses["/noise"] + len(contents(path, "/noise")) == 30
    assert recorder.losses["/noise"] > 0

    recorder.close()
    assert used(tmp_path) <= 450 * KB
    assert indexed(path)


def test_files_that_are_not_ours_are_neither_removed_nor_counted(tmp_path):
    for name in ["keep.mcap", f"{MISSION}.notes.txt", f"{MISSION}.mcap.bak", f"copy of {MISSION}.mcap"]:
        (tmp_path / name).write_bytes(bytes(200 * KB))
    (tmp_path / "20200101-000000-aaaa.mcap").mkdir()
    (tmp_path / "20200101-000000-bbbb.mcap").symlink_to("keep.mcap")
    theirs = set(tmp_path.iterdir())
    old_recording(tmp_path, 1)
    old_recording(tmp_path, 2)

    new_recorder(tmp_path, size_cap_gb=150 * KB / GB).flush(START)
    assert days(tmp_path) == {2}
    new_recorder(tmp_path, size_cap_gb=1 / GB).flush(START)
    assert set(tmp_path.iterdir()) == theirs


def test_a_disk_filled_by_others_costs_no_latched_stop_and_recording_returns_with_the_space(tmp_path, disk):
    old_recording(tmp_path, 1, latched=True)
    old_recording(tmp_path, 2)
    disk.spare = GB
    recorder = new_recorder(tmp_path)
    path = recorder.open_mission(MISSION, START)

    disk.spare = -GB // 2
    write(recorder, 1, KB)
    assert days(tmp_path) == {1}
    assert recorder.problem == "The disk is down to its last 1 GB"

    disk.spare = GB
    write(recorder, 2, KB)
    assert recorder.problem is None
    assert contents(path, "/dropped") == [{"topic": "/noise", "count": 1}]
    assert len(contents(path, "/noise")) == 1


def test_a_stop_with_no_room_leaves_no_empty_file(tmp_path, disk):
    recorder = new_recorder(tmp_path)
    recorder.stopped(START, latched=True)
    recorder.close()
    assert not list(tmp_path.iterdir())
    assert recorder.losses["/stop"] > 0
