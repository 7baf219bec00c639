import pytest

from tests.engines.support import build_engine
from tests.engines.tiny_bundle import write_tiny_bundle


@pytest.fixture(scope="session")
def tiny_bundle(tmp_path_factory):
    return write_tiny_bundle(tmp_path_factory.mktemp("vla") / "tiny bundle")


@pytest.fixture(scope="session")
def tiny_engine(tiny_bundle):
    return build_engine(tiny_bundle, tiny_bundle.parent / "tiny engine")


@pytest.fixture(scope="session")
def golden(shared):
    return shared / "vla-golden"


@pytest.fixture(scope="session")
def golden_engine(golden, tmp_path_factory):
    return build_engine(golden / "checkpoint", tmp_path_factory.mktemp("vla") / "golden")
