"""Many targets at once: each one's result or error, and what they come to together."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, as_completed
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path
from typing import NoReturn

from lab.case.lookup import load_target
from lab.case.model import Case
from lab.case.onnx import name_of
from lab.errors import LabError, explained
from lab.outcome.signature import describe
from lab.result import Result
from lab.settings import Settings
from lab.trial import Trial, record
from lab.trial.pool import trial_pool, trial_runner

_GRAVEST_FIRST = (4, 2, 1, 3, 0)
_Cell = tuple[int, Path]  # a column's number, and a target


@dataclass(frozen=True)
class Item:
    name: str
    answer: Result | LabError
    path: Path = Path()  # the target

    @property
    def state(self) -> str:
        return "error" if isinstance(self.answer, LabError) else self.answer.verdict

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
) -> list[Item]:
    """An item for each path, in their order. One target's error does not stop the others."""
    return run_columns(settings, paths, [trial_of], on_item)[0]


def run_columns(
    settings: Settings,
    paths: Sequence[Path],
    columns: Sequence[Callable[[Case], Trial]],
    on_item: Callable[[Item], None] | None = None,
) -> list[list[Item]]:
    """`run_targets` for each way of making a trial, all in one pool."""
    cells = list(product(range(len(columns)), paths))
    items: dict[_Cell, Item] = {}
    names = names_of(paths)
    warm = sum(path.suffix.lower() == ".onnx" for path in paths) > 1

    def finish(cell: _Cell, answer: Callable[[], Result]) -> None:
        try:
            found: Result | LabError = answer()
        except (LabError, OSError) as error:
            found = explained(error)
        items[cell] = Item(names[cell[1]], found, cell[1])
        if on_item:
            on_item(items[cell])

    def trial_in(cell: _Cell) -> Trial:
        return columns[cell[0]](load_target(cell[1]))

    def run_here(run: Callable[[Trial], Result], cell: _Cell) -> Result:
        trial = trial_in(cell)
        return record.store(settings, trial, run(trial))

    def collect(trial: Trial, future: Future[Result]) -> Result:
        return record.store(settings, trial, future.result())

    if not settings.scheduler and (settings.jobs == 1 or len(cells) == 1):
        # In this thread, Ctrl-C stops a download or an image's build as well as a run.
        with trial_runner(settings, warm) as run:
            for cell in cells:
                finish(cell, partial(run_here, run, cell))
    else:
        with trial_pool(settings, warm) as submit:
            begun = {}
            for cell in cells:
                try:
                    trial = trial_in(cell)
                    begun[submit(trial)] = cell, trial
                except (LabError, OSError) as error:
                    finish(cell, partial(_raise, error))
            for future in as_completed(begun):
                cell, trial = begun[future]
                finish(cell, partial(collect, trial, future))
    return [[items[column, path] for path in paths] for column in range(len(columns))]


def _raise(error: Exception) -> NoReturn:
    raise error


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
