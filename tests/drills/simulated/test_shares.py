from importlib import import_module

from appliance.field.drills.catalogue import DRILLS
from tests.drills.simulated.series import SHARES


def test_each_drill_is_run_by_one_file():
    names = [name for share in SHARES for name in import_module(f"{__package__}.test_{share}").NAMES]
    assert sorted(names) == sorted(DRILLS)
