"""`navd cameras`, with and without a daemon."""

import os
import signal
import tempfile

import numpy as np
import pytest
from PIL import Image

from appliance.evaluation.testbed import Scene
from appliance.recording.reader import read_messages
from firmware_bridge.interfaces import VIEW_NAMES
from tests.cameras.servers import MjpegCamera
from tests.cameras.support import BLUE, COLOURS, GREEN, RED, YELLOW, camera_table, colour_of
from tests.daemon.rig import Rig, invoke, navd
from tests.sim.rig import Served


def colours(document):
    return {name: colour_of(np.asarray(Image.open(file))) for name, file in document["views"].items()}


def run(folder, tables, model="go2", expect=0, out="my views"):
    robot = f'[robot]\nmodel = "{model}"\nbridge = "unitree"\ninterface = "lo"\n'
    (folder / "navd.toml").write_text(f'state_dir = "state"\n{robot}{tables}')
    wait = ["--wait", "3" if expect == 1 else "60"]
    return invoke("cameras", "--config", folder / "navd.toml", "--out", folder / out, *wait, expect=expect)


def test_a_photograph_is_cut_with_its_yaw(tmp_path):
    stripes = np.repeat([BLUE, YELLOW, YELLOW, RED, RED, GREEN, GREEN, BLUE], 32, axis=0).astype(np.uint8)
    Image.fromarray(np.tile(stripes, (128, 1, 1))).save(tmp_path / "room.png")
    tables = '[cameras]\nheight_m = 0.6\n[cameras.panorama]\nsource = "room.png"\nyaw_deg = 180\n'
    document = run(tmp_path, tables)
    assert colours(document) == {"front": BLUE, "right": YELLOW, "back": RED, "left": GREEN}
    assert [difference["name"] for difference in document["differences"]] == ["height", "panorama_recording"]
    assert "Cannot save" in run(tmp_path, tables, expect=2, out="room.png")["error"]


def test_a_missing_camera_fails_the_command_but_the_others_are_saved(tmp_path):
    for name, colour in zip(VIEW_NAMES[:3], COLOURS, strict=False):
        Image.new("RGB", (160, 160), colour).save(tmp_path / f"{name}.jpg")
    tables = "".join(camera_table(f"cameras.{name}", f"{name}.jpg") for name in VIEW_NAMES)
    document = run(tmp_path, f"[cameras]\nheight_m = 1.25\n{tables}", expect=1)
    assert colours(document) == dict(zip(VIEW_NAMES[:3], COLOURS, strict=False))
    assert "left.jpg: No such file" in document["absent"]["left"]


def test_a_stock_g1_is_told_that_it_has_no_camera(tmp_path):
    assert "no camera" in run(tmp_path, "", model="g1", expect=1)["error"]


def test_the_simulator_takes_the_stock_rig(tmp_path):
    with tempfile.TemporaryDirectory(dir="/tmp") as short, Served(endpoint := f"ipc://{short}/sim"):
        robot = f'robot = {{ model = "go2", bridge = "sim", endpoint = "{endpoint}" }}'
        (tmp_path / "navd.toml").write_text(f'state_dir = "state"\n{robot}\ncameras.preset = "stock"\n')
        document = navd("cameras", "--config", tmp_path / "navd.toml", "--out", tmp_path / "views", "--wait", "60")
    assert document["simulated"] and list(document["views"]) == ["front"]
    assert document["height_m"] == pytest.approx(0.363)
    assert 0.2 < np.asarray(Image.open(document["views"]["front"])).any(axis=2).mean() < 0.3


def test_the_daemon_reads_a_camera_with_a_password_and_keeps_it_to_itself(tmp_path):
    with MjpegCamera(RED, size=(256, 128)) as camera:
        camera.login = "admin:hunter2"
        panorama = {"source": camera.url.replace("//", "//admin:hunter2@")}
        tables = {"cameras": {"height_m": 1.25, "simulated": False}, "cameras.panorama": panorama}
        with Rig(tmp_path, Scene(tables=tables, realtime=False)) as rig:
            rig.invoke("arm")
            walked = rig.invoke("mission", "walk forward 0.5 m")
            camera.colour = GREEN
            document = rig.invoke("cameras", "--out", tmp_path / "views", "--wait", "60")
            assert document["from"] == "daemon" and set(colours(document).values()) == {GREEN}
            assert document["pose"]["x"] == pytest.approx(walked["pose"]["x"], abs=0.1) and document["pose"]["x"] > 0.3

            camera.login = "admin:changed"
            os.kill(rig.status()["processes"]["cameras"], signal.SIGKILL)
            rig.wait_for(lambda: "401" in str(rig.client.views()["troubles"]), "the camera's refusal")
            assert "401" in rig.invoke("cameras", "--wait", "1", expect=1)["error"]
    assert "401" in (tmp_path / "daemon.log").read_text()
    rig.config_file.unlink()
    assert not [file for file in tmp_path.rglob("*") if file.is_file() and b"hunter2" in file.read_bytes()]
    recorded = str([message.content for file in tmp_path.rglob("*.mcap") for message in read_messages(file)])
    assert "walk forward" in recorded and "hunter2" not in recorded
