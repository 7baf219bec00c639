import subprocess
import sys
from pathlib import Path

from appliance.safety.faults import FAULTS, Code

ROOT = Path(__file__).resolve().parents[2]


def test_every_fault_has_a_row():
    assert set(FAULTS) == set(Code)


def test_the_manual_has_the_table_that_the_code_gives():
    table = subprocess.check_output([sys.executable, ROOT / "scripts/fault-table"], encoding="utf-8")
    assert (ROOT / "docs/safety.md").read_text("utf-8").endswith(table)
