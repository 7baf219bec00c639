"""The robots' joints, the G1's links, and the gestures that each robot has built in.

The G1's figures are those of Unitree's `g1_29dof` description. Its right side mirrors its left.
"""

from typing import NamedTuple

SIDES = ("left", "right")

_LEG = ("hip_pitch", "hip_roll", "hip_yaw", "knee", "ankle_pitch", "ankle_roll")
_ARM = ("shoulder_pitch", "shoulder_roll", "shoulder_yaw", "elbow", "wrist_roll", "wrist_pitch", "wrist_yaw")

WAIST_JOINTS = ("waist_yaw_joint", "waist_roll_joint", "waist_pitch_joint")
ARM_JOINTS = tuple(f"{side}_{name}_joint" for side in SIDES for name in _ARM)
UPPER_JOINTS = (*WAIST_JOINTS, *ARM_JOINTS)  # Those that `rt/arm_sdk` takes over, all at once.
UPPER = slice(12, 29)  # Where they are among the G1's joints.
SHORT_WRISTS_LACK = tuple(name for name in ARM_JOINTS if "wrist_pitch" in name or "wrist_yaw" in name)

# In the vendor's order.
G1_JOINTS = (*(f"{side}_{name}_joint" for side in SIDES for name in _LEG), *UPPER_JOINTS)
GO2_JOINTS = tuple(f"{leg}_{name}_joint" for leg in ("FR", "FL", "RR", "RL") for name in ("hip", "thigh", "calf"))

_G1_LEG = (-0.1, 0.0, 0.0, 0.3, -0.2, 0.0)
_HANGING = (0.3, 0.25, 0.0, 0.97, 0.15, 0.0, 0.0), (0.3, -0.25, 0.0, 0.97, -0.15, 0.0, 0.0)
# About how each stands under its own controller.
G1_STANDING = (*_G1_LEG, *_G1_LEG, 0.0, 0.0, 0.0, *_HANGING[0], *_HANGING[1])
GO2_STANDING = (0.0, 0.67, -1.3) * 4

# For a gesture, in rad/s and rad/s². Unitree publishes no limits for `rt/arm_sdk`.
MAX_JOINT_SPEED, MAX_JOINT_ACCELERATION = 3.0, 30.0


class Link(NamedTuple):
    """A rigid part, and the joint by which it hangs from its parent."""

    joint: str
    parent: str  # The parent's joint; empty for the pelvis.
    offset_m: tuple[float, float, float]
    axis: int  # x, y or z.
    limits: tuple[float, float]
    tilt: tuple[float, float] = (0.0, 0.0)  # Roll and pitch of its frame, with the joint at zero.

    def mirrored(self) -> "Link":
        (x, y, z), (low, high) = self.offset_m, self.limits
        joint, parent = (name.replace("left", "right") for name in self[:2])
        limits = self.limits if self.axis == 1 else (-high, -low)
        return Link(joint, parent, (x, -y, z), self.axis, limits, (-self.tilt[0], self.tilt[1]))


def _chain(parent: str, *links: Link) -> list[Link]:
    parents = (parent, *(link.joint for link in links))
    return [link._replace(parent=above) for link, above in zip(links, parents, strict=False)]


_WRIST_BEND = (-1.45, 1.45)  # The motors go to 1.61, but from 1.5 on the wrist's own parts can meet.
_WAIST = _chain(
    "",
    Link("waist_yaw_joint", "", (0, 0, 0), 2, (-2.618, 2.618)),
    Link("waist_roll_joint", "", (-0.00396, 0, 0.035), 0, (-0.52, 0.52)),
    Link("waist_pitch_joint", "", (0, 0, 0.019), 1, (-0.52, 0.52)),
)
_LEFT_ARM = _chain(
    "waist_pitch_joint",
    Link("left_shoulder_pitch_joint", "", (0.00396, 0.10022, 0.23778), 1, (-3.0892, 2.6704), (0.27931, 0)),
    Link("left_shoulder_roll_joint", "", (0, 0.038, -0.01383), 0, (-1.5882, 2.2515), (-0.27925, 0)),
    Link("left_shoulder_yaw_joint", "", (0, 0.00624, -0.1032), 2, (-2.618, 2.618)),
    Link("left_elbow_joint", "", (0.01578, 0, -0.08052), 1, (-1.0472, 2.0944)),
    Link("left_wrist_roll_joint", "", (0.1, 0.00189, -0.01), 0, (-1.97222, 1.97222)),
    Link("left_wrist_pitch_joint", "", (0.038, 0, 0), 1, _WRIST_BEND),
    Link("left_wrist_yaw_joint", "", (0.046, 0, 0), 2, _WRIST_BEND),
)
_LEFT_THIGH = _chain(
    "",
    Link("left_hip_pitch_joint", "", (0, 0.06445, -0.1027), 1, (-2.5307, 2.8798)),
    Link("left_hip_roll_joint", "", (0, 0.052, -0.03047), 0, (-0.5236, 2.9671), (0, -0.1749)),
    Link("left_hip_yaw_joint", "", (0.025, 0, -0.12412), 2, (-2.7576, 2.7576)),
)
# Parents come first. No hand reaches below a knee, so the legs end there.
LINKS = {
    link.joint: link
    for link in (*_WAIST, *_LEFT_ARM, *map(Link.mirrored, _LEFT_ARM), *_LEFT_THIGH, *map(Link.mirrored, _LEFT_THIGH))
}


class Reach(NamedTuple):
    """The rectangle on the floor over which a gesture moves, in metres from the base."""

    back_m: float
    ahead_m: float
    right_m: float
    left_m: float


class BuiltIn(NamedTuple):
    """A gesture of the robot's own firmware, which nothing can interrupt. Unitree publishes no time or reach."""

    code: int  # A G1's arm action, or a Go2's sport call.
    description: str
    seconds: float  # At least this long, the robot is left to it.
    reach: Reach


ARMS_LENGTH = Reach(0.35, 0.65, 0.75, 0.75)
_HALF_A_STEP = Reach(0.6, 0.7, 0.4, 0.4)

# Only gestures that end by themselves, touch nobody and keep the robot on its feet: no jump, flip or dance.
G1_BUILT_IN = {
    "high-wave": BuiltIn(26, "Waves with a hand above the head.", 4.0, ARMS_LENGTH),
    "face-wave": BuiltIn(25, "Waves with a hand beside the face.", 4.0, ARMS_LENGTH),
    "clap": BuiltIn(17, "Claps its hands.", 4.0, ARMS_LENGTH),
}
GO2_BUILT_IN = {
    "hello": BuiltIn(1016, "Lifts a front paw and waves it.", 4.0, _HALF_A_STEP),
    "stretch": BuiltIn(1017, "Stretches its legs, with all feet on the floor.", 4.0, _HALF_A_STEP),
}
