"""The four views as one frame of the sim protocol: raw on one machine, and a JPEG between two."""

import io
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile

from firmware_bridge.interfaces import VIEW_NAMES
from firmware_bridge.sim.protocol import Codec

JPEG_QUALITY = 95


def pack(images: Sequence[NDArray[np.uint8]], codec: Codec) -> bytes:
    if codec == "raw":
        return b"".join(np.ascontiguousarray(image).data for image in images)
    file = io.BytesIO()
    Image.fromarray(np.concatenate(images)).save(file, "JPEG", quality=JPEG_QUALITY, subsampling="4:4:4")
    return file.getvalue()


def unpack(frame: bytes, codec: Codec, pixels: int) -> tuple[NDArray[np.uint8], ...]:
    """Raises ValueError unless it holds four square pictures of that size."""
    if codec == "jpeg":
        try:
            strip = JpegImageFile(io.BytesIO(frame))
            if strip.size != (pixels, len(VIEW_NAMES) * pixels):  # Before it is decoded: a small file can be vast.
                raise ValueError("it sent views of another size than it says")
            frame = strip.tobytes()
        except (OSError, SyntaxError) as error:
            raise ValueError("it sent views that are no JPEG") from error
    return tuple(np.frombuffer(frame, np.uint8).reshape(len(VIEW_NAMES), pixels, pixels, 3))
