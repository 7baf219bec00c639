"""An engine, run on the frames and instructions that the VLA was given in a recording.

Frames are recorded as JPEG, so even the engine that drove answers a little otherwise: a mismatch is a difference beyond
a tolerance. The VLA's history has no saved state, so after a lost step nothing can be checked until its next reset.
"""

import contextlib
import itertools
import math
import statistics
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from appliance.field.review.replay import DIFFERENCES_KEPT
from appliance.recording import entries
from appliance.recording.reader import Recorded, read_messages, read_provenance
from appliance.recording.sensors import decode_picture
from engines.choice import open_policy
from engines.policy import Policy
from engines.settings import PolicySettings
from firmware_bridge.geometry import wrap
from firmware_bridge.interfaces import VIEW_NAMES

LEVER_M = 0.5  # A heading counts as the distance that it moves a point this far ahead.

_CAMERAS = [entries.image_topic(view) for view in VIEW_NAMES]

Jpegs = list[bytes]


@dataclass
class EngineFindings:
    name: str = ""  # Empty if the VLA never drove, so that no engine was loaded.
    is_the_recorded_one: bool = False
    predictions: int = 0  # That were checked.
    mismatches: int = 0
    unchecked: int = 0
    median_m: float | None = None  # Of each prediction's largest difference.
    worst_m: float | None = None
    differences: list[dict[str, Any]] = field(default_factory=list)  # The first few.

    def lines(self) -> list[str]:
        if not self.name:
            return ["The VLA made no prediction in this recording, so the engine was not run."]
        which = f"{self.name}, {'which' if self.is_the_recorded_one else 'not the engine that'} drove"
        lines = [f"{which}: {self.predictions:,} predictions checked, {self.mismatches:,} mismatches."]
        if self.predictions:
            lines.append(f"Waypoints differ by {self.median_m:.3f} m at the median and {self.worst_m:.3f} m at worst.")
        if self.unchecked:
            lines.append(f"Not checked: {self.unchecked:,}, since a step of their history is not in the file.")
        return lines + [f"{one['at_s']:9.3f} s  {one['apart_m']:.3f} m apart" for one in self.differences]


def replay_engine(recording: Path, engine: Path, tolerance_m: float, say: Callable[[str], None]) -> EngineFindings:
    events = list(read_messages(recording, ["/policy"]))
    asked = [event.content for event in events if "waypoints" in event.content]
    steps = [event for event in events if "seed" in event.content]  # Without it, no history can be built again.
    if not asked:
        return EngineFindings()
    provenance = read_provenance(recording)
    as_driven = {"mode": asked[0]["inputs"].get("mode"), "sampling": provenance.get("policy_sampling")}
    settings = PolicySettings.model_validate({"engine": engine} | {key: one for key, one in as_driven.items() if one})
    say(f"Running {engine} on {len(asked):,} predictions.")
    with contextlib.closing(open_policy(settings)) as policy:
        findings = EngineFindings(policy.info.name, policy.info.digest == provenance.get("engine_sha256"))
        apart_m, began_ns = [], next(read_messages(recording)).log_time_ns
        for event, replayed in _predictions(policy, _with_frames(recording, steps)):
            apart_m.append(round(_apart_m(event.content["waypoints"], replayed), 4))
            findings.mismatches += (differs := not apart_m[-1] <= tolerance_m)
            if differs and len(findings.differences) < DIFFERENCES_KEPT:
                at = {"at_s": round((event.log_time_ns - began_ns) / 1e9, 2), "apart_m": apart_m[-1]}
                findings.differences.append(at | {"recorded": event.content["waypoints"], "replayed": replayed})
    findings.predictions, findings.unchecked = len(apart_m), len(asked) - len(apart_m)
    if apart_m:
        findings.median_m, findings.worst_m = statistics.median_low(apart_m), max(apart_m)
    return findings


def _with_frames(recording: Path, events: list[Recorded]) -> Iterator[tuple[Recorded, Jpegs]]:
    """Each event with the frames that it names, if they are in the file. Both come in the order of their times."""
    waiting, wanted = deque(events), {event.content["views_ns"] for event in events}
    for stamp_ns, images in itertools.groupby(read_messages(recording, _CAMERAS), key=lambda image: image.stamp_ns):
        jpegs = [image.content.data for image in images] if stamp_ns in wanted else []
        while jpegs and stamp_ns in wanted:
            event = waiting.popleft()
            wanted.discard(event.content["views_ns"])
            yield event, jpegs if event.content["views_ns"] == stamp_ns else []


def _predictions(policy: Policy, steps: Iterator[tuple[Recorded, Jpegs]]) -> Iterator[tuple[Recorded, list[Any]]]:
    expected = None  # The step that may come next, while the history is whole.
    for event, jpegs in steps:
        step = event.content
        if step["serial"] == 1:
            policy.reset(step["seed"])
        elif (step["seed"], step["serial"]) != expected:
            continue
        is_kept = step.get("inputs", step).get("kept", True)  # A remote service keeps every step, and says so.
        has_frames = len(jpegs) in (1, len(VIEW_NAMES))
        expected = (step["seed"], step["serial"] + 1) if has_frames or not is_kept else None
        if has_frames:
            frames = [decode_picture(jpeg, step["pixels"]) for jpeg in jpegs]
            if "waypoints" in step:
                yield event, policy.act(frames, step["instruction"], keep=is_kept).waypoints.tolist()
            else:
                policy.observe(frames)


def _apart_m(recorded: list[Any], replayed: list[Any]) -> float:
    offsets = np.array(recorded, float) - np.array(replayed)
    return float(np.max([(math.hypot(x, y), LEVER_M * abs(wrap(yaw))) for x, y, yaw in offsets]))
