"""What differs between the results of the same targets on two versions of TVM."""

import datetime
from collections.abc import Iterator, Sequence
from itertools import pairwise

from lab.result import Result
from lab.trial.batch import Item

_ANSWERS = ("passed", "failed", "reproduced")
# For each kind of change, the names of the targets by their causes before and after.
Changes = dict[str, dict[tuple[str | None, str | None], list[str]]]


def changes(before: Sequence[Item], after: Sequence[Item]) -> Changes:
    """A target that has no answer on either side has not changed."""
    found: Changes = {"Newly broken": {}, "Fixed": {}, "Failing differently": {}}
    for old, new in zip(before, after, strict=True):
        is_same = old.state == new.state and (old.state == "reproduced" or old.cause == new.cause)
        if old.state in _ANSWERS and new.state in _ANSWERS and not is_same:
            kind = "Fixed" if new.state == "passed" else "Failing differently"
            by_cause = found["Newly broken" if old.state == "passed" else kind]
            by_cause.setdefault((old.cause, new.cause), []).append(new.name)
    return {kind: by_cause for kind, by_cause in found.items() if by_cause}


def steps(columns: Sequence[Sequence[Item]]) -> Iterator[tuple[str, str, Changes]]:
    """The older TVM, the newer, and the changes, for each pair of neighbours in time."""
    answered = [(first, column) for column in columns if (first := _first_answer(column))]
    answered.sort(key=lambda entry: entry[0].tvm_date or datetime.date.max)
    for (old, before), (new, after) in pairwise(answered):
        yield old.ref, new.ref, changes(before, after)


def _first_answer(column: Sequence[Item]) -> Result | None:
    answers = (item.answer for item in column if item.state in _ANSWERS)
    return next((answer for answer in answers if isinstance(answer, Result)), None)
