"""Naming an engine in a configuration, with its comments and all else left as they are."""

import os
import shutil
from pathlib import Path

import tomlkit

from appliance.config import load_config
from appliance.errors import NavdError


def select_engine(file: Path, engine: Path) -> None:
    load_config(file)  # It says what is wrong with a file that is not to be touched.
    document = tomlkit.parse(file.read_text("utf-8-sig"))
    policy = document.setdefault("policy", {})
    policy["engine"] = str(engine)
    policy.pop("url", None)
    draft, owner = file.with_name(f".{file.name}.draft"), file.stat()
    try:
        draft.touch(0o600)  # The file may hold a camera's password.
        with draft.open("wb") as stream:
            stream.write(tomlkit.dumps(document).encode())
            stream.flush()
            os.fsync(stream.fileno())
        os.chown(draft, owner.st_uid, owner.st_gid)
        shutil.copymode(file, draft)
        draft.replace(file)
    except OSError as error:
        raise NavdError(
            f"Cannot write {file}: {error.strerror}.", "It is unchanged.", "Run this as its owner."
        ) from None
    finally:
        draft.unlink(missing_ok=True)
