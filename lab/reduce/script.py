"""Shrink a script by removing whole statements, leaving the remaining text unchanged.

This module does no I/O.
"""

import ast
import io
import tokenize
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from lab.python_source import bound_names, opening_imports, parse, syntax_error, undefined_names
from lab.reduce.minimise import minimise

StillFails = Callable[[str], bool]


@dataclass(frozen=True)
class _Unit:
    """A removable statement, which shares none of its lines with another statement.

    `block` identifies the body that contains it, `block_size` is the number of statements in that
    body, and `binds` has the names that it defines.
    """

    lines: range
    block: int
    block_size: int
    binds: frozenset[str]


def opening_modules(source: str) -> list[str]:
    """Return the dotted names that the script imports before its other statements, in order.

    `from a import b` gives both `a` and `a.b`, so some of the names may not be modules.
    """
    names = []
    for node in opening_imports(source):
        prefix = [node.module] if isinstance(node, ast.ImportFrom) and node.module else []
        names += [*prefix, *(".".join([*prefix, alias.name]) for alias in node.names)]
    return names


def reduce_imports(source: str, still_fails: StillFails) -> str:
    """Remove the imports at the top of the script that the failure does not need."""
    starts = {node.lineno - 1 for node in opening_imports(source)}
    units = [unit for unit in _units(source, 0) if unit.lines.start in starts] if starts else []
    return _drop_statements(source, units, _cached_check(source, still_fails))


def reduce_script(source: str, still_fails: StillFails) -> str:
    """Return the smallest script found for which `still_fails` is true.

    The imports at the top of the script are left intact.
    """
    fails = _cached_check(source, still_fails)
    opening = len(opening_imports(source))
    if parse(source) is None:
        return source
    if fails(bare := _without_comments(source)):
        source = bare
    while True:
        before, depth = source, 0
        while units := list(_units(source, depth)):
            kept = {node.lineno - 1 for node in opening_imports(source)[:opening]}
            units = [unit for unit in units if unit.lines.start not in kept]
            source, depth = _drop_statements(source, units, fails), depth + 1
        source = _unwrap_blocks(source, fails)
        if source == before:
            return source


def _cached_check(source: str, still_fails: StillFails) -> StillFails:
    """Wrap `still_fails` so that it caches its answers and rejects syntax errors without a run.

    `source` is the original script, which is known to fail.
    """
    answers = {source: True}

    def fails(text: str) -> bool:
        if text not in answers:
            answers[text] = syntax_error(text) is None and still_fails(text)
        return answers[text]

    return fails


def _drop_statements(source: str, units: list[_Unit], fails: StillFails) -> str:
    """Return `source` with as many of `units` removed as possible while it still fails."""
    tolerated = set(undefined_names(source))
    present = units

    def attempt(kept: list[_Unit]) -> list[_Unit] | None:
        nonlocal present
        # A run takes seconds, so restore needed definitions instead of running into a NameError.
        while lost := undefined_names(_render(source, units, kept)).keys() - tolerated:
            needed = [unit for unit in present if unit not in kept and unit.binds & lost]
            if not needed:
                return None
            kept = [unit for unit in present if unit in kept or unit in needed]
        if not fails(_render(source, units, kept)):
            return None
        present = kept
        return kept

    # First try removing everything. Often only the definitions that other nesting levels use are
    # needed, and a single run shows that.
    needed = attempt([])
    return _render(source, units, minimise(units if needed is None else needed, attempt))


def _render(source: str, units: list[_Unit], kept: list[_Unit]) -> str:
    """Return `source` without the `units` that are not in `kept`. An emptied block gets `pass`."""
    lines = _lines(source)
    dropped: dict[int, list[_Unit]] = {}
    for unit in set(units).difference(kept):
        dropped.setdefault(unit.block, []).append(unit)
    for block in dropped.values():
        indent = _indent_of(lines[block[0].lines.start])
        for unit in block:
            lines[unit.lines.start : unit.lines.stop] = [""] * len(unit.lines)
        if indent and len(block) == block[0].block_size:
            lines[block[0].lines.start] = f"{indent}pass\n"
    return "".join(lines)


def _units(source: str, depth: int) -> Iterator[_Unit]:
    """Yield the removable statements at nesting level `depth`, where 0 is the top level."""
    lines = _lines(source)
    blocks = [ast.parse(source).body]
    for _ in range(depth):
        blocks = [inner for block in blocks for node in block for inner in _bodies(node)]
    for number, block in enumerate(blocks):
        for node in block:
            if _stands_alone(node, lines):
                yield _Unit(_span(node), number, len(block), frozenset(bound_names(node)))


def _bodies(node: ast.AST) -> list[list[ast.stmt]]:
    bodies = [getattr(node, name, []) for name in ("body", "orelse", "finalbody")]
    bodies += [part.body for name in ("handlers", "cases") for part in getattr(node, name, [])]
    return [body for body in bodies if body]


def _span(node: ast.stmt) -> range:
    first = min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
    return range(first - 1, node.end_lineno or node.lineno)


def _stands_alone(node: ast.stmt, lines: list[str]) -> bool:
    """Return whether a statement shares its first and last lines with no other code."""
    # The parser counts columns in bytes.
    before = lines[node.lineno - 1].encode()[: node.col_offset]
    after = lines[_span(node).stop - 1].encode()[node.end_col_offset :].strip(b" \t\r\n;")
    return not before.strip() and after[:1] in (b"", b"#")


def _unwrap_blocks(source: str, fails: StillFails) -> str:
    """Replace each `if`, `with`, `try` or loop with its body, if the script then still fails."""
    tolerated = undefined_names(source).keys()
    while True:
        texts = (
            text for text in _unwrapped_scripts(source) if undefined_names(text).keys() <= tolerated
        )
        smaller = next(filter(fails, texts), None)
        if smaller is None:
            return source
        source = smaller


def _unwrapped_scripts(source: str) -> Iterator[str]:
    """Yield each script that results from replacing one compound statement with one body of it."""
    lines = _lines(source)
    for node in ast.walk(ast.parse(source)):
        if not isinstance(node, ast.If | ast.With | ast.Try | ast.For | ast.While):
            continue
        span, indent = _span(node), _indent_of(lines[node.lineno - 1])
        for body in _bodies(node):
            if _stands_alone(body[0], lines):
                inside = lines[_span(body[0]).start : _span(body[-1]).stop]
                deeper = _indent_of(inside[0])
                moved = [indent + x[len(deeper) :] if x.startswith(deeper) else x for x in inside]
                yield "".join(lines[: span.start] + moved + lines[span.stop :])


def _without_comments(source: str) -> str:
    lines = _lines(source)
    for token in tokenize.generate_tokens(io.StringIO(source).readline):
        row, column = token.start
        if token.type in (tokenize.COMMENT, tokenize.NL) and not token.line[:column].strip():
            lines[row - 1] = ""
    return "".join(lines)


def _lines(source: str) -> list[str]:
    # Not `splitlines`, which also breaks at form feeds, where Python does not.
    return io.StringIO(source).readlines()


def _indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]
