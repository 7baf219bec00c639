"""Revisions in git: what they may hold, what a person may do to them, and what a kill leaves."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from appliance.errors import InputError, NavdError
from appliance.programs.workspace import checks
from appliance.programs.workspace.revision import MAX_FILE_BYTES, MAX_FILES, Flaw, Revision
from appliance.programs.workspace.store import Workspace
from tests.workspace.scripted import SKILL, TEST, WITH_A_SKILL, keep, navd, propose

needs_git = pytest.mark.skipif(not shutil.which("git"), reason="it checks our files with the git program")


def git(workspace, *words):
    environment = {"PATH": os.environ["PATH"], "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    command = ["git", "-C", workspace.folder, "-c", "user.name=A person", "-c", "user.email=a@b.example", *words]
    return subprocess.run(command, env=environment, check=True, capture_output=True, text=True).stdout


def edit(workspace, path, content):
    (workspace.folder / path).parent.mkdir(exist_ok=True)
    (workspace.folder / path).write_bytes(content)


@pytest.mark.parametrize(
    "changes",
    [
        *({path: ""} for path in ("../a.md", "/a.md", "notes/../a.md", "notes/a/b.md", ".git/config", "notes/.git")),
        *(
            {path: ""}
            for path in ("notes/a.md\n", "notes/a\0.md", "skills/__init__.py", "skills/import.py", "README.md")
        ),
        *({"notes/a.md": text} for text in ("\x1b[2K", "a\rb", "\u202e", "\U000e0041", "\ud800", "x" * 16_001)),
        {"skills/a.py": "def"},
        {"notes/a.md": "x" * MAX_FILE_BYTES, "harness/prompt.md": "x" * MAX_FILE_BYTES},
        {f"notes/{number}.md": "" for number in range(MAX_FILES + 1)},
        *(
            {"harness/settings.toml": text}
            for text in ("step_budget = 9", 'profile = "benchmark"', "[geofence]", 'bundle = "x"', 'bundle = "asena"')
        ),
    ],
    ids=lambda changes: ascii(next(iter(changes.items())))[:50],
)
def test_what_no_revision_can_hold(changes):
    with pytest.raises(Flaw):
        Revision().changed(changes)


def test_every_revision_can_be_restored_and_none_is_lost(workspace, curator):
    flags = "--workspace", workspace.folder
    first, second = keep(curator, {"notes/a.md": "one\n"}), keep(curator, {"notes/a.md": None, "notes/b.md": "two\n"})
    declined, overtaken = (propose(curator, {f"notes/{name}.md": name})["id"] for name in "cd")
    navd("workspace", "reject", declined, *flags)

    undone = navd("workspace", "revert", *flags)
    assert workspace.revision().files == workspace.edited().files == {"notes/a.md": "one\n"}
    assert navd("workspace", "diff", *flags)["diff"].splitlines()[-3:] == ["+++ /dev/null", "@@ -1 +0,0 @@", "-two"]
    for name, why in ((overtaken, "outdated"), (declined, "rejected"), (first, "earlier"), ("current", "no one")):
        with pytest.raises(NavdError, match=why):
            navd("workspace", "accept", name, *flags)

    again = navd("workspace", "revert", declined[:7], *flags)
    assert (again["state"], workspace.revision().id) == ("proposed", undone["id"])
    navd("workspace", "accept", again["id"][:12], *flags)
    assert workspace.revision().files == {"notes/b.md": "two\n", "notes/c.md": "c"}
    states = {entry["id"]: entry["state"] for entry in navd("workspace", "log", *flags)["revisions"]}
    assert [states[each] for each in (first, second, declined, overtaken)] == ["kept", "kept", "rejected", "outdated"]
    assert next(iter(states)) == again["id"]


def test_a_summary_cannot_pass_for_a_score(workspace):
    base, forged = workspace.revision(), 'Fine\n\nNavd: {"version": 1, "round": "forged"}'
    entry = workspace.propose(base.id, base.changed({"notes/a.md": ""}), "a <b>\nparent 0", forged, {})
    assert (entry["round"], entry["parent"]) == (None, base.id)


@needs_git
def test_a_person_edits_with_any_editor_or_with_git(workspace, curator):
    edit(workspace, "notes/Lab 2 für Gäste.md", b"\xef\xbb\xbfThe door\r\nsticks.\r\n")
    edit(workspace, "notes/.Lab.swp", b"\xff")
    assert workspace.revision().files == {}
    navd("workspace", "commit", "-m", "The lab", "--workspace", workspace.folder)
    assert workspace.revision().files == {"notes/Lab 2 für Gäste.md": "The door\nsticks.\n"}
    (workspace.folder / "notes/.Lab.swp").unlink()
    assert git(workspace, "status", "--short") == ""

    edit(workspace, "notes/b.md", b"By git.\n")
    git(workspace, "add", ".")
    git(workspace, "commit", "-m", "With git")
    waiting = propose(curator, {"notes/b.md": "By a model.\n"})["id"]
    git(workspace, "gc", "--prune=now")
    assert (workspace.entry()["author"], workspace.revision().files["notes/b.md"]) == ("A person", "By git.\n")

    edit(workspace, "notes/b.md", b"Not yet committed.\n")
    with pytest.raises(NavdError, match="would be overwritten"):
        curator.accept(waiting)
    git(workspace, "restore", ".")
    edit(workspace, "notes/c.md", b"Another file.\n")
    curator.accept(waiting)
    assert git(workspace, "status", "--short") == "?? notes/c.md\n"
    git(workspace, "fsck", "--strict")


@needs_git
def test_a_link_is_never_followed_and_a_commit_with_one_can_be_undone(workspace, curator, tmp_path):
    (secret := tmp_path / "secret").write_text("A key")
    keep(curator, {"notes/a.md": "one\n"})
    (workspace.folder / "notes/key.md").symlink_to(secret)
    with pytest.raises(Flaw, match="link"):
        curator.commit("a test", "A link")
    git(workspace, "add", ".")
    git(workspace, "commit", "-m", "A link")
    with pytest.raises(Flaw, match="navd workspace revert"):
        workspace.revision()
    navd("workspace", "revert", "--workspace", workspace.folder)
    assert workspace.revision().files == workspace.edited().files == {"notes/a.md": "one\n"}

    (elsewhere := tmp_path / "elsewhere").mkdir()
    (workspace.folder / "harness").symlink_to(elsewhere)
    with pytest.raises(Flaw, match="plain folder"):
        keep(curator, {"harness/prompt.md": "Hello"})
    assert (list(elsewhere.iterdir()), secret.read_text()) == ([], "A key")


def test_no_hook_or_setting_of_gits_applies(tmp_path, monkeypatch):
    ran = tmp_path / "ran"
    settings = f"[core]\nautocrlf = true\nfsmonitor = touch {ran}\n[commit]\ngpgsign = true\n"
    (tmp_path / ".gitconfig").write_text(f'{settings}[filter "x"]\nsmudge = touch {ran}\nclean = touch {ran}\n')
    for name, value in {"HOME": tmp_path, "GIT_DIR": tmp_path / "other", "GIT_INDEX_FILE": tmp_path / "other"}.items():
        monkeypatch.setenv(name, str(value))
    workspace = Workspace(tmp_path / "new")
    workspace.create()
    (workspace.folder / ".gitattributes").write_text("* filter=x\n")
    for hook in ("pre-commit", "commit-msg", "post-commit", "post-checkout", "reference-transaction"):
        edit(workspace, f".git/hooks/{hook}", f"#!/bin/sh\ntouch {ran}\n".encode())
        (workspace.folder / ".git/hooks" / hook).chmod(0o755)
    edit(workspace, "notes/a.md", b"one\n")
    navd("workspace", "commit", "--workspace", workspace.folder)
    navd("workspace", "revert", "--workspace", workspace.folder)
    navd("workspace", "revert", "--workspace", workspace.folder)
    assert (workspace.folder / "notes/a.md").read_bytes() == b"one\n"
    assert not ran.exists()
    assert not (tmp_path / "other").exists()


@needs_git
def test_another_repository_and_a_persons_lock_are_left_alone(workspace, curator, tmp_path):
    (project := Workspace(tmp_path / "project")).folder.mkdir()
    git(project, "init", "--initial-branch=main")
    git(project, "commit", "--allow-empty", "-m", "Somebody's work")
    edit(project, "notes/a.md", b"one\n")
    with pytest.raises(InputError, match="no workspace"):
        navd("workspace", "commit", "--workspace", project.folder)

    (lock := workspace.folder / ".git/index.lock").touch()
    with pytest.raises(NavdError, match="Git is at work"):
        keep(curator, {"notes/a.md": "one\n"})
    assert lock.exists()


@needs_git
def test_in_the_services_folder_what_an_operator_made_is_the_groups(tmp_path):
    (state := tmp_path / "state").mkdir()
    state.chmod(0o2770)
    (notes := state / "workspace/notes").mkdir(parents=True)
    (note := notes / "a.md").write_text("one")
    for path, mode in ((notes.parent, 0o2755), (notes, 0o2700), (note, 0o600)):
        path.chmod(mode)
    navd("workspace", "commit", "--workspace", notes.parent)
    assert [path.stat().st_mode & 0o777 for path in (notes.parent, notes, note)] == [0o775, 0o770, 0o660]
    assert git(Workspace(notes.parent), "config", "core.sharedRepository") == "group\n"


def test_a_folder_that_cannot_be_written_refuses_a_revision_whole(workspace, curator, monkeypatch):
    first = keep(curator, {"notes/a.md": "one\n"})
    monkeypatch.setattr(os, "access", lambda path, mode: path != workspace.folder / "notes")  # Root may write anywhere.
    with pytest.raises(NavdError, match=r"chmod.*Nothing has changed"):
        keep(curator, {"notes/a.md": "two\n"})
    assert workspace.revision().id == first


def test_damage_is_named(workspace):
    head = workspace.revision().id
    file = workspace.folder / ".git/objects" / head[:2] / head[2:]
    for content in (b"", b"x\x9cnot zlib"):
        file.unlink()
        file.write_bytes(content)
        with pytest.raises(NavdError, match="is damaged"):
            workspace.revision()


def test_an_export_arrives_as_a_proposal(workspace, curator, tmp_path):
    keep(curator, {"notes/é.md": "één\n"})
    file, other = tmp_path / "one revision.json", tmp_path / "other"
    navd("workspace", "export", file, "--workspace", workspace.folder)
    with pytest.raises(InputError, match="exists"):
        navd("workspace", "export", file, "--workspace", workspace.folder)
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    entry = navd("workspace", "import", file, "--workspace", other)
    assert (entry["state"], Workspace(other).revision().files) == ("proposed", {})
    assert Workspace(other).revision(entry["id"]).files == {"notes/é.md": "één\n"}

    document = json.loads(file.read_bytes())
    for change, why in (({"version": 2}, "version"), ({"files": {"../x.md": ""}}, "cannot hold")):
        file.write_text(json.dumps(document | change))
        with pytest.raises(InputError, match=why):
            navd("workspace", "import", file, "--workspace", other)


def test_skills_are_tested_and_only_in_the_sandbox(tmp_path):
    outside = tmp_path / "outside"
    cases = {
        "wrong": (SKILL.replace("0.3048", "0.3"), TEST),
        "leaves": (SKILL, "import sys\nsys.exit(0)\n" + TEST),
        "idle": (SKILL, "from skills import units\n"),
        "aside": (SKILL, "def test_nothing():\n    pass\n"),
        "writes": (SKILL, f"{TEST}    open({str(outside)!r}, 'w').close()\n"),
    }
    files = WITH_A_SKILL | {"skills/untested.py": ""}
    for name, (skill, test) in cases.items():
        files |= {f"skills/{name}.py": skill, f"tests/test_{name}.py": test.replace("units", name)}
    failed = {failure.split()[0] for failure in checks.failures(Revision("", files))}
    assert failed == {"skills/untested.py", *(f"tests/test_{name}.py" for name in cases)}
    assert not outside.exists()


KILLED_AT_EACH_STEP = """
import itertools, os, signal, sys
from pathlib import Path
from appliance.programs.workspace.store import Workspace

for step in itertools.count():
    if not os.fork():
        countdown = itertools.count(step, -1)
        def die(event, _):
            if event in ("os.rename", "os.remove", "os.mkdir") and next(countdown) == 0:
                os.kill(os.getpid(), signal.SIGKILL)
        sys.addaudithook(die)
        workspace = Workspace(Path(str(step)))
        workspace.create()
        for changes in ({"notes/a.md": "1", "notes/b.md": "1"}, {"notes/a.md": "2", "notes/b.md": None}):
            base = workspace.revision()
            workspace.accept(workspace.propose(base.id, base.changed(changes), "a test", "A change", {})["id"])
        os._exit(0)
    if not os.WIFSIGNALED(status := os.wait()[1]):
        sys.exit(status and "The last run failed.")
"""


def test_a_kill_at_any_step_of_a_write_leaves_a_whole_revision(tmp_path):
    subprocess.run([sys.executable, "-c", KILLED_AT_EACH_STEP], check=True, timeout=300)
    wholes, met = [{}, {"notes/a.md": "1", "notes/b.md": "1"}, {"notes/a.md": "2"}], []
    for folder in tmp_path.glob("[0-9]*"):
        workspace = Workspace(folder)
        met.append(wholes.index(workspace.revision().files))
        draft, base = workspace.edited(), workspace.revision()
        assert draft.files == base.files, folder
        workspace.accept(workspace.propose(base.id, base.changed({"notes/a.md": "3"}), "a test", "Next", {})["id"])
    assert all(met.count(each) > 1 for each in range(3))


@pytest.mark.parametrize("name", ["Ku\u0308che.md", "रसोई.md", "厨房.md", "Bob's lab (east).MD"])
def test_a_note_is_named_as_its_author_spells(workspace, curator, name):
    edit(workspace, f"notes/{name}", b"Wet.\n")
    curator.commit("a test", "A note")
    assert workspace.revision().notes == {f"notes/{name}": "Wet.\n"}
