"""Whatever a model or a person writes, each reader takes it or says why not."""

import ast
import contextlib
import json

import msgpack
from hypothesis import given, settings
from hypothesis import strategies as st

from appliance.errors import InputError
from appliance.mission.tools import Refusal
from appliance.programs.gestures.gesture import read_gesture
from appliance.programs.program import Program
from appliance.programs.sandbox.inside.line import LENGTHS
from appliance.programs.sandbox.messages import take_call
from appliance.programs.serving.calls import CALLS, admit
from appliance.programs.workspace.revision import Flaw, Revision, decoded

fuzzed = settings(derandomize=True, deadline=None, database=None, max_examples=100)

LIBRARY = dict.fromkeys("abcdefgh", "")
LINES = [
    "import skills.a",
    "import os, skills . b as other",
    "from skills import (c,  # not h)\n    d as e)",
    "from skills.e import *",
    "from . import f",
    "if True: from skills \\\n    import g; x = 1",
    "def lazy():\n    yield from skills\n    import h",
    "# import skills.h, isn't it",
    '"""It\'s \\""" here:\nimport skills.h\n"""',
    "x = 'import skills.h', '\\\\', \"#\", r'\\''",
    "reimport = important.skills.h",
    "raise x from skills",
]


def imported_by_python(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".")[1] for alias in node.names if alias.name.startswith("skills."))
        elif isinstance(node, ast.ImportFrom):
            yield from [node.module[7:]] if "." in (node.module or "") else (alias.name for alias in node.names)


@fuzzed
@given(st.lists(st.sampled_from(LINES), max_size=6), st.sampled_from(["\n", "\r\n"]))
def test_the_skills_of_a_program_are_those_that_python_would_import(lines, end):
    source = "\n".join(lines)
    assert set(Program.gather(source.replace("\n", end), LIBRARY).skills) == set(imported_by_python(source))


@fuzzed
@given(st.lists(st.sampled_from(LINES) | st.sampled_from("\"'(\\\0\ud800") | st.text(max_size=3)).map("".join))
def test_broken_code_is_left_for_the_sandbox_to_explain(source):
    assert set(Program.gather(source, LIBRARY).skills) <= set(LIBRARY)


values = st.recursive(
    st.none() | st.booleans() | st.integers(-9, 2**63) | st.floats() | st.sampled_from(["left_elbow_joint", "", "\0"]),
    lambda inner: st.lists(inner, max_size=3),
    max_leaves=6,
)


@fuzzed
@given(st.sampled_from(sorted(CALLS)), st.data(), st.binary(max_size=2))
def test_a_call_from_the_sandbox_is_admitted_or_refused(name, data, damage):
    arguments = data.draw(st.fixed_dictionaries(dict.fromkeys(CALLS[name].model_fields, values)))
    head = damage + msgpack.packb([name, arguments])[len(damage) :]
    try:
        call = take_call(bytearray(LENGTHS.pack(len(head), 0) + head))
    except ValueError:
        assert damage
    else:
        with contextlib.suppress(Refusal):
            assert admit(call).tool_name == call.name


@fuzzed
@given(st.sampled_from(["joint_names", "times_s", "positions_rad", "version"]), values, st.binary(max_size=2))
def test_a_gesture_file_is_read_as_written_or_refused(tmp_path_factory, key, value, damage):
    document = {"version": 1, "joint_names": ["left_elbow_joint"], "times_s": [0], "positions_rad": [[1]], key: value}
    (file := tmp_path_factory.getbasetemp() / "fuzzed.json").write_bytes(damage + json.dumps(document).encode())
    with contextlib.suppress(InputError):
        assert read_gesture(file).model_dump() == document


@fuzzed
@given(st.sampled_from(["notes/a.md", "skills/a.py", "harness/settings.toml"]), st.binary() | st.text().map(str.encode))
def test_a_workspace_holds_only_text_that_a_diff_shows(path, content):
    with contextlib.suppress(Flaw):
        text = Revision("", {path: decoded(path, content)}).files[path]
        assert not set(text) & set("\0\r\x1b\u202e\ufeff")
