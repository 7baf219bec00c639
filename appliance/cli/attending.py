"""Waiting for a mission at a terminal."""

import contextlib
import re
import time
from collections.abc import Iterator

from appliance.cli.common import note
from appliance.cli.operating import pose_text, table
from appliance.errors import NavdError
from appliance.ipc.client import Client, Document, Unreachable

RECONNECTIONS = 3
REPEAT_S = 2.0  # How often a line that differs only in its numbers is shown.


def attend(client: Client, instruction: str, shadow: bool = False) -> Document:
    """Start the mission, show its progress, and return its result."""
    progress = _Progress()
    updates = client.run_mission(instruction, shadow)
    for _ in range(RECONNECTIONS):
        try:
            if result := progress.show(updates):
                return result
        except KeyboardInterrupt:
            if progress.mission_id is None:
                raise  # If it was started, hanging up cancels it.
            with contextlib.suppress(NavdError):
                client.cancel(progress.mission_id)
        except Unreachable:  # The console may only be restarting.
            if progress.mission_id is None:
                raise
        updates = client.attend_mission(progress.mission_id or "")
    raise NavdError("Lost the daemon during the mission.", "The robot may be moving.", "Run `navd stop`.")


def describe_result(result: Document, *more: tuple[str, object]) -> str:
    steps = result["policy_steps"]
    policy = result["policy"] and f"{result['policy']}; {f'it took {steps} steps' if steps else 'it was not used'}"
    tokens = result["tokens"]
    return table(
        [
            ("Outcome", f"{result['outcome']}. {result['reason']}"),
            ("Shadow", result["shadow"] and "navd sent the robot nothing; the recording has what it would have sent"),
            ("Report", result["report"] not in result["reason"] and result["report"]),
            ("Planner", result["planner"]),
            (
                "Tokens",
                tokens.get("input_tokens") and f"{tokens['input_tokens']:,} in, {tokens['output_tokens']:,} out",
            ),
            ("Policy", policy or "none; no VLA drove"),
            ("Walked", f"{result['walked_m']:.2f} m, to {pose_text(result['pose'])} by odometry"),
            *more,
            ("Recording", result["recording"]),
            ("Map", result["map"]),
            ("Views", result["final_views"]),
        ]
    )


class _Progress:
    def __init__(self) -> None:
        self.mission_id: str | None = None
        self._began = time.monotonic()
        self._shown = self._gist = self._note = ""
        self._shown_at = 0.0

    def show(self, updates: Iterator[Document]) -> Document | None:
        for update in updates:
            if "outcome" in update:
                return update
            self.mission_id, now = update["id"], time.monotonic()
            clock = f"{now - self._began:8.1f} s"
            if update["note"] != self._note:
                self._note = update["note"]
                note(table([(clock, f"planner: {self._note}")]))
            activity, gist = update["activity"], re.sub(r"\d+", "", update["activity"])
            if activity != self._shown and (gist != self._gist or now - self._shown_at >= REPEAT_S):
                self._shown, self._gist, self._shown_at = activity, gist, now
                note(table([(clock, activity)]))
        return None
