"""Named robots, with no daemon."""

import contextlib
import threading
from types import SimpleNamespace

import pytest

from appliance.cli import stop
from appliance.errors import InputError, NavdError
from appliance.ipc import robots
from appliance.ipc.remote import Remote
from tests.api.conftest import TOKEN

pytestmark = pytest.mark.usefixtures("laptop")


def test_one_that_hangs_holds_up_no_other():
    release = threading.Event()
    answers = robots.at_once({"hung": release.wait, "quick": lambda: "done"}, 600)
    assert next(answers) == ("quick", "done")
    (name, error), *_ = robots.at_once({"hung": release.wait}, 0.01)
    assert name == "hung" and "did not answer" in error.message
    release.set()


@pytest.mark.parametrize(
    ("arguments", "stopped"),
    [
        (["--robot", "a"], "a"),
        (["--robot=a", "--robot", "b"], "ab"),
        (["b"], "b"),
        (["--robot", "typo"], "abc"),
        (["--robot"], "abc"),
        (["--all"], "abc"),
        ([], "abc"),  # There is no configuration to say which.
    ],
)
def test_which_robots_a_stop_is_for(monkeypatch, arguments, stopped):
    sent = []
    for name in "abc":
        robots.add(name, Remote(f"https://{name}.invalid"))
    monkeypatch.setattr("appliance.ipc.transport._stop_remote", lambda remote: sent.append(remote.url[8]))
    try:
        stop.run(arguments)
    except NavdError as error:
        assert list(error.document()["unreached"]) == [[*arguments, ""][1]]
    assert "".join(sorted(sent)) == stopped


@pytest.mark.parametrize(
    ("names", "words", "stopped"),
    [
        ("ab", ["rxe"], ["a", "b", "here"]),
        ("ab", ["a", "rxe"], ["a", "b", "here"]),
        ("ab", ["a"], ["a"]),
        ("ab", ["mission", "Halt!", "--request-id", "7"], ["here"]),
        ("", ["now"], ["here"]),
    ],
)
def test_a_bare_word_that_may_be_a_mistyped_name_stops_all(tmp_path, monkeypatch, names, words, stopped):
    sent = []
    for name in names:
        robots.add(name, Remote(f"https://{name}.invalid"))
    (config := tmp_path / "navd.toml").write_text('state_dir = "s"')
    monkeypatch.setenv("NAVD_CONFIG", str(config))
    here = SimpleNamespace(is_live=lambda: True, folder=None, config_link=config)
    monkeypatch.setattr(stop.Runtime, "all", lambda: [here])
    monkeypatch.setattr(stop, "_stop_here", lambda _: sent.append("here"))
    monkeypatch.setattr("appliance.ipc.transport._stop_remote", lambda remote: sent.append(remote.url[8]))
    with pytest.raises(NavdError, match="by rxe") if "rxe" in words else contextlib.nullcontext():
        stop.run(words)
    assert sorted(sent) == stopped


def test_a_stop_for_a_configuration_is_not_for_the_named_robots(tmp_path, monkeypatch):
    robots.add("a", Remote("https://a.invalid"))
    monkeypatch.setattr("appliance.ipc.transport._stop_remote", pytest.fail)
    (config := tmp_path / "navd.toml").write_text('state_dir = "s"')
    with pytest.raises(NavdError, match="No running daemon"):
        stop.run(["--config", str(config)])


@pytest.mark.parametrize(
    ("link", "words"),
    [
        (f"http://192.0.2.1:7480/#token={TOKEN}", "in the clear"),
        (f"https://rex:7480/#token={TOKEN[:-1]}", "cut short"),
        (f"https://rex:7480/#token={TOKEN}&pin=abc", "pin is cut short"),
        (f"https://rex:7480/?token={TOKEN}", "no login link"),
        (f"https://{TOKEN}@rex/", "no login link"),
        ("https://rex:99999/", "no login link"),
        (TOKEN, "no login link"),
        ("", "no login link"),
    ],
)
def test_a_bad_link_is_refused_and_not_echoed(link, words):
    with pytest.raises(InputError, match=words) as refusal:
        Remote.from_link(link)
    assert TOKEN[:20] not in str(refusal.value)


@pytest.mark.parametrize("name", ["../up", "", ".hidden", "a b", "x" * 65])
def test_a_name_is_never_a_path(name):
    with pytest.raises(InputError):
        robots.add(name, Remote("https://rex"))
