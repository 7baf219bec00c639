"""What the planner has said, called and spent in one mission."""

import time
from collections import Counter
from collections.abc import Mapping

from appliance.link.messages import Note
from appliance.mission.ports import Journal
from appliance.recording.transcript import Transcriber
from appliance.topics.messages import Document

NOTE_CHARACTERS = 200


class Minutes:
    """A `Journal` that passes each event on."""

    def __init__(self, journal: Journal, stored: Document | None = None) -> None:
        stored = stored or {}
        self.note = ""
        self.transcript = Transcriber(time.monotonic(), stored.get("transcript", ()))
        self._journal = journal
        self._tokens: Counter[str] = Counter(stored.get("tokens"))
        self._tool_calls: int = stored.get("tool_calls", 0)
        self._money = {key: stored.get(key) for key in ("cost_usd", "budget")}

    def __call__(self, topic: str, event: Mapping[str, object]) -> None:
        self._journal(topic, event)
        self._tool_calls += topic == "tool_call"
        self.transcript.take(topic, event, time.monotonic())

    def hear(self, note: Note) -> None:
        self._tokens.update(note.usage.model_dump())
        self.note = note.text[:NOTE_CHARACTERS] or self.note
        if spending := note.spending:
            self._money = {"cost_usd": spending.mission_usd, "budget": spending.model_dump(exclude={"mission_usd"})}
        self("planner", note.model_dump(exclude={"kind"}))

    def totals(self) -> Document:
        return {"tokens": dict(self._tokens), "tool_calls": self._tool_calls} | self._money

    def lines(self) -> Document:
        return {"transcript": list(self.transcript.lines)}
