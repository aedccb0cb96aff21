"""What a search ends with."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Answer:
    """With `found`, `good` passed, `bad` reproduced, and one is a parent of the other.

    With `range` they are the tested bounds. With `no-change` they are the ends, and the evidence
    shows which of them did not behave as given.
    """

    status: Literal["found", "range", "no-change"]
    good: str
    bad: str
    # The commit that made the change, or every commit that may have.
    candidates: Sequence[str] = ()
    confidence: float = 1.0
    # The lines searched, good end first: the main one, then one for each merge that was entered.
    lines: Sequence[Sequence[str]] = ()
    # The other parents of a named merge that had to pass for it to be named.
    cleared: Sequence[str] = ()
    # Set when a merge is named because the branch that it merges began with this behaviour.
    fork: str | None = None
    # A ref that reproduced on the good side of `good`: the bug came, went and came back.
    relapse: str | None = None
    # The bad end reproduced, but too seldom to measure its rate.
    too_rare: bool = False
