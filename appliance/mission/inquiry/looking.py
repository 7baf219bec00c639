"""The tools that look at pictures already taken: a closer look, and the memory of what was seen where."""

import difflib
import math
import re
import unicodedata
from collections.abc import Sequence
from typing import Any

from PIL import Image

from appliance.link.messages import Picture, Text
from appliance.mission import pictures
from appliance.mission.compass import bearing_deg, direction, map_xy
from appliance.mission.inquiry.album import Box, Shot
from appliance.mission.inquiry.findings import MOST_SIGHTINGS, Findings, Sighting
from appliance.mission.inquiry.ranging import first_hit
from appliance.mission.places import one_line
from appliance.mission.situation import Situation
from appliance.mission.threads import WORKING, Job, Reply
from appliance.mission.tools import InspectView, RecallSightings, Refusal, RememberSighting
from appliance.sites.marks import key_of
from firmware_bridge.geometry import Point

ENLARGED_PX = 768
WHAT_CHARACTERS = 140
SAME_THING_M = 0.6
MOST_RECALLED = 30
MOST_SHOWN = 4


def findings_of(situation: Situation) -> Findings:
    assert situation.findings, "Only a bundle that keeps findings offers these tools."
    return situation.findings


def named_shot(situation: Situation, name: str) -> tuple[str, Shot]:
    shots = findings_of(situation).album.shots
    if (plain := " ".join(re.findall(r"\d+|[a-z]+", key_of(name))).removeprefix("view ")) in shots:
        return plain, shots[plain]
    newest = newest_pictures(situation)
    raise Refusal(f"No picture {name!r:.40} is kept. A picture's name is its view number and its side. {newest}")


def newest_pictures(situation: Situation) -> str:
    names = list(findings_of(situation).album.shots)
    return f"The newest are {', '.join(names[-8:])}." if names else "There are none yet: look first."


def inspect_view(situation: Situation, call: InspectView) -> Job[Reply]:
    name, shot = _cut_out(situation, call.picture, call.box)
    yield WORKING
    image = pictures.decoded(shot.picture)
    scale = ENLARGED_PX / max(image.size)
    size = max(round(image.width * scale), 1), max(round(image.height * scale), 1)
    status = {"picture": name, "camera_px": list(image.size)} | _location(situation, shot)
    return Reply(status, (Text(text=f"Picture {name}"), pictures.encoded(image.resize(size, Image.Resampling.LANCZOS))))


def remember_sighting(situation: Situation, call: RememberSighting) -> Reply:
    findings = findings_of(situation)
    if not (what := one_line(call.what, WHAT_CHARACTERS)):
        raise Refusal("`what` is empty. Say in a few words what the picture shows.")
    if len(findings.sightings) >= MOST_SIGHTINGS:
        raise Refusal(f"{MOST_SIGHTINGS} sightings are kept already, which is the most.")
    name, shot = _cut_out(situation, call.picture, call.box) if call.box else named_shot(situation, call.picture)
    hit = first_hit(shot) if call.box else None  # The middle of a whole view is no thing's place.
    sighting = Sighting(what, name, shot.lens and shot.lens.xy, hit and hit.xy)
    close = [
        _row(situation, earlier)
        for earlier in findings.sightings
        if sighting.at and earlier.at and math.dist(sighting.at, earlier.at) <= SAME_THING_M
    ]
    findings.note(sighting)
    return Reply({"remembered": _row(situation, sighting)} | ({"may_be_the_same_as": close[-5:]} if close else {}))


def recall_sightings(situation: Situation, call: RecallSightings) -> Job[Reply]:
    findings = findings_of(situation)
    wanted = dict(named_shot(situation, name) for name in call.pictures)
    found = [each for each in reversed(findings.sightings) if _mentions(each.what, call.words)]
    if call.words.strip() and not wanted:
        kept = [each.picture for each in found if each.picture in findings.album.shots]
        wanted = {name: findings.album.shots[name] for name in kept[:MOST_SHOWN]}
    shown: list[Text | Picture] = []
    for name, shot in wanted.items():
        yield WORKING
        shown += Text(text=f"Picture {name}, from earlier"), shot.picture
    status = {"sightings": [_row(situation, each) for each in found[:MOST_RECALLED]], "matches": len(found)}
    return Reply(status, tuple(shown))


def _cut_out(situation: Situation, picture: str, corners: Sequence[float]) -> tuple[str, Shot]:
    """The part becomes a picture of its own, which can be cited or cut again."""
    _, whole = named_shot(situation, picture)
    box = Box(*corners)
    if box.left >= box.right or box.top >= box.bottom:
        raise Refusal("`box` is [left, top, right, bottom], with left before right and top before bottom.")
    situation.spent.panoramas += 1
    name, part = f"{situation.spent.panoramas} detail", whole.part(box)
    findings_of(situation).album.add(name, part)
    return name, part


def _location(situation: Situation, shot: Shot) -> dict[str, Any]:
    if (line := shot.sight_line) is None:
        return {"at_xy": None, "why_not_located": "Odometry has been reset since the picture was taken."}
    seen = {"seen_from_xy": _on_map(situation, line.xy), "bearing_deg": bearing_deg(line.yaw)}
    if (hit := first_hit(shot)) is None:
        return seen | {"at_xy": None, "why_not_located": "The LiDAR had seen nothing along that line. Go closer."}
    measures = {key: round(getattr(hit, key), 2) for key in ("distance_m", "height_m", "width_m")}
    return seen | {"at_xy": _on_map(situation, hit.xy), "on": hit.on} | measures


def _row(situation: Situation, sighting: Sighting) -> dict[str, Any]:
    row = {
        "what": sighting.what,
        "picture": sighting.picture if sighting.picture in findings_of(situation).album.shots else None,
        "at_xy": _on_map(situation, sighting.at),
        "seen_from_xy": _on_map(situation, sighting.seen_from),
    }
    if (point := sighting.at or sighting.seen_from) is None:
        return row
    here = situation.memory.pose.xy
    return row | {"distance_m": round(math.dist(here, point), 1), "bearing_deg": bearing_deg(direction(here, point))}


def _on_map(situation: Situation, point: Point | None) -> list[float] | None:
    return map_xy(point, situation.memory.origin) if point else None


def _mentions(what: str, words: str) -> bool:
    """Any of the words, near enough for a plural. No words match everything. Some scripts write no spaces."""
    said, wanted = (re.findall(r"\w+", key_of(text)) for text in (what, words[:WHAT_CHARACTERS]))
    return not wanted or any(
        difflib.get_close_matches(word, said, n=1, cutoff=0.75) or (_is_unspaced(word) and word in key_of(what))
        for word in wanted
    )


def _is_unspaced(word: str) -> bool:
    return unicodedata.name(word[0], "").startswith(("CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR"))
