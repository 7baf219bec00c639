"""The robot's end of the link protocol. It does no I/O, and only the robot's own clock counts.

Every frame from the robot carries a stamp, and every frame from the planner echoes the newest one it has heard.
The link is up while an echo is young, so a backlog proves nothing. A call runs only if it was made from a young stamp
taken since the link last came up; any other is answered with a refusal, so that the planner does not wait for ever.

A briefing starts an *opening*: a pair of streams that belongs to one mission and one session of the planner.
Frames of earlier openings are void. If the planner's session changes, it has forgotten the mission. The robot then lets
the running call finish, and briefs it again with every call made so far.
"""

from appliance.link import wire
from appliance.link.messages import Briefing, Closing, Note, PastCall, Review, Text, ToolCall, ToolResult, Withdrawal
from appliance.link.stream import Inbox, Outbox

HEARTBEAT_NS = 100_000_000
MAX_AGE_NS = 2_000_000_000
_NEVER_S = 1e6
_MAX_BACKLOG_PIECES = 4096  # A planner that reads no answers is not listened to either.

_TOO_LATE = "The link to the robot dropped or lagged, so this call came too late. It did not run, and nothing moved."
_NOT_JSON = f"The arguments must be JSON, with finite numbers and at most {wire.MAX_NESTING} levels."
_TOO_LARGE = (Text(text="The pictures were too large for the link, and were left out."),)

Heard = ToolCall | Note | Withdrawal


class _Mission:
    """What outlasts an opening."""

    def __init__(self, briefing: Briefing) -> None:
        self.briefing = briefing
        self.call_ids: set[str] = set()
        self.running: dict[str, ToolCall] = {}
        self.past_calls = list(briefing.past_calls)

    def finish(self, result: ToolResult) -> None:
        call = self.running.pop(result.call_id, None)
        if call is None or call.thread != "task":
            return
        if self.past_calls:  # Only the newest pictures and nodes are worth keeping, and a briefing has its limit.
            last = self.past_calls[-1]
            status = {key: value for key, value in last.result.status.items() if key != "nodes"}
            lean = last.result.model_copy(update={"evidence": (), "status": status})
            self.past_calls[-1] = PastCall(call=last.call, result=lean)
        self.past_calls.append(PastCall(call=call, result=result))


class _Opening:
    def __init__(self, number: int) -> None:
        self.number = number
        self.outbox = Outbox()
        self.inbox = Inbox(wire.MAX_PLANNER_MESSAGE_BYTES)
        self.session: str | None = None
        self.is_forgotten = False


class RobotEnd:
    def __init__(self, boot: str) -> None:
        self.planner = ""
        self.trouble = ""  # What was wrong with the last thing that the planner sent.
        self.round_trip_s: float | None = None
        self._boot = boot
        self._mission: _Mission | None = None
        self._opening = _Opening(0)
        self._echo_ns: int | None = None
        self._up_since_ns = 0
        self._heartbeat_due_ns = 0
        self._acknowledged = 0

    def is_up(self, now_ns: int) -> bool:
        return self._echo_ns is not None and _is_young(self._echo_ns, now_ns)

    def unheard_s(self, now_ns: int) -> float:
        return _NEVER_S if self._echo_ns is None else (now_ns - self._echo_ns) / 1e9

    def open_mission(self, briefing: Briefing) -> None:
        self._mission = _Mission(briefing)
        self._brief(self._mission)

    def close_mission(self, outcome: str, reason: str = "") -> None:
        if self._mission is not None:
            self._mission = None
            self._opening.outbox.put(wire.encode(Closing(outcome=outcome, reason=reason)))

    def send(self, message: ToolResult | Review) -> None:
        if self._mission is None or (isinstance(message, ToolResult) and message.call_id not in self._mission.running):
            return  # It belongs to a mission that is over.
        encoded = wire.encode(message)
        if len(encoded) > wire.MAX_ROBOT_MESSAGE_BYTES:
            message = message.model_copy(update={"evidence": _TOO_LARGE})
            encoded = wire.encode(message)
        if isinstance(message, ToolResult):
            self._mission.finish(message)
        if not self._opening.is_forgotten:
            self._opening.outbox.put(encoded)

    def receive(self, data: bytes, now_ns: int) -> Heard | None:
        try:
            return self._read(wire.decode(data, wire.PLANNER_FRAME), now_ns)
        except wire.ProtocolError as error:
            self.trouble = str(error)
            return None

    def frames(self, now_ns: int) -> list[bytes]:
        """What to send now."""
        if self._opening.is_forgotten and self._mission is not None and not self._mission.running:
            self._brief(self._mission)
        opening = self._opening
        pieces: list[wire.Piece | None] = []
        if self.is_up(now_ns) and not opening.is_forgotten:
            pieces += opening.outbox.due(now_ns)
        if not pieces and now_ns < self._heartbeat_due_ns and opening.inbox.received == self._acknowledged:
            return []
        self._heartbeat_due_ns = now_ns + HEARTBEAT_NS
        self._acknowledged = opening.inbox.received
        header = wire.Frame(boot=self._boot, stamp_ns=now_ns, opening=opening.number, received=self._acknowledged)
        return [wire.encode(header.model_copy(update={"piece": piece})) for piece in pieces or [None]]

    def _brief(self, mission: _Mission) -> None:
        self._opening = _Opening(self._opening.number + 1)
        briefing = mission.briefing.model_copy(update={"past_calls": tuple(mission.past_calls)})
        self._opening.outbox.put(wire.encode(briefing))

    def _read(self, frame: wire.PlannerFrame, now_ns: int) -> Heard | None:
        if frame.boot != self._boot or not _is_young(frame.stamp_ns, now_ns):
            return None
        if not self.is_up(now_ns):
            self._up_since_ns = now_ns
        if frame.stamp_ns > (self._echo_ns or 0):
            self.round_trip_s = (now_ns - frame.stamp_ns) / 1e9
        self._echo_ns = max(self._echo_ns or 0, frame.stamp_ns)
        self.planner, self.trouble = frame.planner, ""

        opening = self._opening
        if frame.opening != opening.number:
            return None
        opening.session = opening.session or frame.session
        opening.is_forgotten |= frame.session != opening.session
        if opening.is_forgotten:
            return None
        opening.outbox.acknowledge(frame.received, now_ns)
        if len(opening.outbox) > _MAX_BACKLOG_PIECES:
            return None
        data = opening.inbox.take(frame.piece)
        if data is None or self._mission is None:
            return None
        message = wire.decode(data, wire.PLANNER_MESSAGE)
        return self._admit(message, self._mission, now_ns) if isinstance(message, wire.Request) else message

    def _admit(self, request: wire.Request, mission: _Mission, now_ns: int) -> ToolCall | None:
        call = request.call
        if call.call_id in mission.running:
            return None  # The first one's result answers both.
        if call.call_id in mission.call_ids:
            refusal = ToolResult.refusal(call.call_id, "This call id was used before. The call did not run again.")
        elif request.stamp_ns < self._up_since_ns or not _is_young(request.stamp_ns, now_ns):
            refusal = ToolResult.refusal(call.call_id, _TOO_LATE, late=True)
        elif not wire.is_json(call.arguments):
            refusal = ToolResult.refusal(call.call_id, _NOT_JSON)
        else:
            mission.call_ids.add(call.call_id)
            mission.running[call.call_id] = call
            return call
        mission.call_ids.add(call.call_id)
        self._opening.outbox.put(wire.encode(refusal))
        return None


def _is_young(stamp_ns: int, now_ns: int) -> bool:
    return 0 <= now_ns - stamp_ns <= MAX_AGE_NS
