"""The tensorrt back end against the strict fake in fakes/. test_gpu.py has the same questions for a real GPU."""

import json
import os
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest

from engines.building.compile import compile_engine, verify
from engines.errors import BadInput, EngineError
from engines.loading import open_engine
from engines.manifest import read_manifest
from engines.settings import PolicySettings
from engines.targets import find_target
from tests.engines.support import FAKES, SMALL, contents, engine_process, fake_thor, random_frames

VERSIONS = ["10.13.3.9", "10.16.1.11", "11.4.0.106"]


def compile_here(engine, progress=lambda _: None):
    return compile_engine(engine, find_target(), 1, progress)


@pytest.fixture(scope="module")
def compiled_once(tiny_engine, tmp_path_factory):
    folder = tmp_path_factory.mktemp("thor")
    with fake_thor(folder / "cache") as install:
        install()
        compile_here(shutil.copytree(tiny_engine, folder / "engine"))
    return folder / "engine"


@pytest.fixture
def compiled(compiled_once, tmp_path):
    """A copy to change, with plans for the oldest version."""
    return shutil.copytree(compiled_once, tmp_path / "the engine")


@pytest.mark.parametrize("version", VERSIONS)
def test_each_version_compiles_and_walks_as_onnxruntime_does(thor, engine, tiny_engine, version):
    trt, lines = thor(version), []
    compiled = compile_here(engine, lines.append).compiled
    assert (compiled.backend, compiled.backend_version, compiled.gpu) == ("tensorrt", version, "NVIDIA Thor (sm_110)")
    assert [("Attention" in operators) for operators, _ in trt.builds] == [version != VERSIONS[0]] * 2
    assert "  language: Building engine, 1 of 2" in lines and "__LUNOWUD" not in os.environ

    ours, theirs = (open_engine(folder, PolicySettings(mode="fast"), SMALL) for folder in (engine, tiny_engine))
    with closing(ours), ThreadPoolExecutor(1) as server:
        assert ours.info.backend == "tensorrt"
        for policy in (ours, theirs):
            policy.reset(0)
        for step in range(20):
            frames = random_frames(step, 256, 320)
            server.submit(ours.prepare).result()
            got = ours.act(frames, "Go.") if step % 2 else server.submit(ours.act, frames, "Go.").result()
            np.testing.assert_allclose(got.waypoints, theirs.act(frames, "Go.").waypoints, rtol=0, atol=2e-5)


def test_a_step_allocates_nothing_and_moves_only_pixels_ids_and_the_answer(thor, compiled):
    counts = thor().driver.counts
    policy = open_engine(compiled, PolicySettings())
    policy.act(random_frames(0, 400, 400), "Go.")
    before = dict(counts)
    inputs = policy.act(random_frames(1, 400, 400), "Go. " * 600).inputs
    assert inputs["tokens_computed"] > 1024 and inputs["tokens_reused"] > 4 * 144
    pixels, places, ids = 4 * 384 * 384 * 3, 576 * 2 * 8, inputs["tokens_computed"] * 5 * 8
    moved = {name: counts[name] - before[name] for name in counts}
    assert moved == {"allocations": 0, "bytes_up": pixels + places + ids, "bytes_down": 24 * 4}


def test_rows_as_wide_as_a_published_models_are_written_in_place(thor, bf16_engine):
    thor(VERSIONS[1])
    policy = open_engine(bf16_engine, PolicySettings())
    assert "bf16, on the GPU" in policy.info.name and not policy.runner.backend._detours


def test_bf16_is_within_its_bound_with_either_attention(thor, bf16_engine, tmp_path):
    thor(VERSIONS[0])
    for manifest in (read_manifest(bf16_engine), compile_here(shutil.copytree(bf16_engine, tmp_path / "engine"))):
        assert 0.01 < manifest.compiled.deviation.cm < 4


@pytest.mark.parametrize(("fault", "message"), [("miscompile", "from the reference"), ("build", "any implementation")])
def test_a_failed_compile_leaves_the_working_engine(thor, compiled, fault, message):
    trt, engine = thor(), compiled
    before = contents(engine)
    trt.faults.add(fault)
    with pytest.raises(EngineError, match=message):
        compile_here(engine)
    assert contents(engine) == before


def test_without_the_switch_the_miscompile_is_caught(thor, engine, monkeypatch):
    thor()
    monkeypatch.setattr("engines.backends.tensorrt.compiler.SWITCHES", [])
    with pytest.raises(EngineError, match="from the reference"):
        compile_here(engine)


def test_ctrl_c_ends_a_compile_and_leaves_nothing(thor, engine):
    def interrupt(line):
        if "language: " in line:
            signal.raise_signal(signal.SIGINT)
            survived.append(line)  # An exception raised inside a callback would be lost in TensorRT.

    thor()
    before, survived = contents(engine), []
    with pytest.raises(KeyboardInterrupt):
        compile_here(engine, interrupt)
    assert survived and contents(engine) == before


def test_timings_are_reused_and_a_damaged_cache_costs_only_time(thor, engine, tmp_path):
    trt = thor()
    compile_here(engine)
    compile_here(engine)
    (cache,) = (tmp_path / "cache" / "navd").iterdir()
    cache.write_bytes(b"\0damaged")
    compile_here(engine)
    assert [known for _, known in trt.builds] == [False, False, True, True, False, False]


@pytest.mark.parametrize("machine", [{"version": VERSIONS[1]}, {"gpu": "Orin"}], ids=["version", "gpu"])
def test_an_engine_from_another_machine_is_refused_until_it_is_compiled_again(thor, compiled, machine):
    engine = compiled
    thor(**machine)
    for attempt in (lambda: open_engine(engine, PolicySettings()), lambda: verify(engine, 1)):
        with pytest.raises(EngineError, match=r"compiled for tensorrt 10\.13\.3\.9 on NVIDIA Thor") as raised:
            attempt()
        assert f"`navd engine compile '{engine}' --backend onnxruntime`" in raised.value.remedy
    compile_here(engine)
    assert len(list(engine.glob("*.plan"))) == 2 and verify(engine, 1)[1].cm < 0.01
    compile_engine(engine, find_target("onnxruntime", "cpu"), 1)
    assert not list(engine.glob("*.plan"))


def test_a_lost_or_changed_plan_is_named_and_can_be_compiled_again(thor, compiled):
    thor()
    engine = compiled
    plan = engine / read_manifest(engine).compiled.plan_file("language")
    plan.write_bytes(bytes(plan.stat().st_size))
    with pytest.raises(BadInput, match="has changed"):
        verify(engine, 1)
    with pytest.raises(BadInput, match="has changed"):
        open_engine(engine, PolicySettings())
    plan.unlink()
    with pytest.raises(BadInput, match="plan is missing"):
        read_manifest(engine)
    assert compile_here(engine) == read_manifest(engine)


@pytest.mark.parametrize(("machine", "message"), [({"version": "10.3.0"}, "too old"), ({"gpu": ""}, "no CUDA-capable")])
def test_an_unfit_machine_is_explained(thor, machine, message):
    thor(**machine)
    with pytest.raises(EngineError, match=message):
        find_target()


def test_the_command_compiles_without_pytorch_and_offers_onnxruntime_without_a_gpu(engine, tmp_path, monkeypatch):
    (tmp_path / "torch.py").write_text("raise ModuleNotFoundError('torch', name='torch')")
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(map(str, [tmp_path, FAKES, FAKES.parents[2]])))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    result = engine_process("compile", engine, "--json")
    assert result.returncode == 0 and json.loads(result.stdout)["compiled"]["backend"] == "tensorrt"
    monkeypatch.setenv("FAKE_GPU", "")
    result = engine_process("compile", engine)
    assert result.returncode == 1 and "--backend onnxruntime" in result.stderr and "Traceback" not in result.stderr
