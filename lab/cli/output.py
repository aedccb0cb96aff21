"""What goes to stdout: one JSON document, or lines for people."""

import json
import os
import sys
from collections.abc import Sequence

import typer

from lab.errors import LabError
from lab.state import FORMAT
from lab.text import plain, redact

_COLOURS = {
    "passed": "green",
    "reproduced": "red",
    "failed": "yellow",
    "unbuildable": "magenta",
    "skipped": "cyan",
    "error": "red",
    "ok": "green",
    "warning": "yellow",
}


def print_json(document: object) -> None:
    print(json.dumps(document, indent=2, default=str))


def print_document(**fields: object) -> None:
    print_json({"format": FORMAT, **fields})


def error_document(error: LabError) -> dict[str, object]:
    said = {"kind": error.kind, "message": redact(error.message), "advice": error.advice}
    return {"format": FORMAT, "error": said}


def say(text: str = "", *, err: bool = False) -> None:
    """Print text that may come from a script or a case, which a terminal must not obey."""
    print(plain(text), file=sys.stderr if err else sys.stdout, flush=True)


def say_marked(word: str, rest: str, *, width: int = 0, err: bool = False) -> None:
    """A line that starts with a verdict or a state, in its colour."""
    stream = sys.stderr if err else sys.stdout
    shown = word.ljust(width)
    if stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb":
        shown = typer.style(shown, fg=_COLOURS.get(word.rstrip(":")), bold=True)
    print(f"{shown} {plain(rest)}", file=stream, flush=True)


def say_error(error: LabError) -> None:
    say_marked("error:", redact(error.message), err=True)
    if error.advice:
        say(redact(error.advice), err=True)


def say_fields(*fields: tuple[str, str | None]) -> None:
    """Labelled values, one under the other. Empty ones are left out."""
    for label, value in fields:
        if value:
            say(f"  {label:<11}" + value.replace("\n", "\n" + " " * 13))


def say_table(rows: Sequence[Sequence[str]]) -> None:
    """Plain columns: they survive a pipe, and a thousand rows cost no time."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    say("\n".join(lines))
