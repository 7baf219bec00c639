"""How a camera turns directions into pixels, in OpenCV's terms: the centre of the top left pixel is (0, 0)."""

import math
from dataclasses import dataclass
from typing import Literal, Self

Size = tuple[int, int]  # Width and height.
LensModel = Literal["pinhole", "fisheye"]


@dataclass(frozen=True)
class Lens:
    model: LensModel
    size: Size  # At which the rest was measured. It holds for any picture of the same shape.
    intrinsics: tuple[float, float, float, float]  # fx, fy, cx, cy
    distortion: tuple[float, ...] = ()  # Pinhole: k1, k2, p1, p2, k3 to k6. Fisheye: k1 to k4.

    @classmethod
    def ideal(cls, model: LensModel, size: Size, field_of_view: float) -> Self:
        """From a data sheet's horizontal field. The fisheye is equidistant."""
        width, height = size
        focal = width / 2 / (math.tan(field_of_view / 2) if model == "pinhole" else field_of_view / 2)
        return cls(model, size, (focal, focal, (width - 1) / 2, (height - 1) / 2))


@dataclass(frozen=True)
class Equirectangular:
    """The whole sphere, stitched by the camera: longitude across, latitude down."""

    size: Size = (2, 1)
