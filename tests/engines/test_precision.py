import json
import math
import shutil

import numpy as np
import onnx
import pytest
from safetensors.torch import load_file, save_file

from appliance.errors import InputError
from appliance.learning.excerpts import PLAIN_INSTRUCTION, sample_excerpts
from appliance.recording.recorder import Recorder
from appliance.recording.settings import RecordingSettings
from engines import probe
from engines.backends import onnx_runtime
from engines.building.compile import compile_engine, verify
from engines.errors import BadInput, EngineError
from engines.manifest import Deviation, read_manifest
from engines.targets import find_target
from firmware_bridge.geometry import Pose
from firmware_bridge.interfaces import NOT_FITTED, VIEW_NAMES, Views
from tests.engines.emulation import emulate
from tests.engines.support import CPU, edit_json, engine_command, export, random_frames

SECOND_NS = 10**9


def record(folder, mission, seconds, instruction=None, front_only=False):
    recorder = Recorder(folder, RecordingSettings(), {}, wall_offset_ns=1_800_000_000 * SECOND_NS)
    recorder.open_mission(f"20270101-12000{mission}-abcd", SECOND_NS)
    if instruction:
        recorder.event("policy", SECOND_NS, {"instruction": instruction})
    absent = dict.fromkeys(VIEW_NAMES[1:] if front_only else (), NOT_FITTED)
    for frame in range(4 * seconds):
        stamp_ns, images = SECOND_NS + (frame + 1) * SECOND_NS // 4, random_frames(100 * mission + frame, 400, 400)
        recorder.views(Views(stamp_ns, Pose(), tuple(images), math.radians(120), 0.5, absent=absent))
        recorder.flush(stamp_ns)
    recorder.close()


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recordings")
    record(folder, 1, seconds=2, front_only=True)
    record(folder, 2, seconds=2, instruction="Go to the café.")
    return folder


@pytest.fixture(scope="module")
def fp8_engine(tiny_bundle, recordings, tmp_path_factory):
    """The head is scaled to a walk's waypoints, which lie within a metre and a few tens of degrees."""
    bundle = shutil.copytree(tiny_bundle, tmp_path_factory.mktemp("fp8") / "bundle")
    tensors = {name: tensor.clone() for name, tensor in load_file(bundle / "model.safetensors").items()}
    tensors["action_head.2.weight"] /= 4
    save_file(tensors, bundle / "model.safetensors")
    out = bundle.parent / "engine"
    options = ("--precision", "fp8", "--recordings", recordings, "--device", "cpu", "--threads", 1, "--json")
    result = engine_command("build", bundle, "--out", out, *options)
    assert result.returncode == 0, result.stderr
    assert 0.1 < json.loads(result.stdout)["compiled"]["deviation"]["cm"] < 8
    return out


def test_excerpts_are_the_recorded_pictures_a_step_apart_with_their_instruction(recordings):
    four, front = sample_excerpts(recordings)
    assert (four.instruction, four.frames.shape) == ("Go to the café.", (3, 4, 400, 400, 3))
    assert (front.instruction, front.frames.shape) == (PLAIN_INSTRUCTION, (3, 1, 400, 400, 3))
    distances = [np.abs(four.frames[1] - np.array(random_frames(200 + n, 400, 400), float)).mean() for n in range(8)]
    assert np.argmin(distances) == 3 and min(distances) < 20


def test_fp8_without_enough_recordings_is_refused(tiny_bundle, recordings, tmp_path):
    with pytest.raises(InputError, match="no recording with camera"):
        sample_excerpts(tmp_path)
    with pytest.raises(BadInput, match="at least two stretches"):
        export(tiny_bundle, tmp_path / "out", "fp8", sample_excerpts(recordings)[:1])
    (tmp_path / "notes.mcap").write_text("mine")
    with pytest.raises(InputError, match="not an MCAP"):
        sample_excerpts(tmp_path)


def test_fp8_narrows_each_linear_layer_of_the_decoder_and_is_judged_on_a_held_out_mission(fp8_engine):
    graph = onnx.load(fp8_engine / "language.tensorrt.onnx").graph
    narrow = [
        tensor for tensor in graph.initializer if tensor.data_type == onnx.TensorProto.FLOAT8E4M3FN and tensor.dims
    ]
    assert len(narrow) == sum(node.op_type == "QuantizeLinear" for node in graph.node) == 2 * 7
    for tensor in narrow:
        assert 224 <= np.abs(onnx.numpy_helper.to_array(tensor).astype(np.float32)).max() <= 448
    assert [excerpt.instruction for excerpt in probe.load_excerpts(fp8_engine)] == ["Go to the café."]
    assert len(read_manifest(fp8_engine).reference) == 5


@pytest.mark.parametrize("version", ["10.13.3.9", "11.4.0.106"])
def test_fp8_compiles_for_tensorrt(thor, fp8_engine, tmp_path, version):
    thor(version)
    engine = shutil.copytree(fp8_engine, tmp_path / "engine")
    assert 0.1 < compile_engine(engine, find_target(), 1).compiled.deviation.cm < 8


@pytest.mark.parametrize("bound", [Deviation(cm=0.1, degrees=90), Deviation(cm=100, degrees=0.1)], ids=str)
def test_past_either_bound_it_is_refused(fp8_engine, monkeypatch, bound):
    monkeypatch.setitem(probe.BOUNDS, "fp8", bound)
    with pytest.raises(EngineError, match=r"up to [\d.]+ cm and [\d.]+ degrees") as raised:
        verify(fp8_engine, 1)
    assert "--precision bf16" in raised.value.remedy


def test_fp16_is_half_the_size_and_within_its_bound(tiny_bundle, tiny_engine, tmp_path):
    manifest = export(tiny_bundle, tmp_path / "half", "fp16")
    full = read_manifest(tiny_engine)
    assert manifest.weights_sha256 == full.weights_sha256 and manifest.digest != full.digest
    assert manifest.files["vision.weights"].size_bytes < 0.55 * full.files["vision.weights"].size_bytes
    assert 0.001 < compile_engine(tmp_path / "half", CPU, threads=1).compiled.deviation.cm < 1


def test_bf16_is_right_on_onnxruntime_but_not_for_a_cpu(bf16_engine, tmp_path, monkeypatch):
    bf16_export = shutil.copytree(bf16_engine, tmp_path / "export")
    edit_json(bf16_export / "engine.json", lambda manifest: manifest.update(compiled=None))
    with pytest.raises(EngineError, match="cannot run bf16 on a CPU"):
        compile_engine(bf16_export, CPU, threads=1)
    monkeypatch.setattr(onnx_runtime, "best_device", lambda: "cpu")
    monkeypatch.setattr(onnx_runtime, "check_support", lambda *_: None)
    monkeypatch.setattr(onnx_runtime, "_session", lambda path, *_: emulate(onnx.load(path)))
    assert 0.01 < verify(bf16_export, threads=1)[1].cm < 4
