"""One HTML file about a recording, which needs nothing else."""

import base64
import json
from pathlib import Path

from appliance.field import pages
from appliance.field.review.chart import COLOURS, Chart
from appliance.field.review.explanation import MISSION_TOPICS, clock, describe
from appliance.field.review.gaps import GapFinder
from appliance.field.review.programs import ProgramFinder, verdict_line
from appliance.field.review.stops import Document, StopFinder
from appliance.recording import entries
from appliance.recording.reader import Recorded, feed, read_provenance
from appliance.recording.transcript import remarks

KEYFRAMES = 12  # At least, in a long recording; never twice as many.

_FRONT = entries.image_topic("front")
_EVENTS = (
    "/mode",
    "/operator",
    "/planner",
    "/tool_call",
    "/tool_result",
    "/refusal",
    "/review",
    "/correction",
    "/approval",
    "/mission_result",
)


def write_report(recording: Path) -> tuple[str, Document]:
    """The page, and its stops and gaps for scripts."""
    stops, gaps, chart, frames = StopFinder(), GapFinder(), Chart(), _Keyframes()
    programs, feedback = ProgramFinder(), []
    facts: Document = {}
    events: list[tuple[int, str, str]] = []

    def take(message: Recorded) -> None:
        for reader in (stops, gaps, chart, frames, programs):
            reader.take(message)
        if message.topic == "/feedback":
            feedback.append(message.content)
        if message.topic in MISSION_TOPICS:
            facts.update(message.content)
        if message.topic in _EVENTS:
            events.extend((message.log_time_ns, kind, words) for kind, words in _lines(message))

    feed(recording, take)

    def seconds(at_ns: int) -> float:
        return round((at_ns - gaps.began_ns) / 1e9, 2)

    found = {
        "stops": [describe(stop, gaps.began_ns) for stop in stops.stops],
        "gaps": [{"topic": topic, "from_s": seconds(start), "to_s": seconds(end)} for topic, start, end in gaps.gaps()],
        "dropped": dict(gaps.dropped),
    }
    drawing = chart.draw()
    page = pages.template(__package__, "report.html").render(
        name=recording.name,
        provenance=read_provenance(recording),
        began=clock(gaps.began_ns),
        time=pages.Axis(0, max(seconds(gaps.ended_ns), 1.0), 150, 930),
        facts=facts,
        feedback=feedback,
        programs=[(seconds(run.at_ns), run) for run in programs.finished()],
        counts={topic: gaps.counts[topic] for topic in gaps.topics},
        events=[(seconds(at_ns), *rest) for at_ns, *rest in sorted(events, key=lambda event: event[0])],
        keyframes=[(seconds(at_ns), _text(jpeg)) for at_ns, jpeg in frames.kept],
        drawing=drawing and drawing._replace(png=b""),
        png=drawing and _text(drawing.png),
        route=chart.route,
        colours=COLOURS,
        **found,
    )
    return page, found


class _Keyframes:
    """Evenly spaced front views, without knowing the length beforehand."""

    def __init__(self) -> None:
        self.kept: list[tuple[int, bytes]] = []
        self._spacing_ns = 1_000_000_000

    def take(self, message: Recorded) -> None:
        if message.topic == _FRONT and not (self.kept and message.log_time_ns - self.kept[-1][0] < self._spacing_ns):
            self.kept.append((message.log_time_ns, message.content.data))
            if len(self.kept) == 2 * KEYFRAMES:
                self.kept, self._spacing_ns = self.kept[::2], 2 * self._spacing_ns


def _lines(message: Recorded) -> list[tuple[str, str]]:
    event, topic = message.content, message.topic.removeprefix("/")
    if "not_recorded" in event:
        return [(topic, f"Not recorded: {event['not_recorded']}")]
    match topic:
        case "mode":
            return [(topic, event["mode"])]
        case "operator":
            words = (event.get(key) for key in ("request", "profile", "text", "digest", "refusal"))
            return [(topic, " ".join(map(str, filter(None, words))))]
        case "approval":
            return [(topic, verdict_line(event))]
        case "review":
            return [(topic, json.dumps(event, ensure_ascii=False))]
        case "mission_result":
            return [("outcome", f"{event['outcome']}. {event['reason']}")]
    return [(kind, f"{name}: {text}" if name else text) for kind, name, text in remarks(topic, event)]


def _text(content: bytes) -> str:
    return base64.b64encode(content).decode()
