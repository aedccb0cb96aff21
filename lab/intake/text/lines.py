"""Splits text into numbered lines, and undoes changes made by editors, email and browsers."""

import re

from lab.intake.report import Line
from lab.text import strip_escapes as without_escapes

# Nobody writes a longer line by hand. Cutting lines to this length keeps regular expressions fast
# on a pasted data dump.
LONG_LINE = 2000

_TYPOGRAPHY = {
    **dict.fromkeys([0x00A0, 0x2002, 0x2003, 0x2007, 0x2009, 0x202F, 0x3000], " "),
    **dict.fromkeys([0x2018, 0x2019], "'"),
    **dict.fromkeys([0x201C, 0x201D, 0x201E], '"'),
    **dict.fromkeys([0x2011, 0x2212], "-"),
    **dict.fromkeys([0x001A, 0x00AD, 0x200B, 0x2060, 0xFEFF], ""),
    0x2026: "...",
    0xFF1A: ":",
}
# This matches an ANSI colour code whose escape character was mangled by copying and pasting.
_COLOUR = re.compile(r"(?:\ufffd|\^\[)\[[0-9;]*[mK]")
_QUOTE = re.compile(r"^ {0,3}>(?!>> |>>$) ?")


def plain_text(text: str) -> str:
    """Return `text` without colour codes, and with typographic spaces and quotes made ASCII."""
    return without_escapes(_COLOUR.sub("", text)).translate(_TYPOGRAPHY).replace("\\>>> ", ">>> ")


def split_lines(text: str) -> list[Line]:
    return [Line(n, part) for n, part in enumerate(re.split(r"\r*\n|\r", text), start=1)]


def unquote(lines: list[Line]) -> list[Line]:
    """Remove `>` quote marks, one level at a time, while every non-blank line starts with one."""
    while True:
        non_blank = [line.text for line in lines if line.text.strip()]
        if not non_blank or not all(text.lstrip(" ").startswith(">") for text in non_blank):
            return lines
        if all(text.lstrip().startswith(">>> ") for text in non_blank):
            return lines
        lines = [Line(line.number, re.sub(r"^ *> ?", "", line.text)) for line in lines]


def quote_depth(text: str) -> int:
    """Return how many `>` quote marks a line starts with. Python's `>>>` prompt does not count."""
    depth = 0
    while depth < 20 and (mark := _QUOTE.match(text)):
        text, depth = text[mark.end() :], depth + 1
    return depth


def strip_quotes(text: str, depth: int) -> str:
    for _ in range(depth):
        text = _QUOTE.sub("", text, count=1)
    return text


def dedent(lines: list[Line]) -> list[Line]:
    """Return the lines without their common indentation or blank lines at either end."""
    non_blank = [index for index, line in enumerate(lines) if line.text.strip()]
    if not non_blank:
        return []
    margin = min(indent_of(lines[index].text) for index in non_blank)
    return [
        Line(line.number, line.text[margin:]) for line in lines[non_blank[0] : non_blank[-1] + 1]
    ]


def indent_of(text: str) -> int:
    return len(text) - len(text.lstrip(" \t"))
