"""Running the system's own programs."""

import subprocess
from pathlib import Path

from appliance.errors import InputError, NavdError


def run(*words: str | Path) -> str:
    """The program's output. If it fails, its last words are the error."""
    try:
        done = subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
    except OSError as error:
        raise NavdError(f"Cannot run {words[0]}: {error.strerror}.") from None
    if done.returncode:
        last_words = " ".join(done.stderr.strip().splitlines()[-3:]).removeprefix("navd: ")
        kind = InputError if done.returncode == InputError.exit_code else NavdError
        raise kind(last_words or f"{words[0]} ended with status {done.returncode}.")
    return done.stdout
