"""Lab's side of the harness in images/harness, which runs scripts inside an environment."""

import base64
import json
import signal
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from lab.case.model import Signature
from lab.errors import MachineError, Skipped
from lab.outcome.events import Events, read_events
from lab.outcome.excerpt import pattern_parts
from lab.outcome.frames import signal_name
from lab.outcome.parse import Ending
from lab.runtime.protocol import Limits, Session
from lab.text import from_output, last_lines, plain

# The harness stops a run itself. This is for when the script has stopped the harness.
_GRACE_SECONDS = 20
# The signals with which one process ends another. A fault of the script's raises none of them.
_STOPPING = (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGKILL, signal.SIGTERM)


@dataclass(frozen=True)
class Sandbox:
    """What holds for every run in one container."""

    limits: Limits
    links: Mapping[str, str]
    folders: Sequence[str]
    has_gpu: bool
    is_reused: bool
    watches_limits: bool  # The engine does not enforce them, so the harness has to.


@dataclass(frozen=True)
class Invocation:
    """One start of Python, in a new process and a fresh copy of the case."""

    command: Sequence[str]  # what follows `python`
    files: Mapping[str, bytes] = field(default_factory=dict)  # These replace the case's.
    seconds: float | None = None  # None: the trial's own limit
    # No cap on output or on errors drops what this describes.
    signature: Signature | None = None
    watch_caught: bool = False  # report the errors that the case's own code catches
    coverage: bool = False
    collect: Sequence[str] = ()  # files to bring back
    keep: Path | None = None  # a folder for every file that the script writes
    # Modules to import once for all later runs. That changes the order of imports.
    preload: Sequence[str] = ()
    # End without the interpreter's shutdown, which may wait for a preloaded module's lost threads.
    skip_shutdown: bool = False


@dataclass(frozen=True)
class Execution:
    """What the harness saw of one invocation."""

    ending: Ending
    output: str
    seconds: float
    events: Events = field(default_factory=Events)
    output_cut: bool = False  # whether the middle of the output was left out
    peak_memory: int = 0
    facts: dict[str, Any] = field(default_factory=dict)  # the versions that are installed
    coverage: tuple[str, ...] = ()
    files: dict[str, bytes] = field(default_factory=dict)


class Harness:
    def __init__(self, session: Session, sandbox: Sandbox) -> None:
        self._session, self._sandbox = session, sandbox
        self._pending, self._complaints = bytearray(), bytearray()

    def run(self, invocation: Invocation) -> Execution:
        """Raises MachineError if something outside the run ended it."""
        seconds = invocation.seconds or self._sandbox.limits.seconds
        assert seconds, "every script has a time limit"
        request = _request(self._sandbox, invocation, seconds)
        printed: list[str] = []
        with self._session.time_limit(seconds + _GRACE_SECONDS):
            self._session.send(json.dumps(request).encode() + b"\n")
            for answer in self._answers():
                if "output" in answer:
                    printed.append(answer["output"])
                elif "file" in answer and invocation.keep:
                    _append(invocation.keep, answer["file"], base64.b64decode(answer["data"]))
                elif "end" in answer:
                    execution = _finished(answer["end"], plain("".join(printed)))
                    _check_machine(execution, self._sandbox.watches_limits)
                    return execution
                elif "error" in answer.get("gpu", {}):
                    raise Skipped(
                        f"The GPU is not usable inside the environment: {answer['gpu']['error']}.",
                        "Install the NVIDIA Container Toolkit, or use --runtime local.",
                    )
            return self._lost(plain("".join(printed)), seconds)

    def _answers(self) -> Iterator[dict[str, Any]]:
        searched = 0
        while True:
            while (end := self._pending.find(b"\n", searched)) >= 0:
                line, searched = bytes(self._pending[:end]), 0
                del self._pending[: end + 1]
                if line.startswith(b'{"'):
                    yield json.loads(line)
            searched = len(self._pending)
            del self._complaints[:-4000]
            if not self._session.receive(self._pending.extend, self._complaints.extend):
                return

    def _lost(self, output: str, seconds: float) -> Execution:
        """The harness ended without an answer."""
        ended = self._session.wait()
        if ended.timed_out or ended.oom:
            return Execution(Ending(limit="time" if ended.timed_out else "memory"), output, seconds)
        said = last_lines(from_output(self._complaints))
        raise MachineError(
            f"The run was cut off from outside, with exit code {ended.code}.\n{said}".strip(),
            "Run it again. If it repeats, the script may be killing its parent process; "
            "otherwise try `lab doctor`.",
        )


def _request(sandbox: Sandbox, invocation: Invocation, seconds: float) -> dict[str, object]:
    signature = invocation.signature
    return {
        "command": invocation.command,
        "files": {name: base64.b64encode(x).decode() for name, x in invocation.files.items()},
        "links": sandbox.links,
        "folders": sandbox.folders,
        "seconds": seconds,
        "memory": sandbox.limits.memory,
        "processes": sandbox.limits.processes,
        "scratch": sandbox.limits.scratch,
        "enforce": sandbox.watches_limits,
        "gpu": sandbox.has_gpu,
        "last": not sandbox.is_reused,
        "watch": _patterns_in_output(signature) if signature else [],
        "signature": _error_filter(signature) if signature else {},
        "watch_caught": invocation.watch_caught,
        "coverage": invocation.coverage,
        "collect": invocation.collect,
        "keep": bool(invocation.keep),
        "preload": invocation.preload,
        "skip_shutdown": invocation.skip_shutdown,
    }


def _patterns_in_output(signature: Signature) -> list[str]:
    """What to keep of a long output. Another process's error shows only in its traceback."""
    patterns = pattern_parts(signature.output) if signature.output else []
    if signature.message:
        patterns.append(signature.message.removeprefix("^").removeprefix(r"\s*"))
    return [*patterns, *(rf"^[\w.]*{name}\b" for name in signature.types)]


def _error_filter(signature: Signature) -> dict[str, object]:
    test = (signature.test or "").rpartition(".py::")[2]
    return {"types": signature.types, "message": signature.message or "", "test": test}


def _append(folder: Path, name: str, data: bytes) -> None:
    path = folder / name
    if path.resolve().is_relative_to(folder.resolve()):
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab") as file:
            file.write(data)


def _finished(end: dict[str, Any], output: str) -> Execution:
    ending = Ending(
        code=end["code"],
        signal=end["signal"],
        limit=end["limit"],
        exception=end["exception"],
        stack=end["stack"],
        native=end["native"],
        strays=end["strays"],
        oom=end["oom"],
    )
    return Execution(
        ending,
        output,
        end["seconds"],
        events=read_events(end["events"]),
        output_cut=end["output_cut"],
        peak_memory=end["peak_memory"],
        facts=end["facts"],
        coverage=tuple(end["coverage"].splitlines()),
        files={name: base64.b64decode(data) for name, data in end["files"].items()},
    )


def _check_machine(execution: Execution, shares_cgroup: bool) -> None:
    """Raise if the run was ended by the machine, or by a person, and not by its own doing."""
    ending, events = execution.ending, execution.events
    if ending.limit:
        return
    killed = [failure for failure in events.unseen if failure.signal == "SIGKILL"]
    # In a cgroup that others share, the kernel's victim may have been one of them.
    was_hit = killed or (ending.signal == signal.SIGKILL if shares_cgroup else ending.code != 0)
    if ending.oom == "machine-memory" and was_hit:
        raise MachineError(
            "The machine ran out of memory before the script reached its own limit.",
            "Free some memory, run fewer --jobs, or give a --memory that the machine has.",
        )
    received = {ending.signal, signal.SIGINT if events.interrupted else None}
    # Tuners and tests kill workers on purpose, in ways that lab does not always see.
    if not events.endings and any(not failure.tolerated for failure in killed):
        received.add(signal.SIGKILL)
    explained = {*events.own_signals, *([signal.SIGKILL] if ending.oom == "memory" else [])}
    for number in sorted(set(_STOPPING) & received - explained):
        raise MachineError(
            f"The run was ended from outside, by {signal_name(number)}.",
            "Run it again. If it repeats, look for what kills processes on this machine, or for a "
            "`kill` command that the script starts.",
        )
