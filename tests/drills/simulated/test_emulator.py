from tests.bridges.rig import private_network
from tests.drills.simulated.series import assert_sound, drill

NAMES = ("estop-api", "takeover", "kill-body")


def test_the_same_drills_run_through_the_sdk_on_the_emulator(tmp_path):
    with private_network():
        series = drill(tmp_path, *NAMES, "--dds", trials=1)
    assert series["sittings"][0]["bridge"] == "unitree"
    for name in NAMES:
        assert_sound(series, name, 1, "emulated")
