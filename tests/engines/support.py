"""What the engine's tests share: the real command line, and frames."""

import json
import re
import subprocess
import sys
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image

from engines.codec import Codec
from engines.manifest import file_sha256
from engines.targets import find_target

FAKES = Path(__file__).parent / "fakes"
CPU = find_target("onnxruntime", "cpu")
SMALL = Codec(token_budget=384)
ENGINE_COMMAND = [sys.executable, "-m", "appliance", "engine"]


def engine_command(*arguments):
    return subprocess.run([*ENGINE_COMMAND, *map(str, arguments)], capture_output=True, text=True, check=False)


def build_engine(bundle, out):
    result = engine_command("build", bundle, "--out", out, "--device", "cpu", "--threads", 1, "--json")
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout)["compiled"]["device"] == "cpu"
    return out


def export(bundle, out, precision="fp32", excerpts=()):
    from engines.building.export import export_into
    from engines.building.folder import staged
    from engines.bundle import Bundle

    with staged(out) as folder:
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
