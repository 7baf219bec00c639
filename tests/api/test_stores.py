"""The settings, the certificate, the tokens and the ledger, with no daemon."""

import asyncio
import contextlib
import hashlib
import json
import socket
from datetime import UTC, datetime, timedelta
from functools import partial
from unittest.mock import AsyncMock, Mock

import pytest

from appliance.config import load_config
from appliance.console import ledger as ledgers
from appliance.console.bodies import Act
from appliance.console.certificate import OWN_FILE, load_identity
from appliance.console.desk import Desk
from appliance.console.endpoints import Call
from appliance.console.handlers.robot import once
from appliance.console.ledger import Ledger, Unanswered
from appliance.console.port import open_port
from appliance.console.roles import LOCAL, Caller, Role
from appliance.console.settings import ApiSettings
from appliance.console.tokens import Tokens
from appliance.errors import InputError, NavdError
from firmware_bridge.interfaces import Stance

TLS = ApiSettings(listen="127.0.0.1:0", tls=True)


def configured(folder, table):
    (file := folder / "navd.toml").write_text(f'state_dir = "s"\n[robot]\nmodel = "go2"\nbridge = "sim"\n{table}')
    return load_config(file).api


def test_there_is_no_port_unless_asked_for_and_off_loopback_there_is_tls(tmp_path):
    assert configured(tmp_path, "") is None
    addresses = {"127.0.0.1": False, "[::1]": False, "0.0.0.0": True, "[::]": True, "192.0.2.1": True}
    assert {host: configured(tmp_path, f'[api]\nlisten = "{host}:7480"').uses_tls for host in addresses} == addresses


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ('listen = "0.0.0.0:7480"\ntls = false', "only on loopback"),
        ('listen = "localhost:7480"', "an IP address and a port"),
        ('listen = "127.0.0.1"', "an IP address and a port"),
        ('listen = "127.0.0.1:70000"', "an IP address and a port"),
        ('listen = "127.0.0.1:1"\nkey = "k.pem"', "both certificate and key"),
        ('listen = "127.0.0.1:1"\nnames = ["https://rex"]', "api.names"),
        ('lisen = "127.0.0.1:1"', "api.listen"),
    ],
)
def test_bad_settings_are_explained(tmp_path, table, words):
    with pytest.raises(InputError, match=words):
        configured(tmp_path, f"[api]\n{table}")


def test_the_own_certificate_lasts_and_a_configured_one_is_not_pinned(tmp_path):
    pin = load_identity(TLS, tmp_path).pin
    assert load_identity(TLS, tmp_path).pin == pin
    given = configured(tmp_path, f'[api]\nlisten = "127.0.0.1:0"\ncertificate = "{OWN_FILE}"\nkey = "{OWN_FILE}"')
    assert load_identity(given, tmp_path / "s").pin is None

    (tmp_path / OWN_FILE).write_text("damaged")
    with pytest.raises(InputError, match="Remove it"):
        open_port(TLS, tmp_path)
    (tmp_path / OWN_FILE).unlink()
    with pytest.raises(InputError, match="No such file"):
        open_port(given, tmp_path)
    assert load_identity(TLS, tmp_path).pin != pin


def test_a_port_in_use_is_explained(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(NavdError, match="already in use"):
        open_port(ApiSettings(listen=f"127.0.0.1:{taken.getsockname()[1]}"), tmp_path)


def test_a_connection_is_dropped_when_its_peer_falls_silent(tmp_path):
    with open_port(TLS, tmp_path) as port, socket.create_connection(port.getsockname()), port.accept()[0] as accepted:
        assert accepted.getsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT) == 5000
        assert accepted.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)


def test_tokens_outlast_a_restart_until_replaced_or_revoked(tmp_path):
    tokens = Tokens(tmp_path)
    replaced, kept, revoked = (tokens.add(name, "viewer", False) for name in "abc")
    new = tokens.add("a", "scheduler", True)
    tokens.revoke("c")
    bearers = [Tokens(tmp_path).bearer_of(secret) for secret in (replaced, revoked, kept, new)]
    assert bearers == [None, None, Caller("b", Role.VIEWER), Caller("a", Role.SCHEDULER)]


def test_a_token_of_the_last_release_lasts_and_one_with_days_expires(tmp_path, monkeypatch):
    old = {"name": "old", "role": "viewer", "made_at": "2026-12-01T08:00:00+00:00"}
    stored = {"version": 1, "tokens": [old | {"sha256": hashlib.sha256(b"secret").hexdigest()}]}
    (tmp_path / "tokens.json").write_text(json.dumps(stored))
    brief, began = Tokens(tmp_path).add("brief", "operator", False, days=1.5), datetime.now(UTC)
    assert Tokens(tmp_path).listing()[0] == old | {"expires_at": None}
    assert "expires_at" not in json.loads((tmp_path / "tokens.json").read_text())["tokens"][0]  # For a rollback.
    for days, is_valid in ((0, True), (1.4, True), (1.6, False), (-20_000, False)):  # The last has lost the time.
        monkeypatch.setattr("appliance.console.tokens.datetime", Mock(now=Mock(return_value=began + timedelta(days))))
        assert Tokens(tmp_path).bearer_of("secret") and bool(Tokens(tmp_path).bearer_of(brief)) == is_valid


@pytest.mark.parametrize("name", ["José", "two words", "../up", "", "x" * 65])
def test_a_tokens_name_is_plain(tmp_path, name):
    with pytest.raises(InputError, match="cannot name a token"):
        Tokens(tmp_path).add(name, "viewer", False)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (("{", "["), "Invalid JSON.* line 2"),
        (('"version": 1', '"version": 2'), "version"),
        (("viewer", "local"), "tokens.0.role"),
    ],
)
def test_a_damaged_file_of_tokens_opens_nothing_and_is_not_overwritten(tmp_path, damage, cause):
    secret, file = Tokens(tmp_path).add("a", "viewer", False), tmp_path / "tokens.json"
    file.write_text(damaged := file.read_text().replace(*damage))
    assert Tokens(tmp_path).bearer_of(secret) is None
    with pytest.raises(NavdError, match=f"cannot be read.*{cause}"):
        Tokens(tmp_path).add("b", "viewer", False)
    assert file.read_text() == damaged


def claim(folder, request_id="r", error=None, caller=LOCAL):
    """In a console that has just started. Returns whether the request is new, and whether it is known to have run."""

    async def attempt():
        with contextlib.suppress(type(error)) if error else contextlib.nullcontext():
            async with Ledger(folder).claim(caller, request_id, "gist") as claimed:
                found = claimed.is_first, claimed.entry.has_run
                if error:
                    raise error
        return found

    return asyncio.run(attempt())


@pytest.mark.parametrize(
    ("first", "then"),
    [
        (None, (False, True)),
        (NavdError("Refused."), (True, False)),
        (Unanswered("No answer."), (False, False)),
        (RuntimeError("The console dies."), (False, False)),
    ],
)
def test_what_the_ledger_knows_after_a_restart(tmp_path, first, then):
    assert claim(tmp_path, error=first) == (True, False)
    assert claim(tmp_path, error=NavdError("Refused.")) == then
    assert claim(tmp_path) == then  # A refusal of the repeat does not free an id that may have run.


def test_a_busy_caller_pushes_out_only_its_own_ids(tmp_path, monkeypatch):
    monkeypatch.setattr(ledgers, "KEPT_PER_CALLER", 2)
    claim(tmp_path)
    busy = Caller("busy", Role.SCHEDULER)
    assert [claim(tmp_path, request_id, caller=busy)[0] for request_id in "abcca"] == [True, True, True, False, True]
    assert claim(tmp_path) == (False, True)


def test_a_request_that_cannot_be_remembered_does_not_run(tmp_path):
    with pytest.raises(NavdError, match="did not run"):
        claim(tmp_path / "absent")
    (tmp_path / "requests.json").write_text("{")
    with pytest.raises(NavdError, match="Cannot tell"):
        claim(tmp_path)


@pytest.mark.parametrize(("posture", "stance"), [("stand", Stance.LYING), ("sit", Stance.READY)])
def test_a_posture_that_was_sent_and_not_reached_is_not_sent_again(tmp_path, monkeypatch, posture, stance):
    monkeypatch.setattr("appliance.console.desk.POSTURE_S", 0)
    desk = Mock(ledger=Ledger(tmp_path), _ask=AsyncMock())
    desk.config.robot.entry.why_no_sitting = None
    desk.board.state.return_value, desk.board.document.return_value = "disarmed", {"stance": stance}
    desk.board.condition.latest().stance = stance
    call = Call(desk, LOCAL, Mock(url=Mock(path=f"/v1/{posture}")), Act(stamp=None, request_id="once"))
    for problem in (f"did not {posture}", "may have taken effect"):
        with pytest.raises(NavdError, match=problem):
            asyncio.run(once(call, partial(Desk.assume, desk, posture)))
    desk._ask.assert_awaited_once()
