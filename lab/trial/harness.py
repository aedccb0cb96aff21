"""The client for images/harness, the process that runs scripts inside an environment."""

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
from lab.text import decode_output, last_lines, strip_escapes

# The harness enforces the time limit itself. Lab waits this much longer before it intervenes, in
# case the script has stopped the harness.
_GRACE_SECONDS = 20
# One process ends another with these signals. A crash in the script raises none of them.
_TERMINATION_SIGNALS = (
    signal.SIGHUP,
    signal.SIGINT,
    signal.SIGQUIT,
    signal.SIGKILL,
    signal.SIGTERM,
)
_WANTS_COMPILER = 75  # an exit code of the harness


class CompilerWanted(MachineError):
    """The script called the compiler, which its environment does not have yet."""


@dataclass(frozen=True)
class Sandbox:
    """The limits and settings that apply to every run in one container."""

    limits: Limits
    links: Mapping[str, str]
    folders: Sequence[str]
    has_gpu: bool
    is_reused: bool
    harness_enforces_limits: bool  # true when the runtime cannot enforce the limits itself


@dataclass(frozen=True)
class Invocation:
    """A request for the harness to run Python once, in a new process and a fresh case folder."""

    command: Sequence[str]  # what follows `python`
    files: Mapping[str, bytes] = field(default_factory=dict)  # These override the case's files.
    seconds: float | None = None  # None means the trial's own time limit.
    # Output and errors that match this signature are kept even when the rest is truncated.
    signature: Signature | None = None
    watch_caught: bool = False  # report the errors that the case's own code catches
    coverage: bool = False  # record the files of TVM in which a function is called
    trace_lines: bool = False  # record each line of TVM's Python that runs, as PATH:LINE
    collect: Sequence[str] = ()  # files whose content is returned in `Execution.files`
    keep: Path | None = None  # a folder that receives every file that the script writes
    # Modules to import once for all later runs. That changes the order of imports.
    preload: Sequence[str] = ()
    # Exit without the interpreter's shutdown, which may wait for threads that a preloaded module
    # started and that did not survive the fork.
    skip_shutdown: bool = False


@dataclass(frozen=True)
class Execution:
    """The harness's report on one invocation: how it ended, what it printed, and its events."""

    ending: Ending
    output: str
    seconds: float
    events: Events = field(default_factory=Events)
    output_cut: bool = False  # whether the middle of the output was left out
    peak_memory: int = 0
    facts: dict[str, Any] = field(default_factory=dict)  # the versions that are installed
    coverage: tuple[str, ...] = ()
    files: dict[str, bytes] = field(default_factory=dict)
    install_seconds: float = 0  # spent before it, on installing what the script asked for
    used_up: bool = False  # whether the run left something that could change a later run


class Harness:
    """A connection to a running harness process, which executes invocations one at a time."""

    def __init__(self, session: Session, sandbox: Sandbox) -> None:
        self._session, self._sandbox = session, sandbox
        self._stdout, self._stderr = bytearray(), bytearray()

    def run(self, invocation: Invocation) -> Execution:
        """Run one invocation and return the harness's report.

        Raise MachineError if something outside the run ended it.
        """
        seconds = invocation.seconds or self._sandbox.limits.seconds
        assert seconds, "every script has a time limit"
        request = _request(self._sandbox, invocation, seconds)
        printed: list[str] = []
        with self._session.time_limit(seconds + _GRACE_SECONDS):
            self._session.send(json.dumps(request).encode() + b"\n")
            for message in self._messages():
                if "output" in message:
                    printed.append(message["output"])
                elif "file" in message and invocation.keep:
                    _append_to_file(
                        invocation.keep, message["file"], base64.b64decode(message["data"])
                    )
                elif "end" in message:
                    execution = _parse_execution(message["end"], strip_escapes("".join(printed)))
                    _check_not_killed_externally(execution, self._sandbox.harness_enforces_limits)
                    return execution
                elif "error" in message.get("gpu", {}):
                    raise Skipped(
                        f"The GPU is not usable inside the environment: {message['gpu']['error']}.",
                        "Install the NVIDIA Container Toolkit, or use --runtime local.",
                    )
            return self._handle_early_exit(strip_escapes("".join(printed)), seconds)

    def _messages(self) -> Iterator[dict[str, Any]]:
        """Yield the harness's JSON messages until its output ends."""
        searched = 0
        while True:
            while (end := self._stdout.find(b"\n", searched)) >= 0:
                line, searched = bytes(self._stdout[:end]), 0
                del self._stdout[: end + 1]
                if line.startswith(b'{"'):
                    yield json.loads(line)
            searched = len(self._stdout)
            del self._stderr[:-4000]
            if not self._session.receive(self._stdout.extend, self._stderr.extend):
                return

    def _handle_early_exit(self, output: str, seconds: float) -> Execution:
        """Handle a harness that exited without reporting how the run ended.

        Return a timeout or out-of-memory execution if a limit was the cause, and otherwise raise
        MachineError.
        """
        ended = self._session.wait()
        if ended.code == _WANTS_COMPILER:
            raise CompilerWanted(
                "The script called the compiler in a way that lab cannot follow.",
                "Let it call g++ by its name, or pass its environment variables on.",
            )
        if ended.timed_out or ended.oom:
            return Execution(Ending(limit="time" if ended.timed_out else "memory"), output, seconds)
        stderr = last_lines(decode_output(self._stderr))
        raise MachineError(
            f"The run was cut off from outside, with exit code {ended.code}.\n{stderr}".strip(),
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
        "enforce": sandbox.harness_enforces_limits,
        "gpu": sandbox.has_gpu,
        "last": not sandbox.is_reused,
        "watch": _patterns_in_output(signature) if signature else [],
        "signature": _error_filter(signature) if signature else {},
        "watch_caught": invocation.watch_caught,
        "coverage": invocation.coverage,
        "trace_lines": invocation.trace_lines,
        "collect": invocation.collect,
        "keep": bool(invocation.keep),
        "preload": invocation.preload,
        "skip_shutdown": invocation.skip_shutdown,
    }


def _patterns_in_output(signature: Signature) -> list[str]:
    """Return the patterns whose matches the harness must keep when it truncates long output.

    They include the signature's message and types, because an error in another process appears only
    as a printed traceback.
    """
    patterns = pattern_parts(signature.output) if signature.output else []
    if signature.message:
        patterns.append(signature.message.removeprefix("^").removeprefix(r"\s*"))
    return [*patterns, *(rf"^[\w.]*{name}\b" for name in signature.types)]


def _error_filter(signature: Signature) -> dict[str, object]:
    """Return the parts of a signature by which the harness recognises errors that it must keep."""
    test = (signature.test or "").rpartition(".py::")[2]
    return {"types": signature.types, "message": signature.message or "", "test": test}


def _append_to_file(folder: Path, name: str, data: bytes) -> None:
    """Append `data` to the file `name` in `folder`, ignoring a name that escapes the folder."""
    path = folder / name
    if path.resolve().is_relative_to(folder.resolve()):
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab") as file:
            file.write(data)


def _parse_execution(end: dict[str, Any], output: str) -> Execution:
    ending = Ending(
        code=end["code"],
        signal=end["signal"],
        limit=end["limit"],
        exception=end["exception"],
        stack=end["stack"],
        native=end["native"],
        orphan_signals=end["strays"],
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
        used_up=end["used_up"],
    )


def _check_not_killed_externally(execution: Execution, shares_cgroup: bool) -> None:
    """Raise MachineError if the machine or a person ended the run, and not the script."""
    ending, events = execution.ending, execution.events
    if ending.limit:
        return
    killed = [failure for failure in events.side_failures if failure.signal == "SIGKILL"]
    # In a shared cgroup, the process that the kernel killed may not belong to this run.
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
    for number in sorted(set(_TERMINATION_SIGNALS) & received - explained):
        raise MachineError(
            f"The run was ended from outside, by {signal_name(number)}.",
            "Run it again. If it repeats, look for what kills processes on this machine, or for a "
            "`kill` command that the script starts.",
        )
