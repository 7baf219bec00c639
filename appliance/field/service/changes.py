"""Install, upgrade and rollback.

A release is assembled and checked while the old one runs. Then it is put on trial: `fallback` is pointed at the old
one, the service is switched, and `fallback` goes only once the new one is ready. Whoever finds that link without its
maker alive goes back: this module after a failure, and navd-revert.service after a kill or a power cut.
"""

import contextlib
import os
import shutil
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from appliance import locations
from appliance.config import load_config
from appliance.errors import InputError, NavdError
from appliance.field.service.assembly import ENGINE, UNITS, Parts, assemble
from appliance.field.service.rehearsal import rehearse
from appliance.field.service.releases import Release, point, under
from appliance.field.service.system import System
from appliance.ipc.client import Client, Unreachable
from appliance.locations import Runtime

Say = Callable[[str], None]

_UNCHANGED = "The service is as it was."
_AT_EASE = ("starting", "disarmed", "latched")
_STATE_TAKEN_OVER = (
    *("latch.json", "calibration.json", "limits.json", "drills.json", "keys", "sites"),
    *("tokens.json", "api-certificate.pem", "requests.json", "approvals"),
)


def install(system: System, parts: Parts, say: Say) -> Release:
    """Add a service to this machine. If it has that one already, this is an upgrade."""
    with _changing(system, say):
        before = system.shelf.current
        old_state = None
        if parts.service == "navd" and not (before and "navd" in before.manifest.services):
            parts = replace(parts, config=parts.config or _first_config(system, say))
            old_state = _state_to_take_over(system, parts.config)
        release = _prepare(system, parts, say)
        if old_state:
            _take_over_state(old_state, locations.SERVICE_STATE, say)
        return _adopt(system, release, say)


def upgrade(system: System, parts: Parts, say: Say, accept_differences: bool = False) -> Release:
    _installed(system)
    with _changing(system, say):
        if parts == Parts():
            raise InputError("There is nothing to upgrade to.", remedy="Name a wheelhouse, an --engine or a --config.")
        return _adopt(system, _prepare(system, parts, say, accept_differences), say)


def roll_back(system: System, name: str | None, say: Say) -> Release:
    _installed(system)
    with _changing(system, say):
        current = _installed(system)
        others = {release.name: release for release in system.shelf.releases() if release != current}
        if (wanted := name or current.manifest.previous) not in others:
            remedy = f"The other releases are {', '.join(others)}." if others else "There is no other release."
            if name:
                raise InputError(f"{name!r} is not a release to go back to.", remedy=remedy)
            raise NavdError(f"No release from before {current.name} is kept.", remedy=remedy)
        _try(system, others[wanted], say, must_be_whole=False)
        return others[wanted]


def revert(system: System, say: Say) -> None:
    """End a trial that has failed, or whose maker has died. The caller holds the lock."""
    if fallback := system.shelf.fallback:
        say(f"Going back to release {fallback.name}.")
        system.switch_to(fallback)
        try:
            system.start(fallback)
        except NavdError:
            system.shelf.end_trial()  # There is nothing further back to try.
            raise
        system.shelf.end_trial()


@contextlib.contextmanager
def _changing(system: System, say: Say) -> Iterator[None]:
    _refuse_while_armed(system)
    system.require_control()
    umask = os.umask(0o022)  # Any user must be able to run `navd stop`.
    try:
        with system.shelf.locked():
            revert(system, say)
            yield
    except OSError as error:
        problem = f"{error.strerror}: {error.filename}." if error.filename else f"{error}."
        raise NavdError(problem, remedy="Mend that, and run this again.") from error
    finally:
        os.umask(umask)


def _installed(system: System) -> Release:
    if (current := system.shelf.current) is None:
        raise NavdError(f"navd is not installed in {system.shelf.home}.", remedy="Run `navd install`.")
    return current


def _refuse_while_armed(system: System) -> None:
    runtime = Runtime.of(locations.SERVICE_STATE)
    if system.is_staged or not runtime.is_live():
        return
    try:
        state = Client(runtime).status()["state"]
    except Unreachable:
        system.require_control()
        remedy = "Run `sudo systemctl stop navd`, which stops the robot, and try again."
        raise NavdError("The daemon does not answer, so it may be armed.", _UNCHANGED, remedy) from None
    if state not in _AT_EASE:
        raise NavdError(f"The daemon is {state}.", _UNCHANGED, "Run `navd disarm` first.")


def _prepare(system: System, parts: Parts, say: Say, accept_differences: bool = False) -> Release:
    release = system.shelf.begin_release()
    try:
        assemble(release, parts, before := system.shelf.current, system.is_staged, say)
        if before and "navd" in before.manifest.services and (parts.wheelhouse or parts.engine):
            engine = release.config.parent / ENGINE if parts.engine and not system.is_staged else None
            recordings = under(system.root, locations.SERVICE_STATE) / "recordings"
            rehearse(release, None if accept_differences else before, recordings, engine, say)
        system.furnish(release)
    except BaseException as error:
        release.remove()
        if isinstance(error, NavdError):
            error.robot = _UNCHANGED
        raise
    return release


def _adopt(system: System, release: Release, say: Say) -> Release:
    try:
        _try(system, release, say, must_be_whole=True)
    finally:
        if release != system.shelf.current:
            release.remove()
    system.shelf.prune(release)
    return release


def _try(system: System, release: Release, say: Say, must_be_whole: bool) -> None:
    _refuse_while_armed(system)  # Again: a release takes minutes to assemble.
    before = system.shelf.current
    say(f"Switching to release {release.name}.")
    try:
        if before:
            # The guard waits for the lock, so it can be posted as soon as there is a link for it to find.
            point(system.shelf.fallback_link, before.folder)
            system.post_guard()
        system.link()
        system.switch_to(release)
        system.start(release)
        if must_be_whole and not system.is_staged and "navd" in release.manifest.services:
            _require_every_process()
    except BaseException as error:
        revert(system, say)
        if isinstance(error, NavdError):
            error.robot = f"Release {before.name} is running again." if before else "navd is installed all the same."
        raise
    system.shelf.end_trial()


def _require_every_process() -> None:
    """The daemon is ready without its VLA, but an upgrade that loses the VLA has failed."""
    status = Client(Runtime.of(locations.SERVICE_STATE)).status()
    if missing := status["waiting_for"]:
        why = " ".join(status["failures"].values()) or f"The daemon started without {', '.join(missing)}."
        raise NavdError(why, remedy="`journalctl -u navd` has its log.")


def _first_config(system: System, say: Say) -> Path:
    if (written := under(system.root, locations.SERVICE_CONFIG)).exists():
        return written
    if not system.is_staged:
        raise InputError("The service needs a configuration.", remedy="Name one with --config FILE.")
    say(f"With no --config, {locations.SERVICE_CONFIG} is an example for a Go2 on eth0. Edit it before the first boot.")
    return UNITS / "navd.toml"


def _state_to_take_over(system: System, config_file: Path | None) -> Path | None:
    config = load_config(config_file)
    if config.runtime.is_service or system.is_staged:  # An image must not give many robots one key.
        return None
    if config.runtime.is_live():
        raise NavdError("A daemon is running on this configuration.", remedy="End it first: two would share a robot.")
    return config.state_dir if config.state_dir.is_dir() else None


def _take_over_state(old: Path, state: Path, say: Say) -> None:
    """What a robot learnt while it was run by hand goes with it. systemd gives the files to the daemon's user."""
    found = [old / name for name in _STATE_TAKEN_OVER if (old / name).exists()]
    if not found:
        return
    if any(path.name != "lost+found" for path in state.glob("*")):  # A new disk that is mounted there has that one.
        return say(f"{state} is in use already, so nothing is copied there from {old}.")
    say(f"Copying {', '.join(path.name for path in found)} from {old} to {state}.")
    state.mkdir(mode=0o700, parents=True, exist_ok=True)
    os.chown(state, os.geteuid(), os.getegid())  # systemd looks inside only if the folder has the wrong owner.
    for path in found:
        shutil.copytree(path, state / path.name) if path.is_dir() else shutil.copy2(path, state)
