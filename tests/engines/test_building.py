import json
import shutil

import pytest
import torch
from safetensors.torch import load_file, save_file

from appliance.config import load_config
from engines.backends.onnx_runtime import OnnxBackend, best_device
from engines.building.compile import compile_engine, verify
from engines.building.folder import staged
from engines.bundle import Bundle
from engines.errors import BadInput, EngineError
from engines.loading import open_engine
from engines.manifest import read_manifest
from engines.settings import PolicySettings
from tests.engines.support import CPU, contents, edit_json, engine_command, export
from tests.planner.host import command

no_gpu = pytest.mark.skipif(best_device() == "cuda", reason="this machine has CUDA")


@pytest.fixture
def bundle(tiny_bundle, tmp_path):
    return shutil.copytree(tiny_bundle, tmp_path / "bundle")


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
    assert [path.name for path in engine.parent.rglob("*")] == ["the engine", "engine.json"]


def test_a_swap_that_was_cut_off_is_undone_by_the_next_build(engine):
    before = contents(engine.parent)
    (engine.parent / ".the engine.partial" / "new").mkdir(parents=True)
    engine.rename(engine.parent / ".the engine.partial" / "old")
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
        ("in format 9", lambda engine: edit_json(engine / "engine.json", lambda m: m.update(version=9))),
        ("precision", lambda engine: edit_json(engine / "engine.json", lambda m: m.update(precision="int4"))),
        ("wrong size", lambda engine: cut(engine / "language.weights")),
    ],
)
def test_a_folder_that_is_no_engine_is_refused(engine, message, damage):
    damage(engine)
    with pytest.raises(BadInput, match=message):
        read_manifest(engine)


def test_verify_passes_a_moved_engine_and_finds_one_changed_byte(engine):
    result = engine_command("verify", engine, "--json")
    assert (result.returncode, json.loads(result.stdout)["ok"]) == (0, True)
    data = bytearray((engine / "vision.weights").read_bytes())
    data[-1] ^= 1
    (engine / "vision.weights").write_bytes(data)
    with pytest.raises(BadInput, match=r"vision\.weights has changed"):
        verify(engine, threads=1)
    with pytest.raises(BadInput, match="has changed"):
        open_engine(engine, PolicySettings())


def test_a_fault_that_shows_only_in_long_prompts_fails_the_check(engine, monkeypatch):
    run = OnnxBackend.run

    def forgetful(backend, graph, inputs, outputs):
        if graph == "language" and inputs["keys_0"].stop > 2500:
            inputs = {**inputs, "positions": inputs["positions"] * 0}
        run(backend, graph, inputs, outputs)

    monkeypatch.setattr(OnnxBackend, "run", forgetful)
    with pytest.raises(EngineError, match="from the reference"):
        verify(engine, threads=1)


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
    compile_engine(engine, CPU, threads=1)
    assert "on the CPU" in open_engine(engine, PolicySettings()).info.name


def test_a_bundle_given_as_an_engine_exits_2_with_a_remedy(tiny_bundle):
    result = engine_command("serve", tiny_bundle, "--port", 0)
    assert result.returncode == 2 and "Traceback" not in result.stderr
    assert "looks like a bundle" in result.stderr and "navd engine build" in result.stderr


def test_graphs_carry_no_path_of_the_exporting_machine(tiny_engine):
    for graph in tiny_engine.glob("*.onnx"):
        assert b".py" not in graph.read_bytes()


def test_an_engine_is_checked_again_when_its_runtime_has_changed(engine):
    edit_json(engine / "engine.json", lambda manifest: manifest["reference"][0][0].__setitem__(0, 9.0))
    open_engine(engine, PolicySettings())
    edit_json(engine / "engine.json", lambda manifest: manifest["compiled"].update(backend_version="1.0"))
    with pytest.raises(EngineError, match="from the reference"):
        open_engine(engine, PolicySettings())


CONFIG = """state_dir = "state"  # Mine.
[robot]
model = "go2"
bridge = "unitree"
interface = "eth0"
[policy]
url = "http://127.0.0.1:1"
threads = 3
"""


def test_use_changes_only_the_engine_in_a_configuration(engine, tmp_path):
    file = tmp_path / "navd.toml"
    file.write_text(CONFIG, encoding="utf-8-sig", newline="\r\n")
    file.chmod(0o640)
    result = engine_command("use", engine, "--config", file, "--json")
    assert result.returncode == 0 and json.loads(result.stdout)["config"] == str(file)
    assert load_config(file).policy == PolicySettings(engine=engine, threads=3)
    assert "# Mine." in file.read_text() and file.stat().st_mode & 0o777 == 0o640


def test_use_refuses_an_engine_that_cannot_run(engine, tmp_path):
    (file := tmp_path / "navd.toml").write_text(CONFIG)
    edit_json(engine / "engine.json", lambda manifest: manifest.update(compiled=None))
    result = engine_command("use", engine, "--config", file)
    assert result.returncode == 2 and "navd engine compile" in result.stderr and file.read_text() == CONFIG


def test_use_gives_an_installed_service_a_release_with_the_engine(engine, tmp_path, monkeypatch):
    monkeypatch.delenv("NAVD_CONFIG", raising=False)
    (file := tmp_path / "navd.toml").write_text(CONFIG)
    command("install", "--config", file, "--root", root := tmp_path / "root")
    result = engine_command("use", engine, "--root", root)
    assert result.returncode == 0, result.stderr
    installed = load_config(root / "etc/navd/navd.toml").policy.engine
    assert installed.is_relative_to(root) and read_manifest(installed) == read_manifest(engine)
