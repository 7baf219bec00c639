"""A robot's clock, which is seldom the host's: skews of half an hour and of eleven months have been seen."""

import time

SKEW_NS = 1_700_000_000 * 10**9  # From the host's monotonic clock.


def robot_ns(monotonic_ns: int | None = None) -> int:
    return SKEW_NS + (time.monotonic_ns() if monotonic_ns is None else monotonic_ns)
