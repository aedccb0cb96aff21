"""Finds the script among a report's code blocks, and repairs the damage that email did to it."""

import ast
import re
from dataclasses import dataclass, field

from lab.intake.report import Block, Line, Report
from lab.intake.text import indentation
from lab.intake.text.blocks import MAX_SCRIPT_BYTES, script_too_large
from lab.intake.text.statements import split
from lab.intake.text.wrapping import unwrap
from lab.python_source import body_of, bound_names, syntax_error, undefined_names

_IMPORTS_TVM = re.compile(r"^\s*(?:import (?:[\w. ]+, *)*|from )(?:tvm|nnvm)\b", re.M)
_USES_TVM = re.compile(r"""^[^#\n]*\b(?:(?:tvm|relay|relax|nnvm|topi)\.\w|backend=["']tvm)""", re.M)
_STEPS = re.compile(r"repro|steps|script|minimal", re.I)
_DEFINING = (ast.FunctionDef, ast.ClassDef, ast.Import, ast.ImportFrom, ast.Assign)
_MAGIC = re.compile(r"(\s*)([%!].*)")


@dataclass
class Script:
    """The Python script extracted from a bug report.

    `lines` keep their line numbers from the report. `repairs` and `warnings` are messages for the
    user about what lab changed and what needs checking.
    """

    lines: list[Line]
    repairs: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    attached: bool = False  # The script comes from an attached file, not from the report's text.

    @property
    def text(self) -> str:
        return "".join(line.text + "\n" for line in self.lines)

    def describe_line(self, number: int) -> str:
        """Describe line `number` of the script for a warning, with its line in the report."""
        origin = self.origin(number)
        return f"repro.py line {number}" + (f" (report line {origin.number})" if origin else "")

    def origin(self, number: int) -> Line | None:
        """Return the report line that became line `number` of the script, or None if attached."""
        return None if self.attached else self.lines[min(number, len(self.lines)) - 1]


def find_script(report: Report) -> Script | None:
    """Return the repaired script from the report's code blocks, or None if there is no script."""
    blocks = [block for block in report.blocks if block.kind == "code" and block.text.strip()]
    if report.is_notebook:
        if sum(len(block.text) for block in blocks) > MAX_SCRIPT_BYTES:
            raise script_too_large("The notebook's code")
        return _joined([_cell_as_script(block) for block in blocks]) if blocks else None
    importing_tvm = [block for block in blocks if _IMPORTS_TVM.search(block.text)]
    candidates = importing_tvm or [block for block in blocks if _USES_TVM.search(block.text)]
    if not candidates:
        return None
    chosen = min(candidates, key=_rank)
    script = _with_neighbours(chosen, [block for block in blocks if block.reply == chosen.reply])
    used = {line.number for line in script.lines}
    others = [
        str(block.lines[0].number) for block in importing_tvm if block.lines[0].number not in used
    ]
    if others:
        script.warnings.append(
            f"The report has more scripts, starting on line {', '.join(others)}. "
            f"Lab took the one from line {script.lines[0].number}."
        )
    return script


def _rank(block: Block) -> tuple[bool, bool, bool]:
    """Return a sort key that puts the code block most likely to be the report's script first.

    The opening post is preferred, because scripts in replies tend to be workarounds.
    """
    asks_version = "__version__" in block.text and len(block.lines) < 5
    return block.reply, asks_version, not _STEPS.search(block.heading)


def _with_neighbours(chosen: Block, blocks: list[Block]) -> Script:
    """Join `chosen` with earlier code blocks that it needs and later ones that continue it."""
    parts = [_repaired(chosen.lines)]
    position = blocks.index(chosen)
    for block in reversed(blocks[:position]):
        part = _repaired(block.lines)
        if _undefined([part, *parts]) < _undefined(parts) and not syntax_error(part.text):
            parts.insert(0, part)
    for block in blocks[position + 1 :]:
        part = _repaired(block.lines)
        if (
            block.heading != chosen.heading
            or syntax_error(part.text)
            or _is_printed_expression(part)
        ):
            break
        continues = _undefined([part]) and _undefined([*parts, part]) <= _undefined(parts)
        # A block that redefines a name is an alternative version, not the next step.
        if not continues or _defined(part) & _defined(_joined(parts)):
            break
        parts.append(part)
    script = _joined(parts)
    if len(parts) > 1:
        starts = ", ".join(str(part.lines[0].number) for part in parts)
        script.repairs.append(f"joined the code blocks that start on lines {starts}")
    return script


def _is_printed_expression(part: Script) -> bool:
    """Return whether a code block is really an expression that TVM printed.

    Such output parses as Python, but a real script has no bare arithmetic or comparison.
    """
    bare = (node.value for node in body_of(part.text) if isinstance(node, ast.Expr))
    return any(isinstance(value, ast.BinOp | ast.Compare) for value in bare)


def _undefined(parts: list[Script]) -> set[str]:
    return set(undefined_names(_joined(parts).text))


def _defined(script: Script) -> set[str]:
    """Return the names that a script defines, imports or assigns at its top level.

    The variables of loops and `with` blocks are left out, because reusing them is normal.
    """
    body = body_of(script.text)
    return {name for node in body if isinstance(node, _DEFINING) for name in bound_names(node)}


def _joined(parts: list[Script]) -> Script:
    script = Script([])
    for part in parts:
        gap = [Line(part.lines[0].number, "")] if script.lines else []
        script.lines += gap + part.lines
        script.repairs += [repair for repair in part.repairs if repair not in script.repairs]
        script.warnings += part.warnings
    return script


def _cell_as_script(block: Block) -> Script:
    """Convert a notebook cell to a script, commenting out the lines that only IPython can run."""
    lines: list[Line] = []
    is_not_python = bool(re.match(r"%%(?!time|capture)", block.lines[0].text))
    for statement in split(block.lines):
        magic = _MAGIC.fullmatch(statement.lines[0].text)
        if not (is_not_python or magic):
            lines += statement.lines
            continue
        placeholder = f"{magic[1]}pass  " if magic and magic[1] and not is_not_python else ""
        lines += [Line(x.number, f"{placeholder}# {x.text.strip()}") for x in statement.lines]
    return Script(
        lines, ["commented out the lines that only IPython can run"] if lines != block.lines else []
    )


def _repaired(given: list[Line]) -> Script:
    """Return the lines as a script, with wrapped lines rejoined and lost indentation restored.

    If the repaired script does not compile, the lines are returned unchanged.
    """
    if syntax_error(Script(given).text) is None and _is_intact(given):
        return Script(given)
    script = Script(unwrap(given))
    if len(script.lines) < len(given):
        script.repairs.append("joined wrapped lines")
    if indentation.is_flat(script.lines):
        script.lines, guessed = indentation.restore(script.lines)
        script.repairs.append("restored the indentation")
        if guessed:
            numbers = ", ".join(str(line.number) for line in guessed)
            script.warnings.append(
                "The indentation was lost, so lab guessed the end of each block that starts on "
                f"report line {numbers}. Check them in repro.py."
            )
    error = syntax_error(script.text)
    if error is None:
        return script
    kept = Script(given)
    if script.repairs:
        number = script.lines[min(error.lineno or 1, len(script.lines)) - 1].number
        kept.warnings.append(
            f"Lab could not repair the script, because of report line {number}: {error.msg}."
        )
    return kept


def _is_intact(lines: list[Line]) -> bool:
    """Return whether a script that compiles is free of wrapped lines that need rejoining.

    The last word of a wrapped comment compiles as a statement, but shows up as an undefined name.
    """
    joined = unwrap(lines)
    return len(joined) == len(lines) or _undefined([Script(lines)]) <= _undefined([Script(joined)])
