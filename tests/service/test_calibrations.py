import itertools

import pytest

from appliance.field.calibration import stored
from appliance.field.service import calibrations
from appliance.field.service.calibrations import take_up_calibration


def test_an_upgrade_inherits_the_calibration_and_a_rollback_gets_its_own_back(tmp_path):
    live = tmp_path / stored.FILE_NAME
    take_up_calibration(tmp_path, "1-aaaa")
    take_up_calibration(tmp_path, "2-bbbb")
    live.write_text("second")
    take_up_calibration(tmp_path, "3-cccc")
    assert live.read_text() == "second"
    live.write_text("third")
    for release, calibration in (("3-cccc", "third"), ("2-bbbb", "second"), ("1-aaaa", None), ("3-cccc", "third")):
        take_up_calibration(tmp_path, release)
        assert (live.read_text() if live.exists() else None) == calibration


@pytest.mark.parametrize("writes", range(3))
@pytest.mark.parametrize("starts", [("old", "new"), ("new", "old")])
def test_a_crash_at_any_step_loses_neither_calibration(tmp_path, monkeypatch, writes, starts):
    live = tmp_path / stored.FILE_NAME
    for release in ("old", "new"):
        take_up_calibration(tmp_path, release)
        live.write_text(release)

    count, write = itertools.count(), calibrations.write_atomically

    def write_until_the_crash(*arguments, **options):
        if next(count) == writes:
            raise SystemExit
        write(*arguments, **options)

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(calibrations, "write_atomically", write_until_the_crash)
        take_up_calibration(tmp_path, "old")
    for release in starts:
        take_up_calibration(tmp_path, release)
        assert live.read_text() == release
