"""The VLA, in a process of its own: it may hold the GIL, hang or crash without delaying a stop."""

import contextlib
import select
import time

from appliance.daemon.child import Child
from appliance.errors import NavdError
from appliance.ipc import codec
from appliance.topics import channels
from appliance.topics.messages import PolicyAnswer, PolicyIdentity, PolicyRequest
from engines.errors import EngineError
from engines.policy import Policy, open_policy
from firmware_bridge.geometry import Pose

POLL_S = 0.25


def run(child: Child) -> None:
    answers = child.bus.writer(channels.POLICY_ANSWERS)
    try:
        policy = open_policy(child.config.policy)
    except EngineError as error:
        raise NavdError(error.message, remedy=error.remedy) from error
    child.bus.writer(channels.POLICY).send(PolicyIdentity(policy.info.name, policy.info.digest))
    requests = child.bus.reader(channels.POLICY_REQUESTS).skip_backlog()
    episode, has_work_ahead = None, False
    with contextlib.closing(policy):
        while child.beat():
            select.select([requests], [], [], 0 if has_work_ahead else POLL_S)
            for request in requests.drain():
                child.beat(busy_s=child.config.policy.timeout_s)
                try:
                    if request.episode != episode:
                        policy.reset()
                        episode = request.episode
                    answer = PolicyAnswer(request.ticket, _serve(child, policy, request), "")
                except EngineError as error:
                    episode = None  # The history's state is unknown.
                    answer = PolicyAnswer(request.ticket, (), error.message[:2000])
                    child.journal("policy", {"ticket": request.ticket, "failure": answer.failure})
                if request.instruction is not None:
                    answers.send(answer)
            has_work_ahead = _work_ahead(child, policy)


def _work_ahead(child: Child, policy: Policy) -> bool:
    """One piece at a time, so that a request never waits behind more."""
    child.beat(busy_s=child.config.policy.timeout_s)
    try:
        return policy.prepare()
    except EngineError:
        return False  # The next request meets the same fault, and has someone to tell.


def _serve(child: Child, policy: Policy, request: PolicyRequest) -> tuple[Pose, ...]:
    views = codec.VIEWS.decode(request.views)
    event = {"ticket": request.ticket, "views_ns": views.stamp_ns, "pose": views.pose._asdict(), "kept": request.keep}
    if request.instruction is None:
        policy.observe(views.fitted)
        child.journal("policy", event)
        return ()
    began = time.monotonic()
    prediction = policy.act(views.fitted, request.instruction, keep=request.keep)
    waypoints = prediction.waypoints.tolist()
    given = {"instruction": request.instruction, "inputs": prediction.inputs}
    child.journal("policy", event | given | {"waypoints": waypoints, "seconds": time.monotonic() - began})
    return tuple(Pose(*waypoint) for waypoint in waypoints)
