"""Derives signatures for failures that raise no exception: signals, hangs and memory exhaustion."""

import re
from itertools import dropwhile, takewhile

from lab.case.model import Signature
from lab.intake.facts.failure.patterns import line_stating, pattern_of
from lab.intake.facts.frames import cpp_function_names, innermost_tvm_function, python_frames
from lab.intake.report import Found, Line
from lab.outcome.model import Frame

# A corrupt heap ends in either SIGABRT or SIGSEGV, by chance.
_CORRUPT_HEAP = re.compile(r"double free|(?:free|malloc|munmap_chunk|realloc)\(\): |corrupted \w")
# In prose, people call both SIGSEGV and SIGABRT a segfault. The message pattern excludes an abort
# that states some other cause.
_SEGFAULT_OR_ABORT = Signature(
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
_PRINTED_CRASH = re.compile(r"core dumped|^\W*Segmentation fault|SIGSEGV|!!!|Fatal Python")
_ABORT_CAUSE = re.compile(
    r"LLVM ERROR: .+|Check failed: .+|Assertion `.*' failed|(?<=what\(\):)\s+(?!\[\d\d:).+"
)
# These functions appear in many backtraces, so they do not identify where a crash happened.
_UNSPECIFIC = re.compile(r"^(?:std|__\w+|dmlc)::|(?i:backtrace|segfault)|PackedFunc")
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


def from_signal(lines: list[Line], is_pasted: bool = False) -> Found[Signature] | None:
    """Return a signature for the fatal signal that `lines` mention, or None if they mention none.

    `is_pasted` means that the lines are program output rather than the reporter's prose.
    """
    frames = _faulthandler_frames(lines)
    if line := line_stating(_CORRUPT_HEAP, lines):
        return Found(Signature(kind="signal", type=("SIGABRT", "SIGSEGV"), frames=frames), line)
    for name, pattern in _SIGNALS.items():
        if line := line_stating(pattern, lines):
            frames += _crash_site(lines) if name != "SIGABRT" else ()
            if name == "SIGSEGV" and not (is_pasted or frames or _PRINTED_CRASH.search(line.text)):
                return Found(_SEGFAULT_OR_ABORT, line)
            causes = (_ABORT_CAUSE.search(x.text) for x in lines if name == "SIGABRT")
            cause = next(filter(None, causes), None)
            output = pattern_of(cause[0]) if cause else None
            return Found(Signature(kind="signal", type=name, output=output, frames=frames), line)
    return None


def from_hang_or_oom(lines: list[Line]) -> Found[Signature] | None:
    """Return an out-of-memory or timeout signature if `lines` describe either, or else None.

    Memory is checked first, because a program that exhausts memory also appears to hang.
    """
    if line := line_stating(_MEMORY, lines):
        return Found(Signature(kind="oom"), line)
    line = line_stating(_HANG, lines)
    return Found(Signature(kind="timeout"), line) if line else None


def _crash_site(lines: list[Line]) -> tuple[str, ...]:
    """Return a signature's `frames` that match any of the backtrace's innermost C++ functions.

    Any one of them is enough, because different builds inline different functions.
    """
    frames = (Frame(function=name, native=True) for name in cpp_function_names(lines))
    names = (x.function for x in frames if not x.is_plumbing and not _UNSPECIFIC.search(x.function))
    short = list(dict.fromkeys("::".join(name.split("::")[-2:]) for name in names))[:5]
    return ("|".join([*short, "??"]),) if short else ()


def _faulthandler_frames(lines: list[Line]) -> tuple[str, ...]:
    """Return the innermost TVM function in a faulthandler dump, as a signature's `frames`."""
    thread = list(dropwhile(lambda line: not line.text.startswith("Current thread"), lines))
    dump = takewhile(lambda line: line.text.startswith("File "), thread[1:])
    return innermost_tvm_function(python_frames(list(dump))[::-1])
