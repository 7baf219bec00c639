"""Missions from a script, over the network, and every endpoint's answer beside the published file."""

import json
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from jsonschema import Draft202012Validator
from prometheus_client.parser import text_string_to_metric_families

from appliance.console.api import ENDPOINTS
from appliance.errors import InputError, NavdError
from appliance.programs.approvals import Approvals, Proposal, Request, now
from tests.api.conftest import NUDGE, SPIN, run
from tests.api.contract import ABOUT_SITES, IN_A_SITE, PUBLISHED, check
from tests.daemon.rig import NAVD

ON_DARK_FLOOR = {("POST", "/v1/patch"), ("POST", "/v1/vouch")}  # The test of `navd vouch` checks these.
REVISION = ("GET", "/v1/workspace/revisions/{id}")  # Its id is not a mission's.


def metrics(rig):
    families = text_string_to_metric_families(rig.ask("viewer", "GET", "/metrics").content.decode())
    return {(sample.name, *sample.labels.values()): sample.value for family in families for sample in family.samples}


def test_a_mission_is_followed_counted_and_looked_up(rig, tmp_path):
    scheduler, viewer, before = rig.client_of("scheduler"), rig.client_of("viewer"), metrics(rig)
    events = viewer.events(["status", "tool_call", "mission_result"])
    assert next(events)["data"]["state"] == "armed"
    *progress, result = scheduler.run_mission("turn left 20 degrees")
    assert result["outcome"] == "completed" and progress and all("outcome" not in each for each in progress)
    heard = []
    while not heard or heard[-1]["topic"] != "mission_result":
        heard.append(next(events))
    assert heard[-1]["data"] == result
    assert "navigate_relative" in [event["data"].get("name") for event in heard if event["topic"] == "tool_call"]
    assert "running" in [event["data"]["state"] for event in heard if event["topic"] == "status"]

    after, completed = metrics(rig), ("navd_missions_total", "completed")
    assert after[completed] == before[completed] + 1 and after["navd_state", "armed"] == 1
    rig.client.stop()
    stops = ("navd_faults_total", "estop")
    rig.wait_for(lambda: metrics(rig)[stops] == after[stops] + 1, "the stop to be counted", 30)

    assert viewer.wait(result["id"]) == result
    assert result in rig.invoke("missions", "list")["missions"]
    shown = rig.invoke("missions", "show", result["id"], "--save", tmp_path / "my pictures")
    assert "navigate_relative" in [line["name"] for line in shown["transcript"]]
    assert (tmp_path / "my pictures" / f"{result['id']}.map.png").read_bytes().startswith(b"\x89PNG")


def test_results_of_an_older_release_open_and_a_damaged_one_hides_none(rig):
    old = {"version": 1, "instruction": "go\x1b[2J on", "shadow": False, "walked_m": 1.5, "policy_steps": 0}
    old |= {"tokens": {"input_tokens": 1200, "cached_tokens": 0, "output_tokens": 30}, "planner": "p", "policy": None}
    old |= {"outcome": "failed", "reason": "No.", "report": "", "pose": None}
    old |= {"recording": "r.mcap", "map": None, "final_views": None}
    priced = {"cost_usd": 0.0123, "budget": {"mission_cap_usd": 2.0, "today_usd": 1.5, "day_cap_usd": None}}
    ids = [f"20200101-12000{second}-abcd" for second in range(3)]
    for mission_id, more in zip(ids, ({}, {"version": 99}, priced), strict=True):
        (rig.folder / f"recordings/{mission_id}.json").write_text(json.dumps(old | {"id": mission_id} | more))
    (rig.folder / "recordings/20200101-120009-abcd.json").write_text('{"version": 1, "id"')

    assert [mission["id"] for mission in rig.client.missions(1, before="20200102-000000-0000")] == ids[2:]
    assert [mission["id"] for mission in rig.client.missions(before=ids[2])] == ids[:1]
    waited = run("missions", "wait", ids[0], "--config", rig.config_file)
    assert waited.returncode == 1 and "1,200 in" in waited.stdout
    shown = run("missions", "show", ids[2], "--config", rig.config_file).stdout
    assert "$0.0123 of at most $2.00" in shown and "$1.50" in shown and "\x1b" not in shown
    with pytest.raises(NavdError, match="no result"):
        rig.client.wait(ids[1])


def test_a_repeated_request_runs_once_also_across_a_restart_of_the_console(rig):
    scheduler, operator = rig.client_of("scheduler"), rig.client_of("operator")
    with ThreadPoolExecutor() as pool:
        started = list(pool.map(lambda _: scheduler.start_mission(SPIN, request_id="round 7"), range(3)))
    (mission_id,) = {mission["id"] for mission in started}
    assert sum("repeated" not in mission for mission in started) == 1
    following = rig.client_of("viewer").follow_mission(mission_id, through_pauses=True)
    next(following)

    rig.client.act("pause")
    rig.wait_for_rest()
    assert operator.act("resume", request_id="once")["state"] == "running"
    rig.restart_console()
    scheduler.cancel(mission_id)  # It is still known to be its own.
    assert list(following)[-1]["outcome"] == "cancelled"
    again = scheduler.start_mission(SPIN, request_id="round 7")
    assert (again["id"], again["outcome"], rig.status()["state"]) == (mission_id, "cancelled", "armed")
    with pytest.raises(InputError, match="another request"):
        scheduler.start_mission(NUDGE, request_id="round 7")

    assert operator.start_mission(SPIN, request_id="round 7")["id"] != mission_id  # Each caller has ids of its own.
    rig.client.act("pause")
    repeated = operator.act("resume", request_id="once")
    assert (repeated["state"], repeated["repeated"]) == ("paused", True)


def test_a_console_that_is_told_to_end_cancels_no_mission_and_its_attendant_rejoins(rig):
    updates = rig.client_of("operator").run_mission(SPIN)
    mission_id = next(updates)["id"]
    rig.restart_console(signal.SIGTERM)
    rig.client.cancel(mission_id)
    assert list(updates)[-1]["reason"] == "The operator cancelled it."
    assert "Traceback" not in rig.daemon.log.read_text()


def test_a_refused_request_may_be_repeated(rig):
    rig.client.act("disarm")
    rig.invoke("mission", NUDGE, "--request-id", "again", expect=1)
    rig.client.act("arm")
    result = rig.invoke("mission", NUDGE, "--request-id", "again")
    assert rig.invoke("mission", NUDGE, "--request-id", "again") == result


def test_a_scheduler_cancels_only_its_own(rig):
    mission_id, scheduler = rig.spin("operator"), rig.client_of("scheduler")
    for act in (scheduler.cancel, lambda mission_id: next(scheduler.attend_mission(mission_id))):
        with pytest.raises(NavdError, match="not started with this token"):
            act(mission_id)
    with pytest.raises(NavdError, match="Only an operator"):
        scheduler.start_mission(NUDGE, shadow=True)
    assert rig.status()["state"] == "running"


def test_waiting_changes_nothing_and_a_resumed_mission_is_waited_for_anew(rig):
    mission_id, viewer = rig.spin(), rig.client_of("viewer")
    assert "still open" in rig.invoke("missions", "wait", "--timeout", 0, expect=1)["error"]
    assert rig.invoke("pause")["state"] == "paused"
    assert viewer.wait(mission_id)["outcome"] == "stopped"
    with pytest.raises(TimeoutError):
        viewer.wait(mission_id, 0.3, through_pauses=True)
    rig.client.act("resume")
    with pytest.raises(TimeoutError):
        viewer.wait(mission_id, 0.3)
    assert rig.status()["state"] == "running"


def test_a_correction_replaces_the_rest_and_never_resumes(rig):
    mission_id = rig.spin()
    stale = rig.ask("operator", "POST", "/v1/correct", {"stamp": [1, 1], "instruction": NUDGE})
    assert "too late" in stale.content["error"]
    with pytest.raises(NavdError, match="is not open"):
        rig.client.correct(NUDGE, "20270101-120000-0000")
    assert rig.invoke("correct", f"turn right 10 degrees, {SPIN}")["state"] == "running"
    rig.wait_for(lambda: "right 10" in rig.status()["mission"]["note"], "the planner to read it", 60)

    rig.client.act("pause")
    rig.wait_for_rest()
    yaw_deg = rig.status()["pose"]["yaw_deg"]
    assert rig.client_of("operator").correct("turn left 25 degrees")["state"] == "paused"
    rig.client.act("resume")
    result = rig.client.wait(mission_id)
    assert (result["outcome"], result["instruction"], result["corrected"]) == (
        "completed",
        "turn left 25 degrees",
        True,
    )
    assert (result["pose"]["yaw_deg"] - yaw_deg) % 360 == pytest.approx(25, abs=5)


def test_a_correction_that_says_stop_is_a_stop(rig):
    assert rig.client_of("operator").correct("Halt!")["state"] == "latched"
    rig.rearm_when_able()
    assert rig.navd("correct", "freeze")["state"] == rig.status()["state"] == "latched"


@pytest.mark.parametrize("event", ["latched", "failed", "cancelled", None])
def test_a_patrol_calls_its_hook_unless_the_round_is_completed(rig, tmp_path, event):
    hook, link, told = tmp_path / "my hook", tmp_path / "link", tmp_path / "told"
    hook.write_text(f"#!/bin/sh\nprintf '%s\\n' \"$1\" \"$NAVD_SUMMARY\" > '{told}'\ncat >> '{told}'\n")
    hook.chmod(0o700)
    link.write_text(f"{rig.logins['scheduler']['link']}\r\n", "utf-8-sig")
    route = {"failed": "find the $(kitchen)", None: NUDGE}.get(event, SPIN)
    patrol = subprocess.Popen([*NAVD, "patrol", route, "--hook", hook, "--link-file", link], stdout=subprocess.DEVNULL)
    if route == SPIN:
        rig.wait_for_motion()
        rig.client.stop() if event == "latched" else patrol.send_signal(signal.SIGTERM)
    assert patrol.wait(120) == bool(event)
    assert told.exists() == bool(event)
    if event:
        argument, summary, details = told.read_text().splitlines()
        assert (argument, summary) == (event, json.loads(details)["summary"])
        assert rig.status()["state"] == ("latched" if event == "latched" else "disarmed")


def test_every_endpoint_answers_as_published(rig):
    seen, names = IN_A_SITE | ABOUT_SITES, {"name": "brief"}

    def ask(method, path, body=None, expect=200, as_nobody=False):
        listed = PUBLISHED["paths"][path][method.lower()]
        if body is not None:
            schema = listed["requestBody"]["content"]["application/json"]["schema"]
            Draft202012Validator(schema | {"components": PUBLISHED["components"]}).validate(body)
        role = None if as_nobody else listed["x-role"].replace("anyone", "viewer")
        status, media, content = rig.ask(role, method, path.format(**names), body)
        assert status == expect, (path, content)
        check(method, path, content, media, status)
        seen.add((method, path) if status == 200 else None)
        return content

    names["id"] = ask("POST", "/v1/missions", rig.stamped(instruction=SPIN, request_id="contract"))["id"]
    rig.wait_for_motion()
    ask("POST", "/v1/missions", rig.stamped(instruction=SPIN, request_id="contract"))
    ask("POST", "/v1/missions", rig.stamped(instruction=SPIN), expect=409)
    for path in ("/v1/status", "/v1/missions", "/v1/missions/{id}", "/v1/missions/{id}/follow"):
        ask("GET", path)
    ask("POST", "/v1/pause")
    ask("POST", "/v1/correct", rig.stamped(instruction=SPIN))
    ask("POST", "/v1/resume", rig.stamped())
    ask("POST", "/v1/missions/{id}/cancel")
    rig.wait_for_state("armed")
    assert "outcome" in ask("POST", "/v1/missions/{id}/attend")
    ask("POST", "/v1/missions/{id}/feedback", {"text": "Well done."})
    proposal = Proposal(kind="program", source="pass")
    Approvals(rig.folder).ask(Request(proposal=proposal, name="", summary="", mission_id="", asked_at=now()), b"JPEG")
    names["digest"] = proposal.digest
    for verb, body in (("decline", {}), ("approve", rig.stamped()), ("revoke", {"reason": "Enough."})):
        assert ask("POST", f"/v1/approvals/{{digest}}/{verb}", body)["state"].startswith(verb)
    names["number"] = "1"  # A real question needs a model. tests/questions has one.
    (rig.folder / f"recordings/{names['id']}.answer-1.jpg").write_bytes(b"JPEG")
    for endpoint in ENDPOINTS:
        if endpoint.method == "GET" and ("GET", endpoint.path) not in IN_A_SITE | ABOUT_SITES | {REVISION}:
            ask("GET", endpoint.path)
    ask("GET", "/v1/status", expect=401, as_nobody=True)

    ask("POST", "/v1/missions", rig.stamped(instruction=NUDGE, wait=True))
    rig.wait_for_state("armed")
    rig.spin()
    ask("POST", "/v1/cancel")
    for path in ("/v1/views", "/v1/ticks", "/v1/stop"):
        ask("POST", path)
    ask("POST", "/v1/stop", as_nobody=True)
    ask("POST", "/v1/clouds", {"seconds": 0.1})
    ask("POST", "/v1/limits", {"profile": "slow"})
    ask("POST", "/v1/tokens", {"name": "brief", "role": "viewer"})
    ask("POST", "/v1/tokens/{name}/revoke")
    rig.wait_for_rest()
    ask("POST", "/v1/clear", rig.stamped())
    ask("POST", "/v1/calibration", ask("GET", "/v1/calibration")["calibration"])
    ask("POST", "/v1/arm", rig.stamped())
    ask("POST", "/v1/disarm")
    holder = {"holder": "0123abcd"}
    ask("POST", "/v1/workspace/hold", holder)
    ask("POST", "/v1/workspace/missions/{id}/read")
    ask("POST", "/v1/workspace/release", holder)
    for verb in ("reject", "accept"):
        revision = {"base": "current", "changes": {f"notes/{verb}.md": "A note."}, "author": "a", "summary": verb}
        names["id"] = ask("POST", "/v1/workspace/revisions", revision)["id"]
        ask("POST", f"/v1/workspace/revisions/{{id}}/{verb}")
    names["id"] = ask(*REVISION)["revision"]["parent"]
    ask("POST", "/v1/workspace/revisions/{id}/restore")
    ask("GET", "/v1/workspace/revisions")
    assert "no voice" in ask("POST", "/v1/say", {"text": "Hello."})["why"]
    ask("POST", "/v1/say", {"text": "Hello. " * 100}, expect=400)
    ask("POST", "/v1/sit", rig.stamped())
    ask("POST", "/v1/stand", rig.stamped())
    assert {(endpoint.method, endpoint.path) for endpoint in ENDPOINTS} - seen == ON_DARK_FLOOR
