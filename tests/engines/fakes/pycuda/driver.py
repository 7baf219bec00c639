"""A GPU made of host memory, as unforgiving as a real one.

New memory holds garbage. Addresses are checked. Nothing works without a current context. Work on a stream happens
only when someone waits for it, so a missing wait or a buffer reused too early gives a wrong result.
"""

import enum
import itertools
import os
import threading
import weakref

import numpy as np

GARBAGE = 0xFF  # NaN in every float format.
counts = {"allocations": 0, "bytes_up": 0, "bytes_down": 0}

_thread = threading.local()
_state = {"initialised": False}
_allocations = weakref.WeakValueDictionary()
_pinned = weakref.WeakValueDictionary()
_streams = weakref.WeakValueDictionary()
_numbers = itertools.count(1)


class Error(Exception):
    pass


class event_flags(enum.IntFlag):
    BLOCKING_SYNC = 1
    DISABLE_TIMING = 2


def init():
    if not os.environ.get("FAKE_GPU", "present"):
        raise Error("cuInit failed: no CUDA-capable device is detected")
    _state["initialised"] = True


class Context:
    def push(self):
        _thread.depth = getattr(_thread, "depth", 0) + 1

    @staticmethod
    def pop():
        _require_context()
        _thread.depth -= 1


class Device:
    def __init__(self, number):
        assert _state["initialised"] and number == 0

    def name(self):
        return _gpu_name()

    def compute_capability(self):
        return (11, 0)

    def retain_primary_context(self):
        return Context()


class Stream:
    def __init__(self):
        _require_context()
        self._handle, self._queue, self._done = next(_numbers), [], 0
        _streams[self._handle] = self

    @property
    def handle(self):
        return self._handle


class Event:
    def __init__(self, flags):
        _require_context()
        assert flags & event_flags.BLOCKING_SYNC, "waiting would spin"
        self._mark = None

    def record(self, stream):
        _require_context()
        self._mark = stream, stream._done + len(stream._queue)

    def synchronize(self):
        _require_context()
        stream, mark = self._mark
        while stream._done < mark:
            stream._done += 1
            stream._queue.pop(0)()


class DeviceAllocation:
    def __init__(self, size):
        self._address, self._bytes = next(_numbers) << 40, np.full(size, GARBAGE, np.uint8)
        _allocations[self._address] = self

    def __int__(self):
        return self._address


def mem_alloc(size):
    _require_context()
    assert type(size) is int and size > 0
    counts["allocations"] += 1
    return DeviceAllocation(size)


def pagelocked_empty(shape, dtype):
    _require_context()
    counts["allocations"] += 1
    array = np.empty(shape, dtype)
    _pinned[id(array)] = array
    return array


def memset_d8_async(dest, data, size, stream):
    _enqueue(stream.handle, lambda: _memory(dest, size).fill(data))


def memcpy_htod_async(dest, src, stream):
    counts["bytes_up"] += _pinned_bytes(src).size
    _enqueue(stream.handle, lambda: np.copyto(_memory(dest, src.nbytes), _pinned_bytes(src)))


def memcpy_dtoh_async(dest, src, stream):
    counts["bytes_down"] += _pinned_bytes(dest).size
    _enqueue(stream.handle, lambda: np.copyto(_pinned_bytes(dest), _memory(src, dest.nbytes)))


def memcpy_dtod_async(dest, src, size, stream):
    _enqueue(stream.handle, lambda: np.copyto(_memory(dest, size), _memory(src, size)))


def _gpu_name():
    return os.environ.get("FAKE_GPU", "NVIDIA Thor")


def _require_context():
    if not getattr(_thread, "depth", 0):
        raise Error("invalid device context")


def _enqueue(handle, work):
    _require_context()
    _streams[handle]._queue.append(work)


def _memory(address, size):
    assert type(address) in (int, DeviceAllocation), "pycuda converts no NumPy integer"
    base, offset = divmod(int(address), 1 << 40)
    allocation = _allocations.get(base << 40)
    if allocation is None or offset + size > allocation._bytes.size:
        raise Error("an illegal memory access was encountered")
    return allocation._bytes[offset : offset + size]


def _pinned_bytes(array):
    assert id(array if array.base is None else array.base) in _pinned and array.flags.c_contiguous
    return array.reshape(-1).view(np.uint8)
