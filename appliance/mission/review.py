"""The review thread: it shows the planner a frozen snapshot of the route while the VLA walks on."""

from collections.abc import Callable
from typing import NamedTuple

from appliance.link.messages import Review
from appliance.mission import evidence
from appliance.mission.delegation import Delegation
from appliance.mission.settings import SNAPSHOT_LIFETIME_S
from appliance.mission.situation import Situation
from appliance.mission.threads import Job, Reply, Thread
from appliance.mission.tools import JudgeRoute, Refusal


class Pending(NamedTuple):
    review_id: int
    delegation: Delegation
    taken_s: float
    travelled_m: float


class Reviewer:
    def __init__(self, situation: Situation, thread: Thread, send: Callable[[Review], None]) -> None:
        self._situation = situation
        self._thread = thread
        self._send = send
        self._pending: Pending | None = None

    def watch(self, delegation: Delegation) -> None:
        """Call on every tick of a delegation."""
        situation = self._situation
        if self._pending and situation.spent.seconds - self._pending.taken_s > SNAPSHOT_LIFETIME_S:
            self.withdraw()
        due = situation.settings.reviews_while_walking and delegation.review_is_due(situation.settings.review_every)
        if due and self._pending is None and delegation.verdict is None and situation.link_up:
            situation.spent.reviews += 1
            delegation.reviewed_at_step = delegation.steps
            pending = Pending(situation.spent.reviews, delegation, situation.spent.seconds, delegation.travelled_m)
            self._pending = pending
            self._thread.start(f"drawing review {pending.review_id}", self._present(pending))

    def withdraw(self) -> None:
        """From now on a verdict on the pending review is stale."""
        self._pending = None
        self._thread.cancel()

    def judge(self, call: JudgeRoute) -> Reply:
        pending = self._pending
        if pending is None or pending.review_id != call.review_id:
            open_now = f"Review {pending.review_id} is open." if pending else "No review is open."
            raise Refusal(f"Review {call.review_id} is stale, and its verdict was not applied. {open_now}")
        if call.verdict == "revise" and not call.instruction.strip():
            raise Refusal("The verdict revise needs an instruction: the rest of the route, self-contained.")
        self.withdraw()
        pending.delegation.verdict = call
        self._thread.history.append(f"Review {call.review_id}: {call.verdict}. {call.reason[:200]}".strip())
        since_m = pending.delegation.travelled_m - pending.travelled_m
        return Reply({"verdict": call.verdict, "walked_since_the_snapshot_m": round(since_m, 2)})

    def _present(self, pending: Pending) -> Job[None]:
        """All that can change is read before the first yield, so the snapshot is of one moment."""
        situation, delegation = self._situation, pending.delegation
        views, chosen = situation.views(), evidence.keyframes_of(delegation.frames)
        situation.grow_map(views)
        status = delegation.status(situation.memory) | situation.whereabouts()
        status["earlier_verdicts"] = list(self._thread.history)[-5:]
        overview = evidence.overview(situation)
        around = yield from evidence.panorama(situation, views)
        walk = yield from evidence.keyframes(situation, chosen, pending.travelled_m)
        snapshot = walk.then(around).then(overview).then(Reply(status))
        self._send(Review(review_id=pending.review_id, status=snapshot.status, evidence=snapshot.evidence))
