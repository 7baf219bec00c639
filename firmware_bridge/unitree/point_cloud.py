"""Reading a PointCloud2, by its own description of its points."""

from typing import Any

import numpy as np

from firmware_bridge.registration import Floats
from firmware_bridge.unitree.formats import Message

MAX_POINTS = 500_000  # A Mid-360 gives 20,000 a sweep, and a LiDAR of 128 lines 262,144.
# PointField's codes, from 1.
DATATYPES = dict(enumerate(("i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8"), 1))


def stamp_ns(message: Message) -> int:
    """On the robot's clock."""
    return int(message.header.stamp.sec * 10**9 + message.header.stamp.nanosec)


def read_returns(message: Message, sweep_s: float) -> Floats:
    """As `Sweep.returns`. Raises ValueError for a cloud that contradicts itself."""
    if (count := message.width * message.height) == 0:
        return np.empty((0, 4), np.float32)
    if count > MAX_POINTS:
        raise ValueError(f"it has over {MAX_POINTS:,} points")
    if count * message.point_step > len(message.data):
        raise ValueError("it holds fewer points than it says")
    points: Any = np.frombuffer(message.data, _layout(message), count)
    with np.errstate(all="ignore"):  # A number that is not finite stays so, and is dropped in registration.
        x, y, z = (points[axis].astype(np.float32) for axis in "xyz")
        # The times are in seconds on one LiDAR and nanoseconds on another, so only their proportions are used.
        times = points["time"].astype(float) if "time" in points.dtype.names else np.zeros(1)
        if not 0 < np.ptp(times) < np.inf:
            times = np.arange(count, dtype=float)
        offsets_s = (times - times.max()) / (np.ptp(times) or 1) * sweep_s
    echoed = (x != 0) | (y != 0) | (z != 0)  # A Mid-360 reports a ray that met nothing as a point at the origin.
    return np.stack([column[echoed] for column in (x, y, z, offsets_s.astype(np.float32))], axis=1)


def _layout(message: Message) -> np.dtype[Any]:
    fields = {field.name: field for field in message.fields if field.datatype in DATATYPES}
    if not fields.keys() >= set("xyz") or message.row_step not in (0, message.width * message.point_step):
        raise ValueError("its points are not packed rows of x, y and z")
    used = [fields[name] for name in ("x", "y", "z", "time") if name in fields]
    order = ">" if message.is_bigendian else "<"
    layout: Any = {
        "names": [field.name for field in used],
        "formats": [order + DATATYPES[field.datatype] for field in used],
        "offsets": [field.offset for field in used],
        "itemsize": message.point_step,
    }
    described: np.dtype[Any] = np.dtype(layout)
    return described
