"""What `scripts/mutants` runs. The checkout itself is never edited."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.drills.mutants import MUTANTS

ROOT = Path(__file__).resolve().parents[2]
COPIED = ("appliance", "engines", "firmware_bridge", "sim_shim", "systemd", "tests")
PATIENCE_S = 600


class Inconclusive(Exception):
    """The check did not run to a verdict, which kills no mutant."""


def mutated(source, mutant):
    if (count := source.count(mutant.old)) != 1:
        raise Inconclusive(f"{mutant.old!r} occurs {count} times in {mutant.file}")
    compile(changed := source.replace(mutant.old, mutant.new), mutant.file, "exec")
    return changed


@contextmanager
def applied(mutant, copy):
    file = copy / mutant.file
    source, times = file.read_text("utf-8"), file.stat()
    file.write_text(mutated(source, mutant), "utf-8")
    try:
        yield
    finally:
        file.write_text(source, "utf-8")
        os.utime(file, ns=(times.st_atime_ns, times.st_mtime_ns))  # The compiled caches hold again.


def python(copy, *arguments):
    environment = os.environ | {"PYTHONPATH": str(copy), "PYTHONDONTWRITEBYTECODE": "1"}
    command = [sys.executable, "-m", *arguments]
    return subprocess.run(command, cwd=copy, env=environment, capture_output=True, text=True, timeout=PATIENCE_S)


def complaint_of_tests(copy, tests):
    done = python(copy, "pytest", "-xq", "--tb=no", "-rfE", *tests)
    failures = [line for line in done.stdout.splitlines() if line.startswith("FAILED")]
    if done.returncode and not failures:
        raise Inconclusive((done.stdout + done.stderr).strip()[-500:])
    return " ".join(failures).removeprefix("FAILED ").partition(" - ")[0]


def complaint_of_drills(copy, names):
    with tempfile.TemporaryDirectory() as out:
        done = python(copy, "appliance", "drill", *names, "--sim", "--trials=1", f"--out={out}", "--json")
    if "drills" not in (result := json.loads(done.stdout or "{}")):
        raise Inconclusive(done.stderr.strip()[-500:])
    failed = [drill for drill in result["drills"] if not drill["passed"]]
    return " ".join(f"drill {drill['name']}: {' '.join(drill['problems'])}" for drill in failed)


def complaint(copy, checks):
    """What went red; empty if nothing did."""
    drills = [check.removeprefix("drill ") for check in checks if check.startswith("drill ")]
    tests = [check for check in checks if not check.startswith("drill ")]
    return (tests and complaint_of_tests(copy, tests)) or (drills and complaint_of_drills(copy, drills)) or ""


def fate(mutant, copy):
    try:
        with applied(mutant, copy):
            red = complaint(copy, [mutant.check])
    except (Inconclusive, subprocess.TimeoutExpired) as trouble:
        return "BROKEN", str(trouble)
    return ("killed", red) if red else ("SURVIVED", f"{mutant.check} stayed green")


def main(words):
    chosen = [
        one for one in MUTANTS if not words or any(word in f"{one.rule} {one.file} {one.check}" for word in words)
    ]
    if not chosen:
        return "No rule has such a name, file or check."
    with tempfile.TemporaryDirectory(prefix="navd-mutants-") as folder:
        copy = Path(folder)
        for name in COPIED:
            shutil.copytree(ROOT / name, copy / name, symlinks=True)
        shutil.copy(ROOT / "pyproject.toml", copy)
        try:
            red = complaint(copy, dict.fromkeys(mutant.check for mutant in chosen))
        except Inconclusive as trouble:
            red = str(trouble)
        if red:
            return f"With no rule removed a check is already red, so it could prove nothing: {red}"
        killed = 0
        for mutant in chosen:
            verdict, why = fate(mutant, copy)
            killed += verdict == "killed"
            print(f"{verdict:<9}{mutant.rule:<48}{why}", flush=True)
    print(f"{killed} of {len(chosen)} mutants were killed.")
    return int(killed < len(chosen))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
