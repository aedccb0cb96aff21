"""Parses the frames of pasted tracebacks from Python, IPython, pytest and TVM's C++ code."""

import re
from dataclasses import dataclass

from lab.intake.report import Line
from lab.outcome.frames import frame_of, function_name
from lab.outcome.signature import last_tvm_function
from lab.project.layout import tree_path

# Email may have wrapped a frame at any space.
_FRAME = re.compile(
    r'^File\s+"(?P<file>[^"\n]+\.py)",\s+line\s+(?P<number>\d+)(?P<echo>,)?\s+in\s+(?P<function>\S+)'
    r"|^(?:File\s+)?(?P<file2>\S+\.py)(?::(?P<number2>\d+)[:,])?\s+in\s+(?P<function2>[\w.<>]+).*",
    re.M,
)
_NUMBERED = re.compile(r"(-+> *)?(\d+)(?: +(.*))?")
_NO_SOURCE = re.compile(
    r"File\b|\S+\.py(?::\d+:)? in |[\w.]*(?:Error|Exception)\b(?::|$)|tvm\.error\.|[\^~]+$|\.\.\."
    r"|\[Previous|\[bt\]|Traceback|\d+: |\W*$"
)
_NATIVE_CHECK = re.compile(
    r'(?:File\s+"|\]\s+)(\S+\.(?:cc|h))(?:",\s+line\s+|:)(\d+)(?:,\s+in\s.*)?:?\s+'
    r"(?:[\w.]+Error:\s+)?Check\s+failed:\W+(\w+)"
)
# This matches a frame as printed by gdb, lldb, a sanitizer or TVM's own handlers, all of which list
# the innermost frame first.
_NATIVE_FRAME = re.compile(
    r'(?:#\d+ +(?:0x\w+ in )?|\W*frame #\d+: 0x\w+ \S+`|File ".*",(?: line \d+,)? in '
    r"|\[bt\] \(\d+\) [^(]*\()(.*::.*)"
)
_AFTER_SYMBOL = re.compile(r" at | from | /| \+ \d|\+0x")


@dataclass(frozen=True)
class PastedFrame:
    """One frame of a traceback that was pasted into a bug report."""

    file: str
    number: int  # the line number in `file`
    function: str
    source: str  # the text of that line, if the traceback shows it
    line: Line  # the line of the report on which the frame starts
    context: tuple[tuple[int, str], ...] = ()  # the surrounding source lines that IPython shows

    @property
    def path(self) -> str | None:
        """Return the file's path in TVM's repository, or None if the file is not part of TVM."""
        return tree_path(self.file)


def python_frames(lines: list[Line]) -> list[PastedFrame]:
    """Return the Python traceback frames in `lines`, which must be stripped of whitespace."""
    text = "\n".join(line.text for line in lines)
    frames, index, position = [], 0, 0
    for found in _FRAME.finditer(text):
        index, position = index + text.count("\n", position, found.start()), found.start()
        end = index + found[0].count("\n") + 1
        below = [line.text for line in lines[end : end + 12]]
        number = int(found["number"] or found["number2"] or 0)
        # In faulthandler's dump of a crash, a frame has no comma before "in" and no source line.
        shows_source = below and (found["echo"] or found["file2"])
        source = below[0] if shows_source and not _NO_SOURCE.match(below[0]) else ""
        context = []
        for row in map(_NUMBERED.fullmatch, below if found["file2"] else ()):
            if row is None:
                break
            context.append((int(row[2]), row[3] or ""))
            number, source = context[-1] if row[1] else (number, source)
        function = (found["function"] or found["function2"]).rpartition(".")[2]
        file = (found["file"] or found["file2"]).replace("\\", "/")
        if number:
            frames.append(PastedFrame(file, number, function, source, lines[index], tuple(context)))
    return frames


def failed_checks(lines: list[Line]) -> list[PastedFrame]:
    """Return a frame for each of the first five C++ "Check failed" messages in `lines`.

    The frame's `function` is empty, and its `source` is the first name in the check's condition.
    """
    text = "\n".join(line.text for line in lines)
    return [
        PastedFrame(
            x[1].replace("\\", "/"), int(x[2]), "", x[3], lines[text.count("\n", 0, x.start())]
        )
        for x in list(_NATIVE_CHECK.finditer(text))[:5]
    ]


def cpp_function_names(lines: list[Line]) -> list[str]:
    """Return the names of the C++ functions in a crash's backtrace, innermost first."""
    found = (_NATIVE_FRAME.match(line.text) for line in lines)
    names = (function_name(_AFTER_SYMBOL.split(frame[1])[0]) for frame in found if frame)
    return [name for name in names if re.fullmatch(r"[\w:~]+(\(\))?", name)]


def innermost_tvm_function(outermost_first: list[PastedFrame]) -> tuple[str, ...]:
    """Return the traceback's innermost TVM Python function as a tuple of one name, or `()`.

    Functions that every call passes through are skipped, since they do not identify a bug.
    """
    return last_tvm_function(frame_of(f"/{x.path}", None, x.function) for x in outermost_first)
