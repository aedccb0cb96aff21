"""What a script's tests, threads and workers reported while it ran."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from lab.outcome.frames import exception_of, frames_of, signal_name
from lab.outcome.model import Frame, Outcome
from lab.text import plain

# These run candidates that may crash or hang, and go on without them.
_TUNERS = re.compile(
    r"tvm/(.*/)?(autotvm|auto_scheduler|meta_schedule|rpc|exec)/|tvm/.*/popen_pool\.py"
)


@dataclass
class Events:
    failed: list[Outcome] = field(default_factory=list)  # tests
    unseen: list[Outcome] = field(default_factory=list)  # in threads and workers, or caught
    skipped: dict[str, str] = field(default_factory=dict)  # test: why
    addresses: dict[str, tuple[Frame, ...]] = field(default_factory=dict)  # and who wanted each
    has_tests: bool = False
    passed: int = 0
    running: str | None = None

    @property
    def ran_no_test(self) -> bool:
        return self.has_tests and not (self.passed or self.failed)


def read_events(text: str) -> Events:
    events = Events()
    for line in filter(None, text.split("\n")):
        with suppress(ValueError, LookupError, TypeError):  # Two processes may write at once.
            _add(events, json.loads(line))
    return events


def _add(events: Events, event: dict[str, Any]) -> None:
    kind, rows = event["event"], event.get("frames", ())
    test = plain(event.get("test") or "") or None
    if kind == "tests":
        events.has_tests = True
    elif kind == "running":
        events.running = test
    elif kind == "passed":
        events.passed += 1
    elif kind == "skipped":
        events.skipped[test or ""] = plain(event["why"]).removeprefix("Skipped: ")
    elif kind == "network":
        events.addresses.setdefault(plain(event["address"]), frames_of(rows))
    elif kind == "worker":
        events.unseen.append(dead_worker(event["signal"], frames_of(rows), events.running))
    else:
        rows = [row for row in rows if not row[0].endswith("/threading.py")]
        failure = exception_of(event["type"], event["message"], rows)
        tolerated = event.get("tolerated") or (kind == "thread" and in_tuner(failure.frames))
        tolerated = tolerated and not failure.in_tvm_import
        failure = failure.replace(test=test or events.running, tolerated=tolerated)
        if kind == "failed":
            events.failed.append(failure)
        else:
            events.unseen.append(failure.replace(origin=kind))


def killed_by(number: int, **more: Any) -> Outcome:
    return Outcome(kind="signal", signal=signal_name(number), type=signal_name(number), **more)


def dead_worker(number: int, frames: tuple[Frame, ...] = (), test: str | None = None) -> Outcome:
    """`frames` are those of the process that waited for it."""
    return killed_by(number, frames=frames, test=test, origin="worker", tolerated=in_tuner(frames))


def in_tuner(frames: Iterable[Frame]) -> bool:
    return any(_TUNERS.match(frame.file or "") for frame in frames)
