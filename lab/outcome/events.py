"""Parses the events that the harness reports from a script's tests, threads and workers."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from lab.outcome.frames import exception_of, frames_of, signal_name
from lab.outcome.model import Frame, Outcome, TestEnding, TestResult
from lab.text import strip_escapes

# TVM's tuners run candidates that may crash or hang, and carry on when they do.
_TUNERS = re.compile(
    r"tvm/(.*/)?(autotvm|auto_scheduler|meta_schedule|rpc|exec)/|tvm/.*/popen_pool\.py"
)
_FAILING = ("failed", "error")


@dataclass
class Events:
    """Everything that a script's tests, threads and child processes reported during one run."""

    # How each test ended, in the order in which they ran.
    endings: dict[str, TestEnding] = field(default_factory=dict)
    # The errors of tests, expected ones included, and of a file that pytest could not import.
    test_failures: list[Outcome] = field(default_factory=list)
    skip_reasons: list[str] = field(default_factory=list)
    # Failures that the main thread never saw: in threads and workers, or caught.
    side_failures: list[Outcome] = field(default_factory=list)
    # Each network address that could not be reached, with the stack that tried to reach it.
    addresses: dict[str, tuple[Frame, ...]] = field(default_factory=dict)
    # The signals that a process of the run sent to itself or to the script.
    own_signals: set[int] = field(default_factory=set)
    interrupted: bool = False
    finished: bool = False  # whether the script's last line was reached
    has_test_runner: bool = False
    running: str | None = None  # the test that is in progress

    @property
    def tests(self) -> tuple[TestResult, ...]:
        return tuple(TestResult(id=name, outcome=ending) for name, ending in self.endings.items())

    @property
    def ran_no_test(self) -> bool:
        """Return whether pytest or unittest started but skipped every test or found none."""
        all_skipped = set(self.endings.values()) <= {"skipped"}
        return self.has_test_runner and all_skipped and not self.test_failures


def read_events(text: str) -> Events:
    """Parse the harness's events, one JSON object per line, and skip malformed lines."""
    events = Events()
    for line in filter(None, text.split("\n")):
        with suppress(ValueError, LookupError, TypeError):  # Two processes may write at once.
            _add(events, json.loads(line))
    return events


def _add(events: Events, event: dict[str, Any]) -> None:
    kind, test = event["event"], strip_escapes(event.get("test") or "") or None
    if kind == "tests":
        events.has_test_runner = True
    elif kind == "running":
        events.running = test
    elif kind == "test":
        _add_test(events, test, event)
    elif kind == "own-signal":
        events.own_signals.add(event["signal"])
    elif kind == "interrupted":
        events.interrupted = True
    elif kind == "finished":
        events.finished = True
    elif kind == "network":
        events.addresses.setdefault(strip_escapes(event["address"]), frames_of(event["frames"]))
    elif kind == "worker":
        frames = frames_of(event["frames"])
        events.side_failures.append(dead_worker(event["signal"], frames, events.running))
    elif kind in ("thread", "caught"):
        failure = _exception(event)
        tolerated = event["tolerated"] if kind == "caught" else in_tuner(failure.frames)
        failure = failure.replace(
            origin=kind,
            test=events.running,
            from_tvm=event.get("from_tvm", False),
            tolerated=tolerated and not failure.in_tvm_import,
        )
        events.side_failures.append(failure)


def _add_test(events: Events, test: str | None, event: dict[str, Any]) -> None:
    ending = TestResult(id=test or "", outcome=event["outcome"]).outcome
    # A test is reported again if its teardown fails, and once for each subtest that fails.
    if test and events.endings.get(test) not in _FAILING:
        events.endings[test] = ending
    if ending == "skipped":
        events.skip_reasons.append(strip_escapes(event["why"]).removeprefix("Skipped: "))
    if event["error"]:
        failure = _exception(event["error"]).replace(test=test, tolerated=ending not in _FAILING)
        events.test_failures.append(failure)


def _exception(error: dict[str, Any]) -> Outcome:
    rows = [row for row in error.get("frames", ()) if not row[0].endswith("/threading.py")]
    return exception_of(error["type"], error["message"], rows)


def killed_by(number: int) -> Outcome:
    return Outcome(kind="signal", signal=signal_name(number), type=signal_name(number))


def dead_worker(number: int, frames: tuple[Frame, ...] = (), test: str | None = None) -> Outcome:
    """Return the outcome of a child process that was killed by the signal `number`.

    `frames` is the stack of the process that waited for the child.
    """
    tolerated = in_tuner(frames)
    return killed_by(number).replace(frames=frames, test=test, origin="worker", tolerated=tolerated)


def in_tuner(frames: Iterable[Frame]) -> bool:
    """Return whether any frame is in TVM's tuning or RPC code, which expects workers to fail."""
    return any(_TUNERS.match(frame.file or "") for frame in frames)
