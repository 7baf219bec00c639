"""The simulator in the ROS map of a floor and of a campus, and a real robot's clouds at two sizes. All is CPU time."""

import math
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image

from appliance.evaluation.bench.processes import apart, status_mb
from appliance.evaluation.bench.result import Benchmark, Options
from firmware_bridge.bodies import G1
from firmware_bridge.errors import BridgeError
from firmware_bridge.geometry import STILL, Pose, Twist
from firmware_bridge.interfaces import BodyState
from firmware_bridge.registration import Sweep, register
from firmware_bridge.unitree.sdk import require_sdk
from sim_shim.hardware import HARDWARE
from sim_shim.simulator import Simulator
from sim_shim.worlds import load_world

TRIALS = 30
SIZES = {"": 1, "_x10": 10}  # By the suffix of their rows.
FLOOR_M, RESOLUTION_M = 40, 0.05
DESCRIPTION = "image: {}\nresolution: {}\norigin: [0, 0, 0]\nnegate: 0\noccupied_thresh: 0.65\nfree_thresh: 0.196\n"


def run(options: Options) -> list[Benchmark]:
    benchmarks, trials = [], options.trials or TRIALS
    for suffix, times in SIZES.items():
        options.progress(f"Walking in a map of {FLOOR_M * times} m each way.")
        benchmarks += apart(_walk, write_map(options.folder, times), FLOOR_M * times, suffix, trials)
    return [*benchmarks, *(_decode(times, suffix, trials) for suffix, times in SIZES.items())]


def write_map(folder: Path, times: int) -> Path:
    """Offices of 5 by 4 m beside corridors that run the whole length, with furniture and the ragged walls of SLAM."""
    draw = np.random.default_rng(0)
    y, x = np.indices((round(FLOOR_M / RESOLUTION_M),) * 2)
    along, across = x % 100, y % 200  # A corridor lies between 80 and 120 across, and another along the west side.
    is_corridor = ((across >= 80) & (across < 120)) | (x < 40)
    is_wall = (along < 2) | (across < 2) | ((abs(across - 99.5) < 22) & ((along < 40) | (along > 62)))
    solid = is_wall & ~is_corridor
    solid |= np.roll(solid, 1, axis=0) & (draw.random(solid.shape) < 0.03)
    for left, top, wide, deep in draw.integers((45, 0, 8, 8), (780, 780, 30, 20), (120, 4)):
        solid[top : top + deep, left : left + wide] |= ~is_corridor[top : top + deep, left : left + wide]
    image = folder / f"floors-{times}.pgm"
    Image.fromarray(np.tile(np.where(solid, 0, 254).astype(np.uint8), (times, times))).save(image)
    image.with_suffix(".yaml").write_text(DESCRIPTION.format(image.name, RESOLUTION_M))
    return image.with_suffix(".yaml")


def _walk(map_file: Path, side_m: int, suffix: str, trials: int) -> list[Benchmark]:
    began_s = time.process_time()
    world = load_world(str(map_file))
    load_s = time.process_time() - began_s
    simulator = Simulator(world, G1, Pose(side_m / 2 + 3, side_m / 2 + 5))  # In a corridor.
    simulator.step(0.1)
    first_s = _cpu_s(simulator.sweep) + _cpu_s(simulator.views)
    sweeps_s, frames_s = [], []
    for _ in range(trials):
        simulator.command(Twist(0.3))
        simulator.step(0.25)
        sweeps_s.append(_cpu_s(simulator.sweep))
        frames_s.append(_cpu_s(simulator.views))
    place = f"a generated map of {side_m} m each way at 5 cm"
    walking = f"a G1 in a corridor as long as {place}; median of {trials}"
    return [
        Benchmark(f"map_load{suffix}", "s", load_s, method=place),
        Benchmark(f"map_first_senses{suffix}", "s", first_s, method="the first sweep and views, with their libraries"),
        Benchmark(f"map_sweep{suffix}", "ms", 1000 * statistics.median(sweeps_s), method=walking),
        Benchmark(f"map_views{suffix}", "ms", 1000 * statistics.median(frames_s), method=f"all four, of {walking}"),
        Benchmark(f"map_peak_memory{suffix}", "MB", status_mb("VmHWM"), method="of one process that does all of this"),
    ]


def _decode(times: int, suffix: str, trials: int) -> Benchmark:
    try:
        require_sdk()
    except BridgeError as error:
        return Benchmark(f"cloud_decode{suffix}", "ms", None, method=str(error))
    from firmware_bridge.unitree import topics
    from firmware_bridge.unitree.point_cloud import read_returns
    from sim_shim.unitree.clouds import pack

    count, sweep_s = HARDWARE[G1.name].returns_per_sweep * times, 1 / G1.lidar_rate_hz
    returns = np.random.default_rng(0).uniform(-5, 5, (count, 4)).astype(np.float32)
    returns[:, 3] = np.linspace(-sweep_s, 0, count)
    states = [BodyState(2_000_000 * step, Pose(yaw=math.sin(step)), STILL, 0.8, 0, 0, 1) for step in range(51)]
    wire = topics.CLOUD.encode(pack(Sweep(returns, states), G1))

    def decode() -> None:
        register(Sweep(read_returns(topics.CLOUD.decode(wire), sweep_s), states), G1.lidar)

    method = (
        f"from the bytes of a PointCloud2 with {count:,} points to a cloud in the odometry frame; median of {trials}"
    )
    median_s = statistics.median(_cpu_s(decode) for _ in range(trials))
    return Benchmark(f"cloud_decode{suffix}", "ms", 1000 * median_s, method=method)


def _cpu_s(job: Callable[[], object]) -> float:
    began_s = time.process_time()
    job()
    return time.process_time() - began_s
