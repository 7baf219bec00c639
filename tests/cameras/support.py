"""Rigs from TOML, and pictures whose content a test can recognise."""

import time
import tomllib

import numpy as np

from firmware_bridge.cameras.rig import rig_of
from firmware_bridge.cameras.settings import RigSettings
from firmware_bridge.settings import RobotSettings

GO2 = RobotSettings(model="go2", bridge="unitree", interface="lo")
PATIENCE_S = 60
RED, GREEN, BLUE, YELLOW = COLOURS = (220, 30, 30), (30, 220, 30), (30, 30, 220), (220, 220, 30)


def rig(toml, robot=GO2):
    return rig_of(RigSettings.model_validate(tomllib.loads(toml)), robot)


def camera_table(name, source, **keys):
    keys = {"size": [160, 160], "lens": '"pinhole"', "field_of_view_deg": 120} | keys
    return f'[{name}]\nsource = "{source}"\n' + "".join(f"{key} = {value}\n" for key, value in keys.items())


def noisy(colour, width=160, height=160):
    """As a sensor would see a plain wall."""
    return (np.random.default_rng().integers(-8, 8, (height, width, 3)) + colour).astype(np.uint8)


def colour_of(view):
    """The nearest of the four colours to the middle of a view, or None for black."""
    middle = view[190:210, 190:210].mean(axis=(0, 1))
    nearest = min(COLOURS, key=lambda colour: np.abs(middle - colour).max())
    return nearest if np.abs(middle - nearest).max() < 40 else None


def until(probe):
    deadline = time.monotonic() + PATIENCE_S
    while not (found := probe()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return found


def whole_views(cameras):
    return until(lambda: (views := cameras.read(1.0)) and not views.lost and views)


def trouble_with(cameras, name, words):
    """Read until a camera's trouble has these words. Returns that read's views."""
    reads = []
    until(lambda: reads.append(cameras.read(0.3)) or words in cameras.troubles.get(name, ""))
    return reads[-1]
