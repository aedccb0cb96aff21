"""Restores the indentation of a script that lost all of it."""

from lab.intake.report import Line
from lab.intake.text.block_ends import BlockEnds
from lab.intake.text.statements import Statement, split, unclosed_quote


def is_flat(lines: list[Line]) -> bool:
    """Return whether a script lost its indentation: it has blocks but no indented statement."""
    code = [statement for statement in split(lines) if not statement.is_blank_or_comment]
    indented = any(statement.lines[0].text[0] in " \t" for statement in code)
    return not indented and any(statement.opens_block for statement in code)


def restore(lines: list[Line]) -> tuple[list[Line], list[Line]]:
    """Return the re-indented lines, and the header lines of the blocks whose end was guessed."""
    statements = split(lines)
    layout = BlockEnds(statements)
    layout.assign_depths(0, len(layout.code), 0, "")
    restored: list[Line] = []
    depths = iter(reversed(layout.depths))
    depth = 0
    # Iterate backwards, so that a comment gets the depth of the statement below it.
    for statement in reversed(statements):
        depth = depth if statement.is_blank_or_comment else next(depths)
        restored += reversed(_indent(statement, depth))
    return restored[::-1], [layout.code[i].lines[0] for i in sorted(layout.guessed)]


def _indent(statement: Statement, depth: int) -> list[Line]:
    """Return a statement's lines indented to `depth`, leaving multi-line strings unchanged."""
    result = []
    for index, line in enumerate(statement.lines):
        if not line.text or unclosed_quote(statement.lines[:index]):
            result.append(line)
        else:
            is_continuation = index > 0 and line.text[0] not in ")]}"
            result.append(Line(line.number, "    " * (depth + is_continuation) + line.text))
    return result
