import os

import pytest

from appliance.errors import InputError, NavdError
from appliance.link.keys import PlannerKeys, RobotKeys, Roster, read_key, spell_key
from firmware_bridge.keyed_socket import KeyPair

PUBLIC = bytes(range(32))
SPELLING = spell_key("robot", PUBLIC)


@pytest.mark.parametrize("text", [SPELLING, SPELLING.upper(), f" {SPELLING[:30]}\r\n  {SPELLING[30:]}\n"])
def test_a_key_survives_being_copied_from_a_narrow_terminal(text):
    assert read_key("robot", text) == PUBLIC


def test_every_single_slip_in_a_key_is_caught():
    slips = [SPELLING[:at] + ("b" if letter == "a" else "a") + SPELLING[at + 1 :] for at, letter in enumerate(SPELLING)]
    for text in (*slips, SPELLING[:-1], SPELLING + "a", "", spell_key("planner", PUBLIC)):
        with pytest.raises(InputError, match="Nothing was paired"):
            read_key("robot", text)


def test_a_secret_is_made_once_and_is_its_owners_alone(tmp_path):
    keys = RobotKeys(tmp_path)
    assert keys.own() == RobotKeys(tmp_path).own() and keys.own().secret.hex() not in repr(keys.own())
    [secret] = (tmp_path / "keys").iterdir()
    assert (secret.stat().st_mode & 0o777, secret.parent.stat().st_mode & 0o777) == (0o600, 0o700)
    secret.chmod(0o644)
    with pytest.raises(NavdError, match="Other users can read"):
        keys.own()


def test_a_key_file_with_no_end_is_damaged(tmp_path):
    keys, file = RobotKeys(tmp_path), tmp_path / "keys" / "robot.secret"
    keys.own()
    os.truncate(file, 2**40)
    with pytest.raises(NavdError, match="damaged"):
        keys.own()


def test_a_damaged_secret_is_neither_replaced_nor_quoted(tmp_path):
    keys, file = RobotKeys(tmp_path), tmp_path / "keys" / "robot.secret"
    secret = keys.own().secret.hex()
    file.write_text(damaged := file.read_text().replace('"version":1', '"version":2'))
    with pytest.raises(NavdError, match="damaged, or from a newer navd") as raised:
        keys.own()
    assert file.read_text() == damaged and secret[:8] not in str(raised.value) and raised.value.__suppress_context__


def test_a_key_file_saved_on_windows_is_the_same_key(tmp_path):
    keys, file = RobotKeys(tmp_path), tmp_path / "keys" / "planner.public"
    keys.trust(PUBLIC)
    file.write_text(file.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert keys.planner() == PUBLIC


@pytest.mark.parametrize("name", ["../planner", ".hidden", "two words", "x" * 65])
def test_a_robots_name_is_never_a_path(tmp_path, name):
    with pytest.raises(InputError, match="cannot name a robot"):
        PlannerKeys(tmp_path).trust(PUBLIC, name)
    assert list(tmp_path.iterdir()) == []


def test_a_name_and_a_key_belong_to_one_robot(tmp_path):
    keys, other = PlannerKeys(tmp_path), KeyPair.generate().public
    keys.trust(PUBLIC, "rover")
    for key, name in ((other, "rover"), (PUBLIC, "spot")):
        with pytest.raises(NavdError, match="already paired"):
            keys.trust(key, name)
    keys.trust(other, "rover", replace=True)
    assert keys.robots() == {other: "rover"}


def test_one_damaged_file_shuts_out_only_its_own_robot(tmp_path, caplog):
    keys = PlannerKeys(tmp_path)
    keys.trust(PUBLIC, "rover")
    (tmp_path / "keys" / "robots" / "other.public").write_text("{")
    assert Roster(keys).admits(PUBLIC) and "other.public is damaged" in caplog.text
    keys.forget("other")
    assert keys.robots() == {PUBLIC: "rover"}
