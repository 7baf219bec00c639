"""The planner and the VLA of a run, each watched so that its failure is not taken for bad navigation."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from appliance.evaluation.episode import Failure
from appliance.evaluation.setup import PlannerChoice, Setup
from appliance.link.messages import Review
from appliance.mission.ports import Prediction
from appliance.mission.tools import NavigateByInstruction
from appliance.planner.choice import choose_navgpt, choose_planner
from appliance.planner.engagement import GivingUp, Planner, Thread
from appliance.planner.patience import ProviderLost
from engines import choice as vlas
from engines.errors import EngineError
from engines.manifest import MANIFEST, read_manifest
from engines.policy import Policy
from firmware_bridge.geometry import Pose
from firmware_bridge.interfaces import Views

VLA_ALONE = "none"
BLIND_PLANNERS = (VLA_ALONE, "offline")
BLANK_GREY = 128


class VlaAlone:
    """Hands over the instruction, whatever it says, and stops where the VLA claims to have arrived."""

    name = "none (the VLA alone)"

    async def pursue(self, thread: Thread) -> None:
        while not (status := (await thread.insist(NavigateByInstruction.tool_name, {})).status).get("episode_over"):
            if status.get("vla_suggests_arrival"):
                return await thread.terminate(True, "The VLA claims to have arrived.")
            if status.get("outcome") not in ("interrupted", "review_due"):
                raise GivingUp(status.get("why") or status["error"])

    async def review(self, thread: Thread, review: Review) -> None:
        await thread.let_continue(review, "Nobody reviews.")

    async def close(self) -> None:
        """It holds nothing."""


class WatchedPlanner:
    """Its attributes tell of the newest mission."""

    def __init__(self, planner: Planner) -> None:
        self.name = planner.name
        self.failure: Failure | None = None
        self.gave_up = ""  # Why, if the planner ended the mission without having chosen where.
        self.lost_reviews = 0
        self._planner = planner

    async def pursue(self, thread: Thread) -> None:
        self.failure, self.gave_up, self.lost_reviews = None, "", 0
        try:
            await self._planner.pursue(thread)
        except GivingUp as reason:
            self.failure, self.gave_up = "provider" if isinstance(reason, ProviderLost) else None, str(reason)
            raise
        except Exception as error:
            self.failure, self.gave_up = "crash", f"The planner failed with {error!r}."
            raise

    async def review(self, thread: Thread, review: Review) -> None:
        try:
            await self._planner.review(thread, review)
        except ProviderLost:
            self.lost_reviews += 1
            raise

    async def close(self) -> None:
        await self._planner.close()


def open_planner(choice: PlannerChoice) -> WatchedPlanner:
    if choice.name == VLA_ALONE:
        return WatchedPlanner(VlaAlone())
    model = choice.model, choice.base_url, choice.effort, choice.deadline_s
    if choice.name == "navgpt":
        return WatchedPlanner(choose_navgpt(choice.provider, *model, choice.captions, choice.max_tokens))
    return WatchedPlanner(choose_planner(choice.name, *model, choice.picture_budget, choice.max_tokens))


def open_policy(setup: Setup) -> Policy | None:
    """An engine, a bundle that PyTorch runs as it is, or a service."""
    settings = setup.policy
    if settings.engine is None:
        return vlas.open_policy(settings) if settings.url else None
    from engines.loading import open_bundle, open_engine

    policy = (open_bundle if _is_bundle(settings.engine) else open_engine)(settings.engine, settings)
    policy.codec = setup.codec.made_to(policy.codec)
    return policy


def identify_policy(setup: Setup) -> tuple[str | None, str | None]:
    """Its name, and a digest that changes when the model does. This loads no model."""
    settings = setup.policy
    if settings.engine is not None and _is_bundle(settings.engine):
        from engines.bundle import Bundle

        bundle = Bundle(settings.engine)
        return bundle.name, bundle.weights_sha256()
    if settings.engine is not None:
        manifest = read_manifest(settings.engine)
        return manifest.bundle, manifest.digest
    if (service := open_policy(setup)) is None:
        return None, None
    service.close()
    return service.info.name, service.info.digest


def _is_bundle(folder: Path) -> bool:
    return not (folder / MANIFEST).exists() and (folder / "config.json").exists()


class InlinePolicy:
    """A mission's `PolicyPort` for one episode. It predicts at once, and holds the answer back for `thinking_s`."""

    def __init__(self, policy: Policy, seed: int, now_ns: Callable[[], int], thinking_s: float) -> None:
        self.failure = ""
        self._policy = policy
        self._seed = seed
        self._now_ns = now_ns
        self._thinking_ns = round(thinking_s * 1e9)
        self._answer = Prediction(0, ())
        self._ready_ns = 0

    def reset(self) -> None:
        try:
            self._policy.reset(self._seed)
        except EngineError as error:
            self.failure = error.message

    def observe(self, views: Views) -> None:
        try:
            self._policy.observe(views.fitted)
        except EngineError as error:
            self.failure = error.message

    def predict(self, views: Views, instruction: str, keep: bool) -> int:
        waypoints: list[list[float]] = []
        try:
            waypoints = self._policy.act(views.fitted, instruction, keep=keep).waypoints.tolist()
        except EngineError as error:
            self.failure = error.message
        self._answer = Prediction(self._answer.ticket + 1, tuple(Pose(*each) for each in waypoints), self.failure)
        self._ready_ns = self._now_ns() + self._thinking_ns
        return self._answer.ticket

    def is_working_ahead(self) -> bool:
        return False

    def prediction(self, ticket: int) -> Prediction | None:
        return self._answer if self._now_ns() >= self._ready_ns else None


def blank_pictures(size_px: int) -> tuple[NDArray[np.uint8], ...]:
    return (np.full((size_px, size_px, 3), BLANK_GREY, np.uint8),) * 4
