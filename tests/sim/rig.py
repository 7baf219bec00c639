"""A bare room, and a simulator as a process."""

import signal
import subprocess
import sys
import time

import numpy as np

from firmware_bridge.bodies import GO2
from firmware_bridge.geometry import STILL
from sim_shim.scenery.box_world import BoxWorld
from sim_shim.scenery.boxes import floor, wall
from sim_shim.simulator import Simulator

NAVD = [sys.executable, "-P", "-m", "appliance"]
WALL_X = 7.95
CORNERS = [(-8, -8), (8, -8), (8, 8), (-8, 8)]
ROOM = BoxWorld([floor((-8, 8), (-8, 8)), *(wall(CORNERS[index - 1], CORNERS[index]) for index in range(4))])


def in_room(body=GO2, **options):
    return Simulator(ROOM, body, **options)


def walk(simulator, twist, seconds):
    """Returns the states on the way."""
    states = []
    for _ in range(round(seconds / 0.02)):
        simulator.command(twist)
        simulator.step(0.02)
        states.append(simulator.state())
    return states


def clouds(simulator, seconds, twist=STILL):
    found = []
    for _ in range(round(seconds / 0.02)):
        walk(simulator, twist, 0.02)
        if cloud := simulator.cloud():
            found.append(cloud)
    return found


def points(simulator, seconds=1.0, twist=STILL):
    return np.concatenate([cloud.points for cloud in clouds(simulator, seconds, twist)])


def within(cloud, x, y):
    return cloud[(cloud[:, 0] > x[0]) & (cloud[:, 0] < x[1]) & (cloud[:, 1] > y[0]) & (cloud[:, 1] < y[1])]


def wait_for(probe, patience_s=60):
    deadline = time.monotonic() + patience_s
    while not (found := probe()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.005)
    return found


def navd_sim(*arguments):
    done = subprocess.run([*NAVD, "sim", *map(str, arguments)], capture_output=True, text=True, timeout=200)
    assert "Traceback" not in done.stderr, done.stderr
    return done


class Served:
    def __init__(self, endpoint, *options):
        command = [*NAVD, "sim", "serve", "--endpoint", endpoint, *options]
        self.process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)

    def __enter__(self):
        assert "is standing" in self.process.stderr.readline()
        return self.process

    def __exit__(self, *_):
        self.process.send_signal(signal.SIGCONT)
        self.process.terminate()
        self.process.communicate(timeout=60)
