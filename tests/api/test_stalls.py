"""The event loop carries stops and a hand's input, so it waits for no disk, and a halt for no slow request."""

import asyncio
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import pytest

from appliance.config import Config
from appliance.console import bodies
from appliance.console.desk import Desk
from appliance.console.endpoints import Call
from appliance.console.handlers import access
from appliance.console.roles import LOCAL
from appliance.errors import NavdError
from appliance.field.profiles import load_profile
from appliance.safety.latch import Verb


@pytest.fixture
def desk(tmp_path, bus):
    return Desk(Config(state_dir=tmp_path, robot={"model": "go2", "bridge": "sim"}), bus, Mock())


def test_a_pause_and_a_disarm_reach_control_while_every_worker_is_busy(desk, monkeypatch):
    asked, release = [], threading.Event()
    monkeypatch.setattr("appliance.ipc.mailbox.ask", lambda _, request, patience_s: asked.append(request.verb) or "")

    async def halt():
        loop = asyncio.get_running_loop()
        loop.set_default_executor(ThreadPoolExecutor(1))
        export = loop.run_in_executor(None, release.wait, 30)
        await desk.disarm()
        with pytest.raises(NavdError, match="no mission is open"):
            await desk.pause()
        assert not export.done()
        release.set()

    asyncio.run(halt())
    assert asked == [Verb.DISARM, Verb.HOLD]


def test_profiles_and_tokens_are_not_synced_on_the_event_loop(desk, monkeypatch):
    syncers = []
    monkeypatch.setattr(os, "fsync", lambda _: syncers.append(threading.current_thread()))
    desk.tcp_door = Mock()
    call = Call(desk, LOCAL, Mock(path_params={"name": "a"}), bodies.NewToken(name="a", role="viewer"))
    for change in (desk.limit("crawl"), access.add_token(call), access.revoke_token(call)):
        syncers.clear()
        asyncio.run(change)
        assert syncers and threading.current_thread() not in syncers


def test_a_mission_that_starts_while_a_faster_profile_is_written_is_not_sped_up(desk, tmp_path):
    asyncio.run(desk.limit("crawl"))
    desk.board.state = Mock(side_effect=["armed", "running"])
    with pytest.raises(NavdError, match="Cannot speed up"):
        asyncio.run(desk.limit("normal"))
    assert desk.governor.profile == load_profile(tmp_path) == "crawl"


def test_the_checks_judge_the_mount_off_the_event_loop(desk, monkeypatch):
    monkeypatch.setattr("appliance.field.doctor.mount.mount", lambda *_: Mock(thread=threading.current_thread()))
    judged = [check.thread for check in asyncio.run(desk.preflight.checks()) if isinstance(check, Mock)]
    assert len(judged) == 1 and judged != [threading.current_thread()]
