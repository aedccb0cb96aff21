"""Failures that raise nothing: a signal, a hang, and memory that runs out."""

import re
from itertools import dropwhile, takewhile

from lab.case.model import Signature
from lab.intake.facts.failure.patterns import pattern_of, saying
from lab.intake.facts.frames import last_function, native_functions, python_frames
from lab.intake.report import Found, Line
from lab.outcome.model import Frame

# A corrupt heap ends in either signal, by chance.
_CORRUPT_HEAP = re.compile(r"double free|(?:free|malloc|munmap_chunk|realloc)\(\): |corrupted \w")
# In their own words, people call both a segfault. An abort that gives another reason is neither.
_ANY_BAD_ACCESS = Signature(
    kind="signal",
    type=("SIGSEGV", "SIGABRT"),
    message=r"\A(?!.*(?:what\(\)|LLVM ERROR|Assertion|terminate called))",
)
_SIGNALS = {
    "SIGSEGV": re.compile(
        r"seg(?:ment(?:ation)?)?[ -]?(?:fault|violation|error)|SIGSEGV|signal 11\b"
        r"|(?:code|status):? (?:139|-11)\b|access violation|0xC0000005"
        r"|EXC_BAD_ACCESS|\u6bb5\u9519\u8bef",
        re.I,
    ),
    "SIGFPE": re.compile(r"[Ff]loating[ -][Pp]oint [Ee]xception|SIGFPE|(?:code|status):? 136\b"),
    "SIGILL": re.compile(r"[Ii]llegal [Ii]nstruction|SIGILL"),
    "SIGTRAP": re.compile(r"[Tt]race/(?:breakpoint|BPT) trap|SIGTRAP"),
    "SIGBUS": re.compile(r"Bus error|SIGBUS"),
    "SIGABRT": re.compile(
        r"Abort(?:ed\b| trap)|SIGABRT|terminat(?:e called|ing with)|Assertion `.*' failed"
    ),
}
_SHELL = re.compile(r"core dumped|^\W*Segmentation fault|SIGSEGV|!!!|Fatal Python")
_ABORT_CAUSE = re.compile(
    r"LLVM ERROR: .+|Check failed: .+|Assertion `.*' failed|(?<=what\(\):)\s+(?!\[\d\d:).+"
)
_CRASHES = re.compile(
    r"(?:program|process|python|interpreter|kernel|tvm|script|it) (?:will |just |then )?crash"
    r"|core[ -]?dump|stack overflow|kernel (?:dies|died)"
    r"|\bcrash\w* (?:silently|without|here)|^crash\w*\W*$",
    re.I,
)
_NO_SITE = re.compile(r"^(?:std|__\w+|dmlc)::|(?i:backtrace|segfault)|PackedFunc")
_MEMORY = re.compile(
    r"out[ -]of[ -]memory|\bOOM\b|^Killed$|memory (?:leak|exhaust|explo|blow)"
    r"|\b(?:unbounded|increasing|growing|excessive|exhausts?|eats?|all)\b[\w ]{0,22}"
    r"\b(?:memory|RAM)(?! (?:access|plan|alloc|scope))"
    r"|\b(?:memory|RAM|RSS)\b[\w ]{0,25}\b(?:grow|increas|climb|ris(?:es|ing)\b|balloon|runs? out)",
    re.I,
)
_HANG = re.compile(
    r"\bh[au]ng(?:s|ing|ed)?\b|\b(?:infinite|endless|dead)[ -]?lo(?:op|ck)|\bstuck\b|\bfreezes?\b"
    r"|\bforever\b|\bindefinitely\b|\bnon-?terminat"
    r"|(?:\bnever|\bnot|n't) (?:finish|terminat|complet(?!ely)"
    r"|ends?\b|stops?\b|returns?(?: ?[.,]|$))",
    re.I,
)


def crash(lines: list[Line], is_pasted: bool = False) -> Found[Signature] | None:
    frames = _dumped_frames(lines)
    if line := saying(_CORRUPT_HEAP, lines):
        return Found(Signature(kind="signal", type=("SIGABRT", "SIGSEGV"), frames=frames), line)
    for name, pattern in _SIGNALS.items():
        if line := saying(pattern, lines):
            frames += _crash_site(lines) if name != "SIGABRT" else ()
            if name == "SIGSEGV" and not (is_pasted or frames or _SHELL.search(line.text)):
                return Found(_ANY_BAD_ACCESS, line)
            causes = (_ABORT_CAUSE.search(x.text) for x in lines if name == "SIGABRT")
            cause = next(filter(None, causes), None)
            output = pattern_of(cause[0]) if cause else None
            return Found(Signature(kind="signal", type=name, output=output, frames=frames), line)
    return None


def bare_crash(lines: list[Line]) -> Found[Signature] | None:
    """People call an exception a crash too, so this is for a report that shows none."""
    line = saying(_CRASHES, lines)
    return Found(_ANY_BAD_ACCESS, line) if line else None


def runaway(lines: list[Line]) -> Found[Signature] | None:
    """Memory comes first: what eats it never finishes either."""
    if line := saying(_MEMORY, lines):
        return Found(Signature(kind="oom"), line)
    line = saying(_HANG, lines)
    return Found(Signature(kind="timeout"), line) if line else None


def _crash_site(lines: list[Line]) -> tuple[str, ...]:
    """Any of the innermost functions will do, since another build inlines other ones."""
    frames = (Frame(function=name, native=True) for name in native_functions(lines))
    names = (x.function for x in frames if not x.is_plumbing and not _NO_SITE.search(x.function))
    short = list(dict.fromkeys("::".join(name.split("::")[-2:]) for name in names))[:5]
    return ("|".join([*short, "??"]),) if short else ()


def _dumped_frames(lines: list[Line]) -> tuple[str, ...]:
    """From faulthandler's dump."""
    thread = list(dropwhile(lambda line: not line.text.startswith("Current thread"), lines))
    dump = takewhile(lambda line: line.text.startswith("File "), thread[1:])
    return last_function(python_frames(list(dump))[::-1])
