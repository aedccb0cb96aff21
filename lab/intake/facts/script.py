"""Finds the script among a report's code blocks, and mends what mail did to it."""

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
    """`lines` keep their numbers in the report. `repairs` and `warnings` are for its reader."""

    lines: list[Line]
    repairs: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    attached: bool = False  # from a file of its own, not from the report's lines

    @property
    def text(self) -> str:
        return "".join(line.text + "\n" for line in self.lines)

    def place(self, number: int) -> str:
        """Line `number` of the script, as it is named in a warning."""
        origin = self.origin(number)
        return f"repro.py line {number}" + (f" (report line {origin.number})" if origin else "")

    def origin(self, number: int) -> Line | None:
        return None if self.attached else self.lines[min(number, len(self.lines)) - 1]


def find_script(report: Report) -> Script | None:
    blocks = [block for block in report.blocks if block.kind == "code" and block.text.strip()]
    if report.is_notebook:
        if sum(len(block.text) for block in blocks) > MAX_SCRIPT_BYTES:
            raise script_too_large("The notebook's code")
        return _joined([_cell(block) for block in blocks]) if blocks else None
    whole = [block for block in blocks if _IMPORTS_TVM.search(block.text)]
    candidates = whole or [block for block in blocks if _USES_TVM.search(block.text)]
    if not candidates:
        return None
    chosen = min(candidates, key=_rank)
    script = _with_neighbours(chosen, [block for block in blocks if block.reply == chosen.reply])
    used = {line.number for line in script.lines}
    others = [str(block.lines[0].number) for block in whole if block.lines[0].number not in used]
    if others:
        script.warnings.append(
            f"The report has more scripts, from line {', '.join(others)}. "
            f"Lab took the one from line {script.lines[0].number}."
        )
    return script


def _rank(block: Block) -> tuple[bool, bool, bool]:
    """The opening post's script is the report's; later ones tend to be workarounds."""
    asks_version = "__version__" in block.text and len(block.lines) < 5
    return block.reply, asks_version, not _STEPS.search(block.heading)


def _with_neighbours(chosen: Block, blocks: list[Block]) -> Script:
    """Add the blocks that define what the script lacks, and those that carry it on."""
    parts = [_mended(chosen.lines)]
    position = blocks.index(chosen)
    for block in reversed(blocks[:position]):
        part = _mended(block.lines)
        if _undefined([part, *parts]) < _undefined(parts) and not syntax_error(part.text):
            parts.insert(0, part)
    for block in blocks[position + 1 :]:
        part = _mended(block.lines)
        if block.heading != chosen.heading or syntax_error(part.text) or _is_printed(part):
            break
        carries_on = _undefined([part]) and _undefined([*parts, part]) <= _undefined(parts)
        # A block that sets a name again is another way to do it, not the next step.
        if not carries_on or _defined(part) & _defined(_joined(parts)):
            break
        parts.append(part)
    script = _joined(parts)
    if len(parts) > 1:
        starts = ", ".join(str(part.lines[0].number) for part in parts)
        script.repairs.append(f"joined the code blocks that start on lines {starts}")
    return script


def _is_printed(part: Script) -> bool:
    """Expressions that TVM prints parse too, but a script has no use for a bare one."""
    bare = (node.value for node in body_of(part.text) if isinstance(node, ast.Expr))
    return any(isinstance(value, ast.BinOp | ast.Compare) for value in bare)


def _undefined(parts: list[Script]) -> set[str]:
    return set(undefined_names(_joined(parts).text))


def _defined(script: Script) -> set[str]:
    """A loop's variable or a `with` block's is set again in the course of things."""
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


def _cell(block: Block) -> Script:
    """A notebook's cell, with the lines that only IPython understands made comments."""
    lines: list[Line] = []
    foreign = bool(re.match(r"%%(?!time|capture)", block.lines[0].text))
    for statement in split(block.lines):
        magic = _MAGIC.fullmatch(statement.lines[0].text)
        if not (foreign or magic):
            lines += statement.lines
            continue
        stand_in = f"{magic[1]}pass  " if magic and magic[1] and not foreign else ""
        lines += [Line(x.number, f"{stand_in}# {x.text.strip()}") for x in statement.lines]
    return Script(lines, ["made IPython's own lines comments"] if lines != block.lines else [])


def _mended(given: list[Line]) -> Script:
    """The lines as they were meant, if that compiles; if not, as they were given."""
    if syntax_error(Script(given).text) is None and _is_whole(given):
        return Script(given)
    script = Script(unwrap(given))
    if len(script.lines) < len(given):
        script.repairs.append("joined wrapped lines")
    if indentation.is_flat(script.lines):
        script.lines, unsure = indentation.restore(script.lines)
        script.repairs.append("restored the indentation")
        if unsure:
            numbers = ", ".join(str(line.number) for line in unsure)
            script.warnings.append(
                f"The indentation was lost, and where the blocks of report line {numbers} end "
                "is a guess. Check them in repro.py."
            )
    error = syntax_error(script.text)
    if error is None:
        return script
    kept = Script(given)
    if script.repairs:
        number = script.lines[min(error.lineno or 1, len(script.lines)) - 1].number
        kept.warnings.append(
            f"Lab could not undo the script's damage, because of report line {number}: {error.msg}."
        )
    return kept


def _is_whole(lines: list[Line]) -> bool:
    """A script that compiles can still hold the last word of a wrapped comment as a statement."""
    joined = unwrap(lines)
    return len(joined) == len(lines) or _undefined([Script(lines)]) <= _undefined([Script(joined)])
