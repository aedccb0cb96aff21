import re
import shlex

import pytest
import typer
from typer.testing import CliRunner

from lab.cli.app import make_app
from lab.cli.help import COMMANDS, EXAMPLES

NAMES = sorted(typer.main.get_command(make_app()).commands)


def help_of(*words):
    return CliRunner().invoke(make_app(), [*words, "--help"]).output


def test_every_command_is_in_one_group():
    assert sorted(name for group in COMMANDS.values() for name in group) == NAMES
    assert all(f"{title}:" in help_of() for title in COMMANDS)


@pytest.mark.parametrize("name", NAMES)
def test_a_commands_help_ends_with_an_example_that_it_takes(name):
    assert help_of(name).rstrip().endswith(EXAMPLES[name][-1])
    for example in EXAMPLES[name]:
        program, command, *arguments = shlex.split(example)
        assert (program, command) == ("lab", name)
        typer.main.get_command(make_app()).commands[name].make_context(name, arguments)


def test_options_are_grouped():
    environment = help_of("run").partition("TVM and its environment:")[2].partition("\n\n")[0]
    assert "--python" in environment and "--json" not in environment


@pytest.mark.parametrize("name", NAMES)
def test_arguments_are_shown_without_python_types(name):
    assert not re.search(r"\[\[|<(list|str)", help_of(name))
