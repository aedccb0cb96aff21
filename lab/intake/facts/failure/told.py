"""The words of an error with no traceback around them: in a log, a sentence or the title."""

import re
from itertools import pairwise

from lab.case.model import Signature
from lab.intake.facts.failure.exceptions import AFTERMATH, CLASS, GENERIC
from lab.intake.facts.failure.passages import Passage
from lab.intake.facts.failure.patterns import affirmed, pattern_of
from lab.intake.facts.failure.prints import Prints
from lab.intake.report import Found, Line

_IN_SENTENCE = re.compile(rf"\b(?=\w[\w.]*(?:Error|Exception)|Op[A-Z]){CLASS}\b(?:`?: +(.+))?")
# What is left of an exception that a script caught, or that people quote without its class.
_FRAGMENT = re.compile(
    r"Check failed: .+|Not equal to tolerance|Arrays are not (?:almost )?equal|LLVM ERROR: .+"
    r"|(?<=^error: ).{10,}|(?<=^Error message: ).+|In particular .+ does not match .+"
    r"|The Relay type checker is unable to show .+match:$|Assert fail: .+"
    r"|(?<=^\*\*Error\*\*: ).{10,}|(?<=^Error: ).{10,}"
)
_COMPARISON = re.compile(r"^\(mismatch [\d.]+%\)|^Mismatch(?:ed elements)?: [\d.]+")
_LOGGED = re.compile(r"(?:.*\[\d\d:\d\d:\d\d\] \S+:\d+: )(.{8,})")
_ANNOUNCES = re.compile(
    r"(?i)\b(?:error|exception|warning|fail(?:s|ed|ure)?|crash(?:es|ed)?|throws|raises|complains)\b"
    r"(?: (?:is|was|with|message|msg|log|info|as|like|follows|below|this|here|occurs|appears))*\W*$"
    r"|following (?:error|exception|warning)"
)
# Code, a command, a frame or a link.
_NO_MESSAGE = re.compile(
    r"^(?:[$#%@!]|File |Traceback|import |from \S+ import|def |fn |https?:)|[{,]$|\S@\S+[:$] ?"
)
_SHORT, _NEAR = 6, 4  # lines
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
        if found := _FRAGMENT.search(line.text):
            text = found[0].partition("`")[0] if "`Check" in line.text else found[0]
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


def announced(post: list[Passage], script: Prints) -> Found[Signature] | None:
    """What a sentence announces as the error, and then stands apart from it."""
    rows = [
        (line, each) for each in post if each.role in ("actual", "other") for line in each.lines
    ]
    for (before, lead), (line, passage) in pairwise(rows):
        is_next = not lead.is_pasted and line.number - before.number <= _NEAR
        is_log = passage.role == "actual" and _LOGGED.match(line.text)
        if not is_next or not (is_log or affirmed(_ANNOUNCES, before.text)):
            continue
        if passage.is_pasted and len(passage.lines) <= _SHORT:
            line = next((x for x in reversed(passage.lines) if _LOGGED.match(x.text)), line)
        elif not (before.text.endswith(":") or re.fullmatch(r"([`\"]).*\1\.?", line.text)):
            continue
        text = re.sub(r"^([`\"])(.*)\1\.?$|^\S+:\d+: (?=\w+Warning)", r"\2", line.text)
        is_words = re.search(r"[A-Za-z]{2} +\S*[A-Za-z]{2}", text) and not _NO_MESSAGE.search(text)
        if is_words and text not in script.source and (words := pattern_of(text)):
            # A span cannot hold the backticks that its message has around a name.
            is_span = line.text.startswith("`") and text != line.text
            return Found(Signature(output=words.replace(" ", "`? `?") if is_span else words), line)
    return None


def logged(lines: list[Line]) -> Found[Signature] | None:
    """Old TVM logs an error before it raises it, with its own place in front of the error's."""
    for line, below in pairwise([*lines, Line(0, "")]):
        is_error = "logging.h:" in line.text or below.text.startswith("Stack trace")
        if is_error and (found := _LOGGED.match(line.text)):
            return Found(Signature(output=_either_way(found[1])), line)
    return None


def echoed(title: Line, actual: list[Line]) -> Found[Signature] | None:
    """A title that is all of a line under the actual behaviour quotes a message."""
    words = re.sub(r"^(?:\W*\[[^\]]*\])*\W*", "", title.text).rstrip(". ")
    same = (x for x in actual if words.count(" ") > 3 and x.text.strip("`").startswith(words))
    return next((Found(Signature(output=_either_way(words)), line) for line in same), None)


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
