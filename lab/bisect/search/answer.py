"""Define the result of a bisect's search."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Answer:
    """The result of a bisect's search: one commit, a range of candidates, or no change.

    With the status `found`, `good` passed, `bad` reproduced, and one is a parent of the other. With
    `range`, `good` and `bad` are the closest refs that could be tested. With `no-change`, they are
    the given ends, and the evidence shows which end did not behave as the user said.
    """

    status: Literal["found", "range", "no-change"]
    good: str
    bad: str
    # The commit that made the change, or every commit that may have.
    candidates: Sequence[str] = ()
    confidence: float = 1.0
    # The paths that were searched, each from its good end: first the main path, and then one for
    # each merged branch that the search entered.
    lines: Sequence[Sequence[str]] = ()
    # If a merge is blamed, these are its other parents, which had to pass first.
    cleared: Sequence[str] = ()
    # The commit at which a merged branch begins. It is set when the merge is blamed because the
    # branch already had the new behaviour there.
    fork: str | None = None
    # A ref beyond `good` that also reproduced, which shows that the bug was fixed and came back.
    relapse: str | None = None
    # The bad end reproduced, but too seldom to measure its rate.
    too_rare: bool = False
