"""The little that a back end has to do: hold the caches on its device, and run a graph on parts of them.

What goes where in those caches, and what is computed at all, is `engines.runner`'s business, once for all back ends.
"""

from collections.abc import Mapping
from typing import Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from engines.options import Device

Graph = Literal["vision", "language"]

GRAPHS: tuple[Graph, ...] = ("vision", "language")


class Rows(NamedTuple):
    """A stretch of one of the caches that `engines.layout` lists."""

    cache: str
    start: int
    stop: int


Inputs = Mapping[str, NDArray[np.integer] | Rows]
Outputs = Mapping[str, Rows]


class Backend(Protocol):
    """Its caches are allocated once, and start as zeros."""

    @property
    def device(self) -> Device: ...

    def run(self, graph: Graph, inputs: Inputs, outputs: Outputs) -> None:
        """It may return before the device has finished. Calls take effect in order."""

    def actions(self) -> NDArray[np.float32]:
        """Wait for all calls so far, and return the head's newest output."""

    def close(self) -> None: ...
