"""Parses stack frames from the various formats in which Python and TVM print them."""

import re
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath
from typing import Any

from lab.outcome.model import Frame, Outcome
from lab.text import strip_escapes

# These are in the order of Linux's signal numbers, whatever system lab itself runs on.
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
    """Reduce a C++ symbol to its name: `void tvm::Foo<T>::Bar(int) const` gives `tvm::Foo::Bar`."""
    symbol = symbol.replace("(anonymous namespace)::", "").replace("operator()", "operator@")
    symbol = re.sub(r"operator(<<|>>|<=|>=|->|<|>)", "operator", symbol)
    count = 1
    while count:
        symbol, count = re.subn(r"<[^<>()]*>|\([^<>()]*\)|\[[^\[\]]*\]", "", symbol)
    symbol = re.sub(r" (const|volatile|noexcept)\b| &+", "", symbol).replace("@", "()")
    return symbol.split()[-1] if symbol.split() else "??"


def short_path(path: str) -> str:
    """Strip the install or work folder from a path, so that it is the same on every machine."""
    path = re.sub(r"^.*/(site-packages|(?<!/tests/)python|lib/python3\.\d+)/|^/project/", "", path)
    return re.sub(r"^/(work|case)/(?!.*/work/)|^.*/work/", "", path)


def frame_of(file: str, line: int | None, function: str) -> Frame:
    """Build a frame from a Python traceback entry, which may be a C++ frame that TVM inserted."""
    native = bool(_NATIVE_SOURCE.search(file))
    return Frame(
        function=function_name(function) if native else function,
        file=None if file == "<unknown>" else short_path(file),
        line=line or None,
        native=native,
    )


def frames_of(rows: Iterable[Sequence[Any]]) -> tuple[Frame, ...]:
    """Build frames from (file, line, function) rows, dropping the harness and the test runner.

    A test's frames start at the test itself, however the test was started.
    """
    kept = [row for row in rows if not _HARNESS.search(row[0])]
    runner = next((n for n, row in enumerate(kept) if _TEST_RUNNER.search(row[0])), len(kept))
    start = next((n for n in range(runner, len(kept)) if not is_library(kept[n][0])), 0)
    return tuple(frame_of(*row) for row in kept[start:] if not _TEST_RUNNER.search(row[0]))


def is_library(path: str) -> bool:
    return _LIBRARY.search(path) is not None


def exception_of(name: str, message: str, rows: Iterable[Sequence[Any]]) -> Outcome:
    """Build an exception's outcome, moving any TVM backtrace from its message to its frames."""
    text, inner = split_message(strip_escapes(message))
    frames = (*frames_of(rows), *inner)
    return Outcome(kind="exception", type=strip_escapes(name), message=text, frames=frames)


def signal_name(number: int) -> str:
    return f"SIG{_SIGNALS[number - 1]}" if 0 < number <= len(_SIGNALS) else f"SIG{number}"


def python_stack(dump: str) -> list[Frame]:
    """Parse a faulthandler dump into the frames of the thread that received the signal.

    If no thread is marked as current, this falls back to the main thread, which is dumped last.
    """
    threads = [part for part in re.split(r"^(?=Thread|Current)", dump, flags=re.M) if part.strip()]
    thread = next((t for t in threads if t.startswith("Current")), threads[-1] if threads else "")
    rows = [
        (file, int(line) if line.isdigit() else None, function)
        for file, line, function in _PYTHON_FRAME.findall(thread)
    ]
    return list(frames_of(rows[::-1]))


def native_stack(rows: list[list[str]]) -> list[Frame]:
    """Return the native frames below the last call out of the interpreter, outermost first.

    `rows` are the harness's [library, offset, symbol] rows, innermost first.
    """
    frames = []
    for path, offset, symbol in rows:
        library = PurePosixPath(path).name or "generated code"
        if re.match(r"(lib)?python\d?(\.|$)", library):
            break
        name = function_name(symbol) if symbol else f"{library}+{offset}"
        frames.append(Frame(function=name, file=library, native=True))
    return frames[::-1]


def split_message(message: str) -> tuple[str, list[Frame]]:
    """Split an error message into its text and the frames of any backtrace embedded in it.

    Until 2025, TVM put its C++ backtrace in the message.
    """
    # A CUDA compiler's error follows the kernel's whole source, whose start is always the same and
    # so does not identify the error.
    if found := re.search(r"^Compilation error:$", message, re.MULTILINE):
        lines = message[found.start() :].strip().splitlines()
        first = next((n for n, line in enumerate(lines) if n and "error" in line), 1)
        return "\n".join([lines[0], *lines[first:]]), []
    if not _BACKTRACE_START.search(message) and "execution of TVM" not in message:
        return message.strip(), []
    text, frames = [], []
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
            text.append(line)
    if re.search(r"^Stack trace", message, re.MULTILINE) and "most recent" not in message:
        frames.reverse()
    return re.sub(r"^\w*Error:\s+", "", "\n".join(text).strip()), frames
