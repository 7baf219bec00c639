"""The operator API, version 1: one table, from which routing, the check of roles and the OpenAPI file all come."""

import asyncio
import inspect
from functools import partial
from typing import Any, Literal

from appliance.console import bodies
from appliance.console.endpoints import Call, Endpoint, Handler
from appliance.console.handlers import access, missions, places, robot, sites, supervision, workspace
from appliance.console.openapi import describe
from appliance.console.roles import Role
from appliance.console.streams import LINES
from appliance.field.calibration.stored import Calibration
from appliance.ipc import answers
from appliance.ipc.answers import Mission, Status
from appliance.programs.workspace.curator import MAX_DOCUMENT_BYTES, Submission
from appliance.topics.messages import Document

ANYONE, VIEWER, SCHEDULER, OPERATOR, LOCAL = Role
Revised = answers.RevisionEntry


def _row(method: Literal["GET", "POST"], path: str, role: Role, handler: Handler, *types: Any, **more: Any) -> Endpoint:
    return Endpoint(method, path, role, handler, " ".join((inspect.getdoc(handler) or "").split()), *types, **more)


async def _openapi(_: Call[None]) -> Document:
    """This description."""
    return await asyncio.to_thread(describe, ENDPOINTS)


_get, _post = partial(_row, "GET"), partial(_row, "POST")

# The path, the least role, the handler, the answer and the body.
ENDPOINTS: tuple[Endpoint, ...] = (
    _post("/v1/stop", ANYONE, robot.stop, Status | answers.Stopped),
    _get("/v1/status", VIEWER, robot.status, Status),
    _get("/v1/events", VIEWER, robot.events, answers.Event, query=bodies.Topics, media=LINES),
    _get("/v1/checks", VIEWER, robot.checks, answers.Checks),
    _get("/v1/limits", VIEWER, robot.limits, answers.Limits),
    _get("/v1/terrain", VIEWER, robot.terrain, answers.Terrain),
    _post("/v1/views", VIEWER, robot.views, answers.Views),
    _get("/v1/calibration", VIEWER, robot.calibration, answers.InForce),
    _get("/v1/missions", VIEWER, missions.listing, answers.Missions, query=bodies.Page),
    _get("/v1/missions/{id}", VIEWER, missions.show, Mission),
    _get("/v1/missions/{id}/follow", VIEWER, missions.follow, Mission, query=bodies.Following, media=LINES),
    _get("/v1/missions/{id}/map.png", VIEWER, missions.map_picture, media="image/png"),
    _get("/v1/missions/{id}/views.jpg", VIEWER, missions.views_picture, media="image/jpeg"),
    _get("/v1/missions/{id}/feedback", VIEWER, supervision.feedback, answers.Feedback),
    _get("/v1/approvals", VIEWER, supervision.approvals, answers.Approvals, query=bodies.ApprovalsWanted),
    _get("/v1/approvals/{digest}", VIEWER, supervision.approval, answers.Approval),
    _get("/v1/approvals/{digest}/picture.jpg", VIEWER, supervision.picture, media="image/jpeg"),
    _get("/v1/missions/{id}/answer/{number}.jpg", VIEWER, missions.answer_picture, media="image/jpeg"),
    _get("/v1/places", VIEWER, places.places, answers.Places),
    _get("/v1/places/{name}/picture.jpg", VIEWER, places.picture, media="image/jpeg"),
    _get("/v1/routes", VIEWER, places.routes, answers.Routes),
    _get("/v1/sites", VIEWER, sites.listing, answers.Sites),
    _get("/v1/sites/{id}/map", VIEWER, sites.picture, answers.SitePicture),
    _get("/v1/sites/{id}/ros", VIEWER, sites.ros, answers.RosMap, query=bodies.RosImage),
    _get("/v1/sites/{id}/export", VIEWER, sites.export, media="application/octet-stream"),
    _get("/v1/zones", VIEWER, places.zones, answers.Zones),
    _get("/v1/access", VIEWER, access.describe, answers.Access),
    _get("/v1/openapi.json", VIEWER, _openapi, Document),
    _get("/metrics", VIEWER, robot.scrape, media="text/plain"),
    _post("/v1/missions", SCHEDULER, missions.start, Mission | Status, bodies.NewMission, or_lines=Mission),
    _post("/v1/missions/{id}/attend", SCHEDULER, missions.attend, Mission, media=LINES),
    _post("/v1/missions/{id}/cancel", SCHEDULER, missions.cancel, Status),
    _post("/v1/places/{name}/go", SCHEDULER, places.go_to_place, Mission, bodies.Departure, or_lines=Mission),
    _post("/v1/routes/{name}/run", SCHEDULER, places.run_route, Mission, bodies.Departure, or_lines=Mission),
    _post("/v1/go", OPERATOR, places.go_to_point, Mission, bodies.DepartureTo, or_lines=Mission),
    _post("/v1/places", OPERATOR, places.add_place, answers.Places, bodies.NewPlace),
    _post("/v1/places/{name}/accept", OPERATOR, places.accept_place, answers.Places),
    _post("/v1/places/{name}/remove", OPERATOR, places.remove_place, answers.Places),
    _post("/v1/routes", OPERATOR, places.record_route, answers.Routes, bodies.NewMark),
    _post("/v1/teaching/finish", OPERATOR, places.finish_route, answers.Routes),
    _post("/v1/teaching/discard", OPERATOR, places.discard_route, answers.Routes),
    _post("/v1/routes/{name}/remove", OPERATOR, places.remove_route, answers.Routes),
    _post("/v1/sites", OPERATOR, sites.start, answers.Sites, bodies.NewSite),
    _post("/v1/sites/locate", OPERATOR, sites.locate, answers.Sites, bodies.Locating),
    _post("/v1/sites/use", OPERATOR, sites.use, answers.Sites, bodies.SiteChoice),
    _post("/v1/sites/import", OPERATOR, sites.import_, answers.Sites, query=bodies.NewSite),
    _post("/v1/sites/{id}/rename", OPERATOR, sites.rename, answers.Sites, bodies.SiteName),
    _post("/v1/sites/{id}/remove", OPERATOR, sites.remove, answers.Sites),
    _post("/v1/zones", OPERATOR, places.add_zone, answers.Zones, bodies.NewZone),
    _post("/v1/zones/{name}/remove", OPERATOR, places.remove_zone, answers.Zones),
    _post("/v1/cancel", OPERATOR, missions.cancel_open, Status),
    _post("/v1/pause", OPERATOR, missions.pause, Status),
    _post("/v1/resume", OPERATOR, missions.resume, Status, bodies.Act),
    _post("/v1/correct", OPERATOR, missions.correct, Status, bodies.Correction),
    _post("/v1/missions/{id}/feedback", OPERATOR, supervision.give_feedback, answers.Feedback, bodies.NewRemark),
    _post("/v1/approvals/{digest}/approve", OPERATOR, supervision.approve, answers.Approval, bodies.Stamped),
    _post("/v1/approvals/{digest}/decline", OPERATOR, supervision.decline, answers.Approval, bodies.Grounds),
    _post("/v1/approvals/{digest}/revoke", OPERATOR, supervision.revoke, answers.Approval, bodies.Grounds),
    _post("/v1/disarm", OPERATOR, robot.disarm, Status),
    _post("/v1/clear", OPERATOR, robot.clear, Status, bodies.Act),
    _post("/v1/arm", OPERATOR, robot.arm, Status, bodies.Act),
    _post("/v1/stand", OPERATOR, robot.stand, Status, bodies.Act),
    _post("/v1/sit", OPERATOR, robot.sit, Status, bodies.Act),
    _post("/v1/say", OPERATOR, robot.say, answers.Spoken, bodies.Utterance),
    _post("/v1/patch", OPERATOR, robot.offer_patch, answers.Offer),
    _post("/v1/vouch", OPERATOR, robot.vouch, answers.Vouched, bodies.Vouch),
    _post("/v1/limits", OPERATOR, robot.limit, answers.Limits, bodies.NewLimits),
    _get("/v1/workspace/revisions", VIEWER, workspace.log, answers.Revisions),
    _get("/v1/workspace/revisions/{id}", VIEWER, workspace.show, answers.RevisionShown, query=bodies.Since),
    _post("/v1/workspace/revisions", OPERATOR, workspace.submit, Revised, Submission, most_bytes=MAX_DOCUMENT_BYTES),
    _post("/v1/workspace/revisions/{id}/accept", OPERATOR, workspace.accept, Revised),
    _post("/v1/workspace/revisions/{id}/reject", OPERATOR, workspace.reject, Revised),
    _post("/v1/workspace/revisions/{id}/restore", OPERATOR, workspace.restore, Revised),
    _post("/v1/workspace/hold", OPERATOR, workspace.hold, answers.Reflection, bodies.Holder),
    _post("/v1/workspace/release", OPERATOR, workspace.release, Status, bodies.Holder),
    _post("/v1/workspace/missions/{id}/read", OPERATOR, workspace.dossier, answers.Dossier),
    _post("/v1/calibration", LOCAL, robot.calibrate, answers.InForce, Calibration),
    _post("/v1/clouds", LOCAL, robot.clouds, answers.Clouds, bodies.CloudsWanted),
    _post("/v1/ticks", LOCAL, robot.ticks, answers.Ticks),
    _get("/v1/tokens", LOCAL, access.tokens, answers.Tokens),
    _post("/v1/tokens", LOCAL, access.add_token, answers.Login, bodies.NewToken),
    _post("/v1/tokens/{name}/revoke", LOCAL, access.revoke_token, answers.Tokens),
)
