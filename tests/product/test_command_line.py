"""Finding one's way round the commands: help, mistyped names and the shell's completion."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from appliance.cli.commands import COMMANDS, navd

HEAVY = {"cv2", "mujoco", "numba", "numpy", "pydantic", "scipy", "torch"}
# What bash does when Tab is pressed after the words that follow.
PRESS_TAB = """
eval "$(navd completion bash)"
COMP_WORDS=(navd "$@") COMP_CWORD=$#
_navd_completion navd
echo "${COMPREPLY[@]}"
"""


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_is_listed_and_has_help(name):
    assert f"\n  {name} " in CliRunner().invoke(navd, ["--help"]).output
    done = CliRunner().invoke(navd, [name, "--help"])
    assert (done.exit_code, done.output.startswith(f"Usage: navd {name} ")) == (0, True)


def test_a_mistyped_command_is_told_the_nearest():
    done = CliRunner().invoke(navd, ["stauts"])
    assert (done.exit_code, "Did you mean 'status'?" in done.output) == (2, True)


def test_help_and_completion_load_no_heavy_library():
    probe = """
import sys
from appliance.cli.commands import navd
context = navd.make_context("navd", [], resilient_parsing=True)
navd.get_help(context), navd.shell_complete(context, "")
print(*sys.modules)
"""
    loaded = subprocess.run([sys.executable, "-c", probe], capture_output=True, text=True, check=True).stdout
    assert HEAVY.isdisjoint(loaded.split())


@pytest.mark.parametrize(
    ("words", "offered"),
    [
        (["sta"], "status stand"),
        (["--v"], "--version"),
        (["log", "ex"], "explain"),
        (["demo", "--robot", ""], "go2 g1"),
        (["stop", "--a"], "--all"),
    ],
)
def test_bash_completes(words, offered):
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    done = subprocess.run(["bash", "-c", PRESS_TAB, "bash", *words], env=environment, capture_output=True, text=True)
    assert (done.stdout.strip(), done.stderr) == (offered, "")
