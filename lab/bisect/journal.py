"""Save every run of a bisect as soon as it ends, so that the bisect can be resumed.

A run is stored as its outcome and output rather than as a verdict, so `--resume` can judge it again
with a new `--match`. Each start without `--resume` begins a new generation of the journal in its
own `attempt-N` folder, so earlier results survive until the new bisect finishes.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pydantic import ValidationError

from lab import state
from lab.bisect.legacy import upgrade_run
from lab.build.recipe import Profile
from lab.case.fields import Model
from lab.case.model import Signature
from lab.outcome.model import Outcome, TestResult
from lab.result import EnvironmentFacts
from lab.text import decode_output

# Increase this number when a change to lab would give the same run a different outcome. `legacy.py`
# then decides which of the runs saved earlier are still valid.
HARNESS_EPOCH = 1


class SavedRun(Model):
    """One run of the script on one commit or version, as stored in a bisect's journal."""

    ref: str
    # For a hint, the other commit whose native library this ref's Python code ran on.
    library: str | None = None
    # The key of the run's spec. It is empty if the pins could not be met, and None if lab 0.1 saved
    # the run.
    spec: str | None = None
    harness: int = 0  # the HARNESS_EPOCH of the lab that saved it
    profile: Profile | None = None
    coverage: bool = False
    # With --metric, this identifies the set of interleaved measurements that the run belongs to.
    group: str = ""
    # None if TVM did not build, in which case `error` gives the reason.
    outcome: Outcome | None = None
    error: str | None = None
    tests: tuple[TestResult, ...] = ()
    # Whether the middle of a long output was dropped. If so, `given` is the signature that was used
    # to choose which lines to keep.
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
        """A one-line description of what went wrong, or an empty string if the run passed."""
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
    """The saved state of one bisect: its runs, their output, and what its ends resolved to.

    `folder` belongs to the bisect as a whole. `generation` is the folder with the runs since the
    last start without `--resume`.
    """

    def __init__(self, folder: Path, generation: Path) -> None:
        self.folder, self.generation = folder, generation
        self.runs = [run for path in sorted(generation.glob("runs/*.json")) if (run := _read(path))]
        self._mutex = threading.Lock()

    def add(self, run: SavedRun, output: str) -> SavedRun:
        """Save a run and its output, and return the run with its sequence number filled in."""
        with self._mutex:
            run = run.replace(number=self.runs[-1].number + 1 if self.runs else 1)
            # The record is written last, so that a run only counts once it is completely saved.
            # Only the user may read the two files: they are not redacted, because a resumed bisect
            # must judge exactly what the script printed.
            state.write_atomic(self.log(run), output, private=True)
            record = {"run": run.model_dump(mode="json")}
            state.write_json(self.log(run).with_suffix(".json"), record, private=True)
            self.runs.append(run)
        return run

    def log(self, run: SavedRun) -> Path:
        """Return the path of the file that stores the run's output."""
        return self.generation / "runs" / f"{run.number:05}.log"

    def output(self, run: SavedRun) -> str:
        return decode_output(self.log(run).read_bytes())

    def remember(self, name: str, resolve: Callable[[], Any]) -> Any:
        """Return the value saved under `name`. The first time, call `resolve` and save its result.

        A resumed bisect thus keeps its original ends, even if a branch has moved since.
        """
        path = self.generation / "ends.json"
        ends = (state.read_json(path) or {}).get("ends", {})
        if name not in ends:
            ends[name] = resolve()
            state.write_json(path, {"ends": ends}, private=True)
        return ends[name]

    def drop_other_generations(self) -> None:
        """Delete the runs that were saved by other starts of the same bisect."""
        for generation in set(_generations(self.folder)) - {self.generation}:
            state.remove_tree(generation / "runs" if generation == self.folder else generation)


@contextmanager
def open_journal(home: Path, name: str, resume: bool) -> Iterator[Journal]:
    """Lock the bisect called `name` and yield its journal.

    With `resume`, continue the newest generation that has any runs. Otherwise start a new one.
    """
    folder = home / "bisects" / name
    with state.locked(home, f"bisect-{name}", "the same bisect"):
        folder.mkdir(parents=True, exist_ok=True)
        state.mark_used(folder)
        generations = _generations(folder)
        if resume:
            generation = max(generations[::-1], key=lambda one: any(one.glob("runs/*.json")))
        else:
            last = generations[-1].name.removeprefix("attempt-") if generations[1:] else 0
            generation = folder / f"attempt-{int(last) + 1:06}"
        yield Journal(folder, generation)


@contextmanager
def scratch_journal() -> Iterator[Journal]:
    """Yield a temporary journal, for planning a bisect without saving anything."""
    with TemporaryDirectory() as folder:
        yield Journal(Path(folder), Path(folder))


def _generations(folder: Path) -> list[Path]:
    """Return the folder of each fresh start of a bisect, oldest first.

    The list begins with `folder` itself, because lab 0.1 saved its runs directly there.
    """
    return [folder, *sorted(folder.glob(f"attempt-{'[0-9]' * 6}"))]


def _read(path: Path) -> SavedRun | None:
    """Load a saved run, or return None if it is damaged so that the search simply repeats it."""
    saved = (state.read_json(path) or {}).get("run")
    try:
        run = SavedRun.model_validate(upgrade_run(saved) if isinstance(saved, dict) else saved)
    except ValidationError:
        return None
    return run if path.with_suffix(".log").is_file() else None
