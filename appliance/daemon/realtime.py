"""What a process does to meet its deadlines."""

import ctypes
import gc
import os

_MCL_CURRENT, _MCL_ONFAULT = 1, 4


def enter_realtime(priority: int, *, inherited: bool = True) -> bool:
    """Run under SCHED_FIFO, as will threads started later if `inherited`. False without the privilege.

    Call it once the imports are done: they would hog a core at this priority.
    """
    gc.collect()
    gc.freeze()  # The collector then never walks the libraries' objects, so its pauses are short.
    ctypes.CDLL(None).mlockall(_MCL_CURRENT | _MCL_ONFAULT)  # Best effort: it needs a privilege of its own.
    try:
        os.sched_setscheduler(0, os.SCHED_FIFO | (0 if inherited else os.SCHED_RESET_ON_FORK), os.sched_param(priority))
    except PermissionError:
        return False
    return True
