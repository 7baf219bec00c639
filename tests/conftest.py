import gc
import itertools
import os
import signal
from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"

# A shell starts background jobs with Ctrl-C ignored, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session", autouse=True)
def _no_named_robots(tmp_path_factory):
    """A test of `navd stop` must never reach the real robots that this user has named."""
    os.environ["XDG_CONFIG_HOME"] = str(tmp_path_factory.mktemp("user settings"))


@pytest.fixture(scope="session")
def shared():
    """Public data and goldens, kept beside the checkout because of their size and licences."""
    if not SHARED.is_dir():
        reason = f"the reference data is not at {SHARED}"
        pytest.fail(reason) if os.environ.get("NAVD_REQUIRE_SHARED") else pytest.skip(reason)
    return SHARED


@pytest.fixture
def bus():
    """Every channel. Its descriptors are closed, since `select` takes none past 1,023."""
    from appliance.ipc.bus import Bus
    from appliance.topics import channels

    bus = Bus.create(channels.ALL)
    yield bus
    for descriptor in itertools.chain(*bus.descriptors.values()):
        os.close(descriptor)
    gc.collect()  # Each ring's mapping holds one more.
