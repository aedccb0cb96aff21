"""An exception, from its traceback."""

import re
from itertools import takewhile

from lab.case.model import Signature
from lab.intake.facts.failure.patterns import pattern_of
from lab.intake.facts.failure.prints import Prints
from lab.intake.facts.frames import PastedFrame, last_function, python_frames
from lab.intake.report import Found, Line
from lab.outcome.frames import is_library
from lab.python_source import parse

CLASS = (
    r"(?:\w+\.)*((?:[A-Z]\w*)?(?:Error|Exception)|OpNotImplemented|StopIteration"
    r"|OpAttribute(?:Invalid|UnImplemented|Required))"
)
_RAISED = re.compile(rf"(?:.{{0,40}}?[:\]] +|FAILED \S+ - )??{CLASS}(?::\s*(.*))?$")
_CHECK = re.compile(r"Check failed: .+", re.S)
_CHAINED = re.compile(r"During handling of the above|The above exception was the direct cause")
_TRACEBACK = "Traceback (most recent call last)"
# These messages only point to what was printed before them.
_SEE_DIAGNOSTICS = re.compile(r"error diagnostics were emitted|Error\(s\) have occurred")
_DIAGNOSTIC = re.compile(
    r"In particular .+|(?<=^error: ).+|(?<=Error: ).+ does not match .+"
    r"|unable to unify.+|Incompatible broadcast type.+|requires all tensors.+"
)
# A line that tells the cause, wherever it stands in a message that starts as many others do.
_CAUSE = re.compile(r"(?<=^Error message: ).+|Check failed: .+|\berror: .+|\((?:shapes|dtypes) .+")
_WORDS = re.compile(r"[A-Za-z][\w'-]*:?(?: +\S+)+")
# What follows a message without being part of it.
AFTERMATH = re.compile(
    r"Traceback|Stack trace|During handling|The above exc|\[bt\]|\d+: |File \"|at \S+:\d|note: "
    r"|Aborted|Segmentation|Process finished|Exception ignored|FAILED|[-=_]{5}|\S*[$#>](?: |$)"
    r"|In \[|\[?\d\d"
    r"|\S+@\S+|\(\w+\) |\S+\.py:\d|\w*Warning|[Ee]xit(?:ed with)? (?:code|status)"
    r"|[\w ]{1,20}: v?\d+\.\d+\.",
)
# Names of one class in different years of TVM.
GENERIC = ("TVMError", "InternalError")
_UNFINISHED = re.compile(r"(?:[,:=(]|\b(?:an?|the|of|to|for|in|no|is|be|but|and|got|type))$")
_MAIL_WIDTHS = range(68, 81)


def raised(lines: list[Line], is_pasted: bool, script: Prints) -> Found[Signature] | None:
    """The first exception that stands on a line of its own and did not lead to another."""
    # Both are crashes. Windows shows the second as an OSError.
    if any(re.search("terminate called|access violation", line.text) for line in lines):
        return None
    starts = [index for index, line in enumerate(lines) if _RAISED.match(line.text)]
    for index in starts:
        chain = lines[index : _next_traceback(lines, index)]
        if index != starts[-1] and any(_CHAINED.match(line.text) for line in chain):
            continue
        if found := _exception(lines, index, is_pasted, script):
            return found
    return None


def cut_short(lines: list[Line], script: Prints) -> Found[Signature] | None:
    """A traceback that ends before its exception still says where that is raised."""
    start = next((i for i, line in enumerate(lines) if _TRACEBACK in line.text), len(lines))
    function, statement = _place(python_frames(lines[start:]), script)
    if not (function or statement):
        return None
    return Found(Signature(kind="exception", frames=function, statement=statement), lines[start])


def _place(frames: list[PastedFrame], script: Prints) -> tuple[tuple[str, ...], str | None]:
    """TVM's last function, or else the script's own statement. Every pass is run by `__call__`."""
    function = last_function(frames)
    if function and function != ("__call__",):
        return function, None
    own = (script.as_written(x.source) for x in frames[::-1] if not (x.path or is_library(x.file)))
    return function, next((text for text in own if text and parse(text)), None)


def _next_traceback(lines: list[Line], start: int) -> int:
    later = (i for i in range(start + 1, len(lines)) if lines[i].text.startswith(_TRACEBACK))
    return next(later, len(lines))


def _exception(
    lines: list[Line], start: int, is_pasted: bool, script: Prints
) -> Found[Signature] | None:
    """The exception raised at `start`. TVM puts C++ frames between its class and its text."""
    head = _RAISED.match(lines[start].text)
    assert head is not None
    name, at, message = head[1], start, head[2] or ""
    top = max((i for i in range(start) if _TRACEBACK in lines[i].text), default=0)
    frames = python_frames(lines[top:start])
    if not frames and (name in ("Error", "Exception") or not (is_pasted or head[2])):
        return None
    if message.startswith("Traceback"):
        at, message = _after_frames(lines, start + 1) or (start, "")
    message, end = _unwrapped(lines, at, message)
    rest = lines[end : _next_traceback(lines, end - 1)]
    following = list(takewhile(lambda line: not AFTERMATH.match(line.text), rest))
    output = None
    if _SEE_DIAGNOSTICS.search(message) or (not message and name in GENERIC):
        if check := _first(_CHECK, rest):
            message = _unwrapped(lines, lines.index(check[0]), check[1])[0]
        elif detail := _first(_DIAGNOSTIC, lines):
            output = pattern_of(_unwrapped(lines, lines.index(detail[0]), detail[1])[0])
        elif not message and is_pasted and following and _WORDS.fullmatch(following[0].text):
            message = following[0].text
    else:
        if not message and following and (is_pasted or "not" in following[0].text.lower()):
            message = following.pop(0).text
        # It is looked for in the output, since the script may have printed it, and not raised it.
        if later := _first(_CAUSE, rest if message.endswith((".", ":")) else following):
            output = pattern_of(_unwrapped(lines, lines.index(later[0]), later[1])[0])
        elif following and is_pasted and _WORDS.fullmatch(following[0].text):
            is_next = following[0].number == lines[end - 1].number + 1
            output = pattern_of(following[0].text) if is_next or message.endswith(":") else None
    pattern = pattern_of(message)
    # TVM renames its own classes, so with a message to go by the class would only get in the way.
    kept = None if pattern and name in GENERIC else name
    # Only its place tells one assertion from another.
    is_vague = not (pattern or output) or message.startswith(("Not equal to", "Arrays are not"))
    function, statement = _place(frames, script) if is_vague else ((), None)
    signature = Signature(
        kind="exception",
        type=kept,
        message=pattern,
        output=output,
        frames=function,
        statement=statement,
    )
    return Found(signature, lines[at])


def _unwrapped(lines: list[Line], index: int, message: str) -> tuple[str, int]:
    """The message with the lines that mail wrapped it onto, and the index after them."""
    if any(" " in line.text[_MAIL_WIDTHS.stop :] for line in lines[max(index - 6, 0) : index]):
        return message, index + 1  # Mail would have wrapped that line too.
    while message and index + 1 < len(lines):
        line, tail = lines[index], lines[index + 1]
        width = len(line.text) + 1 + len(tail.text.split()[0])
        is_full = width >= _MAIL_WIDTHS.start and len(line.text) < _MAIL_WIDTHS.stop
        goes_on = not line.text.endswith((".", "!", "?")) and not AFTERMATH.match(tail.text)
        is_new = re.match(r"[A-Z]", tail.text) and not _UNFINISHED.search(line.text)
        if tail.number != line.number + 1 or not is_full or not goes_on or is_new:
            break
        message, index = f"{message}\n{tail.text}", index + 1
    return message, index + 1


def rejoined(lines: list[Line]) -> list[Line]:
    """The lines, with each exception's message whole where mail has wrapped it."""
    joined, index = [], 0
    while index < len(lines):
        line, end = lines[index], index + 1
        if _RAISED.match(line.text):
            text, end = _unwrapped(lines, index, line.text)
            line = Line(line.number, text.replace("\n", " "))
        joined.append(line)
        index = end
    return joined


def _after_frames(lines: list[Line], start: int) -> tuple[int, str] | None:
    for index in range(start, _next_traceback(lines, start)):
        head = _RAISED.match(lines[index].text)
        if head and not (head[2] or "").startswith("Traceback"):
            return index, head[2] or ""
        if check := _CHECK.search(lines[index].text):
            return index, check[0]
    return None


def _first(pattern: re.Pattern[str], lines: list[Line]) -> tuple[Line, str] | None:
    return next(((x, found[0]) for x in lines if (found := pattern.search(x.text))), None)
