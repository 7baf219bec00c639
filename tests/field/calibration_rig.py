"""The calibration walk on a stepped simulator, and how far a mount is from the truth."""

import dataclasses
import math

import numpy as np
from scipy.spatial.transform import Rotation

from appliance.field.calibration.braking import Tick
from firmware_bridge.geometry import STILL, Twist
from firmware_bridge.registration import mount_rotation
from tests.sim.rig import clouds

MOVES = [(Twist(0.3), 1.35), (Twist(0.35), 2.2), *[(Twist(0, 0, 0.6), 1.75)] * 3, (Twist(0.35), 2.2)]


def believed(simulator):
    return dataclasses.replace(simulator.body, lidar=simulator.mount)


def stand(simulator, seconds=1.5):
    return clouds(simulator, seconds)


def move(simulator, twist, seconds):
    ticks = []
    for sent in [twist] * round(seconds / 0.01) + [STILL] * 180:
        ticks.append(Tick(simulator.now_ns, sent, simulator.state().pose))
        simulator.command(sent)
        simulator.step(0.01)
    return ticks


def tour(simulator, sense=stand):
    """What is sensed at each place of the walk."""
    sensed = [sense(simulator)]
    for twist, seconds in MOVES:
        move(simulator, twist, seconds)
        sensed.append(sense(simulator))
    return sensed


def errors(mount, truth):
    """In degrees and metres."""
    turn = Rotation.from_matrix(mount_rotation(mount) @ mount_rotation(truth).T)
    return math.degrees(turn.magnitude()), float(np.linalg.norm(np.subtract(mount.offset_m, truth.offset_m)))
