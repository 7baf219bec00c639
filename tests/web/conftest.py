"""One daemon, one planner host with a scripted model, and one Chromium serve all the tests of this folder."""

import contextlib
import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from appliance.evaluation.testbed import Scene
from appliance.planner.providers.catalogue import PROVIDERS
from tests.daemon.rig import Rig
from tests.planner.host import Host
from tests.planner.mocks.openai_apis import MockChat
from tests.planner.mocks.service import API_KEY
from tests.web.cable import Cable
from tests.web.seat import LAPTOP, PATIENCE_MS, Seat

BROWSERS = (
    "chromium-headless-shell",
    "chromium",
    "chromium-browser",
)  # The first costs least.
FLAGS = "gpu quic background-networking component-update sync"


@pytest.fixture(scope="package")
def model():
    service = MockChat()
    yield service
    service.close()


@pytest.fixture(scope="package")
def running(tmp_path_factory, model):
    host = Host(tmp_path_factory.mktemp("console"))
    host.pair("rover")
    tables = {"api": {"listen": "127.0.0.1:0"}, "planner": {"endpoint": host.endpoint}, "mission": {"bundle": "asena"}}
    scene = Scene(tables=tables)
    with pytest.MonkeyPatch.context() as environment:
        environment.setenv(PROVIDERS[model.provider].key_variable, API_KEY)
        environment.setenv("no_proxy", "127.0.0.1")
        options = ("--provider", model.provider, "--model", "mock-model", "--base-url", model.url)
        with host.serving(*options), Rig(host.folder / "rover", scene) as rig:
            rig.wait_for_status(lambda status: not status["planner"]["trouble"], "the planner")
            yield rig


@pytest.fixture
def rig(running, model):
    """Armed, with no mission open."""
    running.rearm_when_able()
    model.task.clear()
    return running


@contextlib.contextmanager
def favoured():
    """A press needs a round trip under 200 ms, which a browser manages on a computer of its own and not on a busy one.

    So, where this user may, what starts in here gets a larger share of the CPU.
    """
    usual = os.getpriority(os.PRIO_PROCESS, 0)
    with contextlib.suppress(PermissionError):
        os.setpriority(os.PRIO_PROCESS, 0, usual - 7)
    try:
        yield
    finally:
        os.setpriority(os.PRIO_PROCESS, 0, usual)


@pytest.fixture(scope="package")
def browser():
    chromium = next(filter(None, map(shutil.which, BROWSERS)), None)
    assert chromium, "Chromium is missing; scripts/test installs it."
    expect.set_options(timeout=PATIENCE_MS)
    flags = ["--no-first-run", *(f"--disable-{feature}" for feature in FLAGS.split())]
    with contextlib.ExitStack() as stack:
        with favoured():
            playwright = stack.enter_context(sync_playwright())
        browser = playwright.chromium.launch(executable_path=chromium, args=flags)
        yield browser
        browser.close()


@pytest.fixture
def sit(rig, browser):
    """Opens the console, by a login link for the role. Whatever error a page raises fails the test."""
    seats = []

    def open_console(role="operator", cable=None, device=LAPTOP):
        link = rig.client.add_token(role, role, replace=True)["link"] if role else rig.client.access()["url"]
        seats.append(seat := Seat(rig, browser.new_context(**device)))
        seat.page.goto(cable.through(link) if cable else link)
        if role:
            seat.wait_until_live()
        return seat

    yield open_console
    for seat in seats:
        seat.page.context.close()
    assert [error for seat in seats for error in seat.errors] == []


@pytest.fixture
def cable():
    with favoured():
        cable = Cable()
    with contextlib.closing(cable):
        yield cable
