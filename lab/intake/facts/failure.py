"""The signature of the failure that a report describes. It is a guess until it has reproduced."""

import re
from itertools import takewhile

from lab.case.model import Signature
from lab.intake.report import Found, Line, Report
from lab.intake.text.lines import LONG_LINE
from lab.outcome.frames import frame_of
from lab.outcome.signature import last_tvm_function, message_pattern

_RAISED = re.compile(
    r"(?:E +|.{0,40}?[:`] +`?|`)??(?:\w+\.)*((?:[A-Z]\w*)?(?:Error|Exception)|OpNotImplemented"
    r"|OpAttribute(?:Invalid|UnImplemented|Required))(?::\s*(.*?))?`?$"
)
_CHECK = re.compile(r"Check failed: .+")
# What is left of an exception in a title, or in output that a script caught and printed.
_TOLD = re.compile(r"Not equal to tolerance|(?<=[A-Za-z]Error: )[^`]{15,}")
_QUOTED = re.compile(r"(?:(?<=[Mm]essage `)|(?<=[Mm]essage: `)|(?<=[Ee]rror: `))[^`]{15,}")
_CHAINED = re.compile(r"During handling of the above|The above exception was the direct cause")
_TRACEBACK = "Traceback (most recent call last)"
_FRAME = re.compile(r'File "(.*)", line \d+,? in (\S+)$')
_SIGNALS = {
    "SIGSEGV": re.compile(r"seg(?:ment(?:ation)?)?[ -]?fault|SIGSEGV", re.I),
    "SIGFPE": re.compile(r"Floating point exception|SIGFPE"),
    "SIGILL": re.compile(r"Illegal instruction|SIGILL"),
    "SIGBUS": re.compile(r"Bus error|SIGBUS"),
    "SIGABRT": re.compile(r"Aborted\b|SIGABRT|terminate called|double free|LLVM ERROR"),
}
_ABORT_CAUSE = re.compile(r"LLVM ERROR: .+|free\(\): .+|double free.*|Check failed: .+")
# These messages only point to what was printed before them.
_SEE_DIAGNOSTICS = re.compile(r"error diagnostics were emitted|Error\(s\) have occurred")
_DIAGNOSTIC = re.compile(r"In particular .+|(?<=^error: ).+|(?<=Error: ).+ does not match .+")
# Names of one class in different years of TVM.
_GENERIC = ("TVMError", "InternalError")
# Long enough to tell failures apart; further on, messages tend to quote the program.
_MESSAGE_LENGTH = 100
_DOUBT = "read from the report, and not yet seen in a run"


def find_signature(report: Report) -> Found[Signature] | None:
    for reply in (False, True):
        blocks = [
            block
            for block in report.blocks
            if block.kind != "code"
            and block.reply == reply
            and not re.match(r"expected", block.heading, re.I)
        ]
        # What was pasted outweighs what was told.
        for group in ([block for block in blocks if block.kind == "output"], blocks):
            lines = [Line(x.number, x.text[:LONG_LINE].strip()) for b in group for x in b.lines]
            if found := _first_failure([line for line in lines if line.text]):
                return found
    return None


def _first_failure(lines: list[Line]) -> Found[Signature] | None:
    raised = [index for index, line in enumerate(lines) if _RAISED.match(line.text)]
    aborted = any("terminate called" in line.text for line in lines)
    if raised and not aborted:
        # An exception that led to another is not the one that ended the script.
        for index, following in zip(raised, [*raised[1:], len(lines)], strict=True):
            between = lines[index:following]
            led_on = following < len(lines) and any(_CHAINED.match(x.text) for x in between)
            if not led_on and (found := _exception(lines, index)):
                return found
    for name, pattern in _SIGNALS.items():
        if line := next((x for x in lines if pattern.search(x.text)), None):
            causes = (_ABORT_CAUSE.search(x.text) for x in lines if name == "SIGABRT")
            cause = next(filter(None, causes), None)
            output = _pattern(cause[0]) if cause else None
            frames = _crash_frames(lines)
            crash = Signature(kind="signal", type=name, output=output, frames=frames, guess=True)
            return Found(crash, line, _DOUBT)
    # A title's "Error: ..." may be the reporter's own words, so what was quoted comes first.
    if told := _first(_CHECK, lines) or _first(_QUOTED, lines) or _first(_TOLD, lines):
        return Found(Signature(output=_pattern(told[1]), guess=True), told[0], _DOUBT)
    return None


def _crash_frames(lines: list[Line]) -> tuple[str, ...]:
    """From faulthandler's dump. Native frames are left out: they differ from build to build."""
    start = next((i for i, x in enumerate(lines) if x.text.startswith("Current thread")), None)
    if start is None:
        return ()
    dump = takewhile(lambda line: _FRAME.match(line.text), lines[start + 1 :])
    return _last_tvm_function(list(dump)[::-1])


def _traceback_frames(above: list[Line]) -> tuple[str, ...]:
    start = max((i for i, line in enumerate(above) if _TRACEBACK in line.text), default=len(above))
    return _last_tvm_function(above[start:])


def _last_tvm_function(outermost_first: list[Line]) -> tuple[str, ...]:
    rows = filter(None, (_FRAME.match(line.text) for line in outermost_first))
    return last_tvm_function(frame_of(row[1].replace("\\", "/"), None, row[2]) for row in rows)


def _exception(lines: list[Line], start: int) -> Found[Signature] | None:
    """The exception raised at `start`. TVM puts C++ frames between its class and its text."""
    head = _RAISED.match(lines[start].text)
    assert head is not None
    name, line, message = head[1], lines[start], head[2] or ""
    if name in ("Error", "Exception") and not any(_TRACEBACK in x.text for x in lines[:start]):
        return None
    if message.startswith("Traceback"):
        line, message = _after_frames(lines[start + 1 :]) or (line, "")
    rest = lines[lines.index(line) + 1 :]
    if not message and name == "AssertionError" and rest and "not" in rest[0].text.lower():
        message = rest[0].text
    output = None
    if check := _CHECK.search(message):
        message = check[0]
    elif _SEE_DIAGNOSTICS.search(message) or (not message and name in _GENERIC):
        if detail := _first(_CHECK, rest):
            line, message = detail
        elif detail := _first(_DIAGNOSTIC, lines):
            output = _pattern(detail[1])
    pattern = _pattern(message)
    # TVM renames its own classes, so with a message to go by the class would only get in the way.
    kept = None if pattern and name in _GENERIC else name
    # With no message, only its place tells one bare assertion from another.
    frames = () if pattern or output else _traceback_frames(lines[:start])
    signature = Signature(
        kind="exception", type=kept, message=pattern, output=output, frames=frames, guess=True
    )
    return Found(signature, line, _DOUBT)


def _after_frames(lines: list[Line]) -> tuple[Line, str] | None:
    for line in lines:
        if _TRACEBACK in line.text and not _RAISED.match(line.text):
            break
        raised = _RAISED.match(line.text)
        if raised and not (raised[2] or "").startswith("Traceback"):
            return line, raised[2] or ""
        if check := _CHECK.search(line.text):
            return line, check[0]
    return None


def _first(pattern: re.Pattern[str], lines: list[Line]) -> tuple[Line, str] | None:
    return next(((x, found[0]) for x in lines if (found := pattern.search(x.text))), None)


def _pattern(message: str) -> str | None:
    message = re.sub(r"^\[\d\d:\d\d:\d\d\] \S+: ", "", message.split("...")[0])
    if len(message) > _MESSAGE_LENGTH:
        message = message[:_MESSAGE_LENGTH].rsplit(" ", 1)[0]
    pattern = message_pattern(message.rstrip(" :;"))
    # Mail and people cut messages short, so the pattern must not insist on the line's end.
    return pattern and pattern.partition(r"\s*$")[0]
