import pytest

from firmware_bridge.bodies import BODIES


@pytest.fixture(params=BODIES)
def body(request):
    return BODIES[request.param]
