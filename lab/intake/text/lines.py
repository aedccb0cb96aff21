"""Text becomes plain lines, whatever editor, mailer or browser they went through."""

import re

from lab.intake.report import Line
from lab.text import plain as without_escapes

# No one writes a longer line; the bound keeps every later pattern cheap on a pasted data dump.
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
# A colour code whose escape character did not survive the clipboard.
_COLOUR = re.compile(r"(?:\ufffd|\^\[)\[[0-9;]*[mK]")
_QUOTE = re.compile(r"^ {0,3}>(?!>> |>>$) ?")


def as_typed(text: str) -> str:
    """Text without colour codes and typographic spaces and quotes."""
    return without_escapes(_COLOUR.sub("", text)).translate(_TYPOGRAPHY).replace("\\>>> ", ">>> ")


def split_lines(text: str) -> list[Line]:
    return [Line(n, part) for n, part in enumerate(re.split(r"\r*\n|\r", text), start=1)]


def unquote(lines: list[Line]) -> list[Line]:
    """Take off `>` marks, one level at a time, for as long as every line has one."""
    while True:
        filled = [line.text for line in lines if line.text.strip()]
        if not filled or not all(text.lstrip(" ").startswith(">") for text in filled):
            return lines
        if all(text.lstrip().startswith(">>> ") for text in filled):
            return lines
        lines = [Line(line.number, re.sub(r"^ *> ?", "", line.text)) for line in lines]


def quote_depth(text: str) -> int:
    """How many `>` marks a line starts with. Python's own prompt is not one."""
    depth = 0
    while depth < 20 and (mark := _QUOTE.match(text)):
        text, depth = text[mark.end() :], depth + 1
    return depth


def strip_quotes(text: str, depth: int) -> str:
    for _ in range(depth):
        text = _QUOTE.sub("", text, count=1)
    return text


def dedent(lines: list[Line]) -> list[Line]:
    """The lines without the margin they share, and without blank lines at either end."""
    filled = [index for index, line in enumerate(lines) if line.text.strip()]
    if not filled:
        return []
    margin = min(indent_of(lines[index].text) for index in filled)
    return [Line(line.number, line.text[margin:]) for line in lines[filled[0] : filled[-1] + 1]]


def indent_of(text: str) -> int:
    return len(text) - len(text.lstrip(" \t"))
