"""How long a gesture of 10 s takes to check, for the group `programs`."""

import time

import numpy as np

from appliance.errors import NavdError
from appliance.evaluation.bench.result import Benchmark, Options
from appliance.field.drills.evidence import percentile
from appliance.programs.gestures.check import check
from appliance.programs.gestures.gesture import Gesture
from firmware_bridge.limbs import ARM_JOINTS

TRIALS = 20

_TIMES_S = np.linspace(0, 10, 501)
_SWING = np.sin(np.pi * _TIMES_S)[:, None]
_RAISED = np.array([-0.8, 0.5, 0, 0.3, 0, 0, 0, -0.8, -0.5, 0, 0.3, 0, 0, 0])
_PITCHES = np.array([1, 0, 0, 0, 0, 0, 0, -1, 0, 0, 0, 0, 0, 0])
GESTURES = {
    "gesture_check": (_RAISED + 0.3 * _SWING, "all 14 joints swinging"),
    "gesture_check_close": (0.5 * (_PITCHES * _SWING - abs(_PITCHES)), "both arms swinging within 5 mm of the torso"),
}


def run(options: Options) -> list[Benchmark]:
    benchmarks, trials = [], options.trials or TRIALS
    for name, (angles, what) in GESTURES.items():
        document = {"joint_names": list(ARM_JOINTS), "times_s": _TIMES_S.tolist(), "positions_rad": angles.tolist()}
        if not check(Gesture.model_validate(document)).ok:  # Also loads the model. A refusal could end early.
            raise NavdError(f"The benchmark's gesture, with {what}, was refused.")
        times_ms = []
        for _ in range(trials):
            began_s = time.perf_counter()
            check(Gesture.model_validate(document))
            times_ms.append(1000 * (time.perf_counter() - began_s))
        method = f"median of {trials}: 10 s, 501 poses, {what}"
        benchmarks.append(Benchmark(name, "ms", percentile(times_ms, 50), method=method))
    return benchmarks
