"""Print a command's output, either as one JSON document or as text for people."""

import json
import os
import sys
from collections.abc import Sequence

import typer

from lab.errors import LabError
from lab.state import FORMAT
from lab.text import redact, strip_escapes

_COLOURS = {
    "passed": "green",
    "reproduced": "red",
    "failed": "yellow",
    "unbuildable": "magenta",
    "skipped": "cyan",
    "error": "red",
    "ok": "green",
    "proved": "green",
    "unproved": "red",
    "warning": "yellow",
}


def print_json(document: object) -> None:
    print(json.dumps(document, indent=2, default=str))


def print_document(**fields: object) -> None:
    """Print `fields` as one JSON object, with lab's format version added."""
    print_json({"format": FORMAT, **fields})


def error_document(error: LabError) -> dict[str, object]:
    """Return the JSON object that `--json` prints for an error."""
    details = {"kind": error.kind, "message": redact(error.message), "advice": error.advice}
    return {"format": FORMAT, "error": details}


def say(text: str = "", *, err: bool = False) -> None:
    """Print text without terminal escape sequences, since it may come from a script or a case."""
    print(strip_escapes(text), file=sys.stderr if err else sys.stdout, flush=True)


def say_marked(word: str, rest: str, *, width: int = 0, err: bool = False) -> None:
    """Print a line that starts with a verdict or status `word`, coloured on a terminal."""
    stream = sys.stderr if err else sys.stdout
    shown = word.ljust(width)
    if stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb":
        shown = typer.style(shown, fg=_COLOURS.get(word.rstrip(":")), bold=True)
    print(f"{shown} {strip_escapes(rest)}", file=stream, flush=True)


def print_error(error: LabError) -> None:
    say_marked("error:", redact(error.message), err=True)
    if error.advice:
        say(redact(error.advice), err=True)


def say_fields(*fields: tuple[str, str | None]) -> None:
    """Print (label, value) pairs in two aligned columns, skipping empty values."""
    for label, value in fields:
        if value:
            say(f"  {label:<11}" + value.replace("\n", "\n" + " " * 13))


def say_table(rows: Sequence[Sequence[str]]) -> None:
    """Print rows as space-padded columns, which work in a pipe and are fast for large tables."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    say("\n".join(lines))
