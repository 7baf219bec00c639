"""The messages of the authors' HTTP protocol. Poses in it are Habitat's: Y is up, and forward is -Z."""

import base64
import io
import math
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from pydantic import BaseModel, ConfigDict, Field, model_validator
from scipy.spatial.transform import Rotation

from engines.architecture import Waypoints
from engines.errors import BadInput
from engines.frames import CAMERAS, check_frames, check_size
from engines.policy import Frames

SIMULATOR_ONLY_HEADER = "navd-simulator-only"
"""On every answer of such a model, since a service can be restarted with another between two steps of a mission."""

Coordinate = Annotated[float, Field(ge=-1e9, le=1e9)]


class _Message(BaseModel):
    # Unknown keys are ignored: the authors' client sends some, such as `episode_id`, that their service ignores too.
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Reset(_Message):
    seed: int | None = None


class Observe(_Message):
    """Each image is a PNG or JPEG file in base64. The authors need all four; we also take the front alone."""

    rgb_front: str
    rgb_right: str | None = None
    rgb_back: str | None = None
    rgb_left: str | None = None

    def frames(self) -> Frames:
        files = {camera: getattr(self, f"rgb_{camera}") for camera in CAMERAS}
        return [_decode(camera, file) for camera, file in files.items() if file is not None]


class Act(Observe):
    """The pose and `is_stuck` never reach the model. They only shape the reply."""

    text: str
    global_gps: tuple[Coordinate, Coordinate, Coordinate] = (0.0, 0.0, 0.0)
    global_compass: tuple[Coordinate, Coordinate, Coordinate, Coordinate] = (1.0, 0.0, 0.0, 0.0)
    """A quaternion as w, x, y, z."""
    is_stuck: bool = False

    @model_validator(mode="after")
    def _is_rotation(self) -> Self:
        if math.hypot(*self.global_compass) < 1e-6:
            raise ValueError("global_compass is zero, which is no rotation")
        return self

    def reply(self, waypoints: NDArray[np.float64]) -> list[Any]:
        """A move to the second waypoint, then all eight. The rotation goes out as x, y, z, w, unlike the request's."""
        forward, left, turn = waypoints[1].tolist()
        w, x, y, z = self.global_compass
        heading = Rotation.from_quat([x, y, z, w])
        move = {
            "position": (self.global_gps + heading.apply([-left, 0.0, -forward])).tolist(),
            "rotation": (heading * Rotation.from_rotvec([0.0, turn, 0.0])).as_quat().tolist(),
            "theta": -turn,
            "dx": forward,
            "dy": -left,
            "is_stuck": self.is_stuck,
        }
        return [{"action": "TELEPORT", "action_args": move}, waypoints.tolist()]


class Info(_Message):
    """What a client needs of `GET /info`."""

    model_name: Annotated[str, Field(max_length=200)]
    model_version: Annotated[str, Field(max_length=1000)] | float | None = None
    front_only: bool = False
    simulator_only: bool = False


class ActReply(_Message):
    reply: tuple[dict[str, Any], Waypoints]


def encode_frames(frames: Frames) -> dict[str, str]:
    """As PNG, so that the model sees the very same pixels."""
    check_frames(frames)
    fields = {}
    for camera, pixels in zip(CAMERAS, frames, strict=False):
        file = io.BytesIO()
        Image.fromarray(pixels).save(file, "PNG", compress_level=1)
        fields[f"rgb_{camera}"] = base64.b64encode(file.getvalue()).decode()
    return fields


def _decode(camera: str, text: str) -> NDArray[np.uint8]:
    try:
        with Image.open(io.BytesIO(base64.b64decode(text)), formats=("PNG", "JPEG")) as image:
            check_size(camera, *image.size)  # From the header, before a small file can unpack into a huge image.
            return np.asarray(image.convert("RGB"))
    except (ValueError, OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise BadInput(f"rgb_{camera} is not a readable PNG or JPEG file in base64.") from error
