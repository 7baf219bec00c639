"""The operator API's client, for the CLI and for scripts.

A refusal is a `NavdError`, bad input an `InputError`, and no answer `Unreachable`. Each request has a connection of its
own, so threads may share a client.
"""

import base64
import os
import time
import unicodedata
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, Self, cast
from urllib.parse import quote, urlencode

from appliance.errors import InputError
from appliance.ipc import answers, robots
from appliance.ipc.answers import Mission, Result, Status
from appliance.ipc.remote import Remote
from appliance.ipc.transport import TIMEOUT_S, NotRunning, Transport, Unreachable
from appliance.locations import Runtime

__all__ = ["Client", "Document", "Unreachable", "Verb"]

REJOINING_S = 30.0  # How long a mission's stream is tried for, once it has broken.
_RETRY_S = 0.25

Document = Mapping[str, Any]
Verb = Literal["stop", "pause", "disarm", "cancel", "clear", "arm", "resume", "stand", "sit"]
_AWAY_FROM_MOTION = ("stop", "pause", "disarm", "cancel")


class Client:
    def __init__(self, daemon: Runtime | Remote, timeout_s: float = TIMEOUT_S) -> None:
        self._transport = Transport(daemon, timeout_s)
        self._get, self._post = self._transport.get, self._transport.post

    @classmethod
    def local(cls, config: os.PathLike[str] | str | None = None) -> Self:
        """The daemon of this configuration, else of NAVD_CONFIG, else the installed service."""
        path = Path(config) if config else None
        if (runtime := Runtime.named_in(path)) and runtime.is_live():
            return cls(runtime)
        from appliance.config import load_config  # It takes longer than all the rest, and says what is wrong.

        return cls(load_config(path).runtime)

    @classmethod
    def named(cls, name: str) -> Self:
        """A robot that `navd robot add` has stored."""
        return cls(robots.find(name))

    @classmethod
    def from_link(cls, link: str) -> Self:
        return cls(Remote.from_link(link))

    def status(self) -> Status:
        return cast(Status, self._get("/v1/status"))

    def stop(self) -> None:
        """Stop and latch, by the surest route there is. It returns only if the stop was acknowledged."""
        self._transport.stop()

    def act(self, verb: Verb, stamp: Sequence[int] | None = None, *, request_id: str | None = None) -> Status:
        """Returns the status afterwards. With the `stamp` of an earlier status, the request is as old as that."""
        body = None if verb in _AWAY_FROM_MOTION else self._stamped(stamp, request_id=request_id)
        return cast(Status, self._post(f"/v1/{verb}", body))

    def events(self, topics: Collection[str] = ()) -> Iterator[answers.Event]:
        """From now on, starting with a `status`. It ends only by raising `Unreachable`."""
        yield from self._transport.lines("GET", f"/v1/events?{urlencode({'topics': ','.join(topics)})}")
        raise Unreachable("The daemon ended the stream of events.")

    # Missions.

    def start_mission(self, instruction: str, shadow: bool = False, *, request_id: str | None = None) -> Mission:
        """It runs on whatever becomes of this client. A repeated `request_id` gets the first one's mission."""
        body = self._stamped(instruction=instruction, shadow=shadow, request_id=request_id)
        return cast(Mission, self._post("/v1/missions", body))

    def run_mission(
        self,
        instruction: str,
        shadow: bool = False,
        *,
        request_id: str | None = None,
        disarm_unless_completed: bool = False,
    ) -> Iterator[Mission]:
        """Progress, and last a result, which alone has an `outcome`. It is cancelled if this client goes away."""
        body = self._stamped(instruction=instruction, shadow=shadow, wait=True, request_id=request_id)
        if disarm_unless_completed:  # An older daemon refuses a key that it does not know.
            body = {**body, "disarm_unless_completed": True}
        return self._to_the_result(self._transport.lines("POST", "/v1/missions", body), "POST", "attend")

    def ask(self, question: str, profile: str = "quality", *, request_id: str | None = None) -> Iterator[Mission]:
        """As `run_mission`. The result has the `answer`."""
        body = self._stamped(instruction=question, ask=profile, wait=True, request_id=request_id)
        return self._run_errand("/v1/missions", body)

    def start_asking(self, question: str, profile: str = "quality", *, request_id: str | None = None) -> Mission:
        """As `start_mission`."""
        body = self._stamped(instruction=question, ask=profile, request_id=request_id)
        return cast(Mission, self._post("/v1/missions", body))

    def answer_picture(self, mission_id: str, number: int) -> bytes:
        """A JPEG. They count from 1."""
        return self._transport.content(_path(mission_id, "answer", f"{number:d}.jpg"))

    def attend_mission(self, mission_id: str) -> Iterator[Mission]:
        """As `run_mission`, for one that has been started."""
        return self._to_the_result(self._transport.lines("POST", _path(mission_id, "attend")), "POST", "attend")

    def follow_mission(self, mission_id: str, *, through_pauses: bool = False) -> Iterator[Mission]:
        """As `attend_mission`, but going away changes nothing. With `through_pauses`, `stopped` is no result."""
        tail = f"follow?{urlencode({'through_pauses': through_pauses})}"
        return self._to_the_result(self._transport.lines("GET", _path(mission_id, tail)), "GET", tail)

    def wait(self, mission_id: str, timeout_s: float | None = None, *, through_pauses: bool = False) -> Result:
        """Raises `TimeoutError` after `timeout_s`, and the mission goes on."""
        began = time.monotonic()
        for update in self.follow_mission(mission_id, through_pauses=through_pauses):
            if "outcome" in update:
                return update
            if timeout_s is not None and time.monotonic() - began >= timeout_s:
                break
        raise TimeoutError(f"Mission {mission_id} is still open after {timeout_s:g} s.")

    def correct(self, instruction: str, mission_id: str | None = None, *, request_id: str | None = None) -> Status:
        """Replace what is left of the open mission's instruction."""
        body = self._stamped(instruction=instruction, mission_id=mission_id, request_id=request_id)
        return cast(Status, self._post("/v1/correct", body))

    def cancel(self, mission_id: str) -> Status:
        """That mission and no other."""
        return cast(Status, self._post(_path(mission_id, "cancel")))

    def missions(self, limit: int = 20, before: str | None = None) -> list[Mission]:
        """Newest first. For the next page, give the last id as `before`."""
        query = urlencode({"limit": limit} | ({"before": before} if before else {}))
        return list(self._get(f"/v1/missions?{query}")["missions"])

    def mission(self, mission_id: str) -> Mission:
        """With its `transcript`."""
        return cast(Mission, self._get(_path(mission_id)))

    def picture(self, mission_id: str, name: Literal["map.png", "views.jpg"]) -> bytes:
        return self._transport.content(_path(mission_id, name))

    # Places, taught routes and keep-out zones of the present site. Points are in its map frame.

    def places(self) -> answers.Places:
        return cast(answers.Places, self._get("/v1/places"))

    def add_place(self, name: str, at: Sequence[float] | None = None, *, replace: bool = False) -> answers.Places:
        """Without `at`, where the robot stands, with its heading and its front view."""
        return cast(answers.Places, self._post("/v1/places", {"name": name, "at": at, "replace": replace}))

    def accept_place(self, name: str) -> answers.Places:
        """One that a planner has proposed. `remove_place` dismisses it."""
        return cast(answers.Places, self._post(f"/v1/places/{_segment(name)}/accept"))

    def remove_place(self, name: str) -> answers.Places:
        return cast(answers.Places, self._post(f"/v1/places/{_segment(name)}/remove"))

    def place_picture(self, name: str) -> bytes:
        return self._transport.content(f"/v1/places/{_segment(name)}/picture.jpg")

    def go(self, to: str | Sequence[float], *, request_id: str | None = None) -> Iterator[Mission]:
        """As `run_mission`, to a place or a point."""
        path, fields = _going(to)
        return self._run_errand(path, self._stamped(None, wait=True, request_id=request_id, **fields))

    def start_going(self, to: str | Sequence[float], *, request_id: str | None = None) -> Mission:
        """As `start_mission`, to a place or a point."""
        path, fields = _going(to)
        return cast(Mission, self._post(path, self._stamped(None, request_id=request_id, **fields)))

    def routes(self) -> answers.Routes:
        return cast(answers.Routes, self._get("/v1/routes"))

    def record_route(self, name: str, *, replace: bool = False) -> answers.Routes:
        """Wherever the robot walks from now until `finish_route`, whoever drives."""
        return cast(answers.Routes, self._post("/v1/routes", {"name": name, "replace": replace}))

    def finish_route(self) -> answers.Routes:
        return cast(answers.Routes, self._post("/v1/teaching/finish"))

    def discard_route(self) -> answers.Routes:
        """The one that is being recorded."""
        return cast(answers.Routes, self._post("/v1/teaching/discard"))

    def remove_route(self, name: str) -> answers.Routes:
        return cast(answers.Routes, self._post(f"/v1/routes/{_segment(name)}/remove"))

    def run_route(self, name: str, *, request_id: str | None = None) -> Iterator[Mission]:
        """As `run_mission`."""
        return self._run_errand(f"/v1/routes/{_segment(name)}/run", self._stamped(wait=True, request_id=request_id))

    def start_route(self, name: str, *, request_id: str | None = None) -> Mission:
        """As `start_mission`."""
        return cast(Mission, self._post(f"/v1/routes/{_segment(name)}/run", self._stamped(request_id=request_id)))

    def zones(self) -> answers.Zones:
        return cast(answers.Zones, self._get("/v1/zones"))

    def add_zone(self, name: str, corners: Sequence[Sequence[float]], *, replace: bool = False) -> answers.Zones:
        return cast(answers.Zones, self._post("/v1/zones", {"name": name, "corners": corners, "replace": replace}))

    def remove_zone(self, name: str) -> answers.Zones:
        return cast(answers.Zones, self._post(f"/v1/zones/{_segment(name)}/remove"))

    def feedback(self, mission_id: str, text: str | None = None) -> list[answers.Remark]:
        """All that has been said of the mission, after adding `text` if it is given."""
        path = _path(mission_id, "feedback")
        return list((self._get(path) if text is None else self._post(path, {"text": text}))["feedback"])

    # Programs and gestures.

    def approvals(self, state: answers.ApprovalState | None = None) -> list[answers.Approval]:
        """Newest first."""
        return list(self._get(f"/v1/approvals?{urlencode({'state': state} if state else {})}")["approvals"])

    def approve(self, digest: str) -> answers.Approval:
        """If it is waiting, it moves at once."""
        return cast(answers.Approval, self._post(f"/v1/approvals/{_segment(digest)}/approve", self._stamped()))

    def decline(self, digest: str, reason: str = "") -> answers.Approval:
        return cast(answers.Approval, self._post(f"/v1/approvals/{_segment(digest)}/decline", {"reason": reason}))

    def revoke(self, digest: str, reason: str = "") -> answers.Approval:
        return cast(answers.Approval, self._post(f"/v1/approvals/{_segment(digest)}/revoke", {"reason": reason}))

    # Sites, by the ids that `sites` gives.

    def sites(self) -> answers.Sites:
        return cast(answers.Sites, self._get("/v1/sites"))

    def start_site(self, name: str | None = None) -> answers.Sites:
        return cast(answers.Sites, self._post("/v1/sites", {"name": name}))

    def locate(self, place: str) -> answers.Sites:
        """Tell the robot that it stands at a place."""
        return cast(answers.Sites, self._post("/v1/sites/locate", {"place": place}))

    def use_site(self, site_id: str | None) -> answers.Sites:
        """None leaves it to the LiDAR."""
        return cast(answers.Sites, self._post("/v1/sites/use", {"id": site_id}))

    def rename_site(self, site_id: str, name: str) -> answers.Sites:
        return cast(answers.Sites, self._post(f"/v1/sites/{_segment(site_id)}/rename", {"name": name}))

    def remove_site(self, site_id: str) -> answers.Sites:
        return cast(answers.Sites, self._post(f"/v1/sites/{_segment(site_id)}/remove"))

    def site_map(self, site_id: str) -> answers.SitePicture:
        return cast(answers.SitePicture, self._get(f"/v1/sites/{_segment(site_id)}/map"))

    def site_for_ros(self, site_id: str, image: str = "map.pgm") -> answers.RosMap:
        query = urlencode({"image": image}, errors="replace")
        return cast(answers.RosMap, self._get(f"/v1/sites/{_segment(site_id)}/ros?{query}"))

    def export_site(self, site_id: str) -> bytes:
        return self._transport.content(f"/v1/sites/{_segment(site_id)}/export")

    def import_site(self, content: bytes, name: str | None = None) -> answers.Sites:
        query = urlencode({} if name is None else {"name": name}, errors="replace")
        return cast(answers.Sites, self._post(f"/v1/sites/import?{query}", content))

    # The robot's senses and fitting.

    def checks(self) -> list[answers.Check]:
        return list(self._get("/v1/checks")["checks"])

    def limits(self, profile: str | None = None) -> answers.Limits:
        """The limits in force, after choosing `profile` if one is given."""
        limits = self._post("/v1/limits", {"profile": profile}) if profile else self._get("/v1/limits")
        return cast(answers.Limits, limits)

    def terrain(self) -> bytes | None:
        """The newest grid, for `Grid.from_bytes`."""
        encoded = self._get("/v1/terrain")["grid"]
        return base64.b64decode(encoded) if encoded else None

    def views(self) -> answers.Views:
        """Exposed after this call."""
        return cast(answers.Views, self._post("/v1/views"))

    def unseen_patch(self) -> answers.Offer:
        return cast(answers.Offer, self._post("/v1/patch"))

    def vouch(self, patch: Document) -> answers.Vouched:
        """For a `patch` that `unseen_patch` gave."""
        return cast(answers.Vouched, self._post("/v1/vouch", self._stamped(patch=patch)))

    def say(self, text: str) -> answers.Spoken:
        """Through a G1's loudspeaker, whatever the daemon's state."""
        return cast(answers.Spoken, self._post("/v1/say", {"text": text}))

    def calibration(self, new: Document | None = None) -> answers.InForce:
        """After adopting `new`, if one is given."""
        return cast(answers.InForce, self._post("/v1/calibration", new) if new else self._get("/v1/calibration"))

    def clouds(self, seconds: float) -> list[str]:
        """The next few seconds' clouds, each in base64 of their codec."""
        return list(self._post("/v1/clouds", {"seconds": seconds})["clouds"])

    def ticks(self) -> list[Any]:
        """Each of control's last ticks: its stamp, the twist sent, and the pose."""
        return list(self._post("/v1/ticks")["ticks"])

    # Access. Tokens are managed only over the Unix socket.

    def access(self) -> answers.Access:
        return cast(answers.Access, self._get("/v1/access"))

    def tokens(self) -> list[answers.Token]:
        return list(self._get("/v1/tokens")["tokens"])

    def add_token(
        self, name: str, role: answers.TokenRole, *, replace: bool = False, days: float | None = None
    ) -> answers.Login:
        """Without `days`, it lasts until it is revoked."""
        body = {"name": name, "role": role, "replace": replace} | ({} if days is None else {"days": days})
        return cast(answers.Login, self._post("/v1/tokens", body))

    def revoke_token(self, name: str) -> None:
        self._post(f"/v1/tokens/{_segment(name)}/revoke")

    def _stamped(self, stamp: Sequence[int] | None = None, **fields: object) -> Document:
        """Echoing the daemon's stamp lets it refuse a request that was delayed, or overtaken by a stop."""
        given = {name: value for name, value in fields.items() if value is not None}
        return {"stamp": stamp or self.status()["stamp"], **given}

    def _run_errand(self, path: str, body: Document) -> Iterator[Mission]:
        return self._to_the_result(self._transport.lines("POST", path, body), "POST", "attend")

    def _to_the_result(self, updates: Iterator[Any], method: str, tail: str) -> Iterator[Mission]:
        """A stream that breaks is joined again: the console may only be restarting, or the network faltering."""
        mission_id, heard_at = None, time.monotonic()
        while True:
            try:
                for update in updates:
                    yield update
                    if "outcome" in update or "id" not in update:  # The latter answers an instruction to stop.
                        return
                    mission_id, heard_at = update["id"], time.monotonic()
            except Unreachable as error:
                if mission_id is None or isinstance(error, NotRunning):
                    raise
            if mission_id is None or time.monotonic() - heard_at > REJOINING_S:
                raise Unreachable("Lost the daemon during the mission.", "The robot may be moving.", "Run `navd stop`.")
            time.sleep(_RETRY_S)
            updates = self._transport.lines(method, _path(mission_id, tail))


def _path(mission_id: str, *tail: str) -> str:
    return "/".join(("/v1/missions", _segment(mission_id), *tail))


def _going(to: str | Sequence[float]) -> tuple[str, Document]:
    return (f"/v1/places/{_segment(to)}/go", {}) if isinstance(to, str) else ("/v1/go", {"at": to})


def _segment(name: str) -> str:
    """The server decodes a path before it routes, so a quoted slash would still lead to another endpoint."""
    if not name or "/" in name or any(unicodedata.category(letter) in ("Cc", "Cs") for letter in name):
        raise InputError(f"{name!r} is no name or id.")
    return quote(name)
