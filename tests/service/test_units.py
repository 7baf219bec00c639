"""The units, as systemd's own tools judge them."""

import shutil
import subprocess

import pytest

from tests.service.machine import CHECKOUT

UNITS = sorted((CHECKOUT / "systemd").glob("*.service"))

pytestmark = pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed.")


def analyze(*words):
    return subprocess.run(["systemd-analyze", *words], capture_output=True, text=True)


@pytest.mark.parametrize("unit", UNITS, ids=lambda unit: unit.name)
def test_the_exposure_is_at_most_five(unit, tmp_path):
    judged = analyze("security", "--offline=true", "--threshold=50", unit)
    assert judged.returncode == 0, judged.stdout + judged.stderr
    (bare := tmp_path / unit.name).write_text("[Service]\nExecStart=/bin/true\n")
    assert analyze("security", "--offline=true", "--threshold=50", bare).returncode == 1
