"""What a run's output says beyond the harness's account of it."""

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
_PHRASE = 40  # characters; images/harness/lab_output.py keeps as many of a long output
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
    """The tracebacks in the output, which are all that is known of other processes' errors.

    One is a failure if a thread or a worker died of it, or if it leads from the case into TVM.
    Any other is tolerated: a library has logged it, or it is the script's own affair.
    """
    for found in _TRACEBACK.finditer(output):
        rows = [(file, int(line), name) for file, line, name in _FRAME.findall(found["frames"])]
        if found["chained"] or not rows:
            continue
        header = found["header"] or ""
        own = "ignored" not in header and not all(is_library(row[0]) for row in rows)
        origin: Origin | None = "thread" if "in thread" in header else "worker" if own else None
        failure = exception_of(found["type"], found["message"] or "", rows)
        fails = own and (header or any(frame.in_tvm for frame in failure.frames))
        yield failure.replace(origin=origin, tolerated=not fails)


def shown_errors(errors: Iterable[Outcome], output: str) -> list[Outcome]:
    """Those of the errors that a script has printed: a line of the message, or else the type."""
    errors = list(errors)
    output = without_echoes(output) if errors else output
    is_printed = cache(lambda phrase: _has_phrase(output, phrase))
    by_message = {error for error in errors if any(map(is_printed, _phrases(error)))}
    # A type's name in the output is accounted for if the message of such an error is there too.
    explained = {error.type for error in by_message}
    return [
        error
        for error in errors
        if error in by_message or (error.type not in explained and is_printed(error.type or ""))
    ]


def _phrases(error: Outcome) -> list[str]:
    """The start of the message's first line and of its last, since a script may cut a message."""
    lines = [line.strip() for line in (error.message or "").splitlines() if line.strip()]
    return [line[:_PHRASE] for line in lines[:1] + lines[-1:] if len(line) > 2]


def _has_phrase(output: str, phrase: str) -> bool:
    """A short phrase counts only as whole words."""
    if phrase not in output:
        return False
    is_long = len(phrase) >= _PHRASE // 2 and not phrase.isidentifier()
    return (
        is_long
        or len(phrase) == _PHRASE
        or bool(re.search(rf"(?<!\w){re.escape(phrase)}(?!\w)", output))
    )
