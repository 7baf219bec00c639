"""Whether the drills that this robot passed still speak for it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from appliance.field.doctor.check import Check, failed, passed
from appliance.storage import write_atomically

FILE_NAME = "drills.json"

_REMEDY = "Run `navd drill`."


class Result(BaseModel):
    passed: bool
    date: str
    release: str
    bridge: str
    calibration_sha256: str


class _Stored(BaseModel):
    version: Literal[1] = 1
    results: dict[str, Result] = {}  # The latest of each drill.


def note_results(state_dir: Path, results: Mapping[str, Result]) -> None:
    stored = _Stored(results=_read(state_dir) | dict(results))
    write_atomically(state_dir / FILE_NAME, stored.model_dump_json(indent=2).encode(), durable=True)


def drills(state_dir: Path, release: str, calibration: str, bridge: str) -> Check:
    results = {name: result for name, result in _read(state_dir).items() if result.bridge == bridge}
    if failures := [name for name, result in results.items() if not result.passed]:
        return failed("drills", f"Failed when last run: {', '.join(failures)}.", f"Mend the cause. {_REMEDY}")
    if not results:
        return failed("drills", "No passed drill is on record for this robot.", _REMEDY)
    last = max(results.values(), key=lambda result: result.date)
    changes = {"an upgrade": last.release != release, "a calibration": last.calibration_sha256 != calibration}
    if since := [change for change, happened in changes.items() if happened]:
        return failed("drills", f"The last passed drill, on {last.date[:10]}, predates {' and '.join(since)}.", _REMEDY)
    current = sum((one.release, one.calibration_sha256) == (release, calibration) for one in results.values())
    return passed("drills", f"{current} passed with this release and calibration, the last on {last.date[:10]}.")


def _read(state_dir: Path) -> dict[str, Result]:
    """A record that cannot be read vouches for nothing."""
    try:
        return _Stored.model_validate_json((state_dir / FILE_NAME).read_text(encoding="utf-8-sig")).results
    except (OSError, ValidationError, UnicodeDecodeError):
        return {}
