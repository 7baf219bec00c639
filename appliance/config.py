"""The appliance's settings: one TOML file, checked whole before anything starts."""

import dataclasses
import difflib
import hashlib
import typing
from collections.abc import Iterator
from pathlib import Path

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import ErrorDetails

from appliance import locations
from appliance.console.settings import ApiSettings
from appliance.errors import InputError, NavdError
from appliance.link.settings import PlannerSettings
from appliance.mission.settings import MissionSettings
from appliance.recording.settings import RecordingSettings
from appliance.safety.settings import EstopSettings, GeofenceSettings
from engines.settings import PolicySettings
from firmware_bridge.bodies import Body
from firmware_bridge.cameras.settings import RigSettings
from firmware_bridge.settings import RobotSettings

MOST_PROBLEMS_TOLD = 10
LONGEST_QUOTE = 80
ABOVE_LENSES_M = 0.1
_TYPING = (
    "TOML takes a decimal point, `true` and `false` in lower case, and text in straight quotes. "
    "If that line looks right, it may have a curly quote or a no-break space from a web page: retype it."
)

Settings = typing.TypeVar("Settings", bound=BaseModel)


class Config(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    state_dir: Path
    robot: RobotSettings
    cameras: RigSettings = RigSettings()
    planner: PlannerSettings | None = None
    policy: PolicySettings = PolicySettings()
    mission: MissionSettings = MissionSettings()
    recording: RecordingSettings = RecordingSettings()
    geofence: GeofenceSettings | None = None
    estop: EstopSettings | None = None
    api: ApiSettings | None = None

    @property
    def body(self) -> Body:
        """As tall as its camera mast, so that it does not walk under a table. Before any calibration."""
        stock = self.robot.body
        return dataclasses.replace(stock, height_m=max(stock.height_m, (self.cameras.height_m or 0) + ABOVE_LENSES_M))

    @property
    def runtime(self) -> locations.Runtime:
        return locations.Runtime.of(self.state_dir)

    @property
    def recordings(self) -> Path:
        return self.state_dir / "recordings"

    @property
    def open_mission(self) -> Path:
        return self.state_dir / "mission.json"

    def digest(self) -> str:
        """Of the settings in force, defaults included, so a comment in the file changes nothing."""
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()


def load_config(given: Path | None) -> Config:
    file = locations.config_file(given)
    try:
        config = read_settings(file, Config)
    except OSError as error:
        if isinstance(error, PermissionError) and file == locations.SERVICE_CONFIG.resolve():
            raise NavdError("This user may not operate the service.", remedy=locations.JOIN_THE_GROUP) from None
        remedy = "Name the configuration with --config FILE or NAVD_CONFIG."
        raise InputError(f"Cannot read {file}: {error.strerror}.", remedy=remedy) from None

    try:
        return _anchored(config, file)
    except (ValueError, RuntimeError, OSError) as error:
        raise InputError(f"{file} has a path that cannot be used: {str(error).rstrip('.')}.") from None


def read_settings(file: Path, model: type[Settings]) -> Settings:
    """Raises OSError if the file cannot be read, since only the caller knows how it was named."""
    try:
        settings = model.model_validate(written := locations.read_toml(file))
    except UnicodeDecodeError:
        raise InputError(f"{file} is not UTF-8 text.", remedy="Save it as UTF-8.") from None
    except ValidationError as error:
        told = " ".join(_explain(problem, model) for problem in error.errors()[:MOST_PROBLEMS_TOLD])
        untold = error.error_count() - MOST_PROBLEMS_TOLD
        raise InputError(f"{file}: {told}{f' And {untold:,} more.' * (untold > 0)}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file} is not valid TOML: {error}.", remedy=_TYPING * ("column" in str(error))) from None
    if key := next(_true_for_a_number(written, settings), None):
        raise InputError(f"{file}: `{key}` takes a number, not `true`.")
    return settings


def _true_for_a_number(written: dict[str, object], read: object) -> Iterator[str]:
    """pydantic reads it as 1, and its strict mode would also refuse `100.0` for a count."""
    values = dict(read) if isinstance(read, BaseModel | dict) else {}
    for key, value in written.items():
        if isinstance(value, dict):
            yield from (f"{key}.{inner}" for inner in _true_for_a_number(value, values.get(key)))
        elif value is True and type(values.get(key)) in (int, float):
            yield key


def _anchored(config: Config, file: Path) -> Config:
    """Relative paths start at the file."""
    policy, estop = config.policy, config.estop
    if policy.engine is not None:
        policy = policy.model_copy(update={"engine": locations.beside(file, policy.engine)})
    if estop is not None:  # Its link is not followed, since a replugged device gets a new target.
        estop = estop.model_copy(update={"device": file.parent / estop.device})
    if config.api is not None:
        config = config.model_copy(update={"api": config.api.beside(file.parent)})
    if key_file := config.robot.key_file:
        robot = config.robot.model_copy(update={"key_file": locations.beside(file, key_file)})
        config = config.model_copy(update={"robot": robot})
    state_dir, cameras = locations.beside(file, config.state_dir), config.cameras.beside(file.parent)
    return config.model_copy(update={"state_dir": state_dir, "policy": policy, "estop": estop, "cameras": cameras})


def _explain(problem: ErrorDetails, model: type[BaseModel]) -> str:
    key = ".".join(map(str, problem["loc"]))[:LONGEST_QUOTE]
    if problem["type"] == "extra_forbidden":
        return f"Unknown key `{key}`; the nearest right one is `{_nearest_key(key, model)}`."
    if problem["type"] == "missing":
        return f"`{key}` is missing."
    if problem["type"] == "literal_error":  # No other value is quoted, since a camera's address may hold a password.
        return f"`{key}`: {problem['msg']}, not {problem['input']!a:.{LONGEST_QUOTE}}."
    return f"`{key}`: {problem['msg'].removeprefix('Value error, ').rstrip('.')}."


def _nearest_key(wrong: str, model: type[BaseModel]) -> str:
    """Go by the last name first, since a right name in the wrong table is a common slip."""

    def likeness(right: str) -> tuple[float, float]:
        last_names = (wrong.lower().rpartition(".")[2], right.rpartition(".")[2])
        return difflib.SequenceMatcher(None, *last_names).ratio(), difflib.SequenceMatcher(None, wrong, right).ratio()

    return max(_keys(model), key=likeness)


def _keys(model: type[BaseModel]) -> list[str]:
    keys = []
    for name, field in model.model_fields.items():
        keys.append(name)
        for kind in typing.get_args(field.annotation) or (field.annotation,):
            if isinstance(kind, type) and issubclass(kind, BaseModel):
                table = f"{name}.NAME" if typing.get_origin(field.annotation) is dict else name
                keys += [f"{table}.{key}" for key in _keys(kind)]
    return keys
