"""Remedies for a G1 under SONIC, where the usual ones would mislead."""

from appliance.field.doctor.check import Check

_REMEDIES = {
    "odometry": (
        "SONIC gives no position, and releasing Unitree's controller can silence the robot's own. Check the cable; "
        "if it is sound, run an estimator that publishes odometry on rt/odommodestate."
    ),
    "mode": (
        "Run SONIC with `--input-type zmq_manager --output-type zmq` at the addresses in [robot.sonic], with no other "
        "sender, then run `navd stand`."
    ),
}


def advised(check: Check) -> Check:
    return check if check.ok else check._replace(remedy=_REMEDIES.get(check.name, check.remedy))
