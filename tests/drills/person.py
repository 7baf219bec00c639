"""Stands in for the person beside the robot: reads what `navd drill` says, and does it to a simulator."""

import json
import re
import signal
import subprocess

from appliance.errors import NavdError
from firmware_bridge.sim import faults
from firmware_bridge.sim.control import SimControl
from tests.daemon.rig import NAVD


def set_level(wire, level):
    """In place: a file that is empty for an instant is a broken wire, and rightly stops the robot."""
    with wire.open("r+") as file:
        file.write(level)


class Person:
    def __init__(self, rig, wire):
        simulator = SimControl(rig.endpoint)
        self.heard = []
        self.steps = []
        self._rig = rig
        self.acts = {
            "press the wired": lambda: set_level(wire, "1"),
            "release the wired": lambda: set_level(wire, "0"),
            "nudge a stick": lambda: simulator.inject(faults.Remote(turn_left=0.5, for_s=0.4)),
            "swing a sheet": lambda: simulator.inject(faults.Person(ahead_m=0.15)),
            "unplug the LiDAR": lambda: simulator.inject(faults.LidarSilent()),
            "pull the cable": lambda: simulator.inject(faults.BadLink(loss=1)),
            "take it away|restore the LiDAR|plug the cable": simulator.clear,
            "restart the daemon": rig.restart_daemon,
        }

    def attend(self, *arguments, agrees=lambda question: True):
        """Returns the command's document, if it printed one."""
        command = [*NAVD, "drill", *map(str, arguments), "--json", f"--config={self._rig.config_file}"]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        with subprocess.Popen(command, text=True, **pipes) as drill:
            self.interrupt = lambda: drill.send_signal(signal.SIGINT)
            try:
                for line in drill.stderr:
                    self.heard.append(line.strip())
                    if line.endswith("[y/n]\n"):
                        print("y" if agrees(line) else "n", file=drill.stdin, flush=True)
                    elif line.startswith("Now: "):
                        self._obey(line)
                assert not any("Traceback" in line for line in self.heard), self.heard
                return json.loads(drill.stdout.read() or "null")
            finally:
                drill.terminate()

    def _obey(self, line):
        if step := re.search(r"run `navd (\w+)`", line):
            self.steps.append(step[1])
            self._rig.wait_for(lambda: self._try(step[1]), f"`{step[1]}` to be accepted", 60)
        for words, act in self.acts.items():
            if re.match(f"Now: ({words})", line):
                act()

    def _try(self, step):
        try:
            return self._rig.client.act(step)
        except NavdError:
            return None
