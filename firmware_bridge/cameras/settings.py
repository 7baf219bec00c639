"""The `[cameras]` table of the configuration."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    SecretStr,
    SerializationInfo,
    field_serializer,
    field_validator,
    model_validator,
)

from firmware_bridge.cameras import address
from firmware_bridge.cameras.lens import LensModel
from firmware_bridge.cameras.presets import PanoramaName
from firmware_bridge.interfaces import VIEW_NAMES

WITH_SECRETS = {"with_secrets": True}
"""The context for a dump that will be loaded again. Any other dump leaves out the secrets in camera URLs."""

Pixels = Annotated[int, Field(ge=32, le=8192)]
Focal = Annotated[float, Field(gt=1)]
Degrees = Annotated[float, Field(ge=-360, le=360)]

_DISTORTION_LENGTHS = {"pinhole": (0, 4, 5, 8), "fisheye": (0, 4)}


class _Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, hide_input_in_errors=True)


class SourceSettings(_Table):
    source: SecretStr | None = None
    size: tuple[Pixels, Pixels] | None = None
    pixel_format: str = Field(default="MJPG", pattern=r"^[A-Z0-9 ]{4}$")
    latency_s: float | None = Field(default=None, ge=0, le=1)
    yaw_deg: Degrees = 0.0
    pitch_deg: Degrees = 0.0
    roll_deg: Degrees = 0.0
    mirrored: bool = False

    @field_validator("source")
    @classmethod
    def _check_source(cls, source: SecretStr | None) -> SecretStr | None:
        return None if source is None else SecretStr(address.checked(source.get_secret_value()))

    @field_serializer("source")
    def _dump_source(self, source: SecretStr | None, info: SerializationInfo) -> str | None:
        if source is None:
            return None
        return source.get_secret_value() if info.context == WITH_SECRETS else address.shown(source.get_secret_value())


class PanoramaSettings(SourceSettings):
    preset: PanoramaName | None = None

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.source is None and self.preset is None:
            raise ValueError("give a `source`, a `preset`, or both")
        if self.size is not None and self.size[0] != 2 * self.size[1]:
            raise ValueError("a panorama's `size` is twice as wide as it is high")
        return self


class CameraSettings(SourceSettings):
    source: SecretStr
    size: tuple[Pixels, Pixels]
    lens: LensModel
    field_of_view_deg: float | None = Field(default=None, ge=20, le=360)
    intrinsics: tuple[Focal, Focal, float, float] | None = None
    distortion: tuple[float, ...] = ()

    @model_validator(mode="after")
    def _has_one_lens(self) -> Self:
        if (self.field_of_view_deg is None) == (self.intrinsics is None):
            raise ValueError("give either `field_of_view_deg` or `intrinsics`")
        if self.lens == "pinhole" and (self.field_of_view_deg or 0) > 160:
            raise ValueError('a field of over 160 degrees needs lens = "fisheye"')
        if self.distortion and self.intrinsics is None:
            raise ValueError("`distortion` needs the `intrinsics` that were measured with it")
        if len(self.distortion) not in (lengths := _DISTORTION_LENGTHS[self.lens]):
            raise ValueError(f"a {self.lens} lens has {' or '.join(map(str, lengths[1:]))} numbers in `distortion`")
        if self.intrinsics and not (0 < self.intrinsics[2] < self.size[0] and 0 < self.intrinsics[3] < self.size[1]):
            raise ValueError("`intrinsics` is [fx, fy, cx, cy] in pixels, and this centre is outside `size`")
        return self


class RigSettings(_Table):
    height_m: float | None = Field(default=None, ge=0.1, le=2.5)
    ahead_m: float | None = Field(default=None, ge=-1, le=1)
    simulated: bool | None = None
    preset: Literal["stock"] | None = None
    panorama: PanoramaSettings | None = None
    front: CameraSettings | None = None
    right: CameraSettings | None = None
    back: CameraSettings | None = None
    left: CameraSettings | None = None

    @property
    def cameras(self) -> dict[str, PanoramaSettings | CameraSettings]:
        return {name: table for name in ("panorama", *VIEW_NAMES) if (table := getattr(self, name))}

    def beside(self, folder: Path) -> Self:
        """With relative paths starting at the folder."""
        tables = {
            name: table.model_copy(
                update={"source": SecretStr(address.beside(folder, table.source.get_secret_value()))}
            )
            for name, table in self.cameras.items()
            if table.source
        }
        return self.model_copy(update=tables)

    @model_validator(mode="after")
    def _is_a_rig(self) -> Self:
        names = tuple(self.cameras)
        if names not in ((), ("panorama",), ("front",), VIEW_NAMES):
            raise ValueError(f"a rig is a panorama, front alone, or all of {', '.join(VIEW_NAMES)}")
        if names and self.preset:
            raise ValueError("a stock robot has no other cameras, so leave out `preset` or them")
        if names and self.height_m is None:
            raise ValueError("give `height_m`, the lenses' height above the floor while the robot stands")
        sources = [table.source for table in self.cameras.values()]
        if len(set(sources)) < len(sources):
            raise ValueError("two cameras have the same `source`")
        return self
