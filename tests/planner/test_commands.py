"""`navd pair` and `navd planner`, as a user runs them."""

import math
from contextlib import closing

import pytest
from PIL import ImageColor

from appliance.errors import InputError, NavdError
from appliance.link.messages import ToolCall
from appliance.planner.probe import COLOURS
from appliance.planner.providers.catalogue import check_url
from tests.planner.desk import brief, result
from tests.planner.host import Host, command, link_clock_ns, wait_for
from tests.planner.mocks.service import Say, use


@pytest.fixture
def host(tmp_path):
    return Host(tmp_path)


def next_call(link):
    return wait_for(lambda: [said for said in link.poll(link_clock_ns()) if isinstance(said, ToolCall)])[0]


def test_a_robot_gets_in_once_paired_and_is_shut_out_once_forgotten_with_no_restart(host):
    robot_key = host.introduce("rover")
    with host.serving():
        assert "none yet" in host.log.read_text()
        with closing(host.dial("rover")) as link:
            wait_for(lambda: link.poll(link_clock_ns()) or "does not know our key" in link.trouble)
            command("pair", "planner", robot_key, "--name", "rover", *host.state)
            link.open_mission(brief("walk 1 m"))
            clock = iter(range(link_clock_ns(), 1 << 62, 20_000_000))  # Hurried, to get to the next redial.
            wait_for(lambda: link.poll(now_ns := next(clock)) or link.is_up(now_ns))
            assert link.planner.startswith("offline")
            command("pair", "forget", "rover", *host.state)
            wait_for(lambda: link.poll(next(clock)) or "does not know our key" in link.trouble)


def test_two_robots_share_a_host_and_its_restart_repeats_no_move(host):
    host.pair("first")
    host.pair("second")
    with closing(host.dial("first")) as first, closing(host.dial("second")) as second:
        first.open_mission(brief("walk 1 m, walk 2 m"))
        second.open_mission(brief("walk 3 m"))
        with host.serving() as server:
            walk = next_call(first)
            assert (walk.arguments["distance_m"], next_call(second).arguments["distance_m"]) == (1, 3)
            server.kill()
        first.send(result(walk))
        with host.serving():
            assert next_call(first).arguments["distance_m"] == 2


def test_a_taken_port_is_a_plain_error(host):
    with host.serving(), pytest.raises(AssertionError, match=r"navd: Cannot listen on .* Choose another address"):
        host.log = host.folder / "second.log"
        with host.serving():
            pass


def test_pairing_again_changes_nothing_and_another_planner_needs_replace(host, tmp_path):
    key, config = host.introduce("rover"), ("--config", host.configure("rover"))
    assert host.introduce("rover") == key
    other = command("pair", "planner", "--state-dir", tmp_path / "other")["key"]
    with pytest.raises(NavdError, match="--replace"):
        command("pair", "robot", other, *config)
    assert command("pair", "robot", other, "--replace", *config) == {"key": key, "planner": other}


def test_an_unpaired_robot_says_how_to_pair(host):
    with pytest.raises(NavdError, match="navd pair planner"):
        host.dial("rover")


def colours_in(seen):
    def nearest(pixel):
        return min(COLOURS, key=lambda name: math.dist(ImageColor.getrgb(name), pixel))

    [picture] = seen.pictures
    return use("name_colours", left=nearest(picture.getpixel((60, 60))), right=nearest(picture.getpixel((200, 60))))


def test_check_passes_only_a_model_that_sees_and_calls_tools(service):
    check = ("planner", "check", "--provider", service.provider, "--model", "mock-model", "--base-url", service.url)
    service.task = [use("look"), colours_in]
    assert command(*check)["ok"]
    service.task = [use("look"), use("name_colours", left="red", right="red")]
    with pytest.raises(NavdError, match="takes pictures"):
        command(*check)
    service.task = [Say(text="I have no camera.")]
    with pytest.raises(NavdError, match="without calling a tool"):
        command(*check)


@pytest.mark.parametrize("service", ["anthropic"], indirect=True)
@pytest.mark.parametrize(("key", "message"), [(" ", "is not set"), ("sk-…", "holds characters that no API key has")])
def test_a_bad_api_key_is_named_before_anything_is_sent(service, key, message, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", key)
    with pytest.raises(InputError, match=f"ANTHROPIC_API_KEY {message}"):
        command("planner", "check", "--provider", "anthropic", "--base-url", service.url)


@pytest.mark.parametrize(("url", "message"), [("http://host.invalid", "unencrypted"), ("host.invalid", "not a URL")])
def test_an_api_key_goes_only_to_a_sound_url(url, message):
    with pytest.raises(InputError, match=message):
        check_url(url, is_hosted=True)
