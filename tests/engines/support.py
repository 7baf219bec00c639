"""What the engine's tests share: the real command line, and frames."""

import fcntl
import io
import json
import logging
import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from functools import cache
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from PIL import Image

import engines.backends
from appliance.cli.main import main
from engines.codec import Codec
from engines.manifest import file_sha256
from engines.targets import find_target

FAKES = Path(__file__).parent / "fakes"
CPU = find_target("onnxruntime", "cpu")
SMALL = Codec(token_budget=384)
ENGINE_COMMAND = [sys.executable, "-m", "appliance", "engine"]


def untraced():
    """pytest gives this logger a handler, and PyTorch then describes every node that it exports."""
    return mock.patch.object(logging.getLogger("torch.__trace"), "handlers", [])


def engine_process(*arguments):
    return subprocess.run([*ENGINE_COMMAND, *map(str, arguments)], capture_output=True, text=True, check=False)


def engine_command(*arguments):
    return in_this_process("engine", *arguments)


def in_this_process(*arguments):
    """`navd`, without the seconds that a new process takes to import PyTorch or a runtime."""
    out, err, on_sigterm = io.StringIO(), io.StringIO(), signal.getsignal(signal.SIGTERM)
    with (
        mock.patch.object(sys, "argv", ["navd", *map(str, arguments)]),
        untraced(),
        redirect_stdout(out),
        redirect_stderr(err),
        pytest.raises(SystemExit) as exited,
    ):
        try:
            main()
        finally:
            signal.signal(signal.SIGTERM, on_sigterm)
    return subprocess.CompletedProcess(arguments, int(exited.value.code or 0), out.getvalue(), err.getvalue())


def navd(*arguments, expect=0):
    """The same, for its JSON."""
    result = in_this_process(*arguments, "--json")
    assert result.returncode == expect, result.stderr
    return json.loads(result.stdout)


def made_once(tmp_path_factory, name, make):
    """The folder that `make` writes, once for all of a run's workers. No test may change it."""
    base = tmp_path_factory.getbasetemp()
    home = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / f"once {name}"
    home.mkdir(exist_ok=True)
    with (home / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (home / "whole").exists():
            shutil.rmtree(home / name, ignore_errors=True)
            make(home / name)
            (home / "whole").touch()
    return home / name


def build_engine(bundle, out):
    result = engine_command("build", bundle, "--out", out, "--device", "cpu", "--threads", 1, "--json")
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout)["compiled"]["device"] == "cpu"
    return out


def export(bundle, out, precision="fp32", excerpts=()):
    from engines.building.export import export_into
    from engines.building.folder import staged
    from engines.bundle import Bundle

    with untraced(), staged(out) as folder:
        return export_into(folder, Bundle(bundle), precision, excerpts=excerpts)


def contents(folder):
    return {path.relative_to(folder): file_sha256(path) for path in folder.rglob("*") if path.is_file()}


@contextmanager
def served(folder, *options):
    """The URL of a real `navd engine serve`, which must then end cleanly on SIGTERM."""
    command = [*ENGINE_COMMAND, "serve", str(folder), "--port", "0", "--threads", "1", *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            line = server.stderr.readline()
            url = re.search(r"http://127\.0\.0\.1:\d+", line)
            assert url, line
            yield url[0]
        finally:
            server.terminate()
            _, log = server.communicate(timeout=60)
    assert (server.returncode, log) == (0, "")


def random_frames(seed, height=256, width=256):
    """Four frames of coloured blocks."""
    blocks = np.random.default_rng(seed).integers(0, 256, (4, height // 16, width // 16, 3), dtype=np.uint8)
    return list(blocks.repeat(16, axis=1).repeat(16, axis=2))


@cache
def golden_frames(golden, sequence, frame, cameras=4):
    paths = [golden / "frames" / sequence / f"{frame:03d}_{camera}.png" for camera in range(cameras)]
    return [np.asarray(Image.open(path).convert("RGB")) for path in paths]


def edit_json(path, change):
    document = json.loads(path.read_text())
    change(document)
    path.write_text(json.dumps(document))


@contextmanager
def fake_thor(cache_folder):
    """Gives a function that puts a fake GPU and a fake TensorRT into this process, and returns the latter."""

    def unload():
        for name in [name for name in sys.modules if {"tensorrt", "pycuda"} & set(name.split("."))]:
            del sys.modules[name]
        vars(engines.backends).pop("tensorrt", None)

    def install(version="10.13.3.9", gpu="NVIDIA Thor"):
        unload()
        patch.setenv("FAKE_TENSORRT", version)
        patch.setenv("FAKE_GPU", gpu)
        return __import__("tensorrt")

    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(FAKES)
        patch.setenv("XDG_CACHE_HOME", str(cache_folder))
        try:
            yield install
        finally:
            unload()
