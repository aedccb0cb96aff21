"""From the harness's account of a run to its outcome."""

import json
import signal
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from lab.case.model import Case, Signature
from lab.outcome import printed, sandbox
from lab.outcome.events import Events, dead_worker, in_tuner, killed_by
from lab.outcome.frames import exception_of, native_stack, python_stack, signal_name
from lab.outcome.model import Frame, Outcome
from lab.outcome.signature import mismatch
from lab.python_source import statement_at

_MAX_FAILURES = 200
_OUT_OF_MEMORY = "It ran out of memory."
_TEXT_FILES = (".py", ".txt", ".md", ".log")
_SKIPS = ("Skipped", "SkipTest")  # what pytest and unittest raise
_NO_TEST_CODES = (0, 4, 5)  # all skipped, a test that is not there, and no test at all


@dataclass(frozen=True)
class Ending:
    """What the harness saw. A signal is known from the wait status, never from an exit code."""

    code: int | None = None
    signal: int | None = None
    limit: str | None = None  # "time", "memory" or "processes"
    exception: str = ""  # JSON, if one was not caught
    stack: str = ""
    native: list[list[str]] = field(default_factory=list)
    strays: list[int] = field(default_factory=list)  # signals that killed orphans
    oom: str | None = None  # "memory" or "machine-memory", if the kernel killed any process


def outcome_of(
    ending: Ending,
    events: Events,
    output: str,
    case: Case,
    signature: Signature | None = None,
) -> Outcome:
    """How a run ended, with its other failures. Of very many, those that fit `signature` stay."""
    unseen = [*events.unseen, *map(dead_worker, ending.strays)]
    main = _main(ending, output, events, _lost_to_memory(ending, unseen))
    if ending.oom == "memory" and main.kind != "oom":
        unseen = _out_of_memory(unseen)
    unseen = _shown(unseen, [main, *events.test_failures], output, case)
    if events.endings:  # The test runner has decided what these mean.
        unseen = [failure.replace(tolerated=not failure.in_tvm_import) for failure in unseen]
    skipped = None
    if main.kind == "exception" and main.type in _SKIPS:
        skipped, main = main.message or "No test ran.", Outcome(kind="ok", exit_code=ending.code)
    elif events.ran_no_test and main.kind in ("ok", "exit") and ending.code in _NO_TEST_CODES:
        skipped = "; ".join(dict.fromkeys(events.skip_reasons)) or _none_found(output)
        main = Outcome(kind="ok", exit_code=ending.code)
    parts = _in_order(main, events.test_failures, unseen)
    placed = _capped([_placed(part, events, output, case) for part in parts], signature)
    return placed[0].replace(
        exit_code=ending.code,
        others=tuple(placed[1:]),
        skipped=skipped,
        skipped_tests=tuple(name for name, how in events.endings.items() if how == "skipped"),
    )


def _capped(parts: list[Outcome], signature: Signature | None) -> list[Outcome]:
    """The first failures, the run's own ending, and the first of those that fit the signature."""
    rest = parts[_MAX_FAILURES:]
    endings = [part for part in rest if not (part.test or part.origin)][:1]
    fitting = [part for part in rest if signature and not mismatch(signature, part, None)]
    return [*parts[:_MAX_FAILURES], *dict.fromkeys([*fitting[:_MAX_FAILURES], *endings])]


def _none_found(output: str) -> str:
    said = [line for line in output.splitlines() if line.startswith(("ERROR: ", "E   "))]
    return f"none was found{f' ({said[-1]})' if said else ''}"


def _in_order(main: Outcome, tests: list[Outcome], unseen: list[Outcome]) -> list[Outcome]:
    """The most telling first. A failed test or a printed error says more than an exit code."""
    stopped = main.kind in ("timeout", "oom") or (main.kind == "signal" and main.test)
    if stopped:
        parts = [main, *tests, *unseen]
    elif main.kind in ("ok", "exit"):
        parts = [*tests, *unseen, main]
    else:
        parts = [*tests, main, *unseen]
    return sorted(parts, key=lambda part: part.tolerated)


def _shown(unseen: list[Outcome], known: list[Outcome], output: str, case: Case) -> list[Outcome]:
    """Each failure once. An error that is caught and never printed is the script's own affair."""
    caught = [failure for failure in unseen if failure.origin == "caught"]
    silent = set(caught) - set(printed.shown_errors(caught, output))
    raised = {(x.type, x.message) for x in known if x.kind == "exception"}
    shown = [x for x in unseen if x not in silent and (x.type, x.message) not in raised]
    places = {_place(x) for x in (*known, *shown)}
    for failure in printed.tracebacks(output):
        if _place(failure) not in places and not _is_quotation(failure, case):
            places.add(_place(failure))
            tolerated = failure.tolerated or in_tuner(failure.frames)
            shown.append(failure.replace(tolerated=tolerated))
    return sorted(dict.fromkeys(shown), key=lambda failure: failure.tolerated)


def _is_quotation(failure: Outcome, case: Case) -> bool:
    """Whether a printed traceback is only text that one of the case's files holds."""
    python = [frame for frame in failure.frames if not frame.native]
    quoted = f", line {python[-1].line}, in {python[-1].function}".encode() if python else b"\0"
    return any(
        quoted in (text := case.read(name)) and str(failure.type).encode() in text
        for name in case.files
        if name.endswith(_TEXT_FILES)
    )


def _place(failure: Outcome) -> tuple[str | Frame | None, ...]:
    python = [frame for frame in failure.frames if not frame.native]
    return failure.type, *python[-1:]


def _placed(failure: Outcome, events: Events, output: str, case: Case) -> Outcome:
    own = (x for x in failure.frames if x.file in case.files and not x.native)
    statements = [text for x in own if (text := statement_at(case.read(str(x.file)), x.line or 0))]
    network = sandbox.wanted_address(failure, events.addresses, output)
    return failure.replace(
        statement=statements[-1] if statements else None,
        callers=tuple(dict.fromkeys(statements[:-1])),
        network=network,
        missing_file=None if network else sandbox.missing_file(failure, case.left_behind),
    )


def _lost_to_memory(ending: Ending, unseen: Iterable[Outcome]) -> bool:
    """Whether the main process failed for memory, its own or that of a worker that it needed."""
    if ending.limit or ending.oom != "memory" or ending.code == 0:
        return ending.limit == "memory"
    killed = [failure.tolerated for failure in unseen if failure.signal == "SIGKILL"]
    return ending.signal == signal.SIGKILL or not (killed and all(killed))


def _out_of_memory(unseen: list[Outcome]) -> list[Outcome]:
    if not any(failure.signal == "SIGKILL" for failure in unseen):
        unseen = [*unseen, dead_worker(signal.SIGKILL)]
    return [
        x.replace(kind="oom", type=None, message=_OUT_OF_MEMORY) if x.signal == "SIGKILL" else x
        for x in unseen
    ]


def _main(ending: Ending, output: str, events: Events, oom: bool) -> Outcome:
    """How the script's own process ended."""
    test = events.running
    if ending.limit == "time":
        frames = tuple(python_stack(ending.stack))
        return Outcome(kind="timeout", message="It ran out of time.", frames=frames, test=test)
    if oom:
        return Outcome(kind="oom", message=_OUT_OF_MEMORY, test=test)
    name = signal_name(ending.signal) if ending.signal else None
    # An exception comes first: a crash on the way out is only its consequence.
    if (raised := _raised(ending.exception)) and not ending.limit:
        failure = exception_of(raised["type"], raised["message"], raised["frames"])
        return failure.replace(exit_code=ending.code, signal=name)
    if ending.signal:
        too_many = "It started too many processes." if ending.limit else None
        message = too_many or (abort_message(output) if name == "SIGABRT" else None)
        frames = (*python_stack(ending.stack), *native_stack(ending.native))
        return killed_by(ending.signal).replace(
            message=message, frames=frames, test=test, at_exit=events.finished
        )
    if ending.code:
        last = output.strip().rpartition("\n")[2][-500:]
        return Outcome(kind="exit", exit_code=ending.code, message=last or None, test=test)
    return Outcome(kind="ok", exit_code=0)


def _raised(text: str) -> dict[str, Any] | None:
    try:
        raised = json.loads(text)
    except ValueError:
        return None
    return raised if isinstance(raised, dict) and "frames" in raised else None


def abort_message(output: str) -> str | None:
    """All aborts look alike but for what glibc, libstdc++ or LLVM said just before."""
    marks = ("what():", "LLVM ERROR", "Assertion", "free(", "malloc", "corrupt", "terminate called")
    lines = reversed(output[-20_000:].splitlines())
    return next((line.strip() for line in lines if any(mark in line for mark in marks)), None)
