"""Batches from worker processes, each of which draws its own examples and can let the learner drive."""

import copy
import multiprocessing
import queue
import random
import threading
from collections import deque
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import cv2
import torch
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from engines.backends.pytorch import TorchBackend
from engines.errors import EngineError
from engines.layout import Layout
from engines.local import LocalPolicy
from engines.model.vla import NavigationModel
from engines.options import Device
from engines.policy import Policy, PolicyInfo
from engines.prompt import PromptWriter
from engines.runner import Runner
from engines.settings import PolicySettings
from engines.training.batches import Batch, Packer
from engines.training.examples import Classroom, Source

MOST_REPEATS = 16  # For each new batch. Past that, waiting teaches more than repeating.
KEPT_SHARE = 0.6  # Of the GPU's memory.


class Delivery(NamedTuple):
    batch: Batch
    arrivals: list[bool]
    """Of the walks that the learner has driven since the last."""


class Workshop(IterableDataset[Delivery | EngineError]):
    """What every worker runs. The learner's weights lie in memory that they all share."""

    def __init__(self, model: NavigationModel, writer: PromptWriter, source: Source, seed: str, rows: int) -> None:
        self._architecture, self._writer = model.architecture, writer
        self._source, self._seed, self._rows = source, seed, rows
        self._learner: NavigationModel | None = None
        self._may_drive = multiprocessing.get_context("fork").Event()

    def enrol(self, model: NavigationModel) -> None:
        """Before the workers start."""
        self._learner = copy.deepcopy(model).requires_grad_(False).share_memory()

    def publish(self, model: NavigationModel) -> None:
        """A worker may read half of the old weights and half of the new, which are much alike."""
        if self._learner:
            self._learner.load_state_dict(model.state_dict())
            self._may_drive.set()

    def __iter__(self) -> Iterator[Delivery | EngineError]:
        worker, arrivals = get_worker_info(), list[bool]()
        cv2.setNumThreads(0)
        seed = f"{self._seed} {worker.id if worker else 0}"
        classroom = Classroom(self._architecture, seed, learner=self._driver, report=arrivals.append)
        try:
            for batch in Packer(self._architecture, self._writer).batches(self._source(classroom), self._rows):
                yield Delivery(batch, arrivals.copy())
                arrivals.clear()
        except EngineError as error:  # Raised here, it would arrive wrapped in a traceback.
            yield error

    def _driver(self) -> Policy | None:
        return self._policy if self._may_drive.is_set() else None

    @cached_property
    def _policy(self) -> Policy:
        assert self._learner is not None
        layout, info = Layout(self._architecture.model, "fp32"), PolicyInfo("the learner", "torch", "")
        runner = Runner(TorchBackend(self._learner, layout, "cpu"), layout)
        return LocalPolicy(info, self._architecture, self._writer, runner, PolicySettings())


class Feeder:
    """A GPU outruns the workers. It keeps their batches, and repeats one when no new one is ready."""

    def __init__(self, workshop: Workshop, workers: int, device: Device, repeats: bool) -> None:
        self.new_batches = 0
        self.arrivals: list[bool] = []
        self._device = device
        self._repeats, self._repeats_left = repeats, 0
        self._kept: deque[Batch] = deque()
        self._chance = random.Random(0)
        self._ready = queue.Queue[Delivery | Exception](maxsize=2)
        self._closing = threading.Event()
        loader = DataLoader(
            workshop,
            batch_size=None,
            num_workers=workers,
            collate_fn=lambda delivery: delivery,
            pin_memory=device == "cuda",
            multiprocessing_context="fork",
            in_order=False,
        )
        self._thread = threading.Thread(target=self._collect, args=(iter(loader),), daemon=True)
        self._thread.start()

    def take(self) -> Batch:
        if self._repeats_left and self._ready.empty():
            self._repeats_left -= 1
            return self._chance.choice(self._kept)
        if isinstance(delivery := self._ready.get(), Exception):
            raise delivery
        self.new_batches += 1
        self.arrivals += delivery.arrivals
        batch = {key: tensor.to(self._device, non_blocking=True) for key, tensor in delivery.batch.items()}
        if self._repeats:
            self._repeats_left += MOST_REPEATS
            self._kept.append(batch)
            batch_bytes = sum(tensor.nbytes for tensor in batch.values())
            if len(self._kept) * batch_bytes > KEPT_SHARE * torch.cuda.get_device_properties().total_memory:
                self._kept.popleft()
        return batch

    def close(self) -> None:
        self._closing.set()
        while self._thread.is_alive():
            if not self._ready.empty():
                self._ready.get()
            self._thread.join(0.05)

    def _collect(self, deliveries: Iterator[Delivery | EngineError]) -> None:
        try:
            while not self._closing.is_set():
                self._ready.put(next(deliveries))
        except Exception as error:
            self._ready.put(error)
