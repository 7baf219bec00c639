import json
import shutil

import onnx
import pytest
import torch
from safetensors.torch import load_file, save_file

from engines.backends import onnx_runtime
from engines.backends.onnx_runtime import best_device
from engines.building.export import export_into
from engines.building.folder import staged
from engines.building.verify import compile_engine, verify
from engines.bundle import Bundle
from engines.errors import BadInput, EngineError
from engines.loading import open_engine
from engines.manifest import file_sha256, read_manifest
from engines.settings import PolicySettings
from tests.engines.emulation import emulate
from tests.engines.support import edit_json, engine_command

no_gpu = pytest.mark.skipif(best_device() == "cuda", reason="this machine has CUDA")


@pytest.fixture
def bundle(tiny_bundle, tmp_path):
    return shutil.copytree(tiny_bundle, tmp_path / "bundle")


@pytest.fixture
def engine(tiny_engine, tmp_path):
    return shutil.copytree(tiny_engine, tmp_path / "engine")


def contents(folder):
    return {path.relative_to(folder): file_sha256(path) for path in folder.rglob("*") if path.is_file()}


def export(bundle, out, precision="fp32"):
    with staged(out) as folder:
        return export_into(folder, Bundle(bundle), precision, progress=lambda _: None)


def config(change):
    return lambda bundle: edit_json(bundle / "config.json", change)


def weights(change):
    def rewrite(bundle):
        tensors = {name: tensor.clone() for name, tensor in load_file(bundle / "model.safetensors").items()}
        change(tensors)
        save_file(tensors, bundle / "model.safetensors")

    return rewrite


def index(shard):
    def rewrite(bundle):
        (bundle / "model.safetensors").rename(bundle.parent / "outside.safetensors")
        (bundle / "model.safetensors.index.json").write_text(json.dumps({"weight_map": {"a": shard}}))

    return rewrite


def cut(path):
    path.write_bytes(path.read_bytes()[:-100])


BAD_BUNDLES = {
    "is not a folder": shutil.rmtree,
    "Cannot read .*config.json": lambda bundle: (bundle / "config.json").unlink(),
    "preprocessor_config.json is not valid JSON": lambda bundle: cut(bundle / "preprocessor_config.json"),
    "model_type": config(lambda c: c.update(model_type="qwen3_vl")),
    "auto_map": config(lambda c: c.update(auto_map={"AutoModel": "code.Model"})),
    "rope_type": config(lambda c: c["text_config"]["rope_scaling"].update(rope_type="yarn")),
    "rope_theta": config(lambda c: c["text_config"].pop("rope_theta")),
    "config.json implies": config(lambda c: c["text_config"].update(intermediate_size=64)),
    "belongs to another model": config(lambda c: c.update(image_token_id=3)),
    "not a Qwen tokenizer": lambda bundle: (bundle / "tokenizer.json").write_text("{}"),
    "neither model.safetensors": lambda bundle: (bundle / "model.safetensors").unlink(),
    "cut short": lambda bundle: cut(bundle / "model.safetensors"),
    "absent.safetensors is missing": index("absent.safetensors"),
    "weight_map.a": index("../outside.safetensors"),
    "lack the tensor action_head.2.bias": weights(lambda w: w.pop("action_head.2.bias")),
    "no use for": weights(lambda w: w.update({"action_head.4.bias": torch.zeros(3)})),
    "quantised": weights(lambda w: w.update({"action_head.2.bias": torch.zeros(24, dtype=torch.int8)})),
    "pos_embed.weight .* not finite": weights(lambda w: w["model.visual.pos_embed.weight"][3].fill_(torch.nan)),
}


@pytest.mark.parametrize("message", BAD_BUNDLES)
def test_a_bad_bundle_is_named_and_costs_no_engine(bundle, engine, message):
    BAD_BUNDLES[message](bundle)
    before = contents(engine.parent)
    with pytest.raises(BadInput, match=message):
        export(bundle, engine)
    assert contents(engine.parent) == before


def test_json_files_as_windows_saves_them_read_the_same(bundle, tiny_bundle):
    for path in bundle.glob("*.json"):
        path.write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert Bundle(bundle).architecture == Bundle(tiny_bundle).architecture


def test_an_engine_is_replaced_whole_and_by_one_build_at_a_time(engine):
    with staged(engine) as folder:
        (folder / "engine.json").write_text("new")
        with pytest.raises(EngineError, match="Another build"), staged(engine):
            pass
        assert read_manifest(engine).compiled
    assert [path.name for path in engine.parent.rglob("*")] == ["engine", "engine.json"]


def test_a_swap_that_was_cut_off_is_undone_by_the_next_build(engine):
    before = contents(engine.parent)
    (engine.parent / ".engine.partial" / "new").mkdir(parents=True)
    engine.rename(engine.parent / ".engine.partial" / "old")
    with pytest.raises(KeyboardInterrupt), staged(engine):
        raise KeyboardInterrupt
    assert contents(engine.parent) == before


def test_other_peoples_files_are_never_replaced(bundle, engine):
    (engine / "notes.txt").write_text("mine")
    before = contents(engine.parent)
    for out in (engine, bundle, engine / "notes.txt"):
        with pytest.raises(BadInput, match=r"not part of an engine|is a file"):
            export(bundle, out)
    assert contents(engine.parent) == before


@pytest.mark.parametrize(
    ("message", "damage"),
    [
        ("no such folder", shutil.rmtree),
        ("has no engine.json", lambda engine: (engine / "engine.json").unlink()),
        ("in format 2", lambda engine: edit_json(engine / "engine.json", lambda m: m.update(version=2))),
        ("precision", lambda engine: edit_json(engine / "engine.json", lambda m: m.update(precision="int4"))),
        ("wrong size", lambda engine: cut(engine / "language.onnx.data")),
    ],
)
def test_a_folder_that_is_no_engine_is_refused(engine, message, damage):
    damage(engine)
    with pytest.raises(BadInput, match=message):
        read_manifest(engine)


def test_verify_passes_a_moved_engine_and_finds_one_changed_byte(engine):
    result = engine_command("verify", engine, "--json")
    assert (result.returncode, json.loads(result.stdout)["ok"]) == (0, True)
    data = bytearray((engine / "vision.onnx.data").read_bytes())
    data[-1] ^= 1
    (engine / "vision.onnx.data").write_bytes(data)
    with pytest.raises(BadInput, match=r"vision\.onnx\.data has changed"):
        verify(engine, "cpu", threads=1)


def test_an_engine_that_computes_something_else_is_neither_compiled_nor_run(engine):
    def shift(manifest):
        manifest["reference"][2][7][0] += 0.02
        manifest["compiled"] = None

    edit_json(engine / "engine.json", shift)
    for verb in ("verify", "compile"):
        result = engine_command(verb, engine, "--json")
        assert result.returncode == 1 and "up to 2 cm" in json.loads(result.stdout)["error"]
    with pytest.raises(BadInput, match="not compiled"):
        open_engine(engine, PolicySettings())


@no_gpu
def test_an_engine_for_cuda_does_not_fall_back_to_the_cpu(engine, capfd):
    edit_json(engine / "engine.json", lambda manifest: manifest["compiled"].update(device="cuda"))
    with pytest.raises(EngineError, match="cannot use CUDA"):
        open_engine(engine, PolicySettings())
    assert capfd.readouterr() == ("", "")
    compile_engine(engine, None, threads=1)
    assert "on the CPU" in open_engine(engine, PolicySettings()).info.name


def test_a_bundle_given_as_an_engine_exits_2_with_a_remedy(tiny_bundle):
    result = engine_command("serve", tiny_bundle, "--port", 0)
    assert result.returncode == 2 and "Traceback" not in result.stderr
    assert "looks like a bundle" in result.stderr and "navd engine build" in result.stderr


def test_graphs_carry_no_path_of_the_exporting_machine(tiny_engine):
    for graph in tiny_engine.glob("*.onnx"):
        assert b".py" not in graph.read_bytes()


def test_fp16_is_half_the_size_and_within_its_tolerance(tiny_bundle, tiny_engine, tmp_path):
    manifest = export(tiny_bundle, tmp_path / "half", "fp16")
    full = read_manifest(tiny_engine)
    assert manifest.weights_sha256 == full.weights_sha256 and manifest.digest != full.digest
    assert manifest.files["vision.onnx.data"].size_bytes < 0.55 * full.files["vision.onnx.data"].size_bytes
    assert 1e-5 < compile_engine(tmp_path / "half", "cpu", threads=1).compiled.error < 0.01


def test_bf16_graphs_are_valid_and_right_but_not_for_a_cpu(tiny_bundle, tmp_path, monkeypatch):
    folder = tmp_path / "bf16"
    export(tiny_bundle, folder, "bf16")
    for graph in folder.glob("*.onnx"):
        onnx.checker.check_model(graph, full_check=True)
    with pytest.raises(EngineError, match="cannot run bf16 on a CPU"):
        compile_engine(folder, "cpu", threads=1)
    monkeypatch.setattr(onnx_runtime, "check_support", lambda *_: None)
    monkeypatch.setattr(onnx_runtime, "_session", lambda path, *_: emulate(onnx.load(path)))
    assert 1e-4 < verify(folder, "cpu", threads=1).error < 0.04
