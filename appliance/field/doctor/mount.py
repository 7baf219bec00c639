"""Checks that the calibration can be used, and that the LiDAR is still where it says."""

import math
from collections.abc import Sequence

from appliance.field.calibration.floor import find_floor, true_slope
from appliance.field.calibration.stored import Calibration
from appliance.field.doctor.check import Blocks, Check, failed, passed
from firmware_bridge.bodies import Body
from firmware_bridge.cameras.settings import RigSettings
from firmware_bridge.interfaces import Cloud

# Beyond these, the floor 1.5 m away is out by about what a robot can step over. Half of either earns a warning.
MAX_TILT = math.radians(3)
MAX_HEIGHT_M = 0.07


def mount(clouds: Sequence[Cloud], body: Body, is_standing: bool, blocks: Blocks, is_calibrated: bool = True) -> Check:
    """The floor shows roll, pitch and height. A turn about the vertical shows only on a calibration walk."""
    if not (clouds and is_standing):
        return passed("mount", "Not judged: that needs clouds from a robot that stands.")
    if (floor := find_floor(clouds, body)) is None:
        return failed("mount", "The LiDAR finds no floor to judge its mount by.", "Look again on open, matt floor.")
    tilt, height_m = floor.tilt, abs(floor.height_m)
    if tilt > MAX_TILT / 2:
        state = clouds[-1].state
        underfoot = complex(-math.tan(state.pitch), math.tan(state.roll))
        slope = min(underfoot, true_slope(clouds, body, floor), key=lambda each: abs(floor.gradient - each))
        if abs(floor.gradient - slope) < abs(floor.gradient) / 2:
            return passed("mount", f"Not judged: the floor here slopes by about {math.degrees(tilt):.0f}°.")
    figures = f"The LiDAR has the floor {math.degrees(tilt):.1f}° from level and {height_m * 100:.0f} cm from the feet."
    if (excess := max(tilt / MAX_TILT, height_m / MAX_HEIGHT_M)) <= 0.5:
        return passed("mount", figures)
    remedy = "Check its bracket, stand the robot on level floor, and run `navd calibrate` while disarmed."
    cause = "It may have been bumped."
    if not is_calibrated:
        cause, remedy = "It is not calibrated yet.", "Stand the robot on level floor, and run `navd calibrate`."
    return failed("mount", f"{figures} {cause}", remedy, blocks if excess > 1 else Blocks.NOTHING)


def calibration(known: Calibration, trouble: str, rig: RigSettings) -> Check:
    if problem := trouble or known.contradiction:
        return failed("calibration", problem, "Run `navd calibrate`.", Blocks.ARM)
    if known.stood_at is None:
        return passed("calibration", "None has been made, so the factory's mounts and figures are used.")
    walk = "run `navd arm`, then `navd calibrate --walk`."
    if known.walked_at is None:
        return failed("calibration", "The LiDAR's yaw and the braking have not been measured.", f"To do so, {walk}")
    if known.cameras.of(rig) != known.cameras:
        return failed("calibration", "[cameras] has changed since it was checked.", f"To check it, {walk}")
    if known.cameras.defects:
        return failed("calibration", " ".join(known.cameras.defects), f"Refit it, and {walk}")
    return passed("calibration", f"Walked on {known.walked_at:%Y-%m-%d}.")
