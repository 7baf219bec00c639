"""Both ends of the pipes to Habitat's host, which here has a mock for its library."""

import io
import json
import math
import runpy
import sys
from contextlib import suppress
from unittest.mock import MagicMock, patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sim_shim.habitat import pipe
from tests.sim.fuzzing import fuzzed, with_another_value, with_other_bytes

PATH = {"call": "find_path", "navmesh": 0, "start": [0, 0, 0], "end": [1, 0, 1]}
HEADING = {"result": {"length_m": 1.5}, "bytes": 4}


def line_of(document):
    return json.dumps(document).encode() + b"\n"


def host_module(habitat_sim):
    with patch.dict(sys.modules, habitat_sim=habitat_sim, magnum=MagicMock()):
        return runpy.run_path(str(pipe.HOST))


@pytest.fixture(scope="module")
def answer(tmp_path_factory):
    module = host_module(MagicMock())
    host = module["Host"](tmp_path_factory.mktemp("scratch"))
    host._navmeshes.append(MagicMock(find_path=lambda _: False))
    return lambda line: io.BytesIO(module["answer"](host, line))


@pytest.mark.parametrize("scene", ["room.basis.glb", "room.basis.stage_config.json"])
def test_an_unreadable_navmesh_beside_the_scene_is_an_error(scene, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # The host changes folder, and this changes back.
    habitat_sim = MagicMock()
    habitat_sim.Simulator().pathfinder.load_nav_mesh.return_value = False
    (tmp_path / "room.basis.navmesh").touch()
    module = host_module(habitat_sim)
    with pytest.raises(ValueError, match=r"cannot read .*room\.basis\.navmesh"):
        module["Host"](tmp_path).load(module["VERSION"], str(tmp_path / scene), gpu=-1)


def test_no_way_is_infinitely_long(answer):
    assert pipe.read_answer(answer(line_of(PATH))).result == {"length_m": math.inf, "points": []}


@pytest.mark.filterwarnings("ignore:overflow")
@fuzzed
@given(line=with_another_value(PATH).map(line_of) | with_other_bytes(line_of(PATH)))
def test_any_request_gets_exactly_one_answer(answer, line):
    answers = answer(line)
    try:
        assert pipe.read_answer(answers)
    except pipe.HabitatFailed as error:
        assert "Habitat reports" in str(error)
    assert not answers.read()


@fuzzed
@given(with_another_value(HEADING).map(line_of) | with_other_bytes(line_of(HEADING)), st.binary(max_size=8))
def test_any_answer_is_read_or_refused(line, raw):
    with suppress(pipe.HabitatFailed):
        answer = pipe.read_answer(io.BytesIO(line + raw))
        assert answer is None or answer.raw in line + raw
