import math

import numpy as np
import pytest
from PIL import Image

from appliance.evaluation.bench import worlds as bench
from firmware_bridge.bodies import G1, GO2
from firmware_bridge.geometry import Pose, Twist
from sim_shim.errors import WorldError
from sim_shim.scenery import culling
from sim_shim.scenery.box_world import BoxWorld
from sim_shim.scenery.boxes import Box, Eye
from sim_shim.simulator import Simulator
from sim_shim.worlds import load_world
from tests.sim.rig import walk

DESCRIPTION = """image: room.pgm
resolution: 0.1
origin: [-1.0, -2.0, 0.0]
negate: 0
occupied_thresh: 0.65
free_thresh: 0.196
"""


def room_pixels():
    """Free from x -0.9 to 4.9 and y -1.9 to 1.9, but for unknown space beyond x 3 and y 1."""
    pixels = np.zeros((40, 60), np.uint8)
    pixels[1:-1, 1:-1] = 254
    pixels[:10, 40:] = 205
    return pixels


def write_map(folder, description=DESCRIPTION, pixels=None, image="room.pgm"):
    Image.fromarray(room_pixels() if pixels is None else pixels).save(folder / image)
    (folder / "room.yaml").write_bytes(description.replace("room.pgm", image).encode())
    return str(folder / "room.yaml")


def ranges(world, x, y):
    """East, north, west and south."""
    directions = np.array([(1.0, 0, 0), (0, 1, 0), (-1, 0, 0), (0, -1, 0)])
    return world.ranges(np.tile((x, y, 1.0), (4, 1)), directions)


@pytest.mark.parametrize(
    "variant",
    [
        {},
        {"description": "\ufeff" + DESCRIPTION.replace("\n", "\r\n")},
        {"description": DESCRIPTION.replace("negate: 0", "negate: 1"), "pixels": 255 - room_pixels()},
        {"description": DESCRIPTION + "mode: Trinary\nsaved_by: slam_toolbox\n", "image": "my room.png"},
        {"pixels": room_pixels().astype(np.uint16) * 257, "image": "room.png"},
        {"pixels": np.dstack([room_pixels()] * 3), "image": "room.png"},
    ],
)
def test_a_map_has_its_walls_where_ros_has_them(tmp_path, variant):
    assert ranges(load_world(write_map(tmp_path, **variant)), 4, 0) == pytest.approx([0.9, 1.0, 4.9, 1.9])


@pytest.mark.parametrize(
    ("mode", "name"), [("P", "Étage 一.PNG"), ("LA", "room.png"), ("RGBA", "room.tif"), ("L", "room.bmp")]
)
def test_a_map_that_an_image_editor_saved_is_the_same(tmp_path, mode, name):
    write_map(tmp_path, DESCRIPTION.replace("room.pgm", name))
    Image.fromarray(room_pixels()).convert(mode).save(tmp_path / name)
    assert ranges(load_world(str(tmp_path / "room.yaml")), 4, 0) == pytest.approx([0.9, 1.0, 4.9, 1.9])


def test_a_map_in_plain_text_with_windows_line_ends_is_the_same(tmp_path):
    write_map(tmp_path)
    rows = [" ".join(map(str, row)) for row in room_pixels()]
    (tmp_path / "room.pgm").write_text("\n".join(["P2", "# GIMP", "60 40", "255", *rows, ""]), newline="\r\n")
    assert ranges(load_world(str(tmp_path / "room.yaml")), 4, 0) == pytest.approx([0.9, 1.0, 4.9, 1.9])


def test_a_map_may_be_turned(tmp_path):
    world = load_world(write_map(tmp_path, DESCRIPTION.replace("[-1.0, -2.0, 0.0]", f"[0, 0, {math.pi / 2}]")))
    assert ranges(world, -2, 5) == pytest.approx([1.9, 0.9, 1.0, 4.9])


@pytest.mark.parametrize(
    ("description", "message"),
    [
        ("", "no keys"),
        ("image: [", "not the YAML file"),
        (DESCRIPTION.replace("resolution: 0.1\n", ""), "resolution: Field required"),
        (DESCRIPTION.replace("0.1\n", "0\n"), "resolution"),
        (DESCRIPTION.replace("0.1\n", "true\n"), "resolution.* takes a number"),
        (DESCRIPTION.replace("-1.0", ".nan"), "origin"),
        (DESCRIPTION.replace("0.196", "0.9"), "free_thresh is above"),
        (DESCRIPTION.replace("room.pgm", "gone.pgm"), "No such file"),
        (DESCRIPTION.replace("room.pgm", "room.yaml"), "cannot be used"),
        (DESCRIPTION.replace("negate: 0", "negate: 1"), "no free space"),
        (DESCRIPTION + "#" * 20_000, "not the image"),
        (DESCRIPTION + "\nresolution: 0.2", "Give resolution once"),
        (DESCRIPTION + "\nMode: raw", "has Mode. Give mode once, in lower case"),
    ],
    ids=range(13),
)
def test_a_bad_map_is_named(tmp_path, description, message):
    with pytest.raises(WorldError, match=message):
        load_world(write_map(tmp_path, description))


def test_a_map_saved_in_a_windows_code_page_is_told_how_to_save(tmp_path):
    (tmp_path / "room.yaml").write_bytes(f"# étage\n{DESCRIPTION}".encode("cp1252"))
    with pytest.raises(WorldError, match="Save it as UTF-8"):
        load_world(str(tmp_path / "room.yaml"))


def test_a_map_of_too_many_pixels_is_refused_unread(tmp_path):
    write_map(tmp_path)
    (tmp_path / "room.pgm").write_bytes(b"P5 10001 10000 255\n")
    with pytest.raises(WorldError, match="more than 100,000,000 pixels"):
        load_world(str(tmp_path / "room.yaml"))


def test_leaving_out_what_is_hidden_changes_no_picture(tmp_path, monkeypatch):
    world, drawn = load_world(str(bench.write_map(tmp_path, 1))), []
    eyes = [Eye(Pose(x, 5, yaw), 1.25, pitch) for x, yaw, pitch in [(1, 0.3, 0), (1, 1.6, 0), (23, 3, 0.4), (9, 1, 0)]]
    seen = culling.Parts.seen
    monkeypatch.setattr(culling, "WORTH_A_LOOK", 0)
    monkeypatch.setattr(culling.Parts, "seen", lambda *given: drawn.append(seen(*given)) or drawn[-1])
    culled = np.array(world.render(eyes, math.radians(120), ()), int)
    monkeypatch.setattr(culling.Parts, "seen", lambda *_: np.ones_like(drawn[0]))
    assert np.array_equal(culled, world.render(eyes, math.radians(120), ()))
    assert np.mean(drawn) < 0.6


def test_turned_and_sloping_boxes_are_met_where_their_surfaces_are():
    draw = np.random.default_rng(0)
    boxes = [
        Box(Pose(*draw.uniform(-4, 4, 2), yaw), *draw.uniform(0.2, 2, 2), 0, 1, slope=slope)
        for yaw in (0, math.pi / 2, 0.7)
        for slope in (0, 0, 0.3)
    ]
    origins, directions = draw.uniform((-6, -6, 2), (6, 6, 3), (3000, 3)), draw.normal(size=(3000, 3))
    directions[:300, 0] = directions[200:500, 1] = 0
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    expected = np.full(len(origins), np.inf)
    for centre, half_size, axes in map(Box.frame, boxes):
        starts, rates = (np.linalg.solve(axes, each.T).T for each in (origins - centre, directions))
        with np.errstate(divide="ignore"):
            enter, leave = np.sort([(-half_size - starts) / rates, (half_size - starts) / rates], axis=0)
        enter = enter.max(axis=1).clip(min=0)
        expected = np.where(enter <= leave.min(axis=1), np.minimum(expected, enter), expected)
    assert np.isfinite(expected).sum() > 100
    assert BoxWorld(boxes).ranges(origins, directions) == pytest.approx(expected)


def test_an_unknown_world_is_named():
    with pytest.raises(WorldError, match="flat-<seed>"):
        load_world("palace")


@pytest.mark.parametrize("seed", range(4))
def test_a_flat_is_furnished_closed_and_has_room_at_its_start(seed):
    world = load_world(f"flat-{seed}")
    assert world.boxes == load_world(f"flat-{seed}").boxes != load_world(f"flat-{seed + 1}").boxes
    assert sum(0.3 < box.top_m < 2 for box in world.boxes) > 20
    directions = np.random.default_rng(seed).normal(size=(2000, 3))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    assert np.isfinite(world.ranges(np.tile((*world.start.xy, 1.0), (2000, 1)), directions)).all()
    simulator = Simulator(world, GO2)
    walk(simulator, Twist(0.5), 4)
    assert simulator.contacts == 0


def test_the_real_office_can_be_walked(shared):
    simulator = Simulator(load_world(str(shared / "datasets/coda/coda.yaml")), G1)
    start = simulator.true_pose
    walk(simulator, Twist(0.35), 4)
    assert simulator.contacts == 0
    assert start.distance_to(simulator.true_pose) > 1
    assert len(simulator.cloud().points) > 15_000
