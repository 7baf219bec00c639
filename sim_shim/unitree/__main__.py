"""Started by `navd sim serve --dds`, as ENDPOINT ROBOT EMULATION. It says "ready", and leaves when its input ends."""

import os
import sys
import threading
import traceback
from collections.abc import Callable
from typing import cast

from firmware_bridge.bodies import BodyName
from sim_shim.errors import SimulatorError
from sim_shim.priorities import BODY_PRIORITY, try_real_time
from sim_shim.unitree.options import Emulation

JOINING_S = 30.0


def main(endpoint: str, model: BodyName, emulation: Emulation) -> None:
    emulation.check()
    from sim_shim.unitree.emulator import Emulator

    try_real_time(BODY_PRIORITY)  # Now, so that the threads of DDS and ZeroMQ inherit it.
    emulator = Emulator(endpoint, model, emulation)
    if not emulator.session.wait_until_joined(JOINING_S):
        raise SimulatorError(f"The emulator cannot start: {emulator.session.trouble}.")
    for loop in emulator.loops:
        threading.Thread(target=_repeat, args=loop, daemon=True).start()
    print("ready", flush=True)
    sys.stdin.buffer.read()
    os._exit(0)  # As a robot is switched off: with no farewell to its peers.


def _repeat(priority: int, turn: Callable[[], None]) -> None:
    try_real_time(priority)
    try:
        while True:
            turn()
    finally:  # Half a robot would mislead.
        traceback.print_exc()
        os._exit(1)


if __name__ == "__main__":
    try:
        main(sys.argv[1], cast(BodyName, sys.argv[2]), Emulation.model_validate_json(sys.argv[3]))
    except SimulatorError as error:
        sys.exit(str(error))
