"""Every run of one bisect, saved as it ends.

A run is kept as what happened and not as a verdict, so `--resume` can judge it by a new `--match`.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import ValidationError

from lab import state
from lab.case.fields import Model
from lab.outcome.model import Outcome


class Run(Model):
    ref: str
    # The commit whose library it ran on, if that is not its own.
    library: str | None = None
    # How it was built or run. Only runs of one way are ever compared.
    way: str
    # The measurement that it is part of.
    group: str = ""
    # None if it did not build, and then `error` says why.
    outcome: Outcome | None = None
    error: str | None = None
    build: str | None = None
    prepare_seconds: float = 0.0
    run_seconds: float = 0.0
    script_seconds: float = 0.0
    peak_memory: int | None = None
    called: tuple[str, ...] = ()
    environment: dict[str, str] = {}
    deviations: tuple[str, ...] = ()
    number: int = 0

    @property
    def ran(self) -> bool:
        """Whether TVM was built and could be imported."""
        return self.outcome is not None and not self.outcome.in_tvm_import

    @property
    def problem(self) -> str:
        """What went wrong, in a line; empty for a pass."""
        if self.outcome is None:
            return self.error or "It does not build."
        return "" if self.outcome.kind == "ok" else str(self.outcome)[:300]


class Journal:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.runs = [run for path in sorted(folder.glob("runs/*.json")) if (run := _read(path))]
        self._mutex = threading.Lock()

    def add(self, run: Run, output: str) -> Run:
        with self._mutex:
            run = run.model_copy(update={"number": self.runs[-1].number + 1 if self.runs else 1})
            # The record goes last: a run counts only once all of it is there.
            state.write_atomic(self.log(run), output)
            state.write_json(
                self.log(run).with_suffix(".json"), {"run": run.model_dump(mode="json")}
            )
            self.runs.append(run)
        return run

    def log(self, run: Run) -> Path:
        return self.folder / "runs" / f"{run.number:05}.log"

    def output(self, run: Run) -> str:
        return self.log(run).read_text(encoding="utf-8", errors="replace")

    def hold(self, ref: str, resolve: Callable[[str], str]) -> str:
        """What `ref` resolved to when this bisect began. A branch may have moved since."""
        path = self.folder / "ends.json"
        ends = (state.read_json(path) or {}).get("ends", {})
        if ref not in ends:
            ends[ref] = resolve(ref)
            state.write_json(path, {"ends": ends})
        return str(ends[ref])


@contextmanager
def open_journal(home: Path, name: str, resume: bool) -> Iterator[Journal]:
    folder = home / "bisects" / name
    with state.locked(home, f"bisect-{name}", "the same bisect"):
        if not resume:
            state.remove_tree(folder)
        folder.mkdir(parents=True, exist_ok=True)
        state.mark_used(folder)
        yield Journal(folder)


def _read(path: Path) -> Run | None:
    """None for a damaged run, which is then simply made again."""
    try:
        run = Run.model_validate((state.read_json(path) or {}).get("run"))
    except ValidationError:
        return None
    return run if path.with_suffix(".log").is_file() else None
