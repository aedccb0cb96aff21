"""Joins lines of a script that a mailer wrapped."""

import ast
import re

from lab.intake.report import Line
from lab.intake.text.statements import Statement, ends_in_string, statement_at

# Mailers wrap between columns 72 and 80, and count up to five levels of indentation since lost.
_NARROWEST_WRAP = 52
_DANGLING = re.compile(r"(?:[-+*/%|&^<>=]|(?:and|or|if|else|in|is|not|as)\b)")


def unwrap(lines: list[Line]) -> list[Line]:
    """Join a line to the next where it is as long as a wrapped one and Python needs the join."""
    lines = list(lines)
    start, previous = 0, None
    while start < len(lines):
        statement = statement_at(lines, start)
        last = start + len(statement.lines) - 1
        if previous is not None and _continues(lines[start - 1], statement):
            _join(lines, start - 1)
            start, previous = previous, None
        elif statement.tree is None and _was_wrapped(lines, last) and _mends(lines, start, last):
            _join(lines, last)
        else:
            start, previous = last + 1, start
    return lines


def _was_wrapped(lines: list[Line], index: int) -> bool:
    return index + 1 < len(lines) and _overflows(lines[index], lines[index + 1])


def _overflows(line: Line, following: Line) -> bool:
    words = following.text.split()
    return bool(words and line.text) and len(line.text) + 1 + len(words[0]) > _NARROWEST_WRAP


def _mends(lines: list[Line], start: int, last: int) -> bool:
    """Whether the broken statement parses once a few more lines are joined to it."""
    trial = lines[start : last + 40]
    for _ in range(6):
        end = len(statement_at(trial, 0).lines) - 1
        if not _was_wrapped(trial, end):
            return False
        _join(trial, end)
        if statement_at(trial, 0).tree is not None:
            return True
    return False


def _continues(before: Line, statement: Statement) -> bool:
    """Whether `statement` is only the tail of the comment or expression on the line before."""
    if statement.is_filler or not _overflows(before, statement.lines[0]):
        return False
    if "#" in before.text and not ends_in_string((Line(0, before.text.split("#")[0]),)):
        return _is_words(statement)
    if statement.tree is not None and statement.keyword in ("if", "else"):
        return False
    return bool(_DANGLING.match(statement.text)) and not before.text.endswith(":")


def _is_words(statement: Statement) -> bool:
    if statement.tree is None:
        return "=" not in statement.text
    first = statement.tree.body[0]
    return isinstance(first, ast.Expr) and isinstance(first.value, ast.Name | ast.Compare)


def _join(lines: list[Line], index: int) -> None:
    head, tail = lines[index], lines.pop(index + 1)
    lines[index] = Line(head.number, f"{head.text.rstrip()} {tail.text.strip()}")
