"""The policy that runs the model in this process: history, codec, prompt and runner, in that order."""

from dataclasses import asdict

import numpy as np
from numpy.typing import NDArray

from engines.architecture import Architecture
from engines.codec import Codec
from engines.errors import BadInput, EngineError
from engines.frames import Frame, check_frames
from engines.heads import head_of
from engines.history import History, Step
from engines.policy import Frames, PolicyInfo, Prediction, check_instruction
from engines.prompt import Prompt, PromptWriter
from engines.runner import Runner, Work
from engines.settings import PolicySettings
from engines.viewing import Viewer, Views


class LocalPolicy:
    """A call that fails leaves the history as it was."""

    def __init__(
        self,
        info: PolicyInfo,
        architecture: Architecture,
        writer: PromptWriter,
        runner: Runner,
        settings: PolicySettings,
        codec: Codec | None = None,
    ) -> None:
        self.info = info
        self.codec = codec or Codec.of(architecture.model)
        self.settings = settings
        self.architecture = architecture
        self.head = head_of(architecture.model)
        self.history = self._new_history()
        self._writer = writer
        self._runner: Runner | None = runner
        self._ahead: tuple[Prompt, int] | None = None  # What `prepare` is working on, and how much of it is the past.

    @property
    def runner(self) -> Runner:
        if self._runner is None:
            raise EngineError("The policy has been closed.")
        return self._runner

    def sibling(self, settings: PolicySettings, codec: Codec | None = None) -> "LocalPolicy":
        """Another episode on the same loaded model. The two share its caches, and closing either closes it."""
        return LocalPolicy(self.info, self.architecture, self._writer, self.runner, settings, codec)

    def reset(self, seed: int | None = None) -> None:
        self.history, self._ahead = self._new_history(seed), None
        self.runner.forget()

    def observe(self, frames: Frames) -> None:
        self._add(self._next_step(frames), predicted=False)

    def prepare(self) -> bool:
        if self.settings.mode == "exact" or not self.settings.caches or (stand_in := self.history.stand_in()) is None:
            return False
        if self._ahead is None:
            # The instruction comes last, so any will do.
            prompt = self._writer.write(self._choose_views(stand_in), instruction="")
            self._ahead = prompt, list(prompt.views)[-len(stand_in.frames)]
            self._trim_caches(stand_in)
        return self.runner.prefill(*self._ahead)

    def act(self, frames: Frames, instruction: str, *, keep: bool = True) -> Prediction:
        check_instruction(instruction)
        present = self._next_step(frames)
        views = self._choose_views(present)
        prompt = self._writer.write(views, self.head.task(instruction))
        try:
            first, work = self._run(prompt)
            waypoints, told = self.head.read(first, prompt, lambda longer: self._run(longer)[0])
            if keep:
                self._add(present, predicted=True)
        finally:
            self._trim_caches(present)
        inputs = {
            "instruction": instruction,
            "mode": self.settings.mode,
            "steps": list(views),
            "grids": [[list(view.grid) for view in step] for step in views.values()],
            "tokens": len(prompt),
            "visual_tokens": sum(view.grid.tokens for view in prompt.views.values()),
            "kept": keep,
            **asdict(work),
            **told,
        }
        return Prediction(waypoints, inputs)

    def close(self) -> None:
        runner, self._runner = self._runner, None
        self.history, self._ahead = self._new_history(), None
        if runner is not None:
            runner.backend.close()

    def _run(self, prompt: Prompt) -> tuple[NDArray[np.float32], Work]:
        output, work = self.runner.run(prompt)
        if not np.isfinite(output).all():
            self.runner.forget()  # What overflowed may be in the caches.
            raise EngineError(
                "The model's output is not finite.", "If the engine is fp16 or fp8, build it again as bf16."
            )
        return output, work

    def _new_history(self, seed: int | None = None) -> History:
        return History(self.settings.sampling, seed, self.architecture.model.navd.retained_steps)

    def _next_step(self, frames: Frames) -> Step:
        check_frames(frames)
        frames = frames[: self.head.cameras]
        if self.history.kept and len(frames) != (cameras := len(self.history.kept[0].frames)):
            raise BadInput(f"Got {len(frames)} frames in an episode of {cameras} a step.", "Reset the episode first.")
        return Step(self.history.length, tuple(Frame.copy_of(pixels) for pixels in frames))

    def _add(self, step: Step, *, predicted: bool) -> None:
        self.history.add(step, predicted=predicted)
        self._ahead = None

    def _choose_views(self, present: Step) -> Views:
        viewer, past = Viewer(self.codec, self.architecture.pixels.size.shortest_edge), self.history.before_next()
        if self.settings.mode == "fast" and (stand_in := self.history.stand_in()):
            return viewer.frozen(past, stand_in, present)
        return viewer.exact([*past, present])

    def _trim_caches(self, present: Step) -> None:
        if self.settings.caches:
            self.runner.retain({frame for step in (*self.history.kept, present) for frame in step.frames})
        else:
            self.runner.forget()
