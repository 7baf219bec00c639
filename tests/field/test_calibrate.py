"""`navd calibrate` on a badly fitted robot, through the real daemon."""

import json

import pytest

from appliance.errors import InputError, NavdError
from appliance.evaluation.testbed import Scene
from appliance.field.calibration.stored import Calibration
from firmware_bridge.bodies import GO2
from firmware_bridge.sim.control import SimControl
from firmware_bridge.sim.faults import LidarBumped
from sim_shim.rig import Rig as Fitting
from tests.daemon.rig import Rig
from tests.field.calibration_rig import errors

MISFITS = ("--mount-error", "1", "--mast", "--mirrored", "left", "--swapped", "front", "right", "--pitched", "back")


def check(rig, name):
    return next(check for check in rig.client.checks() if check["name"] == name)


def test_from_a_badly_fitted_robot_to_a_calibrated_one(tmp_path):
    file = tmp_path / "calibration.json"
    file.write_text("{")
    with Rig(tmp_path, Scene(simulator_options=MISFITS)) as rig:
        assert "calibration.json cannot be used" in rig.invoke("arm", expect=1)["error"]
        assert check(rig, "mount")["blocks"] == "arm"
        assert "standing step" in rig.invoke("calibrate", "--walk", "--yes", expect=1)["error"]

        stood = rig.invoke("calibrate")
        assert (stood["stood"], stood["walked"], check(rig, "mount")["ok"]) == (True, False, True)
        assert stood["footprint"]["length_m"] > GO2.length_m
        assert file.with_suffix(".previous.json").read_text() == "{"
        with pytest.raises(InputError, match="it is for a go2"):
            rig.client.calibration(json.loads(file.read_text()) | {"simulated": False})

        rig.recover()
        with pytest.raises(NavdError, match="the daemon is armed"):
            rig.client.calibration(json.loads(file.read_text()))
        assert "--yes" in rig.invoke("calibrate", "--walk", expect=2)["remedy"]
        assert rig.truth().heard.moves == 0

        walked = rig.invoke("calibrate", "--walk", "--yes")
        stored = Calibration.model_validate_json(file.read_text())
        turn_deg, shift_m = errors(stored.lidar, Fitting(mount_seed=1).lidar_mount(GO2))
        assert turn_deg < 1
        assert shift_m < 0.02
        assert walked["cameras"] == {"order": [1, 0, 2, 3], "mirrored": [False, False, False, True]}
        assert "back is pitched about" in check(rig, "calibration")["message"]
        assert walked["stops"]
        assert (rig.status()["state"], rig.truth().contacts) == ("disarmed", 0)
        limits = rig.client.limits()
        assert (limits["braking"], limits["length_m"]) == (stored.on(GO2).braking, stored.mask.length_m)

        rig.recover()
        SimControl(rig.endpoint).inject(LidarBumped(roll_deg=4, pitch_deg=0))
        rig.wait_for(lambda: not check(rig, "mount")["ok"], "the bump to show", 30)
        assert "bumped" in rig.invoke("mission", "walk forward 1 m", expect=1)["error"]
