"""The manual names no page, heading, command or option that is not there."""

import re
from pathlib import Path

import click
import pytest

from appliance.cli.commands import navd

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)$", FENCED.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page, text):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", FENCED.sub("", text)):
        file = page.parent / target if target else page
        if not file.exists() or (anchor and anchor not in anchors(file)):
            yield f"{target}#{anchor}"


def command_lines(text):
    scripts = "".join(body for language, body in FENCED.findall(text) if language == "sh").replace("\\\n", " ")
    yield from re.findall(r"(?:^ *|[;&|] |\$\(|sudo )navd ([^\n|;&)]*)", re.sub("#.*", "", scripts), re.MULTILINE)
    yield from re.findall(r"`(?:sudo )?navd ([^`]*)`", FENCED.sub("", text))


def unknown_words(line):
    command, context = navd, click.Context(navd)
    words = re.sub(r"\"[^\"]*\"|'[^']*'", "TEXT", line).replace("[", " ").replace("]", " ").split()
    while isinstance(command, click.Group) and words and re.fullmatch(r"[a-z][a-z-]*", words[0]):
        if (command := command.get_command(context, word := words.pop(0))) is None:
            return [word]
    known = {name for option in command.get_params(context) for name in (*option.opts, *option.secondary_opts)}
    return [option for word in words for option in re.findall(r"^--[a-z][a-z-]*", word) if option not in known]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_its_links_lead_somewhere_and_its_commands_exist(page):
    text = page.read_text()
    assert list(broken_links(page, text)) == []
    assert {line: words for line in command_lines(text) if (words := unknown_words(line))} == {}


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in PAGES[2:] if f"(docs/{page.name}" not in readme] == []


def test_a_slip_is_noticed():
    text = "[a](gone.md) [b](safety.md#gone) `navd log explian FILE`\n```sh\nnavd demo --robots g1\n```"
    assert list(broken_links(ROOT / "docs/install.md", text)) == ["gone.md#", "safety.md#gone"]
    assert [unknown_words(line) for line in command_lines(text)] == [["--robots"], ["explian"]]
