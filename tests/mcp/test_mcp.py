"""`navd mcp` over stdio, driven by the official client, on a real daemon and simulator."""

import asyncio
import io
import json
import signal
import subprocess
from base64 import b64decode
from contextlib import contextmanager
from pathlib import Path

import mcp
import pytest
from mcp_types import Implementation
from PIL import Image

from appliance.config import load_config
from appliance.ipc import mailbox
from appliance.mission.settings import MissionSettings
from appliance.mission.tools import tool_specs
from appliance.mission.wayfinding.tools import place_tools
from appliance.planner.mcp.server import INSTRUCTIONS, McpServer
from appliance.planner.mcp.session import Session
from appliance.recording.reader import read_messages
from tests.daemon.rig import NAVD

SPIN = {"turn_deg": 360, "distance_m": 0}  # Ten seconds of motion, with no wall to end it early.
NUDGE = {"turn_deg": 15, "distance_m": 0}


def drive(config, story, *options, mode="auto"):
    async def run():
        server = mcp.StdioServerParameters(command=NAVD[0], args=[*NAVD[1:], "mcp", f"--config={config}", *options])
        async with mcp.Client(server, mode=mode, client_info=Implementation(name="<b>tester", version="1")) as client:
            return await story(client)

    return asyncio.run(run())


def drive_in_process(config, story):
    """For a story in which the pipes and the process are not the point."""

    async def run():
        async with mcp.Client(McpServer(Session(load_config(config), 45)).server) as client:
            return await story(client)

    return asyncio.run(run())


async def call(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result.content
    return json.loads(result.content[-1].text)


async def refusal(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert result.is_error
    return result.content[-1].text


async def set_spinning(client, rig):
    spin = asyncio.create_task(client.call_tool("navigate_relative", SPIN))
    await asyncio.to_thread(rig.wait_for_motion)
    return spin


def result_of(rig, mission):
    rig.wait_for_status(lambda status: not status["mission"], "the mission's end")
    return json.loads((rig.folder / "recordings" / f"{mission['id']}.json").read_text())


def test_the_table_is_listed_and_calls_are_explained_while_the_daemon_is_down(tmp_path):
    config = tmp_path / "navd.toml"
    config.write_text('state_dir = "."\n[robot]\nmodel = "go2"\nbridge = "sim"\n[policy]\nengine = "absent"\n')

    async def story(client):
        listed = {tool.name: (tool.description, tool.input_schema) for tool in (await client.list_tools()).tools}
        places = [tool.spec() for tool in place_tools(MissionSettings())]
        table = *tool_specs(MissionSettings(), has_policy=True), *places
        assert listed == {tool.name: (tool.description, tool.parameters) for tool in table if tool.thread == "task"}
        assert "not running" in await refusal(client, "observe_panorama")
        assert "no such tool" in await refusal(client, "arm")
        assert "cannot be 'NaN'" in await refusal(client, "navigate_relative", turn_deg=0, distance_m="NaN")
        assert "'backward' is not an argument" in await refusal(client, "navigate_relative", **NUDGE, backward=True)
        assert "must say the route" in await refusal(client, "navigate_by_instruction")

    drive_in_process(config, story)
    assert len(INSTRUCTIONS) < 2000  # Some clients cut longer ones.


def test_the_official_client_drives_a_mission_once_the_operator_has_armed(rig):
    async def story(client):
        rig.client.act("disarm")
        assert "`navd arm`" in await refusal(client, "navigate_relative", **NUDGE)
        rig.client.act("arm")
        assert "none to end" in await refusal(client, "terminate_episode", achieved=True)
        assert rig.status()["mission"] is None

        looked = await client.call_tool("observe_panorama")
        pictures = [Image.open(io.BytesIO(b64decode(part.data))) for part in looked.content if part.type == "image"]
        assert len(pictures) == 4
        mission, start = rig.status()["mission"], rig.truth().true_pose
        assert mission["guest"] == "MCP client btester"
        assert (await call(client, "navigate_relative", turn_deg=0, distance_m=0.5))["outcome"] == "arrived"
        assert rig.truth().true_pose.distance_to(start) == pytest.approx(0.5, abs=0.15)
        assert (await call(client, "terminate_episode", achieved=True, report="There."))["episode_over"]
        assert rig.status()["state"] == "armed"

        await call(client, "observe_map")
        return mission, rig.status()["mission"]

    first, second = (result_of(rig, mission) for mission in drive(rig.config_file, story))
    assert (first["outcome"], first["report"], first["tool_calls"]) == ("completed", "There.", 3)
    assert [line["name"] for line in first["transcript"] if line["kind"] == "call"] == [
        message.content["name"] for message in read_messages(Path(first["recording"]), ["/tool_call"])
    ]
    assert (second["outcome"], second["reason"]) == ("cancelled", "MCP client btester went away.")


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_cancelling_a_call_halts_its_move_and_the_mission_goes_on(rig, mode):
    async def story(client):
        (await set_spinning(client, rig)).cancel()
        await asyncio.to_thread(rig.wait_for_rest)
        result = await client.call_tool("navigate_relative", NUDGE)
        cut = json.loads(result.content[0].text.partition("came to: ")[2])
        assert (cut["outcome"], cut["why"]) == ("interrupted", "The planner withdrew the call.")
        assert json.loads(result.content[-1].text)["outcome"] == "arrived"

    drive(rig.config_file, story, mode=mode)


def test_a_stop_or_a_cancel_is_the_operators_alone_to_undo(rig):
    async def story(client):
        spin = await set_spinning(client, rig)
        rig.client.act("stop")
        assert "latched" in (await spin).content[0].text
        assert "`navd clear`" in await refusal(client, "navigate_relative", **NUDGE)
        await asyncio.to_thread(rig.wait_for_rest)
        rig.client.act("clear")
        rig.client.act("arm")
        assert "`navd resume`" in await refusal(client, "navigate_relative", **NUDGE)
        rig.client.act("resume")
        assert "not begun" in (await call(client, "navigate_relative", **NUDGE))["why"]

        spin = await set_spinning(client, rig)
        await asyncio.to_thread(rig.client.act, "cancel")
        await spin
        await refusal(client, "navigate_relative", **NUDGE)
        assert "operator cancelled this client's" in await refusal(client, "navigate_relative", **NUDGE)
        rig.client.act("disarm")
        await asyncio.sleep(1)  # The mission process looks every 35 ms, and keeps refusing if it saw no disarm.
        rig.client.act("arm")
        timed_out = await call(client, "navigate_relative", **SPIN)
        assert timed_out["outcome"] == "interrupted" and "may last 4 s" in timed_out["why"]

    drive(rig.config_file, story, "--max-call=4")


@contextmanager
def spinning_by_hand(rig):
    """A client of our own, since the official one can be neither frozen nor robbed of its server."""
    words = [*NAVD, "mcp", f"--config={rig.config_file}"]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:

        def send(**message):
            print(json.dumps({"jsonrpc": "2.0"} | message), file=server.stdin, flush=True)

        try:
            hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "x", "version": "1"}}
            send(id=1, method="initialize", params=hello)
            server.stdout.readline()
            send(method="notifications/initialized")
            send(id=2, method="tools/call", params={"name": "navigate_relative", "arguments": SPIN})
            while not any((status := rig.status())["gate"]["sent"].values()):
                send(id=json.loads(server.stdout.readline())["id"], result={})  # A ping.
            yield server, status["mission"]
        finally:
            server.kill()


@pytest.mark.parametrize("loss", ["the client exits", "the server is killed"])
def test_losing_the_client_ends_the_mission_in_mid_move(rig, loss):
    with spinning_by_hand(rig) as (server, mission):
        server.stdin.close() if loss == "the client exits" else server.send_signal(signal.SIGKILL)
        result = result_of(rig, mission)
    assert result["outcome"] == "cancelled" and result["transcript"][-1]["text"].startswith("interrupted")
    assert rig.wait_for_rest() and rig.status()["state"] == "armed"


def test_a_client_that_falls_silent_has_its_move_withdrawn(rig):
    with spinning_by_hand(rig) as (server, mission):
        answer = next(message for message in map(json.loads, server.stdout) if "result" in message)
        assert "stopped answering" in answer["result"]["content"][0]["text"]
        rig.wait_for_status(lambda status: "waiting" in status["mission"]["activity"], "the move's end")
    assert "withdrew" in result_of(rig, mission)["transcript"][-1]["text"]


@pytest.mark.parametrize("knock", ["hello", b"", b"\x92\x01\xc0", None])
def test_a_knock_that_cannot_be_read_is_refused(rig, knock):
    assert "cannot understand" in mailbox.ask(rig.runtime.guests, knock, 30)
    assert rig.status()["state"] == "armed"
