import contextlib
import random
import sqlite3
import subprocess
import sys
import time

import pytest

from appliance.errors import InputError, NavdError
from appliance.sites.marks import Place, tidy
from appliance.sites.naming import find
from appliance.sites.store import MapContent, Store
from appliance.sites.tracking.fix import Anchor
from firmware_bridge.geometry import Pose

# Saves a map and then a place on its newest keyframe, for ever, and says each name once it is stored.
WRITER = """
import itertools, os, pathlib, signal, sys
from appliance.sites.marks import Place
from appliance.sites.store import MapContent, Store
from appliance.sites.tracking.fix import Anchor
from firmware_bridge.geometry import Pose

store = Store(pathlib.Path(sys.argv[1]))
for _ in sys.stdin:
    if writer := os.fork():
        sys.stdin.readline()
        os.kill(writer, signal.SIGKILL)
        os.waitpid(writer, 0)
        print("killed", flush=True)
        continue
    site = store.sites()[0]
    poses = dict(site.marks().poses)
    for number in itertools.count(len(poses)):
        poses[number] = Pose(number)
        site.save_map(MapContent(poses, {part: bytes([number % 256]) * 1_500_000 for part in ("a", "b")}))
        site.put(Place(name=str(number), anchor=Anchor(number, Pose())), bytes([number % 256]) * 50_000)
        os.write(1, b"%d\\n" % number)
"""


def place(name, keyframe=0):
    return Place(name=name, anchor=Anchor(keyframe, Pose(1, 2, 0.5)))


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "a state?dir #1")


@pytest.fixture
def site(store):
    return store.create(None, MapContent({0: Pose()}))


def test_a_kill_during_a_save_loses_no_place(store, site):
    draw, stored, kills_within_a_save = random.Random(0), set(), 0
    command = [sys.executable, "-c", WRITER, store.folder.parent]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1) as writers:
        for _ in range(200):
            print("start", file=writers.stdin)
            stored.add(writers.stdout.readline().strip())
            time.sleep(draw.uniform(0, 0.03))
            print("kill", file=writers.stdin)
            stored.update(line.strip() for line in iter(writers.stdout.readline, "killed\n"))
            kills_within_a_save += site.file.with_suffix(".site-journal").exists()

            marks, content = site.marks(), site.read_map()
            assert stored <= {each.name for each in marks.places}
            assert all(each.anchor.keyframe in marks.poses for each in marks.places)
            assert content.parts["a"] == content.parts["b"] == bytes([max(content.poses) % 256]) * 1_500_000
            if kills_within_a_save == 15:
                break
    assert kills_within_a_save == 15
    assert all(site.picture(name) == bytes([int(name) % 256]) * 50_000 for name in stored)


def test_a_full_disk_loses_nothing(site, monkeypatch):
    def connect(*arguments, real=sqlite3.connect, **options):
        (database := real(*arguments, **options)).execute("PRAGMA max_page_count = 1")  # No larger than it is.
        return database

    site.put(place("pantry"))
    before = site.marks(), site.read_map()
    monkeypatch.setattr(sqlite3, "connect", connect)
    with pytest.raises(NavdError, match="Make room"):
        site.put(place("pantry", 0), b"x" * 50_000, replace=True)
    with pytest.raises(NavdError, match="Make room"):
        site.save_map(MapContent({0: Pose(5)}, {"a": b"x" * 50_000}))
    assert (site.marks(), site.read_map()) == before


def test_a_place_is_never_on_disk_without_its_map(site):
    with pytest.raises(NavdError, match="not saved"):
        site.put(place("pantry", keyframe=7))
    site.save_map(MapContent({0: Pose(), 7: Pose(3)}))
    site.put(place("pantry", keyframe=7))
    with pytest.raises(NavdError, match="older"):
        site.save_map(MapContent({0: Pose()}))
    assert site.marks().poses[7] == Pose(3)


@pytest.mark.parametrize("name", ["../../etc/passwd", "'; DROP TABLE marks; --", "厨房", "آشپزخانه‌ی ما", "🍳", "a*[b]"])
def test_a_name_is_only_text(store, site, name):
    site.put(place(name))
    store.rename(site, name)
    assert (site.marks().place(name).name, site.about().name) == (name, name)
    assert list(store.folder.parent.parent.rglob("*.*")) == [site.file]


def test_one_name_however_it_is_typed(site):
    site.put(place("Café  Straße"))
    with pytest.raises(NavdError, match="already"):
        site.put(place(" CAFE\u0301 STRASSE\r\n"))
    assert site.remove(Place, "café strasse")
    assert not site.marks().places


def test_what_is_pasted_unseen_makes_no_other_name_and_one_that_was_stored_so_is_still_there(site):
    assert tidy("\ufeffpan\u00adtry\u200b") == "pantry"
    site.put(place("pantry"))
    site.put(place("hall\u200b"))
    places = site.marks().places
    assert [find(Place, places, name).name for name in ("\u200epantry", "hall")] == ["pantry", "hall\u200b"]
    assert site.remove(Place, "hall\u200b")


@pytest.mark.parametrize("name", ["", " \t", "\u200b", "a" * 61, "a\x1b[2J", "a\u202eb", "a\udcff"])
def test_what_is_no_name(name):
    with pytest.raises(InputError, match="The name"):
        tidy(name)


def test_sites_are_numbered_and_chosen(store, site):
    second = store.create(None, MapContent({0: Pose()}))
    assert [about.name for about in store.listing()[0]] == ["site 1", "site 2"]
    with pytest.raises(InputError, match="already"):
        store.rename(second, "SITE 1")
    store.choose(second)
    assert store.chosen() == second.id
    store.remove(second)
    assert (store.chosen(), store.sites()) == (None, [site])
    with pytest.raises(NavdError, match="removed"):
        second.put(place("pantry"))
    assert not second.file.exists()


@pytest.mark.parametrize("damage", ["DELETE FROM about", "UPDATE about SET name = char(0)", "UPDATE poses SET x = 'x'"])
def test_damage_that_sqlite_does_not_see_is_named_too(site, damage):
    with contextlib.closing(sqlite3.connect(site.file)) as database, database:
        database.execute(damage)
    with pytest.raises(NavdError, match="cannot be read"):
        site.marks()


def test_a_damaged_or_newer_site_is_left_alone_and_harms_no_other(store, site):
    damaged, newer = (store.create(None, MapContent({0: Pose()})) for _ in range(2))
    damaged.file.write_bytes(b"x" * 5000)
    with contextlib.closing(sqlite3.connect(newer.file)) as database:
        database.execute("PRAGMA user_version = 2")
    before = newer.file.read_bytes()
    with pytest.raises(NavdError, match="version 2"):
        newer.put(place("pantry"))
    sound, reasons = store.listing()
    assert ([about.id for about in sound], reasons.keys()) == ([site.id], {damaged.id, newer.id})
    assert newer.file.read_bytes() == before
