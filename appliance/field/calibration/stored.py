"""`calibration.json`: what has been measured on this robot. The default is a robot as it left the factory."""

import dataclasses
import hashlib
import math
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from appliance.errors import NavdError
from appliance.storage import write_atomically
from appliance.terrain.self_mask import SelfMask
from firmware_bridge.bodies import BODIES, Body, BodyName, Mount
from firmware_bridge.cameras.correction import Correction
from firmware_bridge.cameras.settings import RigSettings
from firmware_bridge.settings import RobotSettings

FILE_NAME = "calibration.json"
MAX_BYTES = 32_000
MAX_SHIFT_M = 0.5  # From the factory's mount.

Sentence = Annotated[str, Field(max_length=500)]


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Stopping(_Part):
    """The worst that any measured stop has shown. None where there has been none."""

    reaction_s: float = Field(default=0.0, ge=0, le=10)
    braking: float | None = Field(default=None, gt=0)
    yaw_braking: float | None = Field(default=None, gt=0)

    def on(self, body: Body) -> Body:
        """A few stops on one floor can show that a robot is worse than assumed, but never that it is better."""
        return dataclasses.replace(
            body,
            reaction_s=max(body.reaction_s, self.reaction_s),
            braking=min(body.braking, self.braking or math.inf),
            yaw_braking=min(body.yaw_braking, self.yaw_braking or math.inf),
        )


class CameraFitting(_Part):
    rig: Sentence = ""  # A digest of the configured cameras that this was measured with.
    correction: Correction = Correction()
    defects: tuple[Sentence, ...] = Field(default=(), max_length=8)  # What no correction mends.

    def of(self, rig: RigSettings) -> "CameraFitting":
        """A correction is void once the configuration has changed, which may be how the mistake was mended."""
        return self if self.rig == rig_digest(rig) else CameraFitting()


def rig_digest(rig: RigSettings) -> str:
    return hashlib.sha256(rig.model_dump_json(exclude_defaults=True).encode()).hexdigest()[:16]


class Calibration(_Part):
    version: Literal[1]
    robot: BodyName
    simulated: bool
    stood_at: AwareDatetime | None = None
    walked_at: AwareDatetime | None = None
    lidar: Mount
    mask: SelfMask = SelfMask()
    stopping: Stopping = Stopping()
    cameras: CameraFitting = CameraFitting()
    contradiction: Sentence = ""  # The senses disagreed on how the robot moved, so it must not be armed.

    @classmethod
    def factory(cls, robot: RobotSettings) -> Self:
        return cls(version=1, robot=robot.model, simulated=robot.bridge == "sim", lidar=BODIES[robot.model].lidar)

    def on(self, stock: Body) -> Body:
        return self.stopping.on(self.mask.on(dataclasses.replace(stock, lidar=self.lidar)))

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()

    def changed(self, **fields: object) -> Self:
        try:
            return self.model_validate({**dict(self), **fields})
        except ValidationError as error:
            raise NavdError(f"What was measured cannot be right: {_first_problem(error)}.") from None

    def misfit(self, robot: RobotSettings) -> str:
        """Why this is not for that robot, if it is not."""
        ours, theirs = (f"{'simulated ' * each.simulated}{each.robot}" for each in (self, Calibration.factory(robot)))
        return "" if ours == theirs else f"it is for a {ours}, and this is a {theirs}"

    @field_validator("lidar", mode="before")
    @classmethod
    def _lidar_is_whole(cls, given: object) -> object:
        """A `Mount` takes a missing angle for zero, which would turn this sensor upside down."""
        if isinstance(given, dict) and (missing := [name for name in ("pitch", "roll", "spin") if name not in given]):
            raise ValueError(f"{missing[0]} is missing")
        return given

    @model_validator(mode="after")
    def _lidar_is_on_the_robot(self) -> Self:
        mount = self.lidar
        is_near = math.dist(mount.offset_m, BODIES[self.robot].lidar.offset_m) <= MAX_SHIFT_M
        if not (is_near and all(abs(angle) <= math.tau for angle in (mount.roll, mount.pitch, mount.spin))):
            raise ValueError(f"the LiDAR must be within {MAX_SHIFT_M} m of its factory mount, with angles in radians")
        return self


def load_calibration(state_dir: Path, robot: RobotSettings) -> Calibration:
    """Raises NavdError rather than fall back on the factory's figures, which may be less safe."""
    file = state_dir / FILE_NAME
    try:
        if file.stat().st_size > MAX_BYTES:
            raise ValueError(f"it is over {MAX_BYTES:,} bytes")
        calibration = Calibration.model_validate_json(file.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        return Calibration.factory(robot)
    except ValidationError as error:
        problem = _first_problem(error)
    except (OSError, ValueError) as error:
        problem = getattr(error, "strerror", None) or str(error)
    else:
        if not (problem := calibration.misfit(robot)):
            return calibration
    raise NavdError(f"{file} cannot be used: {problem}.", remedy="Run `navd calibrate`.")


def store_calibration(state_dir: Path, calibration: Calibration) -> None:
    """The file that this replaces is kept beside it."""
    file = state_dir / FILE_NAME
    try:
        if file.is_file():
            previous = file.with_suffix(".previous.json")
            previous.unlink(missing_ok=True)
            previous.hardlink_to(file)
        write_atomically(file, calibration.model_dump_json(indent=2).encode() + b"\n", durable=True)
    except OSError as error:
        raise NavdError(f"Cannot write {file}: {error.strerror}.", "The calibration is unchanged.") from None


def _first_problem(error: ValidationError) -> str:
    problem = error.errors()[0]
    return ": ".join(filter(None, (".".join(map(str, problem["loc"])), problem["msg"])))
