"""At what size the model sees each retained frame.

`exact` is the authors' rule. Under it the present frames shift every share of the budget, so nothing can be computed
before they arrive. `fast` shares the budget with a stand-in for them, and the past then keeps the grids that this gave.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from engines.codec import Codec, change_scores, fit_grid
from engines.frames import View
from engines.history import Step

Views = dict[int, list[View]]
"""By step number, oldest first."""


@dataclass(frozen=True)
class Viewer:
    codec: Codec
    min_area: int

    def exact(self, steps: Sequence[Step]) -> Views:
        return self._views(steps, self._limits(steps))

    def frozen(self, past: Sequence[Step], stand_in: Step, present: Step) -> Views:
        """The present gets its exact grids if the budget holds them, and otherwise no more than the stand-in got."""
        steps = [*past, present]
        planned, wanted = self._limits([*past, stand_in]), self._limits(steps)[-1]
        views = self._views(steps, np.vstack([planned[:-1], wanted]))
        if sum(view.grid.tokens for step in views.values() for view in step) > self.codec.token_budget:
            views |= self._views([present], np.minimum(planned[-1:], wanted))
        return views

    def _limits(self, steps: Sequence[Step]) -> NDArray[np.int64]:
        return self.codec.allocate(change_scores([[frame.thumbnail for frame in step.frames] for step in steps]))

    def _views(self, steps: Sequence[Step], limits: NDArray[np.int64]) -> Views:
        return {
            step.number: [
                View(frame, fit_grid(frame.picture.height, frame.picture.width, limit, self.min_area))
                for frame, limit in zip(step.frames, step_limits, strict=True)
            ]
            for step, step_limits in zip(steps, limits.tolist(), strict=True)
        }
