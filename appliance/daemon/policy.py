"""The VLA, in a process of its own: it may hold the GIL, hang or crash without delaying a stop."""

import contextlib
import secrets
import select
import time

from appliance.daemon.child import Child
from appliance.errors import NavdError
from appliance.ipc import codec
from appliance.mission.ports import Journal
from appliance.topics import channels
from appliance.topics.messages import Document, PolicyAnswer, PolicyIdentity, PolicyReady, PolicyRequest
from engines.choice import open_policy
from engines.errors import EngineError
from engines.policy import Policy
from firmware_bridge.geometry import Pose

POLL_S = 0.25


def run(child: Child) -> None:
    answers, readiness = child.bus.writer(channels.POLICY_ANSWERS), child.bus.writer(channels.POLICY_READY)
    try:
        policy = open_policy(child.config.policy)
    except EngineError as error:
        raise NavdError(error.message, remedy=error.remedy) from error
    requests = child.bus.reader(channels.POLICY_REQUESTS).skip_backlog()  # Before anyone learns that they may ask.
    info = policy.info
    child.bus.writer(channels.POLICY).send(PolicyIdentity(info.name, info.digest, info.simulator_only))
    desk, has_work_ahead = Desk(policy, child.journal), False
    served: int | None = None  # The newest ticket, until the work ahead that follows it is done.
    with contextlib.closing(policy):
        while child.beat():
            select.select([requests], [], [], 0 if has_work_ahead else POLL_S)
            for request in requests.drain():
                child.beat(busy_s=child.config.policy.timeout_s)
                if (answer := desk.take(request)) is not None:
                    answers.send(answer)
                served = request.ticket
            has_work_ahead = _work_ahead(child, policy)
            if served is not None and not has_work_ahead:
                readiness.send(PolicyReady(served))
                served = None


class Desk:
    """Serves requests in order. After a failure the history starts again, and the next prediction says so."""

    def __init__(self, policy: Policy, journal: Journal) -> None:
        self._policy, self._journal = policy, journal
        self._episode: object = None
        self._must_reset = True
        self._seed = self._served = 0  # Recorded, so that a replay can build the same history, or know that it cannot.
        self._failure = ""  # Not yet told, since an observation gets no answer.

    def take(self, request: PolicyRequest) -> PolicyAnswer | None:
        if request.episode != self._episode:
            self._episode, self._must_reset, self._failure = request.episode, True, ""
        waypoints: tuple[Pose, ...] = ()
        try:
            if self._must_reset:
                self._seed, self._served = secrets.randbits(31), 0
                self._policy.reset(self._seed)
                self._must_reset = False
            if request.instruction is None or not self._failure:
                self._served += 1
                waypoints = _serve(self._journal, self._policy, request, {"seed": self._seed, "serial": self._served})
        except EngineError as error:
            self._must_reset, self._failure = True, error.message[:2000]
            self._journal("policy", {"ticket": request.ticket, "failure": self._failure})
        if request.instruction is None:
            return None
        failure, self._failure = self._failure, ""
        return PolicyAnswer(request.ticket, waypoints, failure)


def _work_ahead(child: Child, policy: Policy) -> bool:
    """One piece at a time, so that a request never waits behind more."""
    child.beat(busy_s=child.config.policy.timeout_s)
    try:
        return policy.prepare()
    except EngineError:
        return False  # The next request meets the same fault, and has someone to tell.


def _serve(journal: Journal, policy: Policy, request: PolicyRequest, place: Document) -> tuple[Pose, ...]:
    views = codec.VIEWS.decode(request.views)
    event = {"ticket": request.ticket, "views_ns": views.stamp_ns, "pose": views.pose._asdict(), "kept": request.keep}
    event |= place | {"pixels": views.images[0].shape[1::-1]}
    if request.instruction is None:
        policy.observe(views.fitted)
        journal("policy", event)
        return ()
    began = time.monotonic()
    prediction = policy.act(views.fitted, request.instruction, keep=request.keep)
    waypoints = prediction.waypoints.tolist()
    given = {"instruction": request.instruction, "inputs": prediction.inputs}
    journal("policy", event | given | {"waypoints": waypoints, "seconds": time.monotonic() - began})
    return tuple(Pose(*waypoint) for waypoint in waypoints)
