"""The configuration, as people write it."""

import pytest

from appliance.config import load_config
from appliance.errors import InputError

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


def test_windows_line_ends_a_byte_order_mark_and_comments_change_nothing(load):
    assert load(f"# für den Hund\n{MINIMAL}".replace("\n", "\r\n"), "utf-8-sig").digest() == load(MINIMAL).digest()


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
        (MINIMAL.replace("go2", "spot"), "'go2' or 'g1'"),
        (MINIMAL.replace('"eth0"', "eth0"), "not valid TOML.*line 6"),
        (MINIMAL.replace('"state"', '"a\\u0000b"'), "path that cannot be used"),
        (f"{MINIMAL}[mission]\ntime_budget_s = nan", "mission.time_budget_s"),
        (f"{MINIMAL}[geofence]\ncorners = [[0, 0], [1, 1]]", "geofence.corners"),
        (f"{MINIMAL}[geofence]", "either corners or radius_m"),
        (f'{MINIMAL}[estop]\ndevice = "d"\nline = 1\nkey = 2', "either line or key"),
        ("a = " + "[" * 5000, "not valid TOML"),
        ("#" * 1_000_001, "over 1,000,000 bytes"),
    ],
    ids=range(12),
)
def test_a_mistake_is_named(load, text, words):
    with pytest.raises(InputError, match=words):
        load(text)


def test_another_encoding_and_a_missing_file_are_named(load, tmp_path):
    with pytest.raises(InputError, match="not UTF-8"):
        load(MINIMAL, "utf-16")
    with pytest.raises(InputError, match="Cannot read"):
        load_config(tmp_path / "missing.toml")
