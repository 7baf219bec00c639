"""msgpack from a file that may be anybody's. One byte of it can make an object of sixty."""

from collections.abc import Sized
from typing import Any

import msgpack


def unpacked(payload: bytes | memoryview, most_items: int, longest: int) -> Any:
    """Raises ValueError if it is damaged, or as soon as its lists and maps hold more than so many items in all."""
    items = 0

    def counted(container: Sized) -> Sized:
        nonlocal items
        if (items := items + len(container) + 1) > most_items:
            raise ValueError("it holds more than any site does")
        return container

    return msgpack.unpackb(payload, list_hook=counted, object_hook=counted, max_array_len=longest, max_map_len=16)
