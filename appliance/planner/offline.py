"""The planner that needs no model: it walks measured legs and to stored places, and hands other text whole to the VLA.

What it does next follows from the results so far and nothing else. So after a restart it finds its place by running
again over the robot's record of past calls, and sends only the calls that come after them.
"""

from collections import deque
from collections.abc import Mapping
from typing import Any

from appliance.link.messages import Review
from appliance.planner.destinations import Follow, GoTo, Names
from appliance.planner.doubts import doubt
from appliance.planner.engagement import GivingUp, Thread
from appliance.planner.grammar import Leg, ReturnToStart, Turn, Walk, read
from appliance.planner.slips import is_mistyped
from appliance.planner.spelling import tidied
from appliance.sites.naming import bare, suggestion

Status = Mapping[str, Any]

_EXAMPLE = '"walk forward 2 m, turn left 90 degrees, then return to the start"'
_LOST = (
    "This mission was under way before a restart, and the offline planner cannot tell how far it had got, so it walks "
    "nothing again. See where the robot stands, and give it the rest as a new mission."
)


class OfflinePlanner:
    name = "offline planner (rules, no model)"

    def __init__(self, legs: tuple[Leg, ...] = ()) -> None:
        """With `legs`, it walks those, and does not read the instruction."""
        self._legs = legs

    async def pursue(self, thread: Thread) -> None:
        thread.decline_questions("The offline planner")
        if thread.briefing.so_far:
            raise GivingUp(_LOST)
        errand = _Errand(thread)
        await thread.terminate(True, await (errand.walk(self._legs) if self._legs else errand.read()))

    async def review(self, thread: Thread, review: Review) -> None:
        await thread.let_continue(review, "The offline planner cannot judge pictures.")

    async def close(self) -> None:
        """It holds nothing."""


class _Errand:
    def __init__(self, thread: Thread) -> None:
        self._thread = thread
        self._past = deque(thread.briefing.past_calls)

    async def read(self) -> str:
        instruction, hint = self._thread.briefing.instruction, ""
        legs, wanted, unread = read(instruction)
        # A mission that was begun without asking for the names goes on without them.
        may_ask = not self._past or self._past[0].call.name == "observe_places"
        if wanted and may_ask and "observe_places" in self._thread.tools:
            stored = await self._call("observe_places", names_only=True)
            names = Names(tuple(stored["places"]), tuple(stored["routes"]))
            legs, wanted, unread = read(instruction, names)
            if route := next((name for name in names.routes if bare(name) == bare(wanted)), None):
                hint = f'For the taught route, say "run route {route}".'
            elif wanted and any(names):
                hint = f'Nothing is stored as "{wanted}". {suggestion(wanted, (*names.places, *names.routes))}'.strip()
                meant = next((name for name in (*names.places, *names.routes) if is_mistyped(wanted, name)), None)
                if meant and not legs:
                    raise GivingUp(f'Nothing is stored by that name. Did you mean "{meant}"? Nothing moved.')
        if legs:
            return await self.walk(legs)
        if why := doubt(tidied(instruction), unread):
            raise GivingUp(f"{why} Nothing moved.")
        return await self.delegate(hint)

    async def walk(self, legs: tuple[Leg, ...]) -> str:
        for leg in legs:  # All of them first: half an instruction is worse than none.
            self._check(leg)
        plan = ", ".join(map(str, legs))
        self._thread.note(f"Read as: {plan}.")
        for number, leg in enumerate(legs, start=1):
            try:
                if isinstance(leg, GoTo | Follow):
                    await self._travel(leg)
                else:
                    await (self._return() if isinstance(leg, ReturnToStart) else self._move(leg))
            except GivingUp as reason:
                raise GivingUp(f"Leg {number} of {len(legs)} ({leg}) did not finish. {reason}") from None
        return f"Done: {plan}."

    async def delegate(self, hint: str) -> str:
        if "navigate_by_instruction" not in self._thread.tools:
            raise GivingUp(
                f"{hint} The offline planner reads only measured walks and turns, such as {_EXAMPLE}, and the names of "
                "stored places, and this robot has no VLA for other text. Nothing moved. Reword the instruction, or "
                "configure a [policy] or a [planner].".strip()
            )
        self._thread.note(
            f"{hint} These are not measured walks and turns, so the VLA gets the whole instruction.".strip()
        )
        while True:
            status = await self._call("navigate_by_instruction", instruction=self._thread.briefing.instruction)
            if status.get("vla_suggests_arrival"):
                return "The VLA claims to have arrived. The offline planner cannot check that claim."
            if status["outcome"] != "interrupted" and status.get("handoff") != "scheduled":
                raise GivingUp(f"The VLA stopped without claiming to have arrived. {_why(status)}")

    def _check(self, leg: Leg) -> None:
        if isinstance(leg, GoTo | Follow):
            return
        name = "navigate_to_node" if isinstance(leg, ReturnToStart) else "navigate_relative"
        if name not in self._thread.tools:
            raise GivingUp(f"This robot's tool bundle has no {name}, which it needs to {leg}. Nothing moved.")
        if isinstance(leg, ReturnToStart):
            return
        argument, unit = ("distance_m", "m") if isinstance(leg, Walk) else ("turn_deg", "degrees")
        limit = self._thread.tools[name].parameters["properties"][argument]["maximum"]
        if abs(_amount(leg)) > limit:
            raise GivingUp(f"Cannot {leg}: one leg is at most {limit:g} {unit}. Nothing moved.")

    async def _move(self, leg: Walk | Turn) -> None:
        done = 0.0
        while True:
            rest = round(_amount(leg) - done, 6)
            if isinstance(leg, Turn):
                status = await self._call("navigate_relative", turn_deg=rest, distance_m=0.0)
                done += status["turned_deg"]
            else:
                status = await self._call(
                    "navigate_relative", turn_deg=0.0, distance_m=max(rest, 0.0), backwards=leg.backwards
                )
                done += status["walked_m"] - status.get("detour_m", 0.0)
            if status["outcome"] == "arrived":
                return
            if status["outcome"] != "interrupted":
                progress = f"turned {abs(done):.0f} degrees" if isinstance(leg, Turn) else f"walked {done:.2f} m"
                raise GivingUp(f"The robot {progress} of it. {_why(status)}")

    async def _travel(self, leg: GoTo | Follow) -> None:
        status: Status = {}
        while not status or status["outcome"] == "interrupted":
            if isinstance(leg, Follow):
                status = await self._call("follow_route", route=leg.route, carry_on=bool(status))
            else:
                pointed = {"point": list(leg.point), "site": leg.site} if leg.point else {}
                status = await self._call("go_to_place", place=leg.place, **pointed)
        if status["outcome"] != "arrived":
            short_m = status.get("from_place_m", status.get("route_left_m"))
            raise GivingUp(_why(status) + (f" The robot is {short_m:.1f} m short of it." if short_m else ""))

    async def _return(self) -> None:
        while (status := await self._call("navigate_to_node", target=0))["outcome"] == "interrupted":
            pass
        if status["outcome"] != "arrived":
            raise GivingUp(f"The robot got to {status['you_are_at_xy']}, in metres from the start. {_why(status)}")

    async def _call(self, name: str, **arguments: object) -> Status:
        if self._past:
            past = self._past.popleft()
            if (past.call.name, past.call.arguments) != (name, arguments):
                raise GivingUp(_LOST)
            result = past.result
        else:
            result = await self._thread.insist(name, arguments)
        if not result.ok:
            raise GivingUp(f"The robot refused: {result.status.get('error', result.status)}")
        if result.status.get("episode_over"):  # Cancelled, or out of budget.
            raise GivingUp(result.status.get("why", "The mission is over."))
        return result.status


def _amount(leg: Walk | Turn) -> float:
    return leg.distance_m if isinstance(leg, Walk) else leg.left_deg


def _why(status: Status) -> str:
    return f"{status['outcome'].replace('_', ' ').capitalize()}: {status.get('why', 'no reason was given.')}"
