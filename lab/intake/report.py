"""A report in the one shape that every reader produces, and a value found in it."""

import datetime
from dataclasses import dataclass, field
from typing import Generic, Literal, TypeVar

SCRIPT_FILE = "repro.py"
REPORT_FILE = "report.txt"
T = TypeVar("T")


@dataclass(frozen=True)
class Line:
    """A line of the report. `number` counts from 1 in the text as it was given."""

    number: int
    text: str


@dataclass(frozen=True)
class Found(Generic[T]):
    """A value and where it came from. `doubt` says why it is only a guess."""

    value: T
    line: Line | None = None
    doubt: str | None = None


@dataclass(frozen=True)
class Block:
    """A run of lines of one kind. `reply` is true after the opening post."""

    kind: Literal["prose", "code", "output"]
    lines: list[Line]
    heading: str = ""
    reply: bool = False
    by_another: bool = False  # known not to be the reporter's, and so about another machine

    @property
    def text(self) -> str:
        return "\n".join(line.text for line in self.lines)


@dataclass
class Report:
    """What is known of a report before anything is looked for in its body."""

    blocks: list[Block] = field(default_factory=list)
    title: Found[str] | None = None
    url: Found[str] | None = None
    date: Found[datetime.date] | None = None
    # A notebook's metadata states its Python, and its cells are one script.
    python: Found[str] | None = None
    is_notebook: bool = False

    def lines(self) -> list[Line]:
        return [line for block in self.blocks for line in block.lines]
