"""The data types for a parsed bug report and for a value extracted from one."""

import datetime
from dataclasses import dataclass, field
from typing import Generic, Literal, TypeVar

SCRIPT_FILE = "repro.py"
REPORT_FILE = "report.txt"
T = TypeVar("T")


@dataclass(frozen=True)
class Line:
    """A line of a bug report. `number` counts from 1 in the report's original text."""

    number: int
    text: str


@dataclass(frozen=True)
class Found(Generic[T]):
    """A value extracted from a bug report, with the report line that it came from.

    If the value is only a guess, `doubt` gives the reason. Otherwise `doubt` is None.
    """

    value: T
    line: Line | None = None
    doubt: str | None = None


@dataclass(frozen=True)
class Block:
    """Consecutive lines of a bug report that are all prose, all code or all program output.

    `heading` is the heading of the section that contains the block. `reply` is true if the block
    comes after the opening post.
    """

    kind: Literal["prose", "code", "output"]
    lines: list[Line]
    heading: str = ""
    reply: bool = False
    # This is true if the author is known not to be the reporter, so the block describes another
    # machine.
    by_another: bool = False

    @property
    def text(self) -> str:
        return "\n".join(line.text for line in self.lines)


@dataclass
class Report:
    """A bug report split into blocks, with its title, URL and date.

    The versions, the script and the failure are extracted from the blocks in a later step.
    """

    blocks: list[Block] = field(default_factory=list)
    title: Found[str] | None = None
    url: Found[str] | None = None
    date: Found[datetime.date] | None = None
    # A notebook's metadata states its Python version, and its code cells form one script.
    python: Found[str] | None = None
    is_notebook: bool = False

    def lines(self) -> list[Line]:
        return [line for block in self.blocks for line in block.lines]
