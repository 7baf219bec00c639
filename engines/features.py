"""Which rows of the device's feature cache hold which view."""

from collections.abc import Collection, Iterable, Sequence

import numpy as np
from scipy.ndimage import maximum_filter1d

from engines.frames import Frame, View

TEXT_ROW = 0
"""Never written, so it stays zero: what a token that is no image adds at the deepstack layers."""
FREE = 0


class Fragmented(Exception):
    """The views in use leave no stretch that is long enough."""


class FeatureIndex:
    def __init__(self, rows: int) -> None:
        self.rows: dict[View, slice] = {}
        self._round = FREE
        self._last_used = np.full(rows, FREE)

    def use(self, views: Iterable[View]) -> list[View]:
        """Begin a round in which none of these is displaced. Returns those that are still to be encoded."""
        self._round += 1
        self._last_used[TEXT_ROW] = self._round
        missing = []
        for view in dict.fromkeys(views):
            if view in self.rows:
                self._last_used[self.rows[view]] = self._round
            else:
                missing.append(view)
        return missing

    def place(self, views: Sequence[View]) -> slice:
        """One stretch for these views, back to back, where it displaces only what has lain unused for longest."""
        length = sum(view.grid.tokens for view in views)
        newest = maximum_filter1d(self._last_used, length, mode="constant", cval=self._round, origin=-(length // 2))
        start = first = int(newest.argmin())
        if newest[start] == self._round:
            raise Fragmented
        if newest[start] != FREE:
            self._drop([view for view, rows in self.rows.items() if rows.start < start + length and start < rows.stop])
        for view in views:
            self.rows[view] = slice(start, start := start + view.grid.tokens)
        self._last_used[first:start] = self._round
        return slice(first, start)

    def retain(self, frames: Collection[Frame]) -> None:
        """Free the rows of all other frames."""
        self._drop([view for view in self.rows if view.frame not in frames])

    def _drop(self, views: Iterable[View]) -> None:
        for view in views:
            self._last_used[self.rows.pop(view)] = FREE
