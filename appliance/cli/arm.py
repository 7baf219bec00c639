"""`navd arm`."""

from appliance.cli.operating import action, state_line
from appliance.ipc.client import Document


def _say(status: Document) -> str:
    if "blind_ring_m" not in status:
        return state_line(status)
    ring = f"On your word, floor within {status['blind_ring_m']:.2f} m that the LiDAR cannot see is taken as clear."
    return f"{ring}\n{state_line(status)}"


command = action(
    "arm",
    "Run the pre-flight checks and allow missions. By arming you vouch that the floor right around the robot is clear.",
    _say,
)
