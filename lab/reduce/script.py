"""Shrinks a script by whole statements, and leaves the text of the rest as it was. Pure."""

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
    """A statement that has its lines to itself. `block` tells the bodies apart."""

    lines: range
    block: int
    block_size: int
    binds: frozenset[str]


def opening_modules(source: str) -> list[str]:
    """What the script imports before it does anything else, in order. Some may be no modules."""
    names = []
    for node in opening_imports(source):
        prefix = [node.module] if isinstance(node, ast.ImportFrom) and node.module else []
        names += [*prefix, *(".".join([*prefix, alias.name]) for alias in node.names)]
    return names


def reduce_imports(source: str, still_fails: StillFails) -> str:
    """Drop those of the opening imports that the failure does not need."""
    starts = {node.lineno - 1 for node in opening_imports(source)}
    units = [unit for unit in _units(source, 0) if unit.lines.start in starts] if starts else []
    return _drop_statements(source, units, _asked_once(source, still_fails))


def reduce_script(source: str, still_fails: StillFails) -> str:
    """The smallest script found for which `still_fails` holds, with its opening imports intact."""
    holds = _asked_once(source, still_fails)
    opening = len(opening_imports(source))
    if parse(source) is None:
        return source
    if holds(bare := _without_comments(source)):
        source = bare
    while True:
        before, depth = source, 0
        while units := list(_units(source, depth)):
            kept = {node.lineno - 1 for node in opening_imports(source)[:opening]}
            units = [unit for unit in units if unit.lines.start not in kept]
            source, depth = _drop_statements(source, units, holds), depth + 1
        source = _open_blocks(source, holds)
        if source == before:
            return source


def _asked_once(source: str, still_fails: StillFails) -> StillFails:
    answers = {source: True}

    def holds(text: str) -> bool:
        if text not in answers:
            answers[text] = syntax_error(text) is None and still_fails(text)
        return answers[text]

    return holds


def _drop_statements(source: str, units: list[_Unit], holds: StillFails) -> str:
    tolerated = set(undefined_names(source))
    present = units

    def attempt(kept: list[_Unit]) -> list[_Unit] | None:
        nonlocal present
        # A run costs seconds, so none is spent on a script that must end in a NameError.
        while lost := undefined_names(_render(source, units, kept)).keys() - tolerated:
            needed = [unit for unit in present if unit not in kept and unit.binds & lost]
            if not needed:
                return None
            kept = [unit for unit in present if unit in kept or unit in needed]
        if not holds(_render(source, units, kept)):
            return None
        present = kept
        return kept

    # Often all can go but what the other levels name, and one run shows it.
    needed = attempt([])
    return _render(source, units, minimise(units if needed is None else needed, attempt))


def _render(source: str, units: list[_Unit], kept: list[_Unit]) -> str:
    lines = _lines(source)
    dropped: dict[int, list[_Unit]] = {}
    for unit in set(units).difference(kept):
        dropped.setdefault(unit.block, []).append(unit)
    for block in dropped.values():
        margin = _margin(lines[block[0].lines.start])
        for unit in block:
            lines[unit.lines.start : unit.lines.stop] = [""] * len(unit.lines)
        if margin and len(block) == block[0].block_size:
            lines[block[0].lines.start] = f"{margin}pass\n"
    return "".join(lines)


def _units(source: str, depth: int) -> Iterator[_Unit]:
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
    # The parser counts columns in bytes.
    before = lines[node.lineno - 1].encode()[: node.col_offset]
    after = lines[_span(node).stop - 1].encode()[node.end_col_offset :].strip(b" \t\r\n;")
    return not before.strip() and after[:1] in (b"", b"#")


def _open_blocks(source: str, holds: StillFails) -> str:
    """Put the body of an `if`, `with`, `try` or loop in its place, where the failure stays."""
    tolerated = undefined_names(source).keys()
    while True:
        texts = (text for text in _opened(source) if undefined_names(text).keys() <= tolerated)
        smaller = next(filter(holds, texts), None)
        if smaller is None:
            return source
        source = smaller


def _opened(source: str) -> Iterator[str]:
    lines = _lines(source)
    for node in ast.walk(ast.parse(source)):
        if not isinstance(node, ast.If | ast.With | ast.Try | ast.For | ast.While):
            continue
        span, margin = _span(node), _margin(lines[node.lineno - 1])
        for body in _bodies(node):
            if _stands_alone(body[0], lines):
                inside = lines[_span(body[0]).start : _span(body[-1]).stop]
                deeper = _margin(inside[0])
                moved = [margin + x[len(deeper) :] if x.startswith(deeper) else x for x in inside]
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


def _margin(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]
