"""Compares the results of the same targets on different versions of TVM."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from lab.outcome.signature import signature_of
from lab.project.order import DatedRef, oldest_first
from lab.result import Result
from lab.settings import Settings
from lab.trial.batch import Item

_CONCLUSIVE = ("passed", "failed", "reproduced")
_FAILING, _PASSING = ("failed", "error"), ("passed", "xpassed")
BROKEN, FIXED, DIFFERENT, NOT_RUN = "Newly broken", "Fixed", "Failing differently", "No longer run"
# This maps kind of change -> (failure before, failure after) -> names of the targets or tests.
Changes = dict[str, dict[tuple[str | None, str | None], list[str]]]


class _Change(NamedTuple):
    kind: str
    name: str
    before: str | None
    after: str | None


def changes(before: Sequence[Item], after: Sequence[Item]) -> Changes:
    """Return what changed between the results of the same targets on two TVMs.

    A test file is compared test by test.
    """
    found: Changes = {BROKEN: {}, FIXED: {}, DIFFERENT: {}, NOT_RUN: {}}
    for old, new in zip(before, after, strict=True):
        for change in list(_test_changes(old, new)) or _target_change(old, new):
            found[change.kind].setdefault((change.before, change.after), []).append(change.name)
    return {kind: by_failure for kind, by_failure in found.items() if by_failure}


def _target_change(old: Item, new: Item) -> Iterator[_Change]:
    """Yield the change in a target's result, if there is one and both verdicts are conclusive."""
    is_same = old.state == new.state and (old.state == "reproduced" or old.cause == new.cause)
    is_open = old.caveat or new.caveat
    if old.state in _CONCLUSIVE and new.state in _CONCLUSIVE and not (is_same or is_open):
        kind = BROKEN if old.state == "passed" else FIXED if new.state == "passed" else DIFFERENT
        yield _Change(kind, new.name, old.cause, new.cause)


def _test_changes(old: Item, new: Item) -> Iterator[_Change]:
    if not (old.tests and new.tests):
        return
    for test, was in old.tests.items():
        now, name = new.tests.get(test), f"{new.name.partition('::')[0]}::{test}"
        before, after = old.failures_by_test.get(test), new.failures_by_test.get(test)
        failures = (str(before) if before else None, str(after) if after else None)
        if was in _PASSING and now in _FAILING:
            yield _Change(BROKEN, name, *failures)
        elif was in (*_FAILING, "xfailed") and now in _PASSING:
            yield _Change(FIXED, name, *failures)
        elif was in _FAILING and now in (None, "skipped"):
            yield _Change(NOT_RUN, name, *failures)
        elif before and after and signature_of(before) != signature_of(after):
            yield _Change(DIFFERENT, name, *failures)


def changes_between_versions(
    columns: Sequence[Sequence[Item]], settings: Settings
) -> Iterator[tuple[str, str, Changes]]:
    """Yield (older TVM, newer TVM, changes) for each adjacent pair of TVMs in historical order.

    Each column contains the results of the same targets on one TVM.
    """
    answered = [(tvm, column) for column in columns if (tvm := _tvm_of(column))]
    for (old, before), (new, after) in pairwise(oldest_first(settings, answered)):
        yield old.ref, new.ref, changes(before, after)


def _tvm_of(column: Sequence[Item]) -> DatedRef | None:
    """Return the TVM that a column of results ran on, or None if nothing in the column ran."""
    answers = (item.answer for item in column if item.state in _CONCLUSIVE or item.tests)
    return next((DatedRef(x.ref, x.tvm_date) for x in answers if isinstance(x, Result)), None)
