"""A recording's stops, in plain words."""

import math
from datetime import UTC, datetime
from pathlib import Path

from appliance.field.review.stops import TOPICS, Document, Stop, StopFinder
from appliance.recording.reader import Recorded, feed

MISSION_TOPICS = ("/mission", "/mission_result")


def explain(recording: Path) -> Document:
    finder, began_ns, facts = StopFinder(), 0, Document()

    def take(message: Recorded) -> None:
        nonlocal began_ns
        began_ns = began_ns or message.log_time_ns
        finder.take(message)
        if message.topic in MISSION_TOPICS:
            facts.update(message.content)

    feed(recording, take, {*TOPICS, *MISSION_TOPICS})
    summary = {key: facts.get(key) for key in ("instruction", "outcome", "reason")}
    return summary | {"stops": [describe(stop, began_ns) for stop in finder.stops]}


def describe(stop: Stop, began_ns: int) -> Document:
    def since(then_ns: int | None, unit_ns: float, digits: int) -> float | None:
        return None if then_ns is None else round((then_ns - stop.at_ns) / unit_ns, digits)

    figures = {
        "at_s": round((stop.at_ns - began_ns) / 1e9, 2),
        "utc": clock(stop.at_ns),
        "causes": stop.causes,
        "pose": stop.pose.document() if stop.pose else None,
        "speed_mps": round(stop.moving.speed, 2) if stop.moving else 0.0,
        "to_zero_ms": since(stop.zero_ns, 1e6, 1),
        "to_rest_s": since(stop.rest_ns, 1e9, 2),
        "to_rest_m": None if stop.rest_m is None else round(stop.rest_m, 2),
        "resumed_after_s": since(stop.resumed_ns, 1e9, 1),
    }
    causes = " ".join(cause["message"] for cause in stop.causes)
    return figures | {"text": f"{causes} {_braking(stop, figures)} {_sequel(stop, figures)}"}


def clock(wall_ns: int) -> str:
    return f"{datetime.fromtimestamp(wall_ns / 1e9, UTC):%Y-%m-%d %H:%M:%S}"


def _braking(stop: Stop, figures: Document) -> str:
    if stop.moving is None:
        return "navd had the robot at zero already."
    speed, turn = stop.moving.speed, math.degrees(abs(stop.moving.yaw_rate))
    doing = f"walking at {speed:.2f} m/s" if speed else f"turning at {turn:.0f}°/s"
    zero = "The recording does not show when zero went out"
    if figures["to_zero_ms"] is not None:
        zero = f"Zero went out {figures['to_zero_ms']:g} ms after navd noticed"
    rest = "odometry does not show it come to rest"
    if stop.rest_m is not None:
        taking = "" if figures["to_rest_s"] is None else f" and {figures['to_rest_s']:.2f} s"
        rest = f"by odometry it was at rest after {stop.rest_m:.2f} m{taking}"
    return f"The robot was {doing}. {zero}, and {rest}."


def _sequel(stop: Stop, figures: Document) -> str:
    acts = ", ".join(stop.acts)
    if stop.resumed_ns is None:
        return f"It did not move again in this recording.{f' The operator gave: {acts}.' if acts else ''}"
    return f"It moved again {figures['resumed_after_s']:g} s later, {f'after: {acts}' if acts else 'by itself'}."
