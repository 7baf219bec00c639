"""Every bridge: what it drives, and what navd must do differently behind it. Nothing here loads an SDK."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from firmware_bridge.bodies import BODIES, G1, G1_UNDER_SONIC, GO2, Body
from firmware_bridge.unitree.sdk import require_sdk

BridgeName = Literal["unitree", "sonic", "sim"]


@dataclass(frozen=True)
class Entry:
    opener: str  # The name of what makes a `Bridge` of the `[robot]` table. It is imported only when it is needed.
    bodies: tuple[Body, ...]  # As each walks behind this bridge.
    check: Callable[[], None] = lambda: None  # Before that import. Raises BridgeError if something is not installed.
    needs_interface: bool = True
    may_lack_odometry: bool = False  # Then the `odometer` process runs.
    has_one_sender: bool = False  # An open drive shuts the brake out.
    why_no_gestures: str = ""
    why_no_sitting: tuple[str, str] | None = None  # The refusal, and what to do instead.
    remedies: Mapping[str, str] = field(
        default_factory=dict
    )  # By check of `navd doctor`, where the usual one misleads.


BRIDGES: dict[BridgeName, Entry] = {
    "sim": Entry("firmware_bridge.sim.bridge:SimBridge.of", tuple(BODIES.values()), needs_interface=False),
    "unitree": Entry("firmware_bridge.unitree.bridge:UnitreeBridge.of", (GO2, G1), require_sdk),
    "sonic": Entry(
        "firmware_bridge.sonic.bridge:SonicBridge.of",
        (G1_UNDER_SONIC,),
        require_sdk,
        may_lack_odometry=True,
        has_one_sender=True,
        why_no_gestures=(
            "No gesture plays under SONIC: it lets go of the arms' targets after 1 s without a message, or at any "
            "message that lacks them, so a stop could not freeze the arms. The robot's built-in gestures need "
            "Unitree's controller."
        ),
        why_no_sitting=("Cannot sit under SONIC.", "Hang it in its harness, then end SONIC."),
        remedies={
            "odometry": (
                "SONIC gives no position. While rt/odommodestate is silent navd estimates one from the LiDAR, which "
                "must see walls or furniture that face two ways. Check the cable and the LiDAR, or move the robot to "
                "such a place."
            ),
            "mode": (
                "Run SONIC with `--input-type zmq_manager --output-type zmq` at the addresses in [robot.sonic], with "
                "no other sender, then run `navd stand`."
            ),
        },
    ),
}
