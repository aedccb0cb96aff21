"""Derives signatures from pasted error messages that have no traceback."""

import re
from itertools import pairwise

from lab.case.model import Signature
from lab.intake.facts.failure.exceptions import AFTER_MESSAGE
from lab.intake.facts.failure.patterns import pattern_of
from lab.intake.report import Found, Line

# The message of an exception that a script caught, or that is pasted without its class.
_FRAGMENT = re.compile(
    r"Check failed: .+|Not equal to tolerance|Arrays are not (?:almost )?equal|LLVM ERROR: .+"
    r"|(?<=^error: ).{10,}|(?<=^Error message: ).+|In particular .+ does not match .+"
    r"|The Relay type checker is unable to show .+match:$|Assert fail: .+|(?<=^Error: ).{10,}"
)
_COMPARISON = re.compile(r"^\(mismatch [\d.]+%\)|^Mismatch(?:ed elements)?: [\d.]+")
_LOGGED = re.compile(r"(?:.*\[\d\d:\d\d:\d\d\] \S+:\d+: )(.{8,})")


def from_fragment(lines: list[Line]) -> Found[Signature] | None:
    """Return a signature for the first recognizable part of an error, such as "Check failed"."""
    for line, below in pairwise([*lines, Line(0, "")]):
        if _COMPARISON.match(line.text):
            return Found(Signature(type="AssertionError", message=r"(?i)mismatch\D{0,14}\d"), line)
        text = found[0] if (found := _FRAGMENT.search(line.text)) else ""
        # A line that ends in a colon only introduces the next line, which has the details.
        if text.endswith(":") and below.number == line.number + 1:
            text += "" if AFTER_MESSAGE.match(below.text) else f"\n{below.text}"
        if output := pattern_of(text):
            return Found(Signature(output=output), line)
    return None


def from_log_line(lines: list[Line]) -> Found[Signature] | None:
    """Return a signature for an error in a timestamped TVM log line, or None if there is none.

    Old versions of TVM log an error before raising it, and print the logger's source location in
    front of the error's location.
    """
    for line, below in pairwise([*lines, Line(0, "")]):
        is_error = "logging.h:" in line.text or below.text.startswith("Stack trace")
        if is_error and (found := _LOGGED.match(line.text)) and (output := pattern_of(found[1])):
            return Found(Signature(output=output), line)
    return None
