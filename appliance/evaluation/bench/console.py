"""How soon the robot gets zero when the console that drives it is lost, and what open consoles cost a halt.

This process speaks the page's protocol, and no browser takes part. A tab closes by closing its socket. A network is cut
at the worst moment: just after an input that echoed the newest stamp. Zero is timed at the bridge, as in `halt`.
"""

import contextlib
import json
import random
import time
from bisect import bisect_left
from collections.abc import Iterator
from functools import partial

from websockets.sync.client import ClientConnection, connect

from appliance.errors import NavdError
from appliance.evaluation.bench import halt, viewers
from appliance.evaluation.bench.load import background, inference
from appliance.evaluation.bench.result import Benchmark, Options
from appliance.evaluation.testbed import Scene, Testbed
from appliance.field.drills.evidence import percentile
from appliance.ipc.client import Document

TRIALS = 20
PRESSES = 30  # On a busy machine a press can lapse before its trial.
SETTLE_S = 0.3
SCENE = Scene(tables={"api": {"listen": "127.0.0.1:0"}})
LOSSES = {"tab_closed": "the socket closes", "network_cut": "the socket falls silent"}


def run(options: Options) -> list[Benchmark]:
    with inference(options) if options.engine else contextlib.nullcontext():
        return [*_losses(options), *_halts(options)]


def _losses(options: Options) -> list[Benchmark]:
    folder, trials = options.folder / "teleop", options.trials or TRIALS
    folder.mkdir()
    options.progress(f"Driving a simulated robot by hand, and losing the console {trials} times in each way.")
    with Testbed(folder, SCENE) as testbed:
        token = testbed.client.add_token("bench", "operator")["token"]
        how = "under SCHED_FIFO" if testbed.client.status()["realtime"] else "at normal priority"
        spans = {loss: [_lose(testbed, token, loss) for _ in range(trials)] for loss in LOSSES}
    zeros_ns, _ = halt.read_zeros_and_lateness(folder / "recordings")
    benchmarks = []
    for loss, what in LOSSES.items():
        # A span with no zero in it is of a robot that something else had stopped a moment before.
        halts_ms = [
            (zeros_ns[first] - lost_ns) / 1e6
            for lost_ns, until_ns in spans[loss]
            if (first := bisect_left(zeros_ns, lost_ns)) < bisect_left(zeros_ns, until_ns)
        ]
        if not halts_ms:
            raise NavdError(f"The recordings show no zero after {what}, so there is no figure.")
        method = f"{what}; {len(halts_ms)} of {trials} trials {how}"
        benchmarks.append(Benchmark(f"teleop_{loss}_max", "ms", max(halts_ms), method=method))
    return benchmarks


def _lose(testbed: Testbed, token: str, loss: str) -> tuple[int, int]:
    """When the console was lost, and a time after the robot had been seen to get zero."""
    address = viewers.socket_address(testbed.client.access()["url"] or "", "/v1/teleop")
    for _ in range(PRESSES):
        testbed.rearm_when_able()
        testbed.wait_for_status(_is_free, "the last stop to end")
        with connect(address, subprotocols=viewers.subprotocols(token), proxy=None, max_queue=None) as wheel:
            if not turn(wheel, random.uniform(0.6, 0.9)):
                continue
            lost_ns = time.monotonic_ns()
            if loss == "tab_closed":
                wheel.close()
            testbed.wait_for_status(lambda status: not any(status["gate"]["sent"].values()), "zero")
            time.sleep(SETTLE_S)
            return lost_ns, time.monotonic_ns()
    raise NavdError("No press lasted long enough to be measured.", remedy="Measure on a quieter machine.")


def _is_free(status: Document) -> bool:
    return all(fault["kind"] == "advisory" for fault in status["faults"])


def turn(wheel: ClientConnection, seconds: float) -> bool:
    """Presses, and returns whether that press was still driving at the end."""
    news = json.loads(wheel.recv())
    pressed, until = news["stamp"], time.monotonic() + seconds
    while time.monotonic() < until:
        news = json.loads(wheel.recv())
        wheel.send(json.dumps({"stamp": news["stamp"], "pressed": pressed, "left": 1.0}))
    return bool(news["driving"])


def _halts(options: Options) -> list[Benchmark]:
    waits_s: list[float] = []
    alone = halt.measure(options, "alone", SCENE)
    watched = halt.measure(options, "watched", SCENE, partial(_consoles, waits_s))
    method = f"each second's longest wait of {viewers.VIEWERS - 1} viewers, beside one that has stalled"
    wait = Benchmark("console_wait_p95", "ms", 1000 * percentile(waits_s, 95), method=method)
    return [*halt.figures(alone, "_no_console"), *halt.figures(watched, "_ten_consoles"), wait]


@contextlib.contextmanager
def _consoles(waits_s: list[float], testbed: Testbed) -> Iterator[None]:
    token = testbed.client.add_token("bench", "operator")["token"]
    with background("-m", viewers.__name__, testbed.client.access()["url"] or "", token) as process:
        assert process.stdout
        while (line := process.stdout.readline()) and json.loads(line)["views"] < viewers.VIEWERS:
            pass
        yield
        was_watching = process.poll() is None
        process.kill()
        waits_s += [json.loads(line)["wait_s"] for line in process.stdout]
    if not (was_watching and waits_s):
        raise NavdError("The consoles did not stay open, so the measurement is void.")
