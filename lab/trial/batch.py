"""Many targets at once: each one's result or error, and what they come to together."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, as_completed
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import product
from pathlib import Path

from lab.case.lookup import load_target
from lab.case.model import Case
from lab.case.onnx import name_of
from lab.environment.spec import EnvironmentSpec
from lab.errors import LabError, explained
from lab.outcome.describe import describe
from lab.outcome.model import Outcome, TestEnding
from lab.result import Result
from lab.settings import Settings
from lab.trial import Plan, Trial, record
from lab.trial.pool import plan_pool, plan_runner
from lab.trial.publish import RawResult, publish, with_own_name
from lab.trial.single import plan_or_skip

_GRAVEST_FIRST = (4, 2, 1, 3, 0)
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

    @cached_property
    def tests(self) -> dict[str, TestEnding]:
        """How each of its tests ended."""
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
        """What happened, in a line."""
        answer = self.answer
        if isinstance(answer, LabError):
            return answer.message.partition("\n")[0]
        if answer.outcome is None:
            return (answer.reason or "").partition("\n")[0]
        return "" if answer.outcome.kind == "ok" else str(answer.outcome)

    @property
    def cause(self) -> str | None:
        """A line that the failures of one cause share. None unless it ran and failed."""
        answer = self.answer
        if isinstance(answer, LabError) or answer.verdict not in ("failed", "reproduced"):
            return None
        signature = answer.observed or answer.signature
        return answer.cause or (describe(signature) if signature else self.headline)


def names_of(paths: Sequence[Path]) -> dict[Path, str]:
    """What each target is called in a batch: its name, or its path if another has that name."""
    names = {path: name_of(path) for path in paths}
    counts = Counter(names.values())
    return {path: name if counts[name] == 1 else str(path) for path, name in names.items()}


def run_targets(
    settings: Settings,
    paths: Sequence[Path],
    trial_of: Callable[[Case], Trial],
    on_item: Callable[[Item], None] | None = None,
    shared_for: Callable[[Trial], EnvironmentSpec | None] | None = None,
) -> list[Item]:
    """An item for each path, in their order. One target's error does not stop the others.

    `shared_for` gives the environment that a trial is to run in, if not its own.
    """
    return run_columns(settings, paths, [trial_of], on_item, shared_for)[0]


def run_columns(
    settings: Settings,
    paths: Sequence[Path],
    columns: Sequence[Callable[[Case], Trial]],
    on_item: Callable[[Item], None] | None = None,
    shared_for: Callable[[Trial], EnvironmentSpec | None] | None = None,
) -> list[list[Item]]:
    """`run_targets` for each way of making a trial, all in one pool."""
    cells = list(product(range(len(columns)), paths))
    items: dict[_Cell, Item] = {}
    names = names_of(paths)
    warm = sum(path.suffix.lower() == ".onnx" for path in paths) > 1

    def finish(cell: _Cell, answer: Result | LabError) -> None:
        items[cell] = Item(names[cell[1]], answer, cell[1])
        if on_item:
            on_item(items[cell])

    def planned(cell: _Cell) -> Plan | None:
        """None if planning has already settled the cell."""
        try:
            trial = columns[cell[0]](load_target(cell[1]))
            found = plan_or_skip(trial, settings, shared_for(trial) if shared_for else None)
            if isinstance(found, Plan):
                return found
            answer: Result | LabError = record.store(settings, trial, found)
        except (LabError, OSError) as error:
            answer = explained(error)
        finish(cell, answer)
        return None

    def collect(cell: _Cell, plan: Plan, raw_result: Callable[[], RawResult]) -> None:
        case = plan.setup.case
        try:
            result = publish(with_own_name(raw_result(), case), case, settings)
            answer: Result | LabError = record.store(settings, plan.setup.trial, result)
        except (LabError, OSError) as error:
            answer = explained(error)
        finish(cell, answer)

    if not settings.scheduler and (settings.jobs == 1 or len(cells) == 1):
        # In this thread, Ctrl-C stops a download or an image's build as well as a run.
        with plan_runner(settings, warm) as run:
            for cell in cells:
                if plan := planned(cell):
                    collect(cell, plan, partial(run, plan))
    else:
        with plan_pool(settings, warm) as submit:
            begun: dict[Future[RawResult], tuple[_Cell, Plan]] = {}
            for cell in cells:
                if plan := planned(cell):
                    begun[submit(plan)] = cell, plan
                for future in [future for future in begun if future.done()]:
                    collect(*begun.pop(future), future.result)
            for future in as_completed(begun):
                collect(*begun[future], future.result)
    return [[items[column, path] for path in paths] for column in range(len(columns))]


def exit_code(items: Iterable[Item], allow_skips: bool) -> int:
    codes = {item.exit_code(allow_skips) for item in items}
    return next((code for code in _GRAVEST_FIRST if code in codes), 0)


def tally(items: Iterable[Item]) -> str:
    counts = Counter(item.state for item in items)
    return ", ".join(f"{count} {state}" for state, count in counts.most_common()) or "nothing ran"


def groups(items: Iterable[Item]) -> list[list[Item]]:
    """The failures that share a cause, the most common first."""
    found: dict[str, list[Item]] = {}
    for item in items:
        if cause := item.cause:
            found.setdefault(cause, []).append(item)
    return sorted(found.values(), key=len, reverse=True)
