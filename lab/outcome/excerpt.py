"""Selects the lines of a run's output that show the failure."""

import re
from contextlib import suppress

from lab.case.model import Signature
from lab.outcome.printed import without_quoted_source

# `lab import` writes a pattern for several lines as \A(?=[\s\S]*?one)(?=[\s\S]*?other).
_EACH_ANYWHERE = re.compile(r"(?:\\A|\^)?\(\?=(?:\[\\s\\S\]|\.)\*\??(.*)\)", re.DOTALL)
_NEXT_PART = re.compile(r"\)\(\?=(?:\[\\s\\S\]|\.)\*\??")
_CONTEXT_LINES = 3
_WIDTH = 400


def pattern_parts(pattern: str) -> list[str]:
    """Split a pattern made of several lookaheads into the patterns that must each be found.

    `lab import` writes such patterns to match several lines in any order. Any other pattern is
    returned as the only part.
    """
    if found := _EACH_ANYWHERE.fullmatch(pattern):
        with suppress(re.error):
            return [re.compile(part).pattern for part in _NEXT_PART.split(found[1])]
    return [pattern]


def matched_lines(signature: Signature | None, output: str) -> list[str]:
    """Return the distinct lines of `output` that the signature's `output` pattern matches."""
    lines, numbers = _matching_line_numbers(signature, output)
    return list(dict.fromkeys(lines[number].strip()[:_WIDTH] for number in numbers))


def excerpt(signature: Signature | None, output: str, most: int) -> str:
    """Return about `most` lines of `output`: the signature's matches with their context.

    If nothing matches, the last lines are returned instead.
    """
    lines, numbers = _matching_line_numbers(signature, output)
    if not numbers:
        lines = output.rstrip().splitlines()
        shown = list(range(len(lines)))[-most:]
    else:
        context = max(_CONTEXT_LINES, (most // len(numbers) - 1) // 2)
        around = (range(number - context, number + context + 1) for number in numbers[:most])
        shown = sorted({number for span in around for number in span if 0 <= number < len(lines)})
    pieces = []
    for previous, number in zip([-1, *shown], shown, strict=False):
        pieces += ["..."] * (number > previous + 1) + [lines[number][:_WIDTH]]
    return "\n".join(pieces + ["..."] * bool(shown and shown[-1] < len(lines) - 1)).strip("\n")


def _matching_line_numbers(signature: Signature | None, output: str) -> tuple[list[str], list[int]]:
    """Return the output's lines, and the indices at which the signature's matches start or end.

    Source code that a traceback quotes is left out of the lines.
    """
    if not (signature and signature.output):
        return [], []
    text, numbers = without_quoted_source(output).rstrip(), set()
    for part in pattern_parts(signature.output):
        if (found := re.search(part, text, re.MULTILINE)) and found[0].strip():
            first = found.start() + len(found[0]) - len(found[0].lstrip())
            last = found.start() + len(found[0].rstrip())
            numbers |= {text.count("\n", 0, first), text.count("\n", 0, last)}
    return text.split("\n"), sorted(numbers)
