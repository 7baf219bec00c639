"""Reading a ROS occupancy map: a YAML file that names an image."""

import warnings
from pathlib import Path
from typing import Annotated, Literal, NamedTuple, Self

import numpy as np
import yaml
from numpy.typing import NDArray
from PIL import Image
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from firmware_bridge.geometry import Pose
from sim_shim.errors import WorldError

MAX_YAML_BYTES = 16_384
MAX_PIXELS = 100_000_000  # 500 m each way, at 5 cm.
IMAGE_FORMATS = ("PPM", "PNG", "BMP", "JPEG", "TIFF", "GIF", "TGA", "WEBP")  # Pillow calls PGM by the first.


def _no_yes_or_no(value: object) -> object:
    """A strict float would not do, since PyYAML reads 5e-2 as text."""
    if isinstance(value, bool):
        raise ValueError("it takes a number")
    return value


Number = Annotated[float, BeforeValidator(_no_yes_or_no)]
Fraction = Annotated[Number, Field(ge=0, le=1)]
Coordinate = Annotated[Number, Field(ge=-10_000, le=10_000)]


def _lower_case(word: object) -> object:
    return word.lower() if isinstance(word, str) else word


class MapDescription(BaseModel):
    """map_server's keys. Mapping tools add their own, which map_server passes over, and so do we."""

    model_config = ConfigDict(allow_inf_nan=False, hide_input_in_errors=True)

    image: str
    resolution: Annotated[Number, Field(ge=0.005, le=1)]
    origin: tuple[Coordinate, Coordinate, Coordinate]
    negate: bool
    occupied_thresh: Fraction
    free_thresh: Fraction
    mode: Annotated[Literal["trinary", "scale", "raw"], BeforeValidator(_lower_case)] = "trinary"

    @model_validator(mode="after")
    def _thresholds_in_order(self) -> Self:
        if self.free_thresh > self.occupied_thresh:
            raise ValueError("free_thresh is above occupied_thresh")
        return self


class OccupancyMap(NamedTuple):
    free: NDArray[np.bool_]  # Indexed [ix, iy].
    resolution_m: float
    origin: Pose  # Of the low corner of cell [0, 0].


def read_map(path: Path) -> OccupancyMap:
    description = _read_description(path)
    image_path = path.parent / description.image
    try:
        free = _read_free_pixels(image_path, description)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        reason = getattr(error, "strerror", None) or str(error).rstrip(".")
        raise WorldError(f"The image {image_path}, named in {path}, cannot be used: {reason}.") from error
    return OccupancyMap(free[::-1].T, description.resolution, Pose(*description.origin))


def _read_description(path: Path) -> MapDescription:
    not_a_map = f"{path} is not the YAML file of a ROS occupancy map"
    try:
        if path.stat().st_size > MAX_YAML_BYTES:
            raise WorldError(f"{not_a_map}: it is over {MAX_YAML_BYTES} bytes. Give the YAML file, not the image.")
        with path.open("rb") as file:
            document = yaml.safe_load(file)
            file.seek(0)
            tree = yaml.compose(file, yaml.SafeLoader)
    except OSError as error:
        raise WorldError(f"{path} cannot be read: {error.strerror}.") from error
    except yaml.reader.ReaderError as error:
        raise WorldError(
            f"{not_a_map}: it is not plain text at position {error.position}. Save it as UTF-8."
        ) from error
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise WorldError(f"{not_a_map}: {' '.join(str(error).split())}") from error
    if not (isinstance(document, dict) and tree):
        raise WorldError(f"{not_a_map}: it has no keys such as image and resolution.")
    _check_keys([str(key.value) for key, _ in tree.value], path)
    try:
        return MapDescription.model_validate(document)
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, fault['loc'])) or 'thresholds'}: {fault['msg']}" for fault in error.errors())
        raise WorldError(f"The map {path} is not valid. {'; '.join(faults)}.") from error


def _check_keys(keys: list[str], path: Path) -> None:
    """PyYAML would keep the last of two, and `Mode` would pass for a key of some tool's own."""
    for key in MapDescription.model_fields:
        if (given := [one for one in keys if one.lower() == key]) not in ([], [key]):
            raise WorldError(f"The map {path} has {' and '.join(given[:2])}. Give {key} once, in lower case.")


def _read_free_pixels(path: Path, description: MapDescription) -> NDArray[np.bool_]:
    with (
        warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning),  # We have our own limit.
        Image.open(path, formats=IMAGE_FORMATS) as image,
    ):
        if image.width * image.height > MAX_PIXELS:
            raise ValueError(f"{image.width} x {image.height} is more than {MAX_PIXELS:,} pixels")
        if image.mode.startswith("I"):  # Sixteen bits of grey, which a conversion would clip.
            return _are_free(np.asarray(image).clip(0, 65_535), 65_535, description)
        if image.mode == "L" and not image.has_transparency_data:
            return _are_free(np.asarray(image), 255, description)
        red, green, blue, alpha = map(np.asarray, image.convert("RGBA").split())
    free: NDArray[np.bool_] = _are_free(red.astype(np.uint16) + green + blue, 3 * 255, description) & (alpha == 255)
    return free


def _are_free(greys: NDArray[np.integer], white: int, description: MapDescription) -> NDArray[np.bool_]:
    """By a table of every level, which needs no number beside each pixel."""
    brightness = np.arange(white + 1) / white
    shade = brightness if description.negate else 1 - brightness
    occupancy = brightness * 255 / 100 if description.mode == "raw" else shade  # Raw levels are percentages.
    return np.asarray((occupancy < description.free_thresh)[greys])
