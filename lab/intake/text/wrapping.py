"""Rejoins the lines of a script that an email program wrapped."""

import ast
import re

from lab.intake.report import Line
from lab.intake.text.statements import Statement, statement_at, unclosed_quote

# Email programs wrap between columns 72 and 80. That width may have included up to five levels of
# indentation that were later lost.
_NARROWEST_WRAP = 52
_STARTS_WITH_OPERATOR = re.compile(r"(?:[-+*/%|&^<>=]|(?:and|or|if|else|in|is|not|as)\b)")


def unwrap(lines: list[Line]) -> list[Line]:
    """Rejoin lines that are long enough to have been wrapped and are not valid Python apart."""
    lines = list(lines)
    start, previous = 0, None
    while start < len(lines):
        statement = statement_at(lines, start)
        last = start + len(statement.lines) - 1
        if previous is not None and _continues(lines[start - 1], statement):
            _join(lines, start - 1)
            start, previous = previous, None
        elif (
            statement.tree is None
            and _was_wrapped(lines, last)
            and _parses_when_joined(lines, start, last)
        ):
            _join(lines, last)
        else:
            start, previous = last + 1, start
    return lines


def _was_wrapped(lines: list[Line], index: int) -> bool:
    return index + 1 < len(lines) and _overflows(lines[index], lines[index + 1])


def _overflows(line: Line, following: Line) -> bool:
    """Return whether `line` was too full for the first word of `following` to fit on it."""
    words = following.text.split()
    return bool(words and line.text) and len(line.text) + 1 + len(words[0]) > _NARROWEST_WRAP


def _parses_when_joined(lines: list[Line], start: int, last: int) -> bool:
    """Return whether the invalid statement at `start` parses after joining a few more lines."""
    joined = lines[start : last + 40]
    for _ in range(6):
        end = len(statement_at(joined, 0).lines) - 1
        if not _was_wrapped(joined, end):
            return False
        _join(joined, end)
        if statement_at(joined, 0).tree is not None:
            return True
    return False


def _continues(before: Line, statement: Statement) -> bool:
    """Return whether `statement` is the rest of a comment or expression on the line `before`."""
    if statement.is_blank_or_comment or not _overflows(before, statement.lines[0]):
        return False
    if "#" in before.text and not unclosed_quote((Line(0, before.text.split("#")[0]),)):
        return _looks_like_prose(statement)
    if statement.tree is not None and statement.keyword in ("if", "else"):
        return False
    return bool(_STARTS_WITH_OPERATOR.match(statement.text)) and not before.text.endswith(":")


def _looks_like_prose(statement: Statement) -> bool:
    """Return whether a statement looks like English text rather than code."""
    if statement.tree is None:
        return "=" not in statement.text
    first = statement.tree.body[0]
    return isinstance(first, ast.Expr) and isinstance(first.value, ast.Name | ast.Compare)


def _join(lines: list[Line], index: int) -> None:
    head, tail = lines[index], lines.pop(index + 1)
    lines[index] = Line(head.number, f"{head.text.rstrip()} {tail.text.strip()}")
