"""Find the models whose compile time or latency changes between versions by more than its noise."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from statistics import median

from lab import progress
from lab.case.model import Case
from lab.result import Result
from lab.settings import Settings
from lab.text import counted
from lab.trial import Trial
from lab.trial.batch import Item, run_columns

METRICS = {"compile": "compile_seconds", "latency": "latency_seconds"}
# A change must be this large between every run on one version and every run on the other. With 6
# runs of each, noise alone separates them at all in 1 comparison of 462.
_LEAST_RATIO, _RUNS = 1.1, 6
# Only the largest apparent changes are measured again, since that takes ten more runs each.
_MOST_MEASURED = 20


@dataclass(frozen=True)
class SpeedChange:
    """A metric of one model, measured on the TVMs of two neighbouring columns."""

    path: Path
    metric: str
    column: int  # the later of the two
    before: list[float]
    after: list[float]

    @property
    def gap(self) -> float:
        """Return the ratio between the nearest runs of the two sides, below 1 if they overlap."""
        return max(min(self.after) / max(self.before), min(self.before) / max(self.after))

    @property
    def ratio(self) -> float:
        return median(self.after) / median(self.before)


def seconds_of(item: Item, metric: str) -> float | None:
    return getattr(item.answer, METRICS[metric]) if isinstance(item.answer, Result) else None


def speed_changes(
    columns: Sequence[Sequence[Item]], trials: Sequence[Callable[[Case], Trial]], settings: Settings
) -> list[SpeedChange]:
    """Run again the models that seem to change speed, and return the changes that always show."""
    open_ = sorted(_apparent_changes(columns), key=lambda change: -change.gap)[:_MOST_MEASURED]
    for _ in range(_RUNS - 1):
        if not open_:
            break
        paths = list(dict.fromkeys(change.path for change in open_))
        used = sorted({change.column - back for change in open_ for back in (0, 1)})
        with progress.step(f"Timing {counted(len(paths), 'model')} again"):
            ran = run_columns(settings, paths, [trials[column] for column in used])
        again = {
            (at, item.path): item for at, items in zip(used, ran, strict=True) for item in items
        }
        measured = []
        for change in open_:
            items = (again[change.column - back, change.path] for back in (1, 0))
            before, after = (seconds_of(item, change.metric) for item in items)
            if before and after:
                change.before.append(before)
                change.after.append(after)
                measured.append(change)
        open_ = [change for change in measured if change.gap >= _LEAST_RATIO]
    return open_


def _apparent_changes(columns: Sequence[Sequence[Item]]) -> Iterator[SpeedChange]:
    for at, (left, right) in enumerate(pairwise(columns), 1):
        for old, new in zip(left, right, strict=True):
            for metric in METRICS if old.state == new.state == "passed" else ():
                before, after = seconds_of(old, metric), seconds_of(new, metric)
                change = SpeedChange(new.path, metric, at, [before or 0], [after or 0])
                if before and after and change.gap >= _LEAST_RATIO:
                    yield change
