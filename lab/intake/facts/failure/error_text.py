"""Derives signatures from error messages that have no traceback: in a log, sentence or title."""

import re
from itertools import pairwise

from lab.case.model import Signature
from lab.intake.facts.failure.exceptions import AFTER_MESSAGE, EXCEPTION_CLASS, GENERIC_CLASSES
from lab.intake.facts.failure.passages import Passage
from lab.intake.facts.failure.patterns import find_unnegated, pattern_of
from lab.intake.facts.failure.prints import Prints
from lab.intake.report import Found, Line

_IN_SENTENCE = re.compile(
    rf"\b(?=\w[\w.]*(?:Error|Exception)|Op[A-Z]){EXCEPTION_CLASS}\b(?:`?: +(.+))?"
)
# This matches the message of an exception that a script caught, or that is quoted without its
# class.
_FRAGMENT = re.compile(
    r"Check failed: .+|Not equal to tolerance|Arrays are not (?:almost )?equal|LLVM ERROR: .+"
    r"|(?<=^error: ).{10,}|(?<=^Error message: ).+|In particular .+ does not match .+"
    r"|The Relay type checker is unable to show .+match:$|Assert fail: .+"
    r"|(?<=^\*\*Error\*\*: ).{10,}|(?<=^Error: ).{10,}"
)
_COMPARISON = re.compile(r"^\(mismatch [\d.]+%\)|^Mismatch(?:ed elements)?: [\d.]+")
_LOGGED = re.compile(r"(?:.*\[\d\d:\d\d:\d\d\] \S+:\d+: )(.{8,})")
_INTRODUCES_ERROR = re.compile(
    r"(?i)\b(?:error|exception|warning|fail(?:s|ed|ure)?|crash(?:es|ed)?|throws|raises|complains)\b"
    r"(?: (?:is|was|with|message|msg|log|info|as|like|follows|below|this|here|occurs|appears))*\W*$"
    r"|following (?:error|exception|warning)"
)
# This matches a line that is not a message: code, a command, a traceback frame or a link.
_NO_MESSAGE = re.compile(
    r"^(?:[$#%@!]|File |Traceback|import |from \S+ import|def |fn |https?:)|[{,]$|\S@\S+[:$] ?"
)
# An introduced error has at most this many lines, and starts at most this many lines further down.
_MAX_ERROR_LINES, _MAX_DISTANCE = 6, 4
_QUOTED = re.compile(
    r"\b(?:message|error|exception|assertion|fail(?:s|ed|ure)?|raise[sd]?|throws?|complain\w*)"
    r"(?:[ :,]+(?:is|with|like|as|of|that|saying|the|an?|message|error))*[ :,]+"
    r"([`\"'])(?!\S*\1(?!\w))(\S+ \S+ .{3,}?)\1(?!\w)",
    re.I,
)
# These phrases occur in Python's and TVM's error messages, but not in people's own sentences.
_PHRASE = re.compile(
    r"(?:module |type object )?'[\w.]+' (?:object )?(?:has no attribute '\w+'|is not \w+)"
    r"|has no attribute '?\w+|cannot import name '\w+'|\w+ index out of range|undefined symbol: \w+"
    r"|unsupported operand type\(s\) for \S+|maximum recursion depth exceeded|unhashable type"
    r"|Did you forget to bind|Mismatched type on argument #\d when calling: `[\w.]+"
    r"|has been used before definition|Not all Vars are passed in api_args|has an unsatisfied const"
    r"|Do not have a default for [\w.]+|calls un-registered function on type [\w.]+|Divide by zero"
    r"|Variable is not defined in the environment|Symbolic Var \w+ is not defined"
    r"|Direct host side access to device memory|is directly accessed by (?:the )?host memory"
    r"|LLVM module verification failed|Bind have an unmet assertion|CUDA_ERROR_\w+|CL_INVALID_\w+"
    r"|Cannot find (?:global |packed )?function [\w.]+|Downcast from \S+ to \S+ failed"
    r"|operators are not (?:implemented|supported)[\w ]*: (?:\['[\w:]+'|\w+)|Unresolved call \S+"
    r"|cannot handle this intrinsic now|Cannot (?:match|convert|store) type \S+|Incompatible broad"
    r"|(?i:expect(?:ed|s)?) [`']?[A-Za-z]+[A-Z.\[]\S* but g[eo]t \S*\w"
)
# This matches the part of a title that follows the message and says when the error happens.
_CIRCUMSTANCE = re.compile(
    r" (?:when|while|during|after|due to|caused by|if|using|-+|\u2014) .*| \([a-z][^()]*\)$"
    r"|(?<=\S{3}) (?:in|on|for(?= \S+ )|with|at|from) (?!.* (?:in|on|for|with|at|from) ).*",
    re.I,
)


def from_fragment(lines: list[Line]) -> Found[Signature] | None:
    """Return a signature for the first recognizable part of an error, such as "Check failed"."""
    for line, below in pairwise([*lines, Line(0, "")]):
        if found := _FRAGMENT.search(line.text):
            text = found[0].partition("`")[0] if "`Check" in line.text else found[0]
        elif _COMPARISON.match(line.text):
            return Found(Signature(type="AssertionError", message=r"(?i)mismatch\D{0,14}\d"), line)
        else:
            continue
        # A line that ends in a colon only introduces the next line, which has the details.
        if text.endswith(":") and below.number == line.number + 1:
            text += "" if AFTER_MESSAGE.match(below.text) else f"\n{below.text}"
        if output := pattern_of(text):
            return Found(Signature(output=output), line)
    return None


def from_phrase(lines: list[Line]) -> Found[Signature] | None:
    """Return a signature for the first well-known Python or TVM error phrase in `lines`."""
    for line in lines:
        if found := find_unnegated(_PHRASE, line.text):
            return Found(Signature(output=_loose_pattern(found[0])), line)
    return None


def from_introduced_error(post: list[Passage], script: Prints) -> Found[Signature] | None:
    """Return a signature for the text below a sentence such as "it fails with this error:"."""
    rows = [
        (line, each) for each in post if each.role in ("actual", "other") for line in each.lines
    ]
    for (before, previous_passage), (line, passage) in pairwise(rows):
        is_next = not previous_passage.is_pasted and line.number - before.number <= _MAX_DISTANCE
        is_log = passage.role == "actual" and _LOGGED.match(line.text)
        if not is_next or not (is_log or find_unnegated(_INTRODUCES_ERROR, before.text)):
            continue
        if passage.is_pasted and len(passage.lines) <= _MAX_ERROR_LINES:
            line = next((x for x in reversed(passage.lines) if _LOGGED.match(x.text)), line)
        elif not (before.text.endswith(":") or re.fullmatch(r"([`\"]).*\1\.?", line.text)):
            continue
        text = re.sub(r"^([`\"])(.*)\1\.?$|^\S+:\d+: (?=\w+Warning)", r"\2", line.text)
        is_message = re.search(r"[A-Za-z]{2} +\S*[A-Za-z]{2}", text) and not _NO_MESSAGE.search(
            text
        )
        if is_message and text not in script.source and (pattern := pattern_of(text)):
            # A Markdown code span cannot contain backticks, so the real message may have some
            # around a name.
            is_span = line.text.startswith("`") and text != line.text
            return Found(
                Signature(output=pattern.replace(" ", "`? `?") if is_span else pattern), line
            )
    return None


def from_log_line(lines: list[Line]) -> Found[Signature] | None:
    """Return a signature for an error in a timestamped TVM log line, or None if there is none.

    Old versions of TVM log an error before raising it, and print the logger's source location in
    front of the error's location.
    """
    for line, below in pairwise([*lines, Line(0, "")]):
        is_error = "logging.h:" in line.text or below.text.startswith("Stack trace")
        if is_error and (found := _LOGGED.match(line.text)):
            return Found(Signature(output=_loose_pattern(found[1])), line)
    return None


def from_repeated_title(title: Line, actual: list[Line]) -> Found[Signature] | None:
    """Return a signature for the title if a line about the actual behaviour starts with it.

    A title that is repeated in this way is taken to be a quoted error message.
    """
    message = re.sub(r"^(?:\W*\[[^\]]*\])*\W*", "", title.text).rstrip(". ")
    same = (x for x in actual if message.count(" ") > 3 and x.text.strip("`").startswith(message))
    return next((Found(Signature(output=_loose_pattern(message)), line) for line in same), None)


def from_sentence(line: Line, is_title: bool = False) -> Found[Signature] | None:
    """Return a signature for an error message quoted in a sentence, with or without its class."""
    named = [x for x in _IN_SENTENCE.finditer(line.text) if x[2]]
    if named and find_unnegated(_IN_SENTENCE, line.text):
        name, start = named[0][1], named[0].start(2)
    elif quoted := find_unnegated(_QUOTED, line.text):
        return Found(Signature(output=_loose_pattern(quoted[2])), line)
    elif check := re.search(r"(?i)check failed:? +(.{8,})", line.text):
        name, start = None, check.start(1)
    else:
        return None
    before, message = line.text[:start], line.text[start:]
    if mark := next((mark for mark in '`"' if before.count(mark) % 2), None):
        # Quote marks inside the quotation come in pairs, each pair around one word.
        hidden = re.sub(f"(?<= ){mark}([^\\s{mark}]+){mark}", "\0\\1\0", message)
        message = re.split(f"{mark}(?![^\\s{mark}]+{mark})", hidden)[0].replace("\0", mark)
    else:
        message = re.split(r"(?<=[\w`')])(?<! vs)\. +(?=[A-Z])", message)[0].strip("*")
        if is_title or not re.fullmatch(rf"\W*{EXCEPTION_CLASS}\W*", before):
            shorter = _CIRCUMSTANCE.sub("", message, count=1)
            message = shorter if len(shorter) > 5 else message
    if not pattern_of(message):
        return None
    if name is None:
        return Found(Signature(output=_loose_pattern(message)), line)
    # TVM wraps a ScheduleError in other exceptions, so its class cannot be relied on.
    class_name = None if name in (*GENERIC_CLASSES, "ScheduleError") else name
    return Found(
        Signature(kind="exception", type=class_name, message=_loose_pattern(message)), line
    )


def from_class_name(line: Line) -> Found[Signature] | None:
    """Return a signature that matches only the exception class that `line` names, or None."""
    found = find_unnegated(_IN_SENTENCE, line.text)
    return Found(Signature(kind="exception", type=found[1]), line) if found else None


def _loose_pattern(message: str) -> str:
    """Return a regular expression for `message` in which backticks are optional.

    A backtick may be part of the real message or be the reporter's Markdown.
    """
    return (pattern_of(message) or re.escape(message)).replace("`", "`?")
