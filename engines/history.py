"""Which past steps the model sees. It takes 16: the first, the present, and 14 from between them.

- `reservoir` keeps those 14 in slots. Any one call has the distribution that the model was trained on, but the
  choice changes by at most one step from call to call, so caches stay warm and memory is bounded.
- `random` draws them afresh at each prediction, as the authors do. It has to keep every step.
- `latest` takes the newest steps instead.
"""

import copy
import random
from collections import deque
from dataclasses import dataclass

from engines.architecture import RETAINED_STEPS
from engines.errors import BadInput
from engines.frames import Frame
from engines.options import Sampling

MAX_KEPT_PIXELS = 1 << 30  # 3 GiB: 1,677 steps of four 400x400 frames.


@dataclass(frozen=True)
class Step:
    number: int
    frames: tuple[Frame, ...]


def draw_past(present: int, retained: int, generator: random.Random) -> list[int]:
    """The numbers of the steps that the model sees before the present one, by the authors' rule."""
    if present < retained:
        return list(range(present))
    return [0, *sorted(generator.sample(range(1, present), retained - 2))]


class History:
    def __init__(self, sampling: Sampling, seed: int | None = None, retained: int = RETAINED_STEPS) -> None:
        self.sampling = sampling
        self.retained = retained
        self.length = 0
        """Steps added so far, which is also the number of the next."""
        self.kept: list[Step] = []
        """The steps that a later prediction may see, oldest first."""
        self.generator = random.Random(seed)
        self._kept_pixels = 0
        self._newest: deque[Step] = deque(maxlen=2)

    def before_next(self) -> list[Step]:
        """The past that the next step is seen with. Asking changes nothing."""
        return self._draw(copy.copy(self.generator))

    def stand_in(self) -> Step | None:
        """A guess at the next step: one that differs from the last of `before_next` about as much as the next will."""
        if not self._newest:
            return None
        is_retained = self.before_next()[-1] is self._newest[0]
        return Step(self.length, self._newest[-1 if is_retained else 0].frames)

    def add(self, step: Step, *, predicted: bool) -> None:
        if self.sampling == "random":
            self._reserve(step)
            if predicted:
                self._draw(self.generator)  # The authors' generator advances at predictions only.
        self.kept.append(step)
        self._newest.appendleft(step)
        self.length += 1
        if len(self.kept) < self.retained:
            return
        if self.sampling == "latest":
            del self.kept[0]
        elif self.sampling == "reservoir":
            # The first step stays. Each of the others ends up in a slot with the same probability.
            slot = self.generator.randrange(1, self.length)
            del self.kept[min(slot, self.retained - 1)]

    def _draw(self, generator: random.Random) -> list[Step]:
        if len(self.kept) < self.retained:
            return list(self.kept)
        return [self.kept[number] for number in draw_past(self.length, self.retained, generator)]

    def _reserve(self, step: Step) -> None:
        pixels = self._kept_pixels + sum(frame.picture.width * frame.picture.height for frame in step.frames)
        if pixels > MAX_KEPT_PIXELS:
            raise BadInput(
                f"The history is full after {self.length} steps: random sampling has to keep every frame.",
                "Reset the episode, or use reservoir sampling, which has no limit.",
            )
        self._kept_pixels = pixels
