"""How long a halt takes to reach SONIC's wire: while the body process lives, and once it is lost.

Only one process can hold the command port. So the watchdog halts the robot only after body is dead and SONIC has
dialled again, which ZeroMQ does after 100 to 200 ms. This process listens with a socket like SONIC's.
SONIC's own planning and the robot's braking are not in these figures.
"""

import os
import random
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import closing

from appliance.errors import NavdError
from appliance.evaluation import isolation
from appliance.evaluation.bench.result import Benchmark, Options
from appliance.evaluation.bench.wire import PATIENCE_S, WALKING_MPS, real_time
from appliance.evaluation.sonic_tap import SonicTap
from appliance.evaluation.testbed import Scene, Testbed
from appliance.field.drills.evidence import percentile
from appliance.ipc import stopping
from firmware_bridge.errors import BridgeError
from firmware_bridge.sim import faults
from firmware_bridge.sim.control import SimControl
from firmware_bridge.unitree.sdk import require_sdk

TRIALS = 20
SCENE = Scene(robot="g1", dds=True, simulator_options=("--dds-sonic",), tables={"robot": {"bridge": "sonic"}})


def run(options: Options) -> list[Benchmark]:
    try:
        require_sdk()
        with Testbed(options.folder, SCENE) as testbed:
            return list(_measure(testbed, options))
    except (BridgeError, isolation.NoPrivateNetwork) as error:
        return [Benchmark("sonic", "ms", None, method=str(error))]


def _measure(testbed: Testbed, options: Options) -> Iterator[Benchmark]:
    trials = options.trials or TRIALS
    how = "under SCHED_FIFO" if testbed.client.status()["realtime"] else "at normal priority"
    with real_time():
        wire = SonicTap()
    causes: dict[str, tuple[str, Callable[[int], object]]] = {
        "stop": ("from a stop being sent", lambda _: stopping.stop([testbed.runtime])),
        "body_killed": ("from the death of body", lambda pid: os.kill(pid, signal.SIGKILL)),
        "body_frozen": ("from the freezing of body", lambda pid: os.kill(pid, signal.SIGSTOP)),
    }
    with closing(wire):
        for name, (what, cause) in causes.items():
            options.progress(f"{trials} times {what}.")
            figure = percentile([_halt_ns(testbed, wire, cause) / 1e6 for _ in range(trials)], 95)
            yield Benchmark(f"sonic_{name}_p95", "ms", figure, method=f"{trials} times {what}, {how}")


def _halt_ns(testbed: Testbed, wire: SonicTap, cause: Callable[[int], object]) -> int:
    """`cause` is given the body process's id."""
    testbed.rearm_when_able(PATIENCE_S)
    testbed.client.start_mission("walk forward 2 m")
    testbed.wait_for(lambda: testbed.truth().speed >= WALKING_MPS, "a walk", PATIENCE_S)
    body_pid = testbed.client.status()["processes"]["body"]
    time.sleep(random.uniform(0.0, 0.1))
    if not wire.is_walking():
        raise NavdError("Something else stopped the robot, so there is no figure.")
    began_ns = time.monotonic_ns()
    cause(body_pid)
    halted_ns = testbed.wait_for(lambda: wire.first_halt_ns(began_ns), "a halt on the wire", PATIENCE_S)
    testbed.wait_for(lambda: testbed.truth().speed == 0, "rest", PATIENCE_S)
    SimControl(testbed.endpoint).inject(faults.PutBack())
    return halted_ns - began_ns
