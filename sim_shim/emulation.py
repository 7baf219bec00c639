"""The server's end of the Unitree emulator, a child process that reaches the robot through a `Tap`."""

import select
import subprocess
import sys
from contextlib import suppress

from firmware_bridge.bodies import BodyName
from sim_shim.errors import SimulatorError
from sim_shim.unitree.options import Emulation

PARTING_S = 3.0


class DdsProcess:
    def __init__(self, endpoint: str, robot: BodyName, emulation: Emulation) -> None:
        command = [sys.executable, "-P", "-m", "sim_shim.unitree", endpoint, robot, emulation.model_dump_json()]
        # It leaves when its input closes, however we end. Ctrl-C is for us, so it has its own process group.
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, process_group=0)

    def is_ready(self) -> bool:
        self.check_alive()
        output = self._process.stdout
        return bool(output and select.select([output], [], [], 0)[0] and output.readline() == b"ready\n")

    def check_alive(self) -> None:
        if (code := self._process.poll()) is not None:
            raise SimulatorError(f"The Unitree emulator ended with code {code}.")

    def close(self) -> None:
        with suppress(subprocess.TimeoutExpired):
            self._process.communicate(timeout=PARTING_S)
        self._process.kill()
        self._process.wait()
