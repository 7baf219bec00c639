"""The speed profiles. A profile only ever lowers a body's own limits."""

import dataclasses
from typing import Literal, NamedTuple

from firmware_bridge.bodies import Body

Profile = Literal["crawl", "slow", "normal"]
DEFAULT_PROFILE: Profile = "slow"

_CAPS: dict[Profile, tuple[float, float]] = {"crawl": (0.2, 0.4), "slow": (0.35, 0.6), "normal": (0.6, 0.9)}


class Limits(NamedTuple):
    """The part of a body that a profile or a calibration changes while the daemon runs."""

    max_forward_mps: float
    max_backward_mps: float
    max_sideways_mps: float
    max_yaw_rate: float
    braking: float
    yaw_braking: float
    reaction_s: float
    length_m: float
    width_m: float

    @classmethod
    def of(cls, body: Body, profile: Profile) -> "Limits":
        speed_mps, yaw_rate = _CAPS[profile]
        return cls(
            min(body.max_forward_mps, speed_mps),
            min(body.max_backward_mps, speed_mps),
            min(body.max_sideways_mps, speed_mps),
            min(body.max_yaw_rate, yaw_rate),
            body.braking,
            body.yaw_braking,
            body.reaction_s,
            body.length_m,
            body.width_m,
        )

    def on(self, body: Body) -> Body:
        return dataclasses.replace(body, **self._asdict())
