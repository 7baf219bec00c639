"""Each release keeps its calibration.

The daemon reads and writes one file, in the state folder. When another release starts, that file is put aside under
the name of the release that used it last, and the newcomer's own is brought back if it has one. The daemon does this
itself, so it holds however the release came to change, and each step may be repeated after a crash.
"""

from pathlib import Path

from appliance.storage import sync_folder, write_atomically

FILE_NAME = "calibration.json"  # Not imported from its own module, which would bring Numba into the watchdog.
_UNCALIBRATED = b""


def take_up_calibration(state_dir: Path, release: str) -> None:
    live, kept = state_dir / FILE_NAME, state_dir / "calibrations"
    kept.mkdir(exist_ok=True)
    last_user, ours = kept / "in-use-by", kept / f"{release}.json"
    last = last_user.read_text() if last_user.exists() else release
    if last != release and not (theirs := kept / f"{last}.json").exists():
        write_atomically(theirs, live.read_bytes() if live.exists() else _UNCALIBRATED, durable=True)
    if ours.exists():
        if (calibration := ours.read_bytes()) == _UNCALIBRATED:
            live.unlink(missing_ok=True)
            sync_folder(state_dir)
        else:
            write_atomically(live, calibration, durable=True)
    write_atomically(last_user, release.encode(), durable=True)
    ours.unlink(missing_ok=True)  # The live file is the only copy, so that a new calibration replaces it.
    sync_folder(kept)
