"""Derives the signature of an exception from a traceback in a bug report."""

import re
from itertools import takewhile

from lab.case.model import Signature
from lab.intake.facts.failure.patterns import pattern_of
from lab.intake.facts.failure.prints import Prints
from lab.intake.facts.frames import PastedFrame, innermost_tvm_function, python_frames
from lab.intake.report import Found, Line
from lab.outcome.frames import is_library
from lab.python_source import parse

EXCEPTION_CLASS = (
    r"(?:\w+\.)*((?:[A-Z]\w*)?(?:Error|Exception)|OpNotImplemented|StopIteration"
    r"|OpAttribute(?:Invalid|UnImplemented|Required))"
)
_RAISED = re.compile(rf"(?:.{{0,40}}?[:\]] +|FAILED \S+ - )??{EXCEPTION_CLASS}(?::\s*(.*))?$")
_CHECK = re.compile(r"Check failed: .+", re.S)
_CHAINED = re.compile(r"During handling of the above|The above exception was the direct cause")
_TRACEBACK = "Traceback (most recent call last)"
# These messages only point to what was printed before them.
_SEE_DIAGNOSTICS = re.compile(r"error diagnostics were emitted|Error\(s\) have occurred")
_DIAGNOSTIC = re.compile(
    r"In particular .+|(?<=^error: ).+|(?<=Error: ).+ does not match .+"
    r"|unable to unify.+|Incompatible broadcast type.+|requires all tensors.+"
)
# This matches the specific cause of an error, anywhere in a message that has a generic start.
_CAUSE = re.compile(r"(?<=^Error message: ).+|Check failed: .+|\berror: .+|\((?:shapes|dtypes) .+")
_SEVERAL_WORDS = re.compile(r"[A-Za-z][\w'-]*:?(?: +\S+)+")
# This matches a line that follows an error message but is not part of it.
AFTER_MESSAGE = re.compile(
    r"Traceback|Stack trace|During handling|The above exc|\[bt\]|\d+: |File \"|at \S+:\d|note: "
    r"|Aborted|Segmentation|Process finished|Exception ignored|FAILED|[-=_]{5}|\S*[$#>](?: |$)"
    r"|In \[|\[?\d\d"
    r"|\S+@\S+|\(\w+\) |\S+\.py:\d|\w*Warning|[Ee]xit(?:ed with)? (?:code|status)"
    r"|[\w ]{1,20}: v?\d+\.\d+\.",
)
# Different versions of TVM use these names for the same exception class.
GENERIC_CLASSES = ("TVMError", "InternalError")
_UNFINISHED = re.compile(r"(?:[,:=(]|\b(?:an?|the|of|to|for|in|no|is|be|but|and|got|type))$")
_MAIL_WIDTHS = range(68, 81)


def from_traceback(lines: list[Line], is_pasted: bool, script: Prints) -> Found[Signature] | None:
    """Return a signature for the first exception that has a line of its own in `lines`, or None.

    An exception that led to another in a chained traceback is skipped. `is_pasted` means that the
    lines are program output rather than the reporter's prose.
    """
    # Both messages indicate a crash, although Windows reports the second as an OSError.
    if any(re.search("terminate called|access violation", line.text) for line in lines):
        return None
    starts = [index for index, line in enumerate(lines) if _RAISED.match(line.text)]
    for index in starts:
        chain = lines[index : _next_traceback(lines, index)]
        if index != starts[-1] and any(_CHAINED.match(line.text) for line in chain):
            continue
        if found := _exception_at(lines, index, is_pasted, script):
            return found
    return None


def from_cut_traceback(lines: list[Line], script: Prints) -> Found[Signature] | None:
    """Return a signature for a traceback that was cut off before its exception line, or None.

    The frames still show where the exception was raised, so the signature matches on that.
    """
    start = next((i for i, line in enumerate(lines) if _TRACEBACK in line.text), len(lines))
    function, statement = _failure_location(python_frames(lines[start:]), script)
    if not (function or statement):
        return None
    return Found(Signature(kind="exception", frames=function, statement=statement), lines[start])


def _failure_location(
    frames: list[PastedFrame], script: Prints
) -> tuple[tuple[str, ...], str | None]:
    """Return where an exception was raised, as a signature's `frames` and `statement`.

    The innermost TVM function is used if there is one, and otherwise the script's own statement.
    `__call__` is not enough, because every TVM pass is run through it.
    """
    function = innermost_tvm_function(frames)
    if function and function != ("__call__",):
        return function, None
    own = (script.as_written(x.source) for x in frames[::-1] if not (x.path or is_library(x.file)))
    return function, next((text for text in own if text and parse(text)), None)


def _next_traceback(lines: list[Line], start: int) -> int:
    """Return the index of the next traceback after index `start`, or else `len(lines)`."""
    later = (i for i in range(start + 1, len(lines)) if lines[i].text.startswith(_TRACEBACK))
    return next(later, len(lines))


def _exception_at(
    lines: list[Line], start: int, is_pasted: bool, script: Prints
) -> Found[Signature] | None:
    """Return a signature for the exception whose class is named at `lines[start]`.

    The message may be further down, because TVM prints C++ frames between the class and the
    message. Return None if the line is too vague to count as an exception.
    """
    head = _RAISED.match(lines[start].text)
    assert head is not None
    name, at, message = head[1], start, head[2] or ""
    top = max((i for i in range(start) if _TRACEBACK in lines[i].text), default=0)
    frames = python_frames(lines[top:start])
    if not frames and (name in ("Error", "Exception") or not (is_pasted or head[2])):
        return None
    if message.startswith("Traceback"):
        at, message = _message_after_frames(lines, start + 1) or (start, "")
    message, end = _unwrap_message(lines, at, message)
    rest = lines[end : _next_traceback(lines, end - 1)]
    following = list(takewhile(lambda line: not AFTER_MESSAGE.match(line.text), rest))
    output = None
    if _SEE_DIAGNOSTICS.search(message) or (not message and name in GENERIC_CLASSES):
        if check := _first_match(_CHECK, rest):
            message = _unwrap_message(lines, lines.index(check[0]), check[1])[0]
        elif detail := _first_match(_DIAGNOSTIC, lines):
            output = pattern_of(_unwrap_message(lines, lines.index(detail[0]), detail[1])[0])
        elif (
            not message and is_pasted and following and _SEVERAL_WORDS.fullmatch(following[0].text)
        ):
            message = following[0].text
    else:
        if not message and following and (is_pasted or "not" in following[0].text.lower()):
            message = following.pop(0).text
        # The cause is matched against the output, since the script may have printed it rather than
        # raised it.
        if later := _first_match(_CAUSE, rest if message.endswith((".", ":")) else following):
            output = pattern_of(_unwrap_message(lines, lines.index(later[0]), later[1])[0])
        elif following and is_pasted and _SEVERAL_WORDS.fullmatch(following[0].text):
            is_next = following[0].number == lines[end - 1].number + 1
            output = pattern_of(following[0].text) if is_next or message.endswith(":") else None
    pattern = pattern_of(message)
    # TVM renames its generic error classes between versions, so match on the message alone if there
    # is one.
    class_name = None if pattern and name in GENERIC_CLASSES else name
    # Assertions without a distinctive message can only be distinguished by their location.
    is_vague = not (pattern or output) or message.startswith(("Not equal to", "Arrays are not"))
    function, statement = _failure_location(frames, script) if is_vague else ((), None)
    signature = Signature(
        kind="exception",
        type=class_name,
        message=pattern,
        output=output,
        frames=function,
        statement=statement,
    )
    return Found(signature, lines[at])


def _unwrap_message(lines: list[Line], index: int, message: str) -> tuple[str, int]:
    """Extend `message`, found at `lines[index]`, with the lines that email wrapped it onto.

    Return the full message and the index of the first line after it.
    """
    if any(" " in line.text[_MAIL_WIDTHS.stop :] for line in lines[max(index - 6, 0) : index]):
        return message, index + 1  # An earlier long line is intact, so nothing was wrapped.
    while message and index + 1 < len(lines):
        line, tail = lines[index], lines[index + 1]
        width = len(line.text) + 1 + len(tail.text.split()[0])
        is_full = width >= _MAIL_WIDTHS.start and len(line.text) < _MAIL_WIDTHS.stop
        continues = not line.text.endswith((".", "!", "?")) and not AFTER_MESSAGE.match(tail.text)
        starts_sentence = re.match(r"[A-Z]", tail.text) and not _UNFINISHED.search(line.text)
        if tail.number != line.number + 1 or not is_full or not continues or starts_sentence:
            break
        message, index = f"{message}\n{tail.text}", index + 1
    return message, index + 1


def _message_after_frames(lines: list[Line], start: int) -> tuple[int, str] | None:
    """Return the index and text of the error message that follows TVM's C++ frames, or None."""
    for index in range(start, _next_traceback(lines, start)):
        head = _RAISED.match(lines[index].text)
        if head and not (head[2] or "").startswith("Traceback"):
            return index, head[2] or ""
        if check := _CHECK.search(lines[index].text):
            return index, check[0]
    return None


def _first_match(pattern: re.Pattern[str], lines: list[Line]) -> tuple[Line, str] | None:
    return next(((x, found[0]) for x in lines if (found := pattern.search(x.text))), None)
