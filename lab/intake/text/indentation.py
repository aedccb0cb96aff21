"""Puts back the indentation of a script that lost all of it."""

from lab.intake.report import Line
from lab.intake.text.block_ends import BlockEnds
from lab.intake.text.statements import Statement, ends_in_string, split


def is_flat(lines: list[Line]) -> bool:
    """Whether the script has blocks and yet no statement of it is indented."""
    code = [statement for statement in split(lines) if not statement.is_filler]
    indented = any(statement.lines[0].text[0] in " \t" for statement in code)
    return not indented and any(statement.opens_block for statement in code)


def restore(lines: list[Line]) -> tuple[list[Line], list[Line]]:
    """The lines, and the headers of the blocks whose end is a guess."""
    statements = split(lines)
    layout = BlockEnds(statements)
    layout.place(0, len(layout.code), 0, "")
    restored: list[Line] = []
    depths = iter(reversed(layout.depths))
    depth = 0
    # Backwards, so that a comment takes the depth of the statement that it stands above.
    for statement in reversed(statements):
        depth = depth if statement.is_filler else next(depths)
        restored += reversed(_indent(statement, depth))
    return restored[::-1], [layout.code[i].lines[0] for i in sorted(layout.unsure)]


def _indent(statement: Statement, depth: int) -> list[Line]:
    result = []
    for index, line in enumerate(statement.lines):
        if not line.text or ends_in_string(statement.lines[:index]):
            result.append(line)
        else:
            hangs = index > 0 and line.text[0] not in ")]}"
            result.append(Line(line.number, "    " * (depth + hangs) + line.text))
    return result
