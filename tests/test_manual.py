"""The manual's commands. Those after a `$` are run; the rest need a clone or a user's files."""

import re
import shlex

import pytest
import typer

from lab.cli.app import make_app
from tests.support.cli import ROOT

PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


def sessions(page):
    """Each command with the output that the page shows for it."""
    parts = (part for block in blocks(page, "console") for part in block.split("$ lab ")[1:])
    return [part.partition("\n")[::2] for part in parts]


@pytest.mark.docker
@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.name, marks=[pytest.mark.slow] * (page.stem == "tutorial"))
        for page in PAGES
        if sessions(page)
    ],
)
def test_commands_run_and_start_their_output_as_shown(lab, page):
    if page.name == "cases.md":
        lab.script("\n".join(blocks(page, "toml")[:1]), "mine/case.toml")
        lab.script("()[0]", "mine/repro.py")
    if page.name == "bisecting.md":
        lab.script(blocks(page, "python")[0], "repro.py")
    for command, shown in sessions(page):
        ended = lab(*shlex.split(command, comments=True))
        assert ended.code == 0, (command, ended.stdout, ended.stderr)
        assert ended.stdout.startswith(shown.partition("\n")[0])


def refusal(line):
    """Why lab would not take this command line; None if it would."""
    name, *args = shlex.split(line, comments=True)
    try:
        typer.main.get_command(make_app()).commands[name].make_context(name, args)
    except typer.TyperException as error:
        return error.format_message()
    return None


def test_a_command_that_lab_would_not_take_is_noticed():
    assert "--no-such-flag" in refusal("run case-20117 --no-such-flag")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_other_command_parses_and_every_link_leads_somewhere(page):
    lines = re.findall(r"^lab (.*)", "".join(blocks(page, "sh")).replace("\\\n", ""), re.M)
    assert {line: refusal(line) for line in lines} == dict.fromkeys(lines)
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
