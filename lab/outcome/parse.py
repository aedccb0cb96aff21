"""Builds a run's outcome from the harness's report and the script's output."""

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
# pytest's exit codes for: all skipped, no such test, and no tests at all
_NO_TEST_CODES = (0, 4, 5)


@dataclass(frozen=True)
class Ending:
    """How the script's process ended, as the harness observed it.

    `signal` comes from the wait status and is never inferred from an exit code.
    """

    code: int | None = None
    signal: int | None = None
    limit: str | None = None  # "time", "memory" or "processes"
    exception: str = ""  # the uncaught exception as JSON, if there was one
    stack: str = ""
    native: list[list[str]] = field(default_factory=list)
    # signals that killed orphaned processes
    orphan_signals: list[int] = field(default_factory=list)
    oom: str | None = None  # "memory" or "machine-memory", if the kernel killed any process


def outcome_of(
    ending: Ending,
    events: Events,
    output: str,
    case: Case,
    signature: Signature | None = None,
) -> Outcome:
    """Return the outcome of a run, with its most informative failure first and the rest attached.

    The number of failures is capped, but those that match `signature` have a separate cap so that
    other failures cannot displace them.
    """
    side_failures = [*events.side_failures, *map(dead_worker, ending.orphan_signals)]
    main = _main_process_outcome(
        ending, output, events, _main_ran_out_of_memory(ending, side_failures)
    )
    if ending.oom == "memory" and main.kind != "oom":
        side_failures = _mark_kills_as_oom(side_failures)
    side_failures = _distinct_visible_failures(
        side_failures, [main, *events.test_failures], output, case
    )
    if events.endings:  # When tests ran, the test runner decides what counts as a failure.
        side_failures = [
            failure.replace(tolerated=not failure.in_tvm_import) for failure in side_failures
        ]
    skipped = None
    if main.kind == "exception" and main.type in _SKIPS:
        skipped, main = main.message or "No test ran.", Outcome(kind="ok", exit_code=ending.code)
    elif events.ran_no_test and main.kind in ("ok", "exit") and ending.code in _NO_TEST_CODES:
        skipped = "; ".join(dict.fromkeys(events.skip_reasons)) or _no_tests_reason(output)
        main = Outcome(kind="ok", exit_code=ending.code)
    parts = _most_informative_first(main, events.test_failures, side_failures)
    annotated = _capped([_with_context(part, events, output, case) for part in parts], signature)
    return annotated[0].replace(
        exit_code=ending.code,
        others=tuple(annotated[1:]),
        skipped=skipped,
        skipped_tests=tuple(name for name, how in events.endings.items() if how == "skipped"),
    )


def _capped(parts: list[Outcome], signature: Signature | None) -> list[Outcome]:
    """Cap a list of failures, but keep the script's own ending and the first signature matches."""
    rest = parts[_MAX_FAILURES:]
    endings = [part for part in rest if not (part.test or part.origin)][:1]
    fitting = [part for part in rest if signature and not mismatch(signature, part, None)]
    return [*parts[:_MAX_FAILURES], *dict.fromkeys([*fitting[:_MAX_FAILURES], *endings])]


def _no_tests_reason(output: str) -> str:
    errors = [line for line in output.splitlines() if line.startswith(("ERROR: ", "E   "))]
    return f"none was found{f' ({errors[-1]})' if errors else ''}"


def _most_informative_first(
    main: Outcome, tests: list[Outcome], side_failures: list[Outcome]
) -> list[Outcome]:
    """Merge a run's failures into one list, with the most informative first and tolerated last.

    A failed test or a printed error is more informative than an exit code.
    """
    stopped = main.kind in ("timeout", "oom") or (main.kind == "signal" and main.test)
    if stopped:
        parts = [main, *tests, *side_failures]
    elif main.kind in ("ok", "exit"):
        parts = [*tests, *side_failures, main]
    else:
        parts = [*tests, main, *side_failures]
    return sorted(parts, key=lambda part: part.tolerated)


def _distinct_visible_failures(
    side_failures: list[Outcome], known: list[Outcome], output: str, case: Case
) -> list[Outcome]:
    """Return the failures outside the main thread, plus printed tracebacks, without duplicates.

    Failures that are already in `known` are dropped. So is an error that the script caught and
    never printed, since the script has handled it.
    """
    caught = [failure for failure in side_failures if failure.origin == "caught"]
    silent = set(caught) - set(printed.printed_errors(caught, output))
    raised = {(x.type, x.message) for x in known if x.kind == "exception"}
    shown = [x for x in side_failures if x not in silent and (x.type, x.message) not in raised]
    sites = {_failure_site(x) for x in (*known, *shown)}
    for failure in printed.tracebacks(output):
        if _failure_site(failure) not in sites and not _is_quoted_from_case(failure, case):
            sites.add(_failure_site(failure))
            tolerated = failure.tolerated or in_tuner(failure.frames)
            shown.append(failure.replace(tolerated=tolerated))
    return sorted(dict.fromkeys(shown), key=lambda failure: failure.tolerated)


def _is_quoted_from_case(failure: Outcome, case: Case) -> bool:
    """Return whether a printed traceback is merely text copied from one of the case's files."""
    python = [frame for frame in failure.frames if not frame.native]
    quoted = f", line {python[-1].line}, in {python[-1].function}".encode() if python else b"\0"
    return any(
        quoted in (text := case.read(name)) and str(failure.type).encode() in text
        for name in case.files
        if name.endswith(_TEXT_FILES)
    )


def _failure_site(failure: Outcome) -> tuple[str | Frame | None, ...]:
    """Return a failure's type and innermost Python frame, which together identify duplicates."""
    python = [frame for frame in failure.frames if not frame.native]
    return failure.type, *python[-1:]


def _with_context(failure: Outcome, events: Events, output: str, case: Case) -> Outcome:
    """Add to a failure the script's failing statements, and any address or file it lacked."""
    own = (x for x in failure.frames if x.file in case.files and not x.native)
    statements = [text for x in own if (text := statement_at(case.read(str(x.file)), x.line or 0))]
    network = sandbox.unreachable_address(failure, events.addresses, output)
    return failure.replace(
        statement=statements[-1] if statements else None,
        callers=tuple(dict.fromkeys(statements[:-1])),
        network=network,
        missing_file=None if network else sandbox.missing_file(failure, case.is_left_behind),
    )


def _main_ran_out_of_memory(ending: Ending, side_failures: Iterable[Outcome]) -> bool:
    """Return whether the main process failed because it or a needed worker ran out of memory."""
    if ending.limit or ending.oom != "memory" or ending.code == 0:
        return ending.limit == "memory"
    killed = [failure.tolerated for failure in side_failures if failure.signal == "SIGKILL"]
    return ending.signal == signal.SIGKILL or not (killed and all(killed))


def _mark_kills_as_oom(side_failures: list[Outcome]) -> list[Outcome]:
    """Relabel the workers that SIGKILL ended as out of memory, adding one if none was reported."""
    if not any(failure.signal == "SIGKILL" for failure in side_failures):
        side_failures = [*side_failures, dead_worker(signal.SIGKILL)]
    return [
        x.replace(kind="oom", type=None, message=_OUT_OF_MEMORY) if x.signal == "SIGKILL" else x
        for x in side_failures
    ]


def _main_process_outcome(ending: Ending, output: str, events: Events, oom: bool) -> Outcome:
    """Return how the script's main process ended."""
    test = events.running
    if ending.limit == "time":
        frames = tuple(python_stack(ending.stack))
        return Outcome(kind="timeout", message="It ran out of time.", frames=frames, test=test)
    if oom:
        return Outcome(kind="oom", message=_OUT_OF_MEMORY, test=test)
    name = signal_name(ending.signal) if ending.signal else None
    # An exception takes precedence, because a crash during shutdown is only its consequence.
    if (raised := _parse_exception(ending.exception)) and not ending.limit:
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


def _parse_exception(text: str) -> dict[str, Any] | None:
    try:
        raised = json.loads(text)
    except ValueError:
        return None
    return raised if isinstance(raised, dict) and "frames" in raised else None


def abort_message(output: str) -> str | None:
    """Return the last error line that glibc, libstdc++ or LLVM printed, or None if there is none.

    That line is all that distinguishes one SIGABRT from another.
    """
    marks = ("what():", "LLVM ERROR", "Assertion", "free(", "malloc", "corrupt", "terminate called")
    lines = reversed(output[-20_000:].splitlines())
    return next((line.strip() for line in lines if any(mark in line for mark in marks)), None)
