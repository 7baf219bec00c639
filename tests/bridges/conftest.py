from contextlib import ExitStack

import pytest

from tests.bridges.rig import Subject, private_network
from tests.sonic.subject import SonicSubject

# Every bridge, as the contract meets it. Each takes an ExitStack.
SUBJECTS = {
    "sim": lambda stack: Subject(stack, "go2", "sim"),
    "go2": lambda stack: Subject(stack, "go2", "unitree"),
    "g1": lambda stack: Subject(stack, "g1", "unitree"),
    "sonic": SonicSubject,
}


@pytest.fixture(scope="module", params=SUBJECTS)
def running(request):
    with ExitStack() as stack:
        yield SUBJECTS[request.param](stack)


@pytest.fixture
def robot(running):
    """Standing ready at its start, with no fault."""
    running.reset()
    return running


@pytest.fixture
def network():
    with private_network() as interface:
        yield interface
