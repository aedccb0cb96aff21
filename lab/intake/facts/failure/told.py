"""The words of an error with no traceback around them: in a log, a sentence or the title."""

import re
from itertools import pairwise

from lab.case.model import Signature
from lab.intake.facts.failure.exceptions import AFTERMATH, CLASS, GENERIC
from lab.intake.facts.failure.patterns import affirmed, pattern_of
from lab.intake.report import Found, Line

_IN_SENTENCE = re.compile(rf"\b(?=\w[\w.]*(?:Error|Exception)|Op[A-Z]){CLASS}\b(?:`?: +(.+))?")
# What is left of an exception that a script caught, or that people quote without its class.
_FRAGMENT = re.compile(
    r"Check failed: .+|Not equal to tolerance|Arrays are not (?:almost )?equal|LLVM ERROR: .+"
    r"|(?<=^error: ).{10,}|(?<=^Error message: ).+|In particular .+ does not match .+"
    r"|The Relay type checker is unable to show .+match:$|Assert fail: .+"
)
_COMPARISON = re.compile(r"^\(mismatch [\d.]+%\)|^Mismatch(?:ed elements)?: [\d.]+")
_LOGGED = re.compile(r"(?:.*\[\d\d:\d\d:\d\d\] \S+:\d+: )(.{8,})")
_QUOTED = re.compile(
    r"\b(?:message|error|exception|assertion|fail(?:s|ed|ure)?|raise[sd]?|throws?|complain\w*)"
    r"(?:[ :,]+(?:is|with|like|as|of|that|saying|the|an?|message|error))*[ :,]+"
    r"([`\"'])(?!\S*\1(?!\w))(\S+ \S+ .{3,}?)\1(?!\w)",
    re.I,
)
# Words that Python's and TVM's messages have, and that people's own sentences do not.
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
# Where a title goes on from the message to its circumstances.
_CIRCUMSTANCE = re.compile(
    r" (?:when|while|during|after|due to|caused by|if|using|-+|\u2014) .*| \([a-z][^()]*\)$"
    r"|(?<=\S{3}) (?:in|on|for(?= \S+ )|with|at|from) (?!.* (?:in|on|for|with|at|from) ).*",
    re.I,
)


def fragment(lines: list[Line]) -> Found[Signature] | None:
    for line, below in pairwise([*lines, Line(0, "")]):
        # Old TVM logs its error, and then the stack.
        logged = _LOGGED.match(line.text) if below.text.startswith("Stack trace") else None
        if found := _FRAGMENT.search(line.text):
            text = found[0].partition("`")[0] if "`Check" in line.text else found[0]
        elif logged:
            text = logged[1]
        elif _COMPARISON.match(line.text):
            return Found(Signature(type="AssertionError", message=r"(?i)mismatch\D{0,14}\d"), line)
        else:
            continue
        # A line that ends in a colon only introduces the one that tells.
        if text.endswith(":") and below.number == line.number + 1:
            text += "" if AFTERMATH.match(below.text) else f"\n{below.text}"
        if output := pattern_of(text):
            return Found(Signature(output=output), line)
    return None


def phrase(lines: list[Line]) -> Found[Signature] | None:
    for line in lines:
        if found := affirmed(_PHRASE, line.text):
            return Found(Signature(output=_either_way(found[0])), line)
    return None


def set_apart(prose: list[Line]) -> Found[Signature] | None:
    """A code span or a quotation on a line of its own, after a sentence that announces an error."""
    for before, line in pairwise(prose):
        span = re.fullmatch(r"([`\"])([^`]+ [^`]+ [^`]+)\1\.?", line.text)
        if span and announces_error(before.text):
            words = (re.escape(word) for word in span[2].split())
            return Found(Signature(output="`? `?".join(words)), line)
    return None


def announces_error(text: str) -> bool:
    return bool(re.search(r"(?i)following error|\b(?:error|fails|exception)[\w ]{0,20}\W*$", text))


def sentence(line: Line, is_title: bool = False) -> Found[Signature] | None:
    """A message that a sentence quotes, with its class or without."""
    named = [x for x in _IN_SENTENCE.finditer(line.text) if x[2]]
    if named and affirmed(_IN_SENTENCE, line.text):
        name, start = named[0][1], named[0].start(2)
    elif quoted := affirmed(_QUOTED, line.text):
        return Found(Signature(output=_either_way(quoted[2])), line)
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
        if is_title or not re.fullmatch(rf"\W*{CLASS}\W*", before):
            shorter = _CIRCUMSTANCE.sub("", message, count=1)
            message = shorter if len(shorter) > 5 else message
    if not pattern_of(message):
        return None
    if name is None:
        return Found(Signature(output=_either_way(message)), line)
    # TVM wraps a schedule's error in others.
    kept = None if name in (*GENERIC, "ScheduleError") else name
    return Found(Signature(kind="exception", type=kept, message=_either_way(message)), line)


def named_only(line: Line) -> Found[Signature] | None:
    found = affirmed(_IN_SENTENCE, line.text)
    return Found(Signature(kind="exception", type=found[1]), line) if found else None


def _either_way(message: str) -> str:
    """Backticks may be the message's own, or the reporter's."""
    return (pattern_of(message) or re.escape(message)).replace("`", "`?")
