"""The task thread's tools: each is a job that acts, and then gathers its evidence."""

from typing import Literal, NamedTuple

from appliance.link.messages import Picture, Text
from appliance.mission import evidence, places, sectors, tools
from appliance.mission.backtrack import Destination, find_destination, go_back
from appliance.mission.compass import bearing_deg
from appliance.mission.delegation import Delegation, Driver
from appliance.mission.history import History
from appliance.mission.inquiry import answering, looking, searching
from appliance.mission.memory import Spot
from appliance.mission.monitor import Monitor
from appliance.mission.moves import Moves
from appliance.mission.outcomes import Outcome
from appliance.mission.review import Reviewer
from appliance.mission.situation import Situation
from appliance.mission.stuck import Headway
from appliance.mission.threads import WORKING, Job, Reply, Thread
from appliance.mission.tools import Refusal
from appliance.mission.walking import Walker, come_to_rest
from appliance.safety.faults import Code, describe
from firmware_bridge.interfaces import VIEW_NAMES

REPORT_CHARACTERS = 2000
VLA_ARRIVED = "The VLA claims to have arrived."
HANDBACKS = frozenset([Code.STAIRS, Code.GEOFENCE, Code.KEEP_OUT, Code.ZONES_UNPLACED, Code.SPINNING, Code.NO_PROGRESS])


class Ending(NamedTuple):
    outcome: Literal["completed", "cancelled", "failed"]
    reason: str
    report: str = ""  # The planner's own words.


class Task:
    """A job raises `Refusal` only before it has changed anything."""

    # All motion goes through these two. Evaluation replaces them to move as the papers do.
    walker_type: type[Walker] = Walker
    driver_type: type[Driver] = Driver

    def __init__(
        self,
        instruction: str,
        situation: Situation,
        history: History | None,
        monitor: Monitor,
        reviewer: Reviewer,
        vla: Thread,
    ) -> None:
        self.verdict: Ending | None = None  # Set once the planner has ended the mission.
        self.keyframes: list[Spot] = []
        self.last_move = ""  # What an operator should know about how the robot came to stand where it does.
        self._instruction = instruction
        self._situation = situation
        self._history = history
        self._monitor = monitor
        self._reviewer = reviewer
        self._vla = vla
        self._moves = Moves(situation, self.walker_type)
        self._paused_route: Delegation | None = None

    @property
    def has_vla(self) -> bool:
        return self._history is not None

    @property
    def situation(self) -> Situation:
        return self._situation

    def run(self, call: tools.Tool) -> Job[Reply]:
        situation = self._situation
        match call:
            case tools.ObserveForward():
                return (yield from evidence.forward(situation, (yield from evidence.present_views(situation))))
            case tools.ObservePanorama():
                return (yield from self.look_around(call.sectors))
            case tools.ObserveMap():
                yield from evidence.present_views(situation)
                yield WORKING
                return evidence.overview(situation)
            case tools.ObserveNode():
                return self._recall(call)
            case tools.AnnotateNode():
                return Reply(places.annotate(situation.memory, call)).then(evidence.node_table(situation))
            case tools.NavigateByInstruction() if self._history:
                return (yield from self._delegate(self._history, call.instruction))
            case tools.NavigateRelative():
                moved = yield from self.move(self._moves.relative(call))
                return moved.then((yield from self.look_around()))
            case tools.NavigatePrimitive():
                return (yield from self._primitives(call))
            case tools.NavigateToNode():
                return (yield from self._go_back(find_destination(situation, call.target, self.keyframes)))
            case tools.TerminateEpisode():
                return (yield from self._terminate(call))
        return (yield from self._inquire(call))

    def _inquire(self, call: tools.Tool) -> Job[Reply]:
        situation = self._situation
        match call:
            case tools.InspectView():
                return (yield from looking.inspect_view(situation, call))
            case tools.RememberSighting():
                return looking.remember_sighting(situation, call)
            case tools.RecallSightings():
                return (yield from looking.recall_sightings(situation, call))
            case tools.ObserveUnseen():
                return (yield from searching.observe_unseen(situation))
            case tools.SearchOnward():
                moved = yield from self.move(searching.search_onward(situation, call, self.walker_type))
                around = yield from self.look_around()
                return moved.then(around).then((yield from searching.list_lookouts(situation)))
            case tools.GiveAnswer():
                return (yield from self._answer(call))
        raise AssertionError(f"{call.tool_name} was offered to the task thread, which cannot run it.")

    def keep_history(self) -> None:
        """Call on every tick on which the VLA is not driving."""
        if self._history:
            self._history.keep_up()

    def move(self, job: Job[Reply]) -> Job[Reply]:
        """Every move passes through here. Its status must have an `outcome`."""
        self._paused_route = None
        moved = yield from job
        for code in HANDBACKS.intersection([moved.status["outcome"], moved.status.get("blocked_by")]):
            self._situation.journal("fault", describe(Code(code)))
        self.last_move = f"Its last move fell short. {moved.status['why']}" if "why" in moved.status else ""
        return moved

    def look_around(self, in_sectors: bool = False) -> Job[Reply]:
        situation = self._situation
        look = sectors.survey if in_sectors else evidence.panorama
        around = yield from look(situation, (yield from evidence.present_views(situation)))
        nodes = {"nodes": places.node_list(situation.memory)} if situation.settings.has_nodes else {}
        return around.then(Reply(nodes))

    def drive_unreviewed(self, instruction: str) -> Job[Reply]:
        """A route that is not the planner's: it takes up none that was paused, and no review revises or ends it."""
        assert self._history
        delegation = self._new_route(instruction, is_reviewed=False)
        driver = self.driver_type(self._situation, self._history, delegation)
        moved = yield from self.move(self._supervise(driver, delegation))
        self.last_move = VLA_ARRIVED if moved.status["outcome"] == Outcome.ARRIVED else self.last_move
        return moved

    def _new_route(self, instruction: str, is_reviewed: bool = True) -> Delegation:
        situation = self._situation
        step_budget = min(situation.settings.delegation_steps, situation.steps_left)
        start, headway = situation.spot_at(situation.pose), Headway(situation.leniency_s)
        return Delegation([instruction], step_budget, start, headway, is_reviewed)

    def _delegate(self, history: History, instruction: str) -> Job[Reply]:
        situation, delegation = self._situation, self._paused_route
        instruction = instruction if instruction.strip() else ""
        if delegation is None or (instruction and instruction not in delegation.instructions):
            delegation = self._new_route(instruction or self._instruction)
        driver = self.driver_type(situation, history, delegation)
        moved = yield from self.move(self._supervise(driver, delegation))
        arrived = moved.status["outcome"] == Outcome.ARRIVED
        if arrived:
            self.last_move = VLA_ARRIVED
        elif moved.status["outcome"] in (Outcome.INTERRUPTED, Outcome.REVIEW_DUE):
            self._paused_route = delegation
        if moved.status["outcome"] == Outcome.INTERRUPTED:
            delegation.headway = Headway(situation.leniency_s)  # The robot may be moved before the route goes on.

        views = yield from evidence.fresh_views(situation)
        if views and views.has(0):
            driver.record(views)
        chosen = evidence.keyframes_of(delegation.frames)
        self.keyframes = [frame.spot for frame in chosen]
        walk = yield from evidence.keyframes(situation, chosen, delegation.travelled_m)
        around = yield from evidence.panorama(situation, views)
        yield WORKING
        return moved.then(walk).then(around).then(evidence.overview(situation, brief=True))

    def _supervise(self, driver: Driver, delegation: Delegation) -> Job[Reply]:
        situation = self._situation
        self._vla.start("driving", driver.drive())
        try:
            yield
            while self._vla.busy:
                self._vla.status = f"step {delegation.steps} of at most {delegation.step_budget}"
                self._reviewer.watch(delegation)
                yield
        finally:
            self._vla.cancel()
            self._reviewer.withdraw()
        yield from come_to_rest(situation)
        driver.measure()
        delegation.verdict = None
        halt = delegation.halt
        assert halt is not None
        self._vla.history.append(f"{delegation.steps} steps, {delegation.travelled_m:.1f} m: {halt.outcome}")
        status = halt.status() | delegation.status(situation.memory) | {"vla_suggests_arrival": halt.arrived}
        if situation.settings.review_every:
            status["handoff"] = "scheduled" if halt.outcome is Outcome.REVIEW_DUE else "natural"
        return Reply(status)

    def _primitives(self, call: tools.NavigatePrimitive) -> Job[Reply]:
        if 0 in call.actions[:-1]:
            raise Refusal("Action 0 ends the mission, so it can only come last. The others are 1, 2 and 3.")
        moved = yield from self.move(self._moves.primitives(call))
        if call.actions[-1] == 0 and moved.status["outcome"] == Outcome.ARRIVED and self._situation.steps_left:
            return moved.then(self._stop(achieved=True, report=""))
        if self._situation.settings.bundle == "forward_only":
            return moved
        return moved.then((yield from self.look_around()))

    def _go_back(self, destination: Destination) -> Job[Reply]:
        moved = yield from self.move(go_back(self._situation, destination, self.walker_type))
        around = yield from self.look_around()
        yield WORKING
        return moved.then(around).then(
            evidence.overview(self._situation, brief=True) if destination.node else Reply({})
        )

    def _answer(self, call: tools.GiveAnswer) -> Job[Reply]:
        situation, reason = self._situation, "The planner answered the question."
        taken = answering.take_answer(situation, call)
        reason += "" if call.pictures else " No camera gave a picture, so the answer rests on none."
        moved = Reply({"outcome": Outcome.ARRIVED.value})
        if situation.settings.asking and situation.settings.asking.comes_back:
            if call.stay_here:
                reason += f" It did not ask for a walk back. {self.last_move}".rstrip()
            elif 0 not in situation.memory.graph.nodes:
                reason += " The robot no longer knows the way back to the start."
            else:
                start = find_destination(situation, 0, ())
                moved = yield from self.move(go_back(situation, start, self.walker_type))
                if not moved.status["arrived"]:
                    not_ended = "The walk back fell short. Call again to go on with it, or with stay_here to end here."
                    around = yield from self.look_around()
                    return taken.then(moved).then(Reply({"not_terminated": not_ended})).then(around)
                reason += " The robot is back at the start."
        self.verdict = Ending("completed", reason, call.text.strip()[:REPORT_CHARACTERS])
        return taken.then(moved).then(Reply({"end_reason": "stop_called"}))

    def _terminate(self, call: tools.TerminateEpisode) -> Job[Reply]:
        if call.achieved and self._situation.settings.asking:
            raise Refusal(f"This mission is a question, so only {tools.GiveAnswer.tool_name} achieves it.")
        if str(call.where).strip().casefold() in ("here", ""):
            return Reply({"outcome": Outcome.ARRIVED.value}).then(self._stop(call.achieved, call.report))
        if not self._situation.settings.has_nodes:
            raise Refusal('No nodes are kept in this mission, so the only valid `where` is "here".')
        destination = find_destination(self._situation, call.where, self.keyframes)
        moved = yield from self.move(go_back(self._situation, destination, self.walker_type))
        if moved.status["arrived"] and self._situation.steps_left:
            return moved.then(self._stop(call.achieved, call.report))
        not_ended = Reply({"not_terminated": "The walk back fell short, so this call did not end the mission."})
        return moved.then(not_ended).then((yield from self.look_around()))

    def _stop(self, achieved: bool, report: str) -> Reply:
        self._situation.spent.steps += not self._situation.settings.asking
        claim = "The planner reports that it carried out the instruction." if achieved else "The planner gave up."
        outdated = "It had not looked since the mission was interrupted." if achieved and self._situation.veto else ""
        reason = " ".join(filter(None, [claim, outdated, self.last_move]))
        self.verdict = Ending("completed" if achieved else "failed", reason, report[:REPORT_CHARACTERS])
        return Reply({"stopped_at": self._situation.whereabouts()["you_are_at_xy"], "end_reason": "stop_called"})

    def _recall(self, call: tools.ObserveNode) -> Reply:
        node = places.find_node(self._situation.memory, call.place)
        having = [node_id for node_id, (_, stored) in self._monitor.node_views.items() if stored]
        if node.id not in having:
            raise Refusal(f"No views are stored at node {node.id}. The nodes that have some are {having}.")
        pose, stored = self._monitor.node_views[node.id]
        shown: list[Text | Picture] = []
        for index, picture in stored.items():
            bearing = bearing_deg(pose.yaw + evidence.VIEW_TURNS[index])
            shown += Text(text=f"Stored at node {node.id}: {VIEW_NAMES[index]}, bearing {bearing}"), picture
        return Reply({"place": places.brief(self._situation.memory, node)}, tuple(shown))
