"""A gesture as its author writes it: joints by name, and their angles at some times."""

import difflib
import itertools
import json
import reprlib
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from appliance.errors import InputError
from appliance.storage import read_at_most
from firmware_bridge.bodies import G1
from firmware_bridge.limbs import G1_JOINTS

LONGEST_S = 30.0
MOST_POSES = 3001
MOST_BYTES = 4_000_000
LOOK_UP = f"navd sees nothing above {G1.height_m:g} m: look up. An approval is for this one time only."

Angle = Annotated[float, Field(ge=-1000, le=1000)]  # Wide enough for degrees, which the check then names.


class Gesture(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, allow_inf_nan=False)

    version: Literal[1] = 1
    joint_names: list[str] = Field(min_length=1, max_length=len(G1_JOINTS))
    times_s: list[Annotated[float, Field(ge=0, le=LONGEST_S)]] = Field(min_length=1, max_length=MOST_POSES)
    positions_rad: list[list[Angle]] = Field(min_length=1, max_length=MOST_POSES)

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        names, times_s = self.joint_names, self.times_s
        for name in names:
            if name not in G1_JOINTS:
                (nearest,) = difflib.get_close_matches(name[:100].lower(), G1_JOINTS, n=1, cutoff=0)
                raise ValueError(f"the G1 has no joint {reprlib.repr(name)}; the nearest name is {nearest}")
            if names.count(name) > 1:
                raise ValueError(f"joint_names has {name} twice")
        if len(times_s) != len(self.positions_rad):
            raise ValueError(f"there are {len(times_s)} times_s, but {len(self.positions_rad)} rows of positions_rad")
        for time_s, row in zip(times_s, self.positions_rad, strict=True):
            if len(row) != len(names):
                raise ValueError(f"the row for {time_s:g} s has {len(row)} angles, for {len(names)} joint_names")
        for earlier_s, later_s in itertools.pairwise(times_s):
            if later_s - earlier_s < 1e-6:
                raise ValueError(f"times_s must rise, but {later_s:g} follows {earlier_s:g}")
        return self

    def text(self) -> str:
        """The same for every spelling of one gesture, with a pose to a line. This is what an operator approves."""
        head = json.dumps(self.model_dump(exclude={"positions_rad"}))
        rows = ",\n".join(map(json.dumps, self.positions_rad))
        return f'{head[:-1]}, "positions_rad": [\n{rows}\n]}}\n'


def flaw(error: ValidationError) -> str:
    first = error.errors()[0]
    if first["type"] == "value_error":
        return str(first["ctx"]["error"])
    where = "".join(f"[{step}]" if isinstance(step, int) else reprlib.repr(step) for step in first["loc"])
    return f"{where}: {first['msg']}" if where else "it must be one JSON object"


def read_gesture(file: Path) -> Gesture:
    remedy = (
        'A gesture is {"joint_names": [...], "times_s": [...], "positions_rad": [[...], ...]}, a row for each time.'
    )
    data = read_at_most(file, MOST_BYTES, "a gesture")
    try:
        return Gesture.model_validate(json.loads(data, object_pairs_hook=_without_repeats))
    except ValidationError as error:
        raise InputError(f"{file} is not a gesture: {flaw(error)}.", remedy=remedy) from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file} is not a gesture in JSON: {error}.", remedy=remedy) from None


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    if len(document := dict(pairs)) < len(pairs):
        raise ValueError("it gives one key twice")
    return document
