"""Whatever is pasted as a login link, or stored as a named robot, is taken or explained. Nothing is dialled."""

import contextlib
import json
from urllib.parse import urlsplit

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from appliance.errors import InputError, NavdError
from appliance.ipc import robots
from appliance.ipc.remote import Remote

TOKEN, PIN = f"navd_{'a' * 43}", "0" * 64
PIECES = st.sampled_from([*"[]:/#&=@%.\n\0 é", "robot", "localhost", "::1", "7480", "9" * 5000, "token=", TOKEN, PIN])
LINKS = st.tuples(st.sampled_from(["", "http://", "https://"]), st.lists(PIECES, max_size=7).map("".join)).map("".join)
FIELDS = st.sampled_from([None, 1, [], {}, "", TOKEN, PIN, "https://robot:7480"]) | LINKS
fuzzed = settings(max_examples=200, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))


@fuzzed
@given(LINKS)
def test_a_link_is_refused_or_names_a_host_and_keeps_its_token_off_the_wire(link):
    with contextlib.suppress(InputError):
        address = urlsplit(Remote.from_link(link).url)
        assert address.hostname and not address.username
        assert address.scheme == "https" or address.hostname in ("localhost", "::1")


@fuzzed
@given(st.fixed_dictionaries({"version": st.just(1), "url": FIELDS, "token": FIELDS, "pin": FIELDS}) | FIELDS)
def test_a_stored_robot_is_read_whole_or_its_file_is_named(tmp_path, monkeypatch, stored):
    monkeypatch.setattr(robots, "folder", lambda: tmp_path)
    (tmp_path / "lab.json").write_text(json.dumps(stored))
    try:
        remote = robots.find("lab")
    except NavdError as error:
        assert "lab.json cannot be read" in error.message
    else:
        assert (remote.url, remote.token, remote.pin) == (stored["url"], stored["token"], stored["pin"])
