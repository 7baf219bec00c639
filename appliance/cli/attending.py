"""Waiting for a mission at a terminal."""

import contextlib
import re
import sys
import time
from collections.abc import Iterator
from typing import Any, NoReturn

from appliance.cli.common import emit, note
from appliance.cli.operating import pose_text, table
from appliance.errors import NavdError
from appliance.ipc.answers import Mission
from appliance.ipc.client import Client, Document

REPEAT_S = 2.0  # How often a line that differs only in its numbers is shown.


def attend(
    client: Client,
    instruction: str,
    shadow: bool = False,
    request_id: str | None = None,
    *,
    disarm_unless_completed: bool = False,
) -> dict[str, Any]:
    """Start the mission, show its progress, and return its result. Ctrl-C cancels it."""
    updates = client.run_mission(
        instruction, shadow, request_id=request_id, disarm_unless_completed=disarm_unless_completed
    )
    return see_through(client, updates)


def conclude(result: Document, as_json: bool) -> NoReturn:
    emit(as_json, result, describe_result(result))
    sys.exit(result["outcome"] != "completed")


def announce(mission: Document, as_json: bool) -> None:
    """A mission that is not waited for."""
    started = "was started by an earlier request of that id" if mission.get("repeated") else "has started"
    emit(as_json, mission, f"Mission {mission['id']} {started}. `navd missions wait` follows it.")


def see_through(client: Client, updates: Iterator[Mission]) -> dict[str, Any]:
    progress = Progress()
    try:
        return progress.show(updates)
    except KeyboardInterrupt:
        if progress.mission_id is None:
            raise  # If it was started, hanging up cancels it.
        with contextlib.suppress(NavdError):
            client.cancel(progress.mission_id)
        return progress.show(client.attend_mission(progress.mission_id))


def describe_result(result: Document, *more: tuple[str, object]) -> str:
    count, said = result["policy_steps"], answer["text"] if (answer := result.get("answer")) else ""
    use = f"{count} of its predictions were followed" if count else "it was not used"
    policy = result["policy"] and f"{result['policy']}; {use}"
    return table(
        [
            ("Outcome", f"{result['outcome']}. {result['reason']}"),
            ("Shadow", result["shadow"] and "navd sent the robot nothing; the recording has what it would have sent"),
            *_answer(result),
            ("Report", result["report"] not in result["reason"] + said and result["report"]),
            ("Planner", result["planner"]),
            *spending(result),
            ("Policy", policy or "none; no VLA drove"),
            ("Walked", f"{result['walked_m']:.2f} m, to {pose_text(result['pose'])} by odometry"),
            *more,
            ("Recording", result["recording"]),
            ("Map", result["map"]),
            ("Views", result["final_views"]),
        ]
    )


def _answer(result: Document) -> list[tuple[str, object]]:
    if not (answer := result.get("answer")):
        return []
    rows: list[tuple[str, object]] = [("Answer", answer["text"]), ("Choice", answer["choice"])]
    for number, picture in enumerate(answer["pictures"], start=1):
        where = f"from {picture['xy']} m, at bearing {picture['bearing_deg']}" if picture["xy"] else "place unknown"
        rows.append((f"Picture {number}", f"{picture.get('copy') or picture['path'] or 'not saved'} ({where})"))
    return rows


def spending(mission: Document) -> list[tuple[str, object]]:
    """Rows for a table. A planner with no model has none."""
    tokens, cost_usd, budget = mission["tokens"], mission.get("cost_usd"), mission.get("budget")
    if not tokens.get("input_tokens"):
        return []
    cached = f" ({tokens['cached_tokens']:,} cached)" if tokens.get("cached_tokens") else ""
    cost = (
        "unknown: the model has no price" if cost_usd is None else _of(cost_usd, budget and budget["mission_cap_usd"])
    )
    today = f"; this robot that day, {_of(budget['today_usd'], budget['day_cap_usd'])}" if budget else ""
    return [
        ("Tokens", f"{tokens['input_tokens']:,} in{cached}, {tokens['output_tokens']:,} out"),
        ("Cost", cost + today),
    ]


def money(usd: float) -> str:
    return f"${usd:,.{2 if usd >= 1 else 4}f}"


def _of(usd: float, cap_usd: float | None) -> str:
    return money(usd) if cap_usd is None else f"{money(usd)} of at most {money(cap_usd)}"


class Progress:
    def __init__(self) -> None:
        self.mission_id: str | None = None
        self._began = time.monotonic()
        self._shown = self._gist = self._note = ""
        self._shown_at = 0.0

    def show(self, updates: Iterator[Mission], timeout_s: float | None = None) -> dict[str, Any]:
        """Returns the result."""
        for update in updates:
            if "outcome" in update:
                return dict(update)
            self.mission_id, now = update["id"], time.monotonic()
            clock = f"{now - self._began:8.1f} s"
            if update["note"] != self._note:
                self._note = update["note"]
                note(table([(clock, f"planner: {self._note}")]))
            activity, gist = update["activity"], re.sub(r"\d+", "", update["activity"])
            if activity != self._shown and (gist != self._gist or now - self._shown_at >= REPEAT_S):
                self._shown, self._gist, self._shown_at = activity, gist, now
                note(table([(clock, activity)]))
            if timeout_s is not None and now - self._began >= timeout_s:
                break
        raise NavdError(f"Mission {self.mission_id} is still open.", "It goes on.", "Wait again, or run `navd cancel`.")
