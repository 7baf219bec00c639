"""A real robot has its own computers. These keep a simulated one ahead of ordinary work, and behind navd."""

import os
from contextlib import suppress

BODY_PRIORITY = 5
LIDAR_PRIORITY = 4
CAMERAS_NICENESS = 5


def try_real_time(priority: int, inherited: bool = True) -> None:
    """`inherited` is about the threads and processes that are started afterwards."""
    with suppress(PermissionError):
        os.sched_setscheduler(0, os.SCHED_FIFO | (0 if inherited else os.SCHED_RESET_ON_FORK), os.sched_param(priority))
