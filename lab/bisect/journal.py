"""Every run of one bisect, saved as it ends.

A run is kept as what happened and not as a verdict, so `--resume` can judge it by a new `--match`.
Each start afresh is an attempt with a folder of its own, so that it destroys nothing until it ends.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pydantic import ValidationError

from lab import state
from lab.bisect.legacy import upgraded
from lab.build.recipe import Profile
from lab.case.fields import Model
from lab.case.model import Signature
from lab.outcome.model import Outcome, TestResult
from lab.result import EnvironmentFacts
from lab.text import from_output

# Raise it when lab would see another outcome in the same run. `legacy.py` then decides which of
# the runs saved before still count.
HARNESS_EPOCH = 1


class SavedRun(Model):
    """One run of one ref, as the journal keeps it."""

    ref: str
    # The commit whose library it ran on, if that is not its own.
    library: str | None = None
    # The key of its spec: empty if its pins could not be met, and None if lab 0.1 saved it.
    spec: str | None = None
    harness: int = 0  # the HARNESS_EPOCH of the lab that saved it
    profile: Profile | None = None
    coverage: bool = False
    # The measurement that it is part of.
    group: str = ""
    # None if it did not build, and then `error` says why.
    outcome: Outcome | None = None
    error: str | None = None
    tests: tuple[TestResult, ...] = ()
    # Whether the middle of its output was left out, and if so the signature that was given then.
    output_cut: bool = False
    given: Signature | None = None
    build: str | None = None
    prepare_seconds: float = 0.0
    run_seconds: float = 0.0
    script_seconds: float = 0.0
    peak_memory: int | None = None
    called: tuple[str, ...] = ()
    facts: EnvironmentFacts | None = None
    deviations: tuple[str, ...] = ()
    number: int = 0

    @property
    def ran(self) -> bool:
        """Whether TVM was built and could be imported."""
        return self.outcome is not None and not self.outcome.in_tvm_import

    @property
    def problem(self) -> str:
        """What went wrong, in a line; empty for a pass."""
        if not (outcome := self.outcome):
            return self.error or "It does not build."
        if outcome.network:
            return f"It wants {outcome.network}, and a run has no network."
        if outcome.missing_file:
            return f"It wants the file {outcome.missing_file}, which --file would give it."
        if outcome.skipped:
            return f"It was skipped: {outcome.skipped}"
        return "" if outcome.kind == "ok" else str(outcome)


class Journal:
    def __init__(self, folder: Path, attempt: Path) -> None:
        self.folder, self.attempt = folder, attempt
        self.runs = [run for path in sorted(attempt.glob("runs/*.json")) if (run := _read(path))]
        self._mutex = threading.Lock()

    def add(self, run: SavedRun, output: str) -> SavedRun:
        with self._mutex:
            run = run.replace(number=self.runs[-1].number + 1 if self.runs else 1)
            # The record goes last: a run counts only once all of it is there.
            # Both are private, since a resume must judge just what the script printed.
            state.write_atomic(self.log(run), output, private=True)
            record = {"run": run.model_dump(mode="json")}
            state.write_json(self.log(run).with_suffix(".json"), record, private=True)
            self.runs.append(run)
        return run

    def log(self, run: SavedRun) -> Path:
        return self.attempt / "runs" / f"{run.number:05}.log"

    def output(self, run: SavedRun) -> str:
        return from_output(self.log(run).read_bytes())

    def remember(self, name: str, resolve: Callable[[], Any]) -> Any:
        """What `name` resolved to when this bisect began. A branch may have moved since."""
        path = self.attempt / "ends.json"
        ends = (state.read_json(path) or {}).get("ends", {})
        if name not in ends:
            ends[name] = resolve()
            state.write_json(path, {"ends": ends})
        return ends[name]

    def drop_other_attempts(self) -> None:
        for attempt in set(_attempts(self.folder)) - {self.attempt}:
            state.remove_tree(attempt / "runs" if attempt == self.folder else attempt)


@contextmanager
def open_journal(home: Path, name: str, resume: bool) -> Iterator[Journal]:
    folder = home / "bisects" / name
    with state.locked(home, f"bisect-{name}", "the same bisect"):
        folder.mkdir(parents=True, exist_ok=True)
        state.mark_used(folder)
        attempts = _attempts(folder)
        if resume:
            attempt = max(attempts[::-1], key=lambda one: any(one.glob("runs/*.json")))
        else:
            last = attempts[-1].name.removeprefix("attempt-") if attempts[1:] else 0
            attempt = folder / f"attempt-{int(last) + 1:06}"
        yield Journal(folder, attempt)


@contextmanager
def scratch_journal() -> Iterator[Journal]:
    """For planning that leaves no trace."""
    with TemporaryDirectory() as folder:
        yield Journal(Path(folder), Path(folder))


def _attempts(folder: Path) -> list[Path]:
    """Oldest first. Lab 0.1 kept its only attempt in the folder itself."""
    return [folder, *sorted(folder.glob(f"attempt-{'[0-9]' * 6}"))]


def _read(path: Path) -> SavedRun | None:
    """None for a damaged run, which is then simply made again."""
    saved = (state.read_json(path) or {}).get("run")
    try:
        run = SavedRun.model_validate(upgraded(saved) if isinstance(saved, dict) else saved)
    except ValidationError:
        return None
    return run if path.with_suffix(".log").is_file() else None
