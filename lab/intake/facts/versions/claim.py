"""The record of one place where a report gives a version, and of how reliable that place is."""

from dataclasses import dataclass
from enum import IntEnum

from lab.intake.report import Line


class Weight(IntEnum):
    """How reliably a report states a version. A value at TITLE or below is only a guess."""

    PASSING = 1  # somewhere in a sentence
    IMPLIED = 2  # in the name of a folder or a file
    TITLE = 3
    PATH = 4  # in a path that an installer chose
    IN_USE = 5  # "I use ..."
    LISTED = 6  # after a label, or in a tool's own version output
    ENVIRONMENT = 7  # in the section on the environment


@dataclass(frozen=True)
class Claim:
    """One place where a report gives a version or commit for a piece of software.

    `reply` is true if the place is after the opening post. `doubt`, if set, explains why the value
    is only a guess.
    """

    subject: str  # `commit`, `branch`, `tvm`, `python`, `ubuntu`, a package's name and so on
    value: str
    line: Line
    weight: Weight
    reply: bool
    doubt: str | None = None
