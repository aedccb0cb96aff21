"""Finds failures in a run's printed output, to supplement what the harness reports."""

import re
from collections.abc import Iterable, Iterator
from functools import cache

from lab.case.fields import Origin
from lab.outcome.frames import exception_of, is_library
from lab.outcome.model import Outcome

_TRACEBACK = re.compile(
    r"^(?:(?P<header>Process .*:|Exception in thread .*|Exception ignored .*)\n)?"
    r"Traceback \(most recent call last\):\n(?P<frames>(?:  .*\n)++)"
    r"(?:[\w<>]+\.)*(?P<type>[^\W\d]\w*)(?:: (?P<message>.*(?:\n(?!Traceback ).+){0,30})|$)"
    r"(?P<chained>(?:\n\"\"\")?\n\n(?:During handling|The above exception))?",
    re.MULTILINE,
)
_PHRASE_LENGTH = 40  # images/harness/lab_output.py uses the same length when it truncates output.
_FRAME = re.compile(r'^  File "(.*)", line (\d+), in (.*)$', re.MULTILINE)
_QUOTED_SOURCE = (
    # Python's tracebacks, with the bars of an exception group or the E of pytest before them
    re.compile(r'^((E?[ |]*)  File ".*", line \d+.*\n)(?:\2    .*\n)+', re.MULTILINE),
    re.compile(r"^( *\S.*:\d+: \w*Warning: .*\n)  .*\n", re.MULTILINE),
    re.compile(r"^(\S+:\d+: in \S+\n)(?:    .*\n)+", re.MULTILINE),
)
_PYTEST_FAILURE = re.compile(r"^_+ .+ _+\n\n(?:(?!=+ |-+ Captured).*\n)*", re.MULTILINE)


def without_quoted_source(output: str) -> str:
    """Return `output` without the source lines that tracebacks, warnings and pytest quote."""
    for pattern in _QUOTED_SOURCE:
        output = pattern.sub(r"\1", output)
    return _PYTEST_FAILURE.sub(lambda found: re.sub(r"\n(>   |    ).*", "", found[0]), output)


def tracebacks(output: str) -> Iterator[Outcome]:
    """Yield an outcome for each Python traceback printed in `output`.

    Tracebacks are the only evidence of exceptions in other processes. A traceback counts as a
    failure if it passes through the case's code and either ended a thread or worker or leads into
    TVM. Any other is marked as tolerated, because a library merely logged it or it concerns only
    the script.
    """
    for found in _TRACEBACK.finditer(output):
        rows = [(file, int(line), name) for file, line, name in _FRAME.findall(found["frames"])]
        if found["chained"] or not rows:
            continue
        header = found["header"] or ""
        in_script = "ignored" not in header and not all(is_library(row[0]) for row in rows)
        origin: Origin | None = (
            "thread" if "in thread" in header else "worker" if in_script else None
        )
        failure = exception_of(found["type"], found["message"] or "", rows)
        fails = in_script and (header or any(frame.in_tvm for frame in failure.frames))
        yield failure.replace(origin=origin, tolerated=not fails)


def printed_errors(errors: Iterable[Outcome], output: str) -> list[Outcome]:
    """Return the errors that appear in `output`, by a line of their message or by their type."""
    errors = list(errors)
    output = without_quoted_source(output) if errors else output
    is_printed = cache(lambda phrase: _has_phrase(output, phrase))
    by_message = {error for error in errors if any(map(is_printed, _phrases(error)))}
    # If an error was found by its message, that explains its type's name in the output, so the name
    # is not evidence for other errors of that type.
    explained = {error.type for error in by_message}
    return [
        error
        for error in errors
        if error in by_message or (error.type not in explained and is_printed(error.type or ""))
    ]


def _phrases(error: Outcome) -> list[str]:
    """Return the start of the message's first and last lines, as a script may print only part."""
    lines = [line.strip() for line in (error.message or "").splitlines() if line.strip()]
    return [line[:_PHRASE_LENGTH] for line in lines[:1] + lines[-1:] if len(line) > 2]


def _has_phrase(output: str, phrase: str) -> bool:
    """Return whether `output` contains `phrase`. A short phrase must match whole words."""
    if phrase not in output:
        return False
    is_long = len(phrase) >= _PHRASE_LENGTH // 2 and not phrase.isidentifier()
    return (
        is_long
        or len(phrase) == _PHRASE_LENGTH
        or bool(re.search(rf"(?<!\w){re.escape(phrase)}(?!\w)", output))
    )
