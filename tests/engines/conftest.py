import shutil
from functools import partial

import pytest

from tests.engines.support import build_engine, fake_thor, made_once, untraced
from tests.engines.tiny_bundle import write_tiny_bundle


@pytest.fixture(scope="session")
def tiny_bundle(tmp_path_factory):
    return made_once(tmp_path_factory, "tiny bundle", write_tiny_bundle)


@pytest.fixture(scope="session")
def tiny_engine(tiny_bundle, tmp_path_factory):
    return made_once(tmp_path_factory, "tiny engine", partial(build_engine, tiny_bundle))


@pytest.fixture
def engine(tiny_engine, tmp_path):
    """A copy to change."""
    return shutil.copytree(tiny_engine, tmp_path / "the engine")


@pytest.fixture(scope="session")
def golden(shared):
    return shared / "vla-golden"


@pytest.fixture(scope="session")
def golden_engine(golden, tmp_path_factory):
    return made_once(tmp_path_factory, "golden", partial(build_engine, golden / "checkpoint"))


@pytest.fixture(scope="session")
def bf16_engine(tmp_path_factory):
    """Random weights in rows as wide as a published model's, built on a fake Thor with TensorRT 10.16."""

    def build(folder):
        from engines.building.random_weights import write_random_engine
        from engines.sizes import SIZES

        with untraced(), fake_thor(folder.parent / "cache") as install:
            install("10.16.1.11")
            write_random_engine(folder, SIZES["toy"])

    return made_once(tmp_path_factory, "toy", build)


@pytest.fixture
def thor(tmp_path):
    with fake_thor(tmp_path / "cache") as install:
        yield install
