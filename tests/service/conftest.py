import pytest

from tests.service.machine import Machine, what_is_missing


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    if missing := what_is_missing():
        pytest.skip(f"No private systemd: {missing}.")
    machine = Machine(tmp_path_factory.mktemp("machine"))
    machine.power_on()
    yield machine
    machine.cut_power()
