"""An exception, from a traceback or from a sentence that quotes it."""

import re
from itertools import pairwise, takewhile

from lab.case.model import Signature
from lab.intake.facts.failure.patterns import affirmed, pattern_of
from lab.intake.facts.frames import last_function, python_frames
from lab.intake.report import Found, Line
from lab.python_source import parse

_CLASS = (
    r"(?:\w+\.)*((?:[A-Z]\w*)?(?:Error|Exception)|OpNotImplemented|StopIteration"
    r"|OpAttribute(?:Invalid|UnImplemented|Required))"
)
_RAISED = re.compile(rf"(?:.{{0,40}}?[:\]] +)??{_CLASS}(?::\s*(.*))?$")
_IN_SENTENCE = re.compile(rf"\b(?=\w[\w.]*(?:Error|Exception)|Op[A-Z]){_CLASS}\b(?:`?: +(.+))?")
_CHECK = re.compile(r"Check failed: .+", re.S)
# What is left of an exception that a script caught, or that people quote without its class.
_FRAGMENT = re.compile(
    r"Check failed: .+|Not equal to tolerance|LLVM ERROR: .+|(?<=^error: ).{10,}"
    r"|(?<=^Error message: ).+|In particular .+ does not match .+"
    r"|The Relay type checker is unable to show .+match:$"
)
_QUOTED = re.compile(r"(?i)\b(?:message|error|fails with|raises|throws):? ([`\"])(?!\1)(.{15,}?)\1")
# Where a title goes on from the message to its circumstances.
_CIRCUMSTANCE = re.compile(
    r" (?:when|while|during|after|due to|caused by|if|using|-+|\u2014) .*| \([a-z][^()]*\)$"
    r"|(?<=\S{3}) (?:in|on|for(?= \S+ )|with|at|from) (?!.* (?:in|on|for|with|at|from) ).*",
    re.I,
)
_CHAINED = re.compile(r"During handling of the above|The above exception was the direct cause")
_TRACEBACK = "Traceback (most recent call last)"
# These messages only point to what was printed before them.
_SEE_DIAGNOSTICS = re.compile(r"error diagnostics were emitted|Error\(s\) have occurred")
_DIAGNOSTIC = re.compile(r"In particular .+|(?<=^error: ).+|(?<=Error: ).+ does not match .+")
# A line that tells the cause, wherever it stands in a message that starts as many others do.
_CAUSE = re.compile(r"(?<=^Error message: ).+|Check failed: .+|\berror: .+|\((?:shapes|dtypes) .+")
_WORDS = re.compile(r"[A-Za-z][\w'-]*:?(?: +\S+)+")
# What follows a message without being part of it.
_AFTERMATH = re.compile(
    r"Traceback|Stack trace|During handling|The above exc|\[bt\]|\d+: |File \"|at \S+:\d|note: "
    r"|Aborted|Segmentation|Process finished|Exception ignored|FAILED|[-=_]{5}|\S*[$#>] |\[?\d\d"
    r"|\S+@\S+|\(\w+\) |\S+\.py:\d|\w*Warning|[Ee]xit(?:ed with)? (?:code|status)"
    r"|[\w ]{1,20}: v?\d+\.\d+\.",
)
# Names of one class in different years of TVM.
_GENERIC = ("TVMError", "InternalError")
_UNFINISHED = re.compile(r"(?:[,:=(]|\b(?:an?|the|of|to|for|in|no|is|be|but|and|got|type))$")
_MAIL_WIDTHS = range(68, 81)


def raised(lines: list[Line], is_pasted: bool, script: str) -> Found[Signature] | None:
    """The first exception that stands on a line of its own and did not lead to another."""
    if any("terminate called" in line.text for line in lines):
        return None
    starts = [index for index, line in enumerate(lines) if _RAISED.match(line.text)]
    for index in starts:
        chain = lines[index : _next_traceback(lines, index)]
        if index != starts[-1] and any(_CHAINED.match(line.text) for line in chain):
            continue
        if found := _exception(lines, index, is_pasted, script):
            return found
    return None


def fragment(lines: list[Line]) -> Found[Signature] | None:
    found = _first(_FRAGMENT, lines)
    if found is None:
        return None
    line, text = found
    # A line that ends in a colon only introduces the one that tells.
    below = next((x.text for x in lines if x.number == line.number + 1), "")
    text = f"{text}\n{below}" if text.endswith(":") and not _AFTERMATH.match(below) else text
    output = pattern_of(text.partition("`")[0] if "`Check" in line.text else text)
    return Found(Signature(output=output), line) if output else None


def set_apart(prose: list[Line]) -> Found[Signature] | None:
    """A code span on a line of its own, after a sentence that announces an error."""
    for before, line in pairwise(prose):
        span = re.fullmatch(r"`([^`]+ [^`]+ [^`]+)`", line.text)
        if span and re.search(r"(?i)following error|error(?: message)?(?: is)?:$", before.text):
            words = (re.escape(word) for word in span[1].split())
            return Found(Signature(output="`? `?".join(words)), line)
    return None


def told(line: Line, is_title: bool = False) -> Found[Signature] | None:
    """A message that a sentence quotes, with its class or without."""
    named = affirmed(_IN_SENTENCE, line.text)
    if named and named[2]:
        name, start = named[1], named.start(2)
    elif quoted := _QUOTED.search(line.text):
        return Found(Signature(output=pattern_of(quoted[2]) or re.escape(quoted[2])), line)
    elif check := re.search(r"(?i)check failed:? +(.{8,})", line.text):
        name, start = None, check.start(1)
    else:
        return None
    before, message = line.text[:start], line.text[start:]
    if mark := next((mark for mark in '`"' if before.count(mark) % 2), None):
        # Inside the quotation, marks come in pairs, each around one word.
        hidden = re.sub(f"(?<= ){mark}([^\\s{mark}]+){mark}", "\0\\1\0", message)
        message = re.split(f"{mark}(?![^\\s{mark}]+{mark})", hidden)[0].replace("\0", mark)
    else:
        message = re.split(r"(?<=[\w`')])(?<! vs)\. +(?=[A-Z])", message)[0].strip("*")
        if is_title or not re.fullmatch(rf"\W*{_CLASS}\W*", before):
            shorter = _CIRCUMSTANCE.sub("", message, count=1)
            message = shorter if len(shorter) > 5 else message
    # Backticks may be the message's own, or the reporter's.
    pattern = (pattern_of(message) or "").replace("`", "`?")
    if not pattern or name is None:
        return Found(Signature(output=pattern), line) if pattern else None
    kept = None if name in _GENERIC else name
    return Found(Signature(kind="exception", type=kept, message=pattern), line)


def named_only(line: Line) -> Found[Signature] | None:
    found = affirmed(_IN_SENTENCE, line.text)
    return Found(Signature(kind="exception", type=found[1]), line) if found else None


def _next_traceback(lines: list[Line], start: int) -> int:
    later = (i for i in range(start + 1, len(lines)) if lines[i].text.startswith(_TRACEBACK))
    return next(later, len(lines))


def _exception(
    lines: list[Line], start: int, is_pasted: bool, script: str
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
    following = list(takewhile(lambda line: not _AFTERMATH.match(line.text), rest))
    output = None
    if _SEE_DIAGNOSTICS.search(message) or (not message and name in _GENERIC):
        if check := _first(_CHECK, rest):
            message = check[1]
        elif detail := _first(_DIAGNOSTIC, lines):
            output = pattern_of(detail[1])
    else:
        if not message and following and (is_pasted or "not" in following[0].text.lower()):
            message = following.pop(0).text
        # It is looked for in the output, since the script may have printed it, and not raised it.
        if later := _first(_CAUSE, rest if message.endswith((".", ":")) else following):
            output = pattern_of(later[1])
        elif following and is_pasted and _WORDS.fullmatch(following[0].text):
            output = pattern_of(following[0].text)
    pattern = pattern_of(message)
    # TVM renames its own classes, so with a message to go by the class would only get in the way.
    kept = None if pattern and name in _GENERIC else name
    # Only its place tells one assertion from another.
    is_vague = not (pattern or output) or message.startswith(("Not equal to", "Arrays are not"))
    own = [x.source for x in frames if x.source and not x.path and x.source in script]
    function = last_function(frames) if is_vague else ()
    statement = own[-1] if is_vague and own and not function and parse(own[-1]) else None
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
    while message and index + 1 < len(lines):
        line, tail = lines[index], lines[index + 1]
        width = len(line.text) + 1 + len(tail.text.split()[0])
        is_full = width >= _MAIL_WIDTHS.start and len(line.text) < _MAIL_WIDTHS.stop
        goes_on = not line.text.endswith((".", "!", "?")) and not _AFTERMATH.match(tail.text)
        is_new = re.match(r"[A-Z]", tail.text) and not _UNFINISHED.search(line.text)
        if tail.number != line.number + 1 or not is_full or not goes_on or is_new:
            break
        message, index = f"{message}\n{tail.text}", index + 1
    return message, index + 1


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
