"""One place where a report gives a value, and how far that place can be trusted."""

from dataclasses import dataclass
from enum import IntEnum

from lab.intake.report import Line


class Weight(IntEnum):
    """How firmly a report states a value. Up to TITLE it is only a guess."""

    PASSING = 1  # somewhere in a sentence
    HINT = 2  # in the name of a folder or a file
    TITLE = 3
    PATH = 4  # in a path that an installer chose
    IN_USE = 5  # "I use ..."
    LISTED = 6  # under a label, or in what a tool says of itself
    ENVIRONMENT = 7  # in the section on the environment


@dataclass(frozen=True)
class Claim:
    subject: str  # `commit`, `branch`, `tvm`, `python`, `ubuntu`, a package's name and so on
    value: str
    line: Line
    weight: Weight
    reply: bool
    doubt: str | None = None
