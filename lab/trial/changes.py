"""What differs between the results of the same targets on two versions of TVM."""

import datetime
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from lab.result import Result
from lab.trial.batch import Item

_ANSWERS = ("passed", "failed", "reproduced")


@dataclass(frozen=True)
class Changes:
    """Each pair is a target before and after."""

    broken: list[tuple[Item, Item]] = field(default_factory=list)
    fixed: list[tuple[Item, Item]] = field(default_factory=list)
    different: list[tuple[Item, Item]] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.broken or self.fixed or self.different)


def changes(before: Sequence[Item], after: Sequence[Item]) -> Changes:
    """A target that has no answer on either side has not changed."""
    found = Changes()
    for old, new in zip(before, after, strict=True):
        if old.state not in _ANSWERS or new.state not in _ANSWERS:
            continue
        if old.state == new.state and (old.state == "reproduced" or old.cause == new.cause):
            continue
        if old.state == "passed":
            found.broken.append((old, new))
        else:
            (found.fixed if new.state == "passed" else found.different).append((old, new))
    return found


def steps(columns: Sequence[Sequence[Item]]) -> Iterator[tuple[str, str, Changes]]:
    """The older TVM, the newer, and the changes, for each pair of neighbours in time."""
    answered = [(first, column) for column in columns if (first := _first_answer(column))]
    answered.sort(key=lambda entry: entry[0].tvm_date or datetime.date.max)
    for (old, before), (new, after) in pairwise(answered):
        yield old.ref, new.ref, changes(before, after)


def _first_answer(column: Sequence[Item]) -> Result | None:
    answers = (item.answer for item in column if item.state in _ANSWERS)
    return next((answer for answer in answers if isinstance(answer, Result)), None)
