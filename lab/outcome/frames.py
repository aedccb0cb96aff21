"""Frames, from the several ways in which Python and TVM print them."""

import re
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath
from typing import Any

from lab.outcome.model import Frame, Outcome
from lab.text import plain

# Linux's numbers, whatever system lab itself runs on.
_SIGNALS = (
    *("HUP", "INT", "QUIT", "ILL", "TRAP", "ABRT", "BUS", "FPE", "KILL", "USR1", "SEGV", "USR2"),
    *("PIPE", "ALRM", "TERM", "STKFLT", "CHLD", "CONT", "STOP", "TSTP", "TTIN", "TTOU", "URG"),
    *("XCPU", "XFSZ", "VTALRM", "PROF", "WINCH", "IO", "PWR", "SYS"),
)
_LIBRARY = re.compile(r"/(site-packages|(?<!/tests/)python|lib/python3\.\d+|harness)/|^<frozen")
_HARNESS = re.compile(r"^<frozen|/harness/(lab_\w+|__main__)\.py$|/runpy\.py$")
_TEST_RUNNER = re.compile(r"/(_pytest|pluggy)/|/unittest/(case|suite|runner|main)\.py$")
_PYTHON_FRAME = re.compile(r'^ +File "(.*)", line (\d+|\?+) in (.*)$', re.MULTILINE)
_NATIVE_SOURCE = re.compile(r"\.(cc|cpp|c|h|hpp|cu|pxi|pyx|S)$|^<unknown>$")
_BACKTRACE_LINES = (
    re.compile(r"\s*\[bt\] \(\d+\) (?P<file>[^(]*)\((?P<function>.*?)\+0x\w+\) \[0x\w+\]"),
    re.compile(r"\s*\[bt\] \(\d+\) \d+ +(?P<file>\S+) +0x\w+ (?P<function>.*) \+ \d+"),
    re.compile(r"\s*\[bt\] \(\d+\) (?P<file>.*)(?P<function>)"),
    re.compile(r"  +\d+: (?P<file>)(?P<function>\S.*)"),
)
_BACKTRACE_START = re.compile(r"Traceback \(most recent call last\):|Stack trace.*:")
_BOILERPLATE = re.compile(
    r'\s*(File ".*", line \d+|at \S+:\d+|-{20,}|For more information, please see: .*'
    r"|An (internal invariant was violated|error occurred) during the execution of TVM\."
    r"|Please read TVM's error reporting guidelines\.|More details can be found here: .*)\s*"
)


def function_name(symbol: str) -> str:
    """`tvm::Foo::Bar` from `void tvm::Foo<T>::Bar(int) const`."""
    symbol = symbol.replace("(anonymous namespace)::", "").replace("operator()", "operator@")
    symbol = re.sub(r"operator(<<|>>|<=|>=|->|<|>)", "operator", symbol)
    count = 1
    while count:
        symbol, count = re.subn(r"<[^<>()]*>|\([^<>()]*\)|\[[^\[\]]*\]", "", symbol)
    symbol = re.sub(r" (const|volatile|noexcept)\b| &+", "", symbol).replace("@", "()")
    return symbol.split()[-1] if symbol.split() else "??"


def short_path(path: str) -> str:
    """A path that is the same in every runtime and on every machine."""
    path = re.sub(r"^.*/(site-packages|(?<!/tests/)python|lib/python3\.\d+)/|^/project/", "", path)
    return re.sub(r"^/(work|case)/(?!.*/work/)|^.*/work/", "", path)


def frame_of(file: str, line: int | None, function: str) -> Frame:
    """TVM puts its C++ frames into Python's tracebacks, so either kind may come here."""
    native = bool(_NATIVE_SOURCE.search(file))
    return Frame(
        function=function_name(function) if native else function,
        file=None if file == "<unknown>" else short_path(file),
        line=line or None,
        native=native,
    )


def frames_of(rows: Iterable[Sequence[Any]]) -> tuple[Frame, ...]:
    """From a file, a line and a function for each. A test's begin at the test, however it ran."""
    kept = [row for row in rows if not _HARNESS.search(row[0])]
    runner = next((n for n, row in enumerate(kept) if _TEST_RUNNER.search(row[0])), len(kept))
    start = next((n for n in range(runner, len(kept)) if not is_library(kept[n][0])), 0)
    return tuple(frame_of(*row) for row in kept[start:] if not _TEST_RUNNER.search(row[0]))


def is_library(path: str) -> bool:
    return _LIBRARY.search(path) is not None


def exception_of(name: str, message: str, rows: Iterable[Sequence[Any]]) -> Outcome:
    words, inner = split_message(plain(message))
    frames = (*frames_of(rows), *inner)
    return Outcome(kind="exception", type=plain(name), message=words, frames=frames)


def signal_name(number: int) -> str:
    return f"SIG{_SIGNALS[number - 1]}" if 0 < number <= len(_SIGNALS) else f"SIG{number}"


def python_stack(dump: str) -> list[Frame]:
    """From faulthandler: the thread that took the signal, or else the main one, which is last."""
    threads = [part for part in re.split(r"^(?=Thread|Current)", dump, flags=re.M) if part.strip()]
    thread = next((t for t in threads if t.startswith("Current")), threads[-1] if threads else "")
    rows = [
        (file, int(line) if line.isdigit() else None, function)
        for file, line, function in _PYTHON_FRAME.findall(thread)
    ]
    return list(frames_of(rows[::-1]))


def native_stack(rows: list[list[str]]) -> list[Frame]:
    """From the harness, innermost first: the frames since the interpreter last called out."""
    frames = []
    for path, offset, symbol in rows:
        library = PurePosixPath(path).name or "generated code"
        if re.match(r"(lib)?python\d?(\.|$)", library):
            break
        name = function_name(symbol) if symbol else f"{library}+{offset}"
        frames.append(Frame(function=name, file=library, native=True))
    return frames[::-1]


def split_message(message: str) -> tuple[str, list[Frame]]:
    """Until 2025 TVM put its backtrace in the message. Returns the words and the frames."""
    # A CUDA compiler's error comes after the whole kernel, which starts the same way every time.
    if found := re.search(r"^Compilation error:$", message, re.MULTILINE):
        lines = message[found.start() :].strip().splitlines()
        first = next((n for n, line in enumerate(lines) if n and "error" in line), 1)
        return "\n".join([lines[0], *lines[first:]]), []
    if not _BACKTRACE_START.search(message) and "execution of TVM" not in message:
        return message.strip(), []
    words, frames = [], []
    in_backtrace = False
    for line in message.splitlines():
        found = next(filter(None, (form.fullmatch(line) for form in _BACKTRACE_LINES)), None)
        if _BACKTRACE_START.fullmatch(line.strip()):
            in_backtrace = True
        elif found and (in_backtrace or "[bt]" in line):
            if found["function"] and not found["function"].startswith("0x"):
                library = PurePosixPath(found["file"]).name or None
                name = function_name(found["function"])
                frames.append(Frame(function=name, file=library, native=True))
        elif not _BOILERPLATE.fullmatch(line):
            in_backtrace = False
            words.append(line)
    if re.search(r"^Stack trace", message, re.MULTILINE) and "most recent" not in message:
        frames.reverse()
    return re.sub(r"^\w*Error:\s+", "", "\n".join(words).strip()), frames
