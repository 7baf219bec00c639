import contextlib
import hashlib
import io
import math

import msgpack
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from appliance.errors import InputError, NavdError
from appliance.sites import drawing
from appliance.sites.exchange import MAGIC, export_site, import_site
from appliance.sites.sitemap import SiteMap
from appliance.sites.store import Store
from appliance.terrain.grid import Cell
from firmware_bridge.bodies import G1, GO2
from firmware_bridge.geometry import Pose
from sim_shim.scenery.flats import START, draw_flat
from sim_shim.scenery.map_file import read_map

fuzzed = settings(derandomize=True, deadline=None, database=None, max_examples=100)
ODD = st.sampled_from([None, True, -1, 0, 2**63, 1e300, -1e-300, math.nan, math.inf, "", "1", b"", b"x", [], [[]], {}])
PACKED = (b"\x94", b"\x96")  # How the keyframes and a sheet begin.


@pytest.fixture
def site(mapped):
    return Store(mapped).sites()[0]


def altered(content, change):
    """With a true checksum, as a faulty program would write it."""
    change(document := msgpack.unpackb(content[len(MAGIC) : -32]))
    body = MAGIC + msgpack.packb(document)
    return body + hashlib.sha256(body).digest()


def with_keyframe_at(x):
    def change(document):
        atlas = msgpack.unpackb(document["keyframes"])
        atlas[2][-1][1][0] = x
        document["keyframes"] = msgpack.packb(atlas)

    return change


def with_keyframes(payload):
    return lambda document: document.update(keyframes=msgpack.packb(payload))


def mutated(part, data):
    """With one thing changed, anywhere in it, or in the msgpack that it holds."""
    if isinstance(part, bytes) and part.startswith(PACKED):
        with contextlib.suppress(ValueError):
            return msgpack.packb(mutated(msgpack.unpackb(part), data))
    if not (isinstance(part, list | dict | bytes) and part and data.draw(st.integers(0, 7))):
        return data.draw(ODD)
    key = data.draw(st.sampled_from(list(part)) if isinstance(part, dict) else st.integers(0, len(part) - 1))
    if isinstance(part, bytes):
        return part[:key] + data.draw(st.binary(max_size=2)) + part[key + 1 :]
    part[key] = mutated(part[key], data)
    return part


def use(site):
    whole = SiteMap.load(site, GO2.height_m)
    return whole.reference(), site.marks(), site.counts(), site.occupancy(), export_site(site)


def test_another_robot_gets_all_of_it(site, tmp_path):
    copy = import_site(Store(tmp_path), export_site(site), GO2.height_m)
    ours, theirs = site.marks(), copy.marks()
    assert (theirs.about.name, theirs.poses) == (ours.about.name, ours.poses)
    assert (theirs.places, theirs.routes, theirs.zones) == (ours.places, ours.routes, ours.zones)
    assert copy.picture("küche 厨房") == site.picture("küche 厨房") is not None
    with pytest.raises(InputError, match="already"):
        import_site(Store(tmp_path), export_site(site), GO2.height_m)


def test_a_tall_robot_has_less_ground(site, tmp_path):
    low, tall = (import_site(Store(tmp_path), export_site(site), body.height_m, body.name) for body in (GO2, G1))
    floors = [np.count_nonzero(each.occupancy().cells == Cell.GROUND) for each in (low, tall)]
    assert 0.9 * floors[0] < floors[1] < floors[0]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda parcel: parcel.update(version=2), "version 2"),
        (lambda parcel: parcel.update(name="\x1b[2J"), "not text"),
        (lambda parcel: parcel.update(path="../x"), "path"),
        (lambda parcel: parcel.update(keyframes=b"\x90"), "cannot be imported"),
        (lambda parcel: parcel["sheets"].append(msgpack.packb([1, 2])), "cannot be imported"),
        (lambda parcel: parcel["routes"].append(parcel["routes"][0]), "twice"),
        (lambda parcel: parcel["places"][0][0].update(anchor=[1, [0, 0, 0]]), "not on its map"),
        (lambda parcel: parcel["places"][0][0].update(anchor=[1, [math.nan, 0, 0]]), "finite"),
        (lambda parcel: parcel["places"][0].__setitem__(1, b"<svg onload=x>"), "JPEG"),
        (with_keyframe_at(1e12), "wide|bounds"),
        (with_keyframes([1, 1, [[1, [0, 0, 0], bytes(400_000)]], []]), "too large"),
        (with_keyframes([1, 1, [[key, [0, 0, 0], b""] for key in range(10_001)], []]), "10,000 keyframes"),
        (with_keyframes([[[0] * 1000] * 3000]), "more than any site"),
    ],
)
def test_a_faulty_file_is_refused_with_the_cause(site, tmp_path, change, cause):
    with pytest.raises(InputError, match=cause):
        import_site(Store(tmp_path), altered(export_site(site), change), GO2.height_m)
    assert not Store(tmp_path).sites()


def test_a_file_that_was_mangled_or_is_something_else(site, tmp_path):
    content = export_site(site)
    for mangled in (content[:-1], content[:20], content.replace(b"\n", b"\r\n")):
        with pytest.raises(InputError, match="cut short or changed"):
            import_site(Store(tmp_path), mangled, GO2.height_m)
    for other in (b"", site.file.read_bytes(), b"image: map.pgm"):
        with pytest.raises(InputError, match="not a file that"):
            import_site(Store(tmp_path), other, GO2.height_m)


@pytest.fixture
def brief(site):
    """An export with few sheets, which is quick to import."""
    return altered(export_site(site), lambda parcel: parcel.update(sheets=parcel["sheets"][:2]))


def test_whatever_a_file_holds_it_is_refused_or_gives_a_site_that_works(brief, tmp_path):
    store, outcomes = Store(tmp_path), set()

    @fuzzed
    @given(st.sampled_from(["keyframes", "sheets", "places", "routes", "zones", "name", "version"]), st.data())
    def check(key, data):
        content = altered(brief, lambda parcel: parcel.update({key: mutated(parcel[key], data)}))
        try:
            copy = import_site(store, content, GO2.height_m)
        except InputError:
            outcomes.add("refused")
        else:
            outcomes.add("imported")
            use(copy)
            store.remove(copy)
        assert not store.sites()

    check()
    assert outcomes == {"refused", "imported"}


def test_damage_anywhere_in_a_stored_site_is_named_or_harmless(brief, tmp_path):
    copy = import_site(Store(tmp_path), brief, GO2.height_m)
    content, refusals = copy.file.read_bytes(), []
    heads_and_tails = st.sampled_from([*range(16), *range(4096 - 120, 4096)])  # Where SQLite keeps a page's rows.

    @fuzzed
    @given(st.integers(0, len(content) // 4096 - 1), heads_and_tails, st.binary(min_size=1, max_size=1))
    def check(page, offset, noise):
        at = 4096 * page + offset
        copy.file.write_bytes(content[:at] + noise + content[at + 1 :])
        try:
            use(copy)
        except NavdError as error:
            refusals.append(error)

    check()
    assert refusals


def test_the_picture_is_north_up_and_clear_where_nothing_is_known(site):
    grid = site.occupancy()
    with Image.open(io.BytesIO(drawing.picture(grid))) as picture:
        pixels = np.array(picture.convert("RGBA"))
    for cell in (Cell.UNKNOWN, Cell.GROUND, Cell.OBSTACLE):
        assert (pixels[grid.cells.T[::-1] == cell] == drawing.COLOURS[cell]).all()


def test_the_ros_map_reads_back_as_the_flat(site, tmp_path):
    grid = site.occupancy()
    description, image = drawing.ros_map(grid, "plan: étage #1.pgm")
    (tmp_path / "map.yaml").write_bytes(description)
    (tmp_path / "plan: étage #1.pgm").write_bytes(image)
    free, resolution_m, origin = read_map(tmp_path / "map.yaml")
    assert (free == (grid.cells == Cell.GROUND)).all()

    def is_free(x, y):
        at = origin.relative(START.relative(Pose(x, y)))
        return free[int(at.x / resolution_m), int(at.y / resolution_m)]

    flat = draw_flat(0)
    assert all(is_free(*door.centre) for door in flat.doors)
    assert not all(is_free(flat.rooms[0].x[1] + step, 2.0) for step in (-0.05, 0, 0.05))
    # By map_server's rule, each grey is free, unknown or occupied.
    chances = [(255 - grey) / 255 for grey in sorted(set(image[-grid.cells.size :]), reverse=True)]
    assert image.startswith(b"P5")
    assert chances[0] < drawing.FREE_BELOW < chances[1] < drawing.OCCUPIED_ABOVE < chances[2]
