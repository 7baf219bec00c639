"""The speed profile that the operator chose, kept across restarts."""

import logging
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from appliance.errors import NavdError
from appliance.safety.limits import DEFAULT_PROFILE, Profile
from appliance.storage import write_atomically

FILE_NAME = "limits.json"

log = logging.getLogger(__name__)


class _Stored(BaseModel):
    version: Literal[1]
    profile: Profile


def load_profile(state_dir: Path) -> Profile:
    file = state_dir / FILE_NAME
    try:
        return _Stored.model_validate_json(file.read_text(encoding="utf-8-sig")).profile
    except FileNotFoundError:
        return DEFAULT_PROFILE
    except (OSError, ValidationError, UnicodeDecodeError):
        log.error("Cannot read %s, so the robot will crawl. Choose a profile with `navd limits`.", file)
        return "crawl"


def store_profile(state_dir: Path, profile: Profile) -> None:
    file = state_dir / FILE_NAME
    try:
        write_atomically(file, _Stored(version=1, profile=profile).model_dump_json().encode(), durable=True)
    except OSError as error:
        raise NavdError(f"Cannot write {file}: {error.strerror}.", "The speed profile is unchanged.") from None
