"""The policy that runs the model in this process: history, codec, prompt and runner, in that order."""

import math
from dataclasses import asdict

import numpy as np

from engines.architecture import WAYPOINTS, Architecture
from engines.backends.base import Backend
from engines.codec import Codec, change_scores, fit_grid
from engines.errors import BadInput, EngineError
from engines.frames import Frame, View, check_frames
from engines.history import History, Step
from engines.policy import Frames, PolicyInfo, Prediction
from engines.prompt import PromptWriter, check_instruction
from engines.runner import Runner
from engines.settings import PolicySettings

WAYPOINT_SCALE = np.array([1.0, 0.433, 2 * math.pi / 3])
"""From the head's output to metres forward, metres left and radians."""


class LocalPolicy:
    """A call that fails leaves the history as it was."""

    def __init__(
        self,
        info: PolicyInfo,
        architecture: Architecture,
        writer: PromptWriter,
        backend: Backend,
        settings: PolicySettings,
        codec: Codec | None = None,
    ) -> None:
        self.info = info
        self.codec = codec or Codec()
        self.settings = settings
        self.history = History(settings.sampling)
        self._min_area = architecture.pixels.size.shortest_edge
        self._writer = writer
        self._runner: Runner | None = Runner(backend, architecture.model)

    @property
    def runner(self) -> Runner:
        if self._runner is None:
            raise EngineError("The policy has been closed.")
        return self._runner

    def reset(self, seed: int | None = None) -> None:
        self.history = History(self.settings.sampling, seed)
        self.runner.forget()

    def observe(self, frames: Frames) -> None:
        self.history.add(self._next_step(frames), predicted=False)

    def act(self, frames: Frames, instruction: str, *, keep: bool = True) -> Prediction:
        check_instruction(instruction)
        present = self._next_step(frames)
        views = self._choose_views([*self.history.before_next(), present])
        prompt = self._writer.write(views, instruction)
        try:
            actions, work = self.runner.run(prompt)
            if not np.isfinite(actions).all():
                self.runner.forget()  # What overflowed may be in the caches.
                raise EngineError(
                    "The model's output is not finite.", "If the engine is fp16, build it again as bf16 or fp32."
                )
            if keep:
                self.history.add(present, predicted=True)
        finally:
            self._trim_caches(present)
        inputs = {
            "instruction": instruction,
            "steps": list(views),
            "grids": [[list(view.grid) for view in step] for step in views.values()],
            "tokens": len(prompt),
            "visual_tokens": sum(view.grid.tokens for view in prompt.views.values()),
            "kept": keep,
            **asdict(work),
        }
        return Prediction(actions.reshape(WAYPOINTS, 3) * WAYPOINT_SCALE, inputs)

    def close(self) -> None:
        self.history = History(self.settings.sampling)
        self._runner = None

    def _next_step(self, frames: Frames) -> Step:
        check_frames(frames)
        if self.history.kept and len(frames) != (cameras := len(self.history.kept[0].frames)):
            raise BadInput(f"Got {len(frames)} frames in an episode of {cameras} a step.", "Reset the episode first.")
        return Step(self.history.length, tuple(Frame.copy_of(pixels) for pixels in frames))

    def _choose_views(self, steps: list[Step]) -> dict[int, list[View]]:
        limits = self.codec.allocate(change_scores([[frame.thumbnail for frame in step.frames] for step in steps]))
        return {
            step.number: [
                View(frame, fit_grid(frame.image.height, frame.image.width, limit, self._min_area))
                for frame, limit in zip(step.frames, step_limits, strict=True)
            ]
            for step, step_limits in zip(steps, limits.tolist(), strict=True)
        }

    def _trim_caches(self, present: Step) -> None:
        if self.settings.caches:
            self.runner.retain({frame for step in (*self.history.kept, present) for frame in step.frames})
        else:
            self.runner.forget()
