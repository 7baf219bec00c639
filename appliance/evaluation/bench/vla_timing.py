"""Timing navd's steps stage by stage, along a walk that a CPU could not compute whole in minutes.

The policy takes every step, so its history and caches are always those of the whole walk. On a step that is not in the
sample, only the graphs are skipped. That leaves stale numbers in the caches, which changes no later step's work.
"""

import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from appliance.evaluation.bench.vla_walk import Walk
from engines.architecture import MERGE, PATCH_VALUES, TIME_COPIES, ModelConfig
from engines.backends.base import GRAPHS, Backend, Graph, Inputs, Outputs, Rows
from engines.local import LocalPolicy
from engines.policy import Prediction

Clock = Callable[[], float]


@dataclass
class Timing:
    total_s: float = 0.0
    host_s: float = 0.0  # The calling thread's CPU time outside the model.
    graph_s: dict[Graph, float] = field(default_factory=lambda: dict.fromkeys(GRAPHS, 0.0))
    operations: float = 0.0


@dataclass(frozen=True)
class TimedStep:
    ahead: Timing  # Before the frames arrive.
    after: Timing
    prediction: Prediction


class Stopwatch:
    """A back end that times another, or skips it."""

    def __init__(self, backend: Backend, config: ModelConfig, clock: Clock) -> None:
        self.device = backend.device
        self._backend, self._config, self._clock = backend, config, clock
        self._timing, self._skipping = Timing(), False

    @contextmanager
    def timing(self, skip: bool) -> Iterator[Timing]:
        self._timing, self._skipping = (timing := Timing()), skip
        began, began_cpu = self._clock(), time.thread_time()
        yield timing
        timing.total_s = self._clock() - began
        timing.host_s += time.thread_time() - began_cpu

    def run(self, graph: Graph, inputs: Inputs, outputs: Outputs) -> None:
        began, began_cpu = self._clock(), time.thread_time()
        if not self._skipping:
            self._backend.run(graph, inputs, outputs)
            self._backend.actions()  # Waits, which costs a GPU the overlap with the host that it has in service.
        self._timing.operations += self._operations(graph, inputs)
        self._timing.graph_s[graph] += self._clock() - began
        self._timing.host_s -= time.thread_time() - began_cpu

    def actions(self) -> NDArray[np.float32]:
        return self._backend.actions()

    def close(self) -> None:
        self._backend.close()

    def _operations(self, graph: Graph, inputs: Inputs) -> float:
        if graph == "vision":
            pixels = inputs["pixels"]
            assert not isinstance(pixels, Rows)
            images, patches, _ = map(int, pixels.shape)
            return images * vision_operations(self._config, patches)
        earlier = inputs["keys_0"]
        assert isinstance(earlier, Rows)
        layers = self._config.text_config.num_hidden_layers
        return language_operations(self._config, len(inputs["token_ids"]), earlier.stop, whole_layers=layers - 1)


def time_walk(
    policy: LocalPolicy, stopwatch: Stopwatch, walk: Walk, words: str, ahead: Collection[int], after: Collection[int]
) -> list[TimedStep]:
    """The graphs run ahead of the frames at the steps in `ahead`, and after them at those in `after`."""
    policy.reset(seed=0)
    steps = []
    for step in range(walk.steps):
        with stopwatch.timing(skip=step not in ahead) as before:
            while policy.prepare():
                pass
        frames = walk.frames(step)
        with stopwatch.timing(skip=step not in after) as timing:
            prediction = policy.act(frames, words)
        steps.append(TimedStep(before, timing, prediction))
    return steps


def spread(steps: Sequence[int], work: Sequence[float], count: int) -> list[int]:
    """A sample with the mean of the whole: the middle one of each equal share, in order of work."""
    ordered, count = sorted(steps, key=work.__getitem__), min(count, len(steps))
    return [ordered[(2 * share + 1) * len(ordered) // (2 * count)] for share in range(count)]


def vision_operations(config: ModelConfig, patches: int) -> float:
    """Multiplications and additions for one image."""
    vision, (levels, output_width) = config.vision_config, config.feature_shape
    width, joined = vision.hidden_size, MERGE**2 * vision.hidden_size
    block = 4 * width**2 + 2 * width * vision.intermediate_size + 2 * width * patches
    mergers = levels * joined * (joined + output_width) / MERGE**2
    return 2 * patches * (TIME_COPIES * PATCH_VALUES * width + vision.depth * block + mergers)


def language_operations(config: ModelConfig, tokens: int, earlier: int, whole_layers: int) -> float:
    """The other layers compute only keys and values. Attention is counted over the pairs that causality leaves."""
    text = config.text_config
    query_width = text.num_attention_heads * text.head_dim
    memory = 2 * text.hidden_size * text.num_key_value_heads * text.head_dim
    rest = text.hidden_size * (2 * query_width + 3 * text.intermediate_size) + 2 * query_width * (earlier + tokens / 2)
    return 2 * tokens * (text.num_hidden_layers * memory + whole_layers * rest)
