"""navd as a newcomer gets it: from a wheel, outside the checkout, with no extra and with cold caches."""

import json
import math
import os
import subprocess
import zipfile

import pytest
from PIL import Image

from appliance.evaluation.pocket.home import Home
from tests.product.wheel import CHECKOUT, build_wheel, install


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    return build_wheel(tmp_path_factory.mktemp("wheel"))


def test_it_holds_every_file_of_the_packages(wheel):
    packages = [CHECKOUT / name for name in ("appliance", "engines", "firmware_bridge", "sim_shim")]
    walked = (step for package in packages for step in os.walk(package, followlinks=True))
    files = {os.path.relpath(f"{folder}/{name}", CHECKOUT) for folder, _, names in walked for name in names}
    with zipfile.ZipFile(wheel) as archive:
        assert {file for file in files if "__pycache__" not in file} - set(archive.namelist()) == set()


def test_the_demo_walks_to_the_fridge_from_pixels_and_words_without_pytorch(wheel, tmp_path):
    home = tmp_path / "José's home"
    navd = install(wheel, home / "venv")
    bare = {"HOME": str(home), "PATH": os.defpath}
    torch = subprocess.run([navd.with_name("python"), "-c", "import torch"], env=bare, capture_output=True, text=True)
    assert "No module named 'torch'" in torch.stderr

    done = subprocess.run([navd, "demo", "--json"], cwd=home, env=bare, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    result = json.loads(done.stdout)
    fridge = next(place for place in Home(0).places if place.piece and place.piece.name == "fridge")
    assert math.dist(fridge.point, (result["true_pose"]["x"], result["true_pose"]["y"])) < 1
    assert (result["contacts"], result["policy_steps"] > 20, "pocket" in result["policy"]) == (0, True, True)
    assert Image.open(home / result["animation"]).n_frames > 20
