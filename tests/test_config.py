"""The configuration, as people write it."""

import contextlib
import fcntl
from pathlib import Path

import pytest
import tomlkit
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from appliance.config import Config, _keys, load_config
from appliance.errors import InputError
from appliance.ipc.client import Client
from appliance.locations import Runtime

MINIMAL = 'state_dir = "state"\n\n[robot]\nmodel = "go2"\nbridge = "unitree"\ninterface = "eth0"\n'


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8"):
        file = tmp_path / "my robot" / "navd.toml"
        file.parent.mkdir(exist_ok=True)
        file.write_bytes(text.encode(encoding))
        return load_config(file)

    return load


def test_four_lines_are_enough_and_paths_start_at_the_file(load, tmp_path):
    config = load(f'{MINIMAL}[policy]\nengine = "../engine"')
    assert (config.state_dir, config.policy.engine) == (tmp_path / "my robot/state", tmp_path / "engine")
    assert config.planner is None


@pytest.mark.parametrize("end", ["\r\n", "\r", "\r\r\n"])
def test_line_ends_a_byte_order_mark_and_comments_change_nothing(load, end):
    assert load(f"# für den Hund\n{MINIMAL}".replace("\n", end), "utf-8-sig").digest() == load(MINIMAL).digest()


def test_the_environment_names_the_file(load, tmp_path, monkeypatch):
    config = load(MINIMAL)
    monkeypatch.setenv("NAVD_CONFIG", str(tmp_path / "my robot/navd.toml"))
    assert load_config(None) == config


def test_a_long_state_path_still_gives_short_sockets(load):
    assert len(str(load(MINIMAL.replace('"state"', f'"{"deep/" * 60}"')).runtime.stop_socket("watchdog"))) < 100


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (MINIMAL.replace("interface", "interfce"), "nearest right one is `robot.interface`"),
        (f'engine = "e"\n{MINIMAL}', "nearest right one is `policy.engine`"),
        (MINIMAL.replace('model = "go2"\n', ""), "`robot.model` is missing"),
        (MINIMAL.replace("go2", "spot"), "'go2' or 'g1', not 'spot'"),
        (MINIMAL.replace('"eth0"', "\u201ceth0\u201d"), "line 6.*curly quote"),
        ("".join(f"key{number} = 1\n" for number in range(5000)) + MINIMAL, "And 4,990 more"),
        (f"{MINIMAL}[mission]\ntime_budget_s = {'9' * 5000}", "not valid TOML"),
        (MINIMAL.replace('"eth0"', "eth0"), "not valid TOML.*line 6"),
        (MINIMAL.replace('"state"', '"a\\u0000b"'), "path that cannot be used"),
        (f"{MINIMAL}[mission]\ntime_budget_s = 1,5", "decimal point"),
        (f"{MINIMAL}[mission]\nplaces = true\nreview_every = true", "`mission.review_every` takes a number"),
        (f"{MINIMAL}[geofence]\nradius_m = true", "`geofence.radius_m` takes a number"),
        ("a" + '.a . "b"' * 1000 + " = 1", "over 32 parts"),
        (f"{MINIMAL}[mission]\ntime_budget_s = nan", "mission.time_budget_s"),
        (f"{MINIMAL}[geofence]\ncorners = [[0, 0], [1, 1]]", "geofence.corners"),
        (f"{MINIMAL}[geofence]", "either corners or radius_m"),
        (f'{MINIMAL}[estop]\ndevice = "d"\nline = 1\nkey = 2', "either line or key"),
        ("a = " + "[" * 5000, "not valid TOML"),
        ("#" * 1_000_001, "over 1,000,000 bytes"),
    ],
    ids=range(19),
)
def test_a_mistake_is_named(load, text, words):
    with pytest.raises(InputError, match=words):
        load(text)


def test_another_encoding_and_a_missing_file_are_named(load, tmp_path):
    with pytest.raises(InputError, match="not UTF-8"):
        load(MINIMAL, "utf-16")
    with pytest.raises(InputError, match="Cannot read"):
        load_config(tmp_path / "missing.toml")
    (tmp_path / "loop").symlink_to("loop")
    with pytest.raises(InputError, match=r"Cannot read.*symbolic links"):
        load_config(tmp_path / "loop")
    with pytest.raises(InputError, match="over 1,000,000 bytes"):
        load_config(Path("/dev/zero"))


def test_a_mistake_in_the_file_keeps_no_command_from_a_daemon_that_runs(tmp_path, monkeypatch):
    monkeypatch.setattr("appliance.locations._RUNTIME_ROOT", tmp_path)
    file, runtime = tmp_path / "navd.toml", Runtime.of(tmp_path / "state")
    file.write_text(MINIMAL.replace("model", "modl"))
    with pytest.raises(InputError, match="modl"):
        Client.local(file)
    runtime.folder.mkdir()
    with runtime.lock.open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert Client.local(file)._transport._daemon.folder == runtime.folder


WORDS = ("", "~nobody-at-all/x", "a\0", "sim", "sonic", "g1", "tcp://[", "[::]:80", "rtsp://a:b@[", "http://[", "front")
VALUES = st.recursive(
    st.sampled_from(WORDS) | st.text("a1.:/é ", max_size=8) | st.integers() | st.floats() | st.booleans() | st.dates(),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.sampled_from(WORDS[3:6]), inner, max_size=2),
    max_leaves=6,
)


@settings(max_examples=150, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(st.dictionaries(st.sampled_from(_keys(Config)), VALUES, min_size=1, max_size=2))
def test_any_value_under_any_key_is_taken_or_explained(load, changes):
    document = tomlkit.parse(MINIMAL).unwrap()
    for key, value in sorted(changes.items(), reverse=True):  # A table's keys first, since a value may replace it.
        *tables, name = key.replace("NAME", "front").split(".")
        table = document
        for each in tables:
            table = table.setdefault(each, {})
        table[name] = value
    with contextlib.suppress(InputError):
        assert load(tomlkit.dumps(document)).body.height_m > 0
