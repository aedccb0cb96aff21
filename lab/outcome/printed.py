"""What a run's output says beyond the harness's account of it."""

import re
from collections.abc import Iterator

from lab.outcome.frames import exception_of, is_library
from lab.outcome.model import Outcome

_TRACEBACK = re.compile(
    r"^(?:(?P<header>Process .*:|Exception in thread .*|Exception ignored .*)\n)?"
    r"Traceback \(most recent call last\):\n(?P<frames>(?:  .*\n)++)"
    r"(?:[\w<>]+\.)*(?P<type>[^\W\d]\w*)(?:: (?P<message>.*(?:\n(?!Traceback ).+){0,30})|$)"
    r"(?P<chained>(?:\n\"\"\")?\n\n(?:During handling|The above exception))?",
    re.MULTILINE,
)
_FRAME = re.compile(r'^  File "(.*)", line (\d+), in (.*)$', re.MULTILINE)
_ECHOES = (
    # Python's tracebacks, with the bars of an exception group or the E of pytest before them
    re.compile(r'^((E?[ |]*)  File ".*", line \d+.*\n)(?:\2    .*\n)+', re.MULTILINE),
    re.compile(r"^( *\S.*:\d+: \w*Warning: .*\n)  .*\n", re.MULTILINE),
    re.compile(r"^(\S+:\d+: in \S+\n)(?:    .*\n)+", re.MULTILINE),
)
_PYTEST_FAILURE = re.compile(r"^_+ .+ _+\n\n(?:(?!=+ |-+ Captured).*\n)*", re.MULTILINE)


def without_echoes(output: str) -> str:
    """`output` less the lines of source that tracebacks, warnings and pytest quote."""
    for echo in _ECHOES:
        output = echo.sub(r"\1", output)
    return _PYTEST_FAILURE.sub(lambda found: re.sub(r"\n(>   |    ).*", "", found[0]), output)


def tracebacks(output: str) -> Iterator[Outcome]:
    """Those of other processes, and those that a library has logged, which are its own affair."""
    for found in _TRACEBACK.finditer(output):
        rows = [(file, int(line), name) for file, line, name in _FRAME.findall(found["frames"])]
        if found["chained"] or not rows:
            continue
        header = found["header"] or ""
        own = "ignored" not in header and not all(is_library(row[0]) for row in rows)
        origin = "thread" if "in thread" in header else "worker" if own else None
        failure = exception_of(found["type"], found["message"] or "", rows)
        yield failure.replace(origin=origin, tolerated=not own)


def shows(output: str, failure: Outcome) -> bool:
    """Whether a script has printed this error: its type, or a line of its message, even cut."""
    lines = [line.strip() for line in (failure.message or "").splitlines() if line.strip()]
    marks = [failure.type or "", *(line[:40] for line in lines[:1] + lines[-1:] if len(line) > 2)]
    return any(
        mark in output
        and (len(mark) == 40 or re.search(rf"(?<!\w){re.escape(mark)}(?!\w)", output))
        for mark in marks
    )
