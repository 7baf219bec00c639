import shutil
import sys

import pytest

import engines.backends
from tests.engines.support import FAKES, build_engine, export
from tests.engines.tiny_bundle import write_tiny_bundle


@pytest.fixture(scope="session")
def tiny_bundle(tmp_path_factory):
    return write_tiny_bundle(tmp_path_factory.mktemp("vla") / "tiny bundle")


@pytest.fixture(scope="session")
def tiny_engine(tiny_bundle):
    return build_engine(tiny_bundle, tiny_bundle.parent / "tiny engine")


@pytest.fixture
def engine(tiny_engine, tmp_path):
    """A copy to change."""
    return shutil.copytree(tiny_engine, tmp_path / "the engine")


@pytest.fixture(scope="session")
def golden(shared):
    return shared / "vla-golden"


@pytest.fixture(scope="session")
def golden_engine(golden, tmp_path_factory):
    return build_engine(golden / "checkpoint", tmp_path_factory.mktemp("vla") / "golden")


@pytest.fixture(scope="session")
def bf16_export(tiny_bundle):
    export(tiny_bundle, tiny_bundle.parent / "bf16", "bf16")
    return tiny_bundle.parent / "bf16"


@pytest.fixture
def thor(monkeypatch, tmp_path):
    """Call it to put a fake GPU and a fake TensorRT of some version into this process. It returns the latter."""

    def unload():
        for name in [name for name in sys.modules if {"tensorrt", "pycuda"} & set(name.split("."))]:
            del sys.modules[name]
        vars(engines.backends).pop("tensorrt", None)

    def install(version="10.13.3.9", gpu="NVIDIA Thor"):
        unload()
        monkeypatch.setenv("FAKE_TENSORRT", version)
        monkeypatch.setenv("FAKE_GPU", gpu)
        return __import__("tensorrt")

    monkeypatch.syspath_prepend(FAKES)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    yield install
    unload()
