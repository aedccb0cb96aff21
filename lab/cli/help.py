"""Lay out `--help`, with commands grouped by task and options grouped by what they change."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from typer.core import TyperCommand, TyperGroup

# The commands under each heading of `lab --help`, with the examples that end each command's help.
COMMANDS = {
    "Answer a report": {
        "triage": ["lab triage 20117", "lab triage reports/ --output replies --repo ~/src/tvm"],
    },
    "Reproduce a bug": {
        "run": ["lab run case-20117", "lab run repro.py --tvm 0.26.0 --with onnx"],
        "import": ["lab import 18004", "lab import report.txt --attach model.onnx"],
        "shell": ["lab shell crash.py --tvm 0.26.0 --gdb"],
    },
    "Find when it was introduced or fixed": {
        "matrix": ["lab matrix models/ --tvm 0.26.0 --tvm 0.27.0"],
        "bisect": ["lab bisect repro.py --good 0.25.0 --bad 0.27.0 --commits"],
    },
    "Fix it": {
        "verify": ["lab verify repro.py --fix fix.patch", "lab verify --fix pr/20119"],
    },
    "Report it": {
        "reduce": ["lab reduce model.onnx --tvm 0.27.0 --output small"],
        "export": ["lab export small"],
        "build": ["lab build case-20117 --tag tvm-bug:20117"],
    },
    "Keep a collection of cases": {
        "list": ["lab list"],
        "show": ["lab show case-20117 --variant control"],
        "lock": ["lab lock cases/my-case"],
        "confirm": ["lab confirm case-6432 --repo ~/src/tvm"],
        "schema": ["lab schema case"],
    },
    "Maintain this machine": {
        "doctor": ["lab doctor"],
        "prebuild": ["lab prebuild v0.26.0..main --every 32"],
        "prune": ["lab prune --dry-run --budget 20G"],
    },
}
EXAMPLES = {name: lines for group in COMMANDS.values() for name, lines in group.items()}
# The options under each heading of a command's help. Any other option is listed first.
_OPTION_SECTIONS = {
    "TVM and its environment": "--tvm --patch --repo --profile --with --python --llvm --cuda "
    "--variant",
    "The script": "--file --env --arg --test-from --match --timeout --memory",
    "An ONNX model": "--inputs --dim --rtol --atol --frontend",
    "Where it runs": "--runtime --device --gpus --require-gpu --jobs --scheduler --offline",
    "Output": "--json --junit --help",
}


class HelpGroup(TyperGroup):
    """The top-level command, whose help lists the subcommands under headings."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for title, names in COMMANDS.items():
            commands = (self.commands[name] for name in names if name in self.commands)
            rows = [(f"{x.name:<8}", x.get_short_help_str(200)) for x in commands]
            _write_sections(formatter, {title: rows})
        _write_examples(formatter, [EXAMPLES["run"][0], "lab COMMAND --help"])


class HelpCommand(TyperCommand):
    """A subcommand whose help lists its options under headings and ends with examples."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {
            x: [] for x in ("Arguments", "Options", *_OPTION_SECTIONS)
        }
        for parameter in self.get_params(ctx):
            is_argument = parameter.param_type_name == "argument"
            titles = (
                title
                for title, flags in _OPTION_SECTIONS.items()
                if parameter.opts[0] in flags.split()
            )
            if row := parameter.get_help_record(ctx):
                row = (parameter.metavar or row[0], row[1]) if is_argument else row  # no type
                sections["Arguments" if is_argument else next(titles, "Options")].append(row)
        _write_sections(formatter, sections)
        _write_examples(formatter, EXAMPLES[str(self.name)])


def _write_sections(formatter: Any, sections: Mapping[str, Sequence[tuple[str, str]]]) -> None:
    for title, rows in sections.items():
        if rows:
            with formatter.section(title):
                formatter.write_dl(rows)


def _write_examples(formatter: Any, lines: Iterable[str]) -> None:
    with formatter.section("Example"):
        for line in lines:
            formatter.write(f"  {line}\n")
