"""Runs many targets as a batch, and summarises their results and errors."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, as_completed
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import product
from pathlib import Path

from lab.case.lookup import load_target
from lab.case.model import Case
from lab.case.onnx import target_name
from lab.environment.spec import EnvironmentSpec
from lab.errors import LabError, as_lab_error
from lab.outcome.describe import describe
from lab.outcome.model import Outcome, TestEnding
from lab.result import Result
from lab.settings import Settings
from lab.trial import Plan, Trial, record
from lab.trial.pool import plan_pool, plan_runner
from lab.trial.publish import RawResult, publish, with_original_script_name
from lab.trial.single import plan_or_skip

_EXIT_CODES_BY_SEVERITY = (4, 2, 1, 3, 0)
_Cell = tuple[int, Path]  # a column's number, and a target


@dataclass(frozen=True)
class Item:
    """One target of a batch, with its result or the error that stopped it."""

    name: str
    answer: Result | LabError
    path: Path = Path()  # the target

    @property
    def state(self) -> str:
        return "error" if isinstance(self.answer, LabError) else self.answer.verdict

    @property
    def caveat(self) -> str | None:
        return self.answer.caveat if isinstance(self.answer, Result) else None

    @cached_property
    def tests(self) -> dict[str, TestEnding]:
        """Return how each of the target's tests ended, keyed by test ID."""
        tests = self.answer.tests if isinstance(self.answer, Result) else ()
        return {test.id: test.outcome for test in tests}

    @cached_property
    def failures_by_test(self) -> dict[str, Outcome]:
        outcome = self.answer.outcome if isinstance(self.answer, Result) else None
        parts = reversed(outcome.parts) if outcome else ()
        return {part.test: part for part in parts if part.test and not part.origin}

    def exit_code(self, allow_skips: bool) -> int:
        answer = self.answer
        return answer.exit_code if isinstance(answer, LabError) else answer.exit_code(allow_skips)

    @property
    def headline(self) -> str:
        """Return a one-line summary of the error or failure, which is empty for a clean run."""
        answer = self.answer
        if isinstance(answer, LabError):
            return answer.message.partition("\n")[0]
        if answer.outcome is None:
            return (answer.reason or "").partition("\n")[0]
        return "" if answer.outcome.kind == "ok" else str(answer.outcome)

    @property
    def cause(self) -> str | None:
        """Return a line that failures of one cause share, or None if the target did not fail."""
        answer = self.answer
        if isinstance(answer, LabError) or answer.verdict not in ("failed", "reproduced"):
            return None
        signature = answer.observed or answer.signature
        return answer.cause or (describe(signature) if signature else self.headline)


def display_names(paths: Sequence[Path]) -> dict[Path, str]:
    """Return each target's display name: its own name, or its path if the name is not unique."""
    names = {path: target_name(path) for path in paths}
    counts = Counter(names.values())
    return {path: name if counts[name] == 1 else str(path) for path, name in names.items()}


def run_targets(
    settings: Settings,
    paths: Sequence[Path],
    trial_of: Callable[[Case], Trial],
    on_item: Callable[[Item], None] | None = None,
    shared_for: Callable[[Trial], EnvironmentSpec | None] | None = None,
) -> list[Item]:
    """Run a trial for each path, and return the items in the order of `paths`.

    One target's error does not stop the others. `shared_for` returns a shared environment for a
    trial to run in, or None if the trial should use its own.
    """
    return run_columns(settings, paths, [trial_of], on_item, shared_for)[0]


def run_columns(
    settings: Settings,
    paths: Sequence[Path],
    columns: Sequence[Callable[[Case], Trial]],
    on_item: Callable[[Item], None] | None = None,
    shared_for: Callable[[Trial], EnvironmentSpec | None] | None = None,
) -> list[list[Item]]:
    """Run every path once per column, all in one pool, and return each column's items.

    A column is a function that makes a trial from a case, for example on one version of TVM.
    """
    cells = list(product(range(len(columns)), paths))
    items: dict[_Cell, Item] = {}
    names = display_names(paths)
    warm = sum(path.suffix.lower() == ".onnx" for path in paths) > 1

    def finish(cell: _Cell, answer: Result | LabError) -> None:
        items[cell] = Item(names[cell[1]], answer, cell[1])
        if on_item:
            on_item(items[cell])

    def plan_cell(cell: _Cell) -> Plan | None:
        """Return the cell's plan, or record its skip or error and return None."""
        try:
            trial = columns[cell[0]](load_target(cell[1]))
            found = plan_or_skip(trial, settings, shared_for(trial) if shared_for else None)
            if isinstance(found, Plan):
                return replace(found, locate_fault=True)
            answer: Result | LabError = record.store(settings, trial, found)
        except (LabError, OSError) as error:
            answer = as_lab_error(error)
        finish(cell, answer)
        return None

    def collect(cell: _Cell, plan: Plan, raw_result: Callable[[], RawResult]) -> None:
        case = plan.setup.case
        try:
            result = publish(with_original_script_name(raw_result(), case), case, settings)
            answer: Result | LabError = record.store(settings, plan.setup.trial, result)
        except (LabError, OSError) as error:
            answer = as_lab_error(error)
        finish(cell, answer)

    if not settings.scheduler and (settings.jobs == 1 or len(cells) == 1):
        # In this thread, Ctrl-C stops a download or an image's build as well as a run.
        with plan_runner(settings, warm) as run:
            for cell in cells:
                if plan := plan_cell(cell):
                    collect(cell, plan, partial(run, plan))
    else:
        with plan_pool(settings, warm) as submit:
            submitted: dict[Future[RawResult], tuple[_Cell, Plan]] = {}
            for cell in cells:
                if plan := plan_cell(cell):
                    submitted[submit(plan)] = cell, plan
                for future in [future for future in submitted if future.done()]:
                    collect(*submitted.pop(future), future.result)
            for future in as_completed(submitted):
                collect(*submitted[future], future.result)
    return [[items[column, path] for path in paths] for column in range(len(columns))]


def exit_code(items: Iterable[Item], allow_skips: bool) -> int:
    """Return the most severe exit code among the items."""
    codes = {item.exit_code(allow_skips) for item in items}
    return next((code for code in _EXIT_CODES_BY_SEVERITY if code in codes), 0)


def tally(items: Iterable[Item]) -> str:
    """Return a count of the items by verdict, such as "3 passed, 1 failed"."""
    counts = Counter(item.state for item in items)
    return ", ".join(f"{count} {state}" for state, count in counts.most_common()) or "nothing ran"


def group_by_cause(items: Iterable[Item]) -> list[list[Item]]:
    """Group the failed items by their cause, with the largest group first."""
    found: dict[str, list[Item]] = {}
    for item in items:
        if cause := item.cause:
            found.setdefault(cause, []).append(item)
    return sorted(found.values(), key=len, reverse=True)
