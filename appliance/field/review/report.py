"""One HTML file about a recording, which needs nothing else."""

import base64
import json
from pathlib import Path

from appliance.field import pages
from appliance.field.review.chart import COLOURS, Chart
from appliance.field.review.explanation import clock, describe
from appliance.field.review.gaps import GapFinder
from appliance.field.review.stops import Document, StopFinder
from appliance.recording import entries
from appliance.recording.reader import Recorded, read_messages, read_provenance

KEYFRAMES = 12  # At least, in a long recording; never twice as many.

_FRONT = entries.image_topic("front")
_EVENTS = ("/mode", "/operator", "/planner", "/tool_call", "/tool_result", "/refusal", "/review", "/mission_result")


def write_report(recording: Path) -> tuple[str, Document]:
    """The page, and its stops and gaps for scripts."""
    stops, gaps, chart, frames = StopFinder(), GapFinder(), Chart(), _Keyframes()
    facts: Document = {}
    events = []
    for message in read_messages(recording):
        for reader in (stops, gaps, chart, frames):
            reader.take(message)
        if message.topic in ("/mission", "/mission_result"):
            facts |= message.content
        if message.topic in _EVENTS and (words := _words(message)):
            events.append((message.log_time_ns, message.topic.strip("/").replace("_", " "), words))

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
        counts={topic: gaps.counts[topic] for topic in gaps.topics},
        events=sorted((seconds(at_ns), *rest) for at_ns, *rest in events),
        keyframes=[(seconds(frame.log_time_ns), _text(frame.content.data)) for frame in frames.kept],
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
        self.kept: list[Recorded] = []
        self._spacing_ns = 1_000_000_000

    def take(self, message: Recorded) -> None:
        if message.topic == _FRONT and not (
            self.kept and message.log_time_ns - self.kept[-1].log_time_ns < self._spacing_ns
        ):
            self.kept.append(message)
            if len(self.kept) == 2 * KEYFRAMES:
                self.kept, self._spacing_ns = self.kept[::2], 2 * self._spacing_ns


def _words(message: Recorded) -> str:
    event = message.content
    if "not_recorded" in event:
        return f"Not recorded: {event['not_recorded']}"
    match message.topic:
        case "/mode":
            return str(event["mode"])
        case "/operator":
            return f"{event['request']} {event.get('profile', '')} {event.get('refusal') or ''}"
        case "/planner":
            return str(event["text"])
        case "/tool_call":
            return f"{event['name']} {json.dumps(event['arguments'], ensure_ascii=False)}"
        case "/tool_result":
            return f"{event['name']}: {event['status'].get('outcome', 'done')}. {event['status'].get('why', '')}"
        case "/refusal":
            return f"{event['name']}: {event['error']}"
        case "/mission_result":
            return f"{event['outcome']}. {event['reason']}"
    return json.dumps(event, ensure_ascii=False)


def _text(content: bytes) -> str:
    return base64.b64encode(content).decode()
