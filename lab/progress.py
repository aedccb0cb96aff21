"""Show progress on stderr: live progress bars on a terminal, and plain lines in a pipe."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from lab.text import redact, strip_escapes

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID

# Seconds between progress lines in a pipe: a CI log shows that lab is alive but stays readable.
_PLAIN_INTERVAL = 60.0
_SECONDS_TO_ESTIMATE, _SHARE_TO_ESTIMATE = 30.0, 0.05

_mutex = threading.RLock()
_display: "Progress | None" = None
_last_update = 0.0  # when an activity last printed its progress as a plain line
_last_title = ""


class Activity:
    """The progress of one long task. Given a total, it shows a percentage and the time left."""

    def __init__(self, title: str, total: float | None, task: "TaskID | None") -> None:
        self._title = title
        self._total = total
        self._task = task
        self._done = 0.0
        self._detail = ""
        self._started = time.monotonic()
        # The time and amount of the first progress update. Earlier time is setup, so the estimate
        # of the time left ignores it.
        self._first_update: tuple[float, float] | None = None

    def advance(self, amount: float = 1) -> None:
        with _mutex:
            self.update(done=self._done + amount)

    def update(
        self, done: float | None = None, total: float | None = None, detail: str | None = None
    ) -> None:
        global _last_update
        with _mutex:
            now = time.monotonic()
            self._done = self._done if done is None else done
            self._total = self._total if total is None else total
            self._detail = self._detail if detail is None else strip_escapes(redact(detail))
            self._first_update = self._first_update or ((now, self._done) if self._done else None)
            text, left = f"{self._title} {self._detail}".strip(), self._time_left(now)
            if _display is not None and self._task is not None:
                _display.update(
                    self._task, completed=self._done, total=self._total, description=text, left=left
                )
            elif now - max(self._started, _last_update) >= _PLAIN_INTERVAL:
                _last_update = now
                share = f"{min(self._done / self._total, 1):.0%}" if self._total else ""
                so_far = f"{(now - self._started) / 60:.0f} min so far"
                notice(f"{text}: {', '.join(filter(None, (share, left or so_far)))}")

    def _time_left(self, now: float) -> str:
        """Return the estimated time left as text, or "" until enough work has been timed."""
        if not (self._total and self._first_update):
            return ""
        seconds, amount = now - self._first_update[0], self._done - self._first_update[1]
        if seconds < _SECONDS_TO_ESTIMATE or amount < _SHARE_TO_ESTIMATE * self._total:
            return ""
        minutes = round(max(self._total - self._done, 0) * seconds / amount / 60)
        return f"about {minutes} min left" if minutes else "under a minute left"


def notice(text: str) -> None:
    """Print a permanent line on stderr, above any progress bars, with passwords redacted."""
    text = strip_escapes(redact(text))
    with _mutex:
        if _display is not None:
            _display.console.print(text, markup=False, highlight=False, soft_wrap=True)
        else:
            print(text, file=sys.stderr, flush=True)


@contextmanager
def step(title: str, total: float | None = None) -> Iterator[Activity]:
    """Show `title` while the block runs. Steps may nest, and may run in several threads."""
    global _display, _last_title
    title = strip_escapes(redact(title))
    if not sys.stderr.isatty():
        if title != _last_title:  # Skip repeats, since a bisect runs one probe many times.
            notice(title)
        _last_title = title
        yield Activity(title, total, None)
        return
    with _mutex:
        display = _display = _display or _start_display()
        task = display.add_task(title, total=total, left="")
    try:
        yield Activity(title, total, task)
    finally:
        with _mutex:
            display.remove_task(task)
            if not display.tasks:
                display.stop()
                _display = None


def _start_display() -> "Progress":
    from rich import progress as bars
    from rich.console import Console

    display = bars.Progress(
        bars.SpinnerColumn(),
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(bar_width=16),
        bars.TaskProgressColumn(),
        bars.TimeElapsedColumn(),
        bars.TextColumn("{task.fields[left]}"),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    display.start()
    return display
