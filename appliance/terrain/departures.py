"""What is left of somebody who has walked away.

Close to the robot a LiDAR sees only a band of a person: a Go2 their shins, a G1 their trunk. When they leave, rays
clear that band, and the marks from farther off stay behind, above and below it.

Nothing that has walked in can float, so the marks above the band go with it. The marks below it may be somebody who
has fallen, and those of a thing that was always there may be a table's edge. These stay until rays reach them, and
are only flagged as worth a step back and another look.
"""

import numpy as np
from numpy.typing import NDArray

from appliance.terrain.layers import SIZE, SLICES, Layers
from appliance.terrain.marks import QUIET_SWEEPS, Marks, Z
from firmware_bridge.compiling import kernel

_BAND = 3  # Marks of one column. Rays that graze a low box wear away one or two.
_TOGETHER_SWEEPS = 2
_OPEN_SWEEPS = 5  # What stands where there was open floor for this long has come from elsewhere.
_REACH = 48  # Cells from the middle of the window. Beyond them the whole of a person is in view.


@kernel
def settle(marks: Marks, corner: tuple[int, int], layers: Layers, sweep: int) -> NDArray[np.bool_]:
    """Remove the marks that would float, and return the cells whose obstacle has been seen to leave in part."""
    departed = np.zeros((SIZE, SIZE), np.bool_)
    struck, vacated, occupied = layers.struck, layers.vacated, layers.occupied
    for ix in range(SIZE // 2 - _REACH, SIZE // 2 + _REACH):
        for iy in range(SIZE // 2 - _REACH, SIZE // 2 + _REACH):
            if not 0 < struck[ix, iy] <= sweep - QUIET_SWEEPS:
                continue
            band_top_m = -np.inf
            for jx in range(ix - 1, ix + 2):
                for jy in range(iy - 1, iy + 2):
                    # A band that left before this column was last hit belonged to something else.
                    together = struck[ix, iy] - _TOGETHER_SWEEPS <= struck[jx, jy] <= sweep - QUIET_SWEEPS
                    if together and vacated[jx, jy] >= _BAND:
                        departed[ix, iy], band_top_m = True, max(band_top_m, layers.vacated_m[jx, jy])
            if departed[ix, iy] and layers.open_sweeps[ix, iy] >= _OPEN_SWEEPS:
                for level in range(SLICES):
                    if marks[(corner[0] + ix) % SIZE, (corner[1] + iy) % SIZE, level, Z] > band_top_m:
                        occupied[ix, iy] &= ~(1 << level)
    return departed


def count_open(layers: Layers, ground: NDArray[np.bool_]) -> None:
    layers.open_sweeps[...] += ground & (layers.occupied == 0) & (layers.open_sweeps < _OPEN_SWEEPS)
