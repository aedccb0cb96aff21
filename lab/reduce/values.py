"""Keep the failing values the same while reducing a case that passes on no available TVM.

A signature such as "the arrays differ" still matches after the lines that fill one of the arrays
are removed, so the signature alone is not enough. This module does no I/O.
"""

import ast
import re
from collections.abc import Collection, Iterator, Sequence

from lab.case.model import Signature
from lab.outcome.excerpt import matched_lines
from lab.outcome.model import Outcome
from lab.python_source import bound_names, parse

_NUMBER = re.compile(r"(?<![\w.])-?(?:\d+\.?\d*(?:e[-+]?\d+)?|nan|inf|True|False)(?![\w.])")
# Addresses, times of day and places in files change between runs, or as lines are removed.
_INCIDENTAL = re.compile(r"0x[0-9a-f]+|\d\d:\d\d:\d\d|\.\w+(:\d+)+|\bline \d+", re.IGNORECASE)
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
# A simple statement, and the compound statements around it.
_NestedStatement = tuple[ast.stmt, tuple[ast.stmt, ...]]


def is_comparison(outcome: Outcome) -> bool:
    """Return whether the script's own check found a wrong result, with no other error or crash."""
    return outcome.kind in ("ok", "exit") or outcome.type in ("AssertionError", "Failed")


def failing_values(outcome: Outcome, output: str, signature: Signature) -> list[str]:
    """Return the numbers in a failure's message and in the output lines that match `signature`.

    Unless the failure is a wrong result, only the first line of the message is used.
    """
    message = (outcome.message or "").strip()
    texts = [message if is_comparison(outcome) else message.partition("\n")[0]]
    texts += matched_lines(signature, output)
    return [number for text in texts for number in _NUMBER.findall(_INCIDENTAL.sub("", text))]


def are_computed(values: Collection[str], source: str) -> bool:
    """Return whether any of `values` was computed by the run and is not a literal in `source`."""
    return bool(set(values) - set(_NUMBER.findall(source)) - {"True", "False"})


def feeding_statements(source: str, statements: Sequence[str], lines: Sequence[str]) -> list[str]:
    """Return the statements that may affect the failing `statements`, or those that print `lines`.

    This is a backward slice of the script. Each statement is prefixed with the headers of the
    blocks around it. Names are followed without regard to scope, which errs on the side of keeping
    a statement.
    """
    tree = parse(source)
    if tree is None:
        return [source]
    nested = list(_simple_statements(tree.body, ()))
    imports = (node for node, _ in nested if isinstance(node, ast.Import | ast.ImportFrom))
    modules = {name for node in imports for name in bound_names(node)}
    failing = {_without_whitespace(statement) for statement in statements}
    kept = [each for each in nested if _shows_failure(each[0], source, failing, lines)]
    while True:
        needed = {name for each in kept for name in _names_used(each)} - modules
        more = [each for each in nested if each not in kept and _may_change(each, needed)]
        if not more:
            return [_text(each) for each in nested if each in kept]
        kept += more


def _simple_statements(
    body: Sequence[ast.AST], around: tuple[ast.stmt, ...]
) -> Iterator[_NestedStatement]:
    """Yield each simple statement in `body`, paired with the compound statements around it."""
    for node in body:
        kinds = ast.stmt | ast.excepthandler | ast.match_case
        if inner := [child for child in ast.iter_child_nodes(node) if isinstance(child, kinds)]:
            inside = (*around, node) if isinstance(node, ast.stmt) else around
            yield from _simple_statements(inner, inside)
        elif isinstance(node, ast.stmt):
            yield node, around


def _shows_failure(node: ast.stmt, source: str, failing: set[str], lines: Sequence[str]) -> bool:
    """Return whether `node` is a failing statement, or has a string that appears in `lines`."""
    texts = (part.value for part in ast.walk(node) if isinstance(part, ast.Constant))
    phrases = [text.strip() for text in texts if isinstance(text, str) and len(text.strip()) > 2]
    written = re.sub(r"\s#.*", "", ast.get_source_segment(source, node) or "")
    return _without_whitespace(written) in failing or any(
        x in line for x in phrases for line in lines
    )


def _without_whitespace(text: str) -> str:
    return "".join(text.split())


def _header(node: ast.stmt) -> list[ast.AST]:
    """Return the parts of a compound statement outside its blocks, such as an `if`'s condition."""
    kinds = ast.stmt | ast.excepthandler | ast.match_case
    return [child for child in ast.iter_child_nodes(node) if not isinstance(child, kinds)]


def _names(nodes: Sequence[ast.AST]) -> set[str]:
    parts = [part for node in nodes for part in ast.walk(node)]
    arguments = {part.arg for part in parts if isinstance(part, ast.arg)}
    return arguments | {part.id for part in parts if isinstance(part, ast.Name)}


def _names_used(nested: _NestedStatement) -> set[str]:
    node, around = nested
    functions = {outer.name for outer in around if isinstance(outer, _DEFINITIONS)}
    return functions | _names([node, *(part for outer in around for part in _header(outer))])


def _may_change(nested: _NestedStatement, needed: set[str]) -> bool:
    """Return whether a statement may affect any of the `needed` variables or functions."""
    node, around = nested
    owners = [outer for outer in around if isinstance(outer, _DEFINITIONS)]
    is_called = any(owner.name in needed for owner in owners)
    if isinstance(node, ast.Assign | ast.Delete):
        # A function that is called may change its arguments in place.
        in_place = is_called and not all(isinstance(x, ast.Name) for x in node.targets)
        return in_place or bool(_names(node.targets) & needed)
    if isinstance(node, ast.AugAssign | ast.AnnAssign):
        return is_called or bool(_names([node.target]) & needed)
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
        function = ast.unparse(node.value.func)
        return function != "print" and (
            is_called or function.endswith("seed") or bool(_names([node]) & needed)
        )
    if isinstance(node, ast.Break | ast.Continue):
        return is_called or bool(_names(around) & needed)
    is_constant = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return is_called and isinstance(node, ast.Return | ast.Expr) and not is_constant


def _text(nested: _NestedStatement) -> str:
    node, around = nested
    headers = (ast.unparse(part) for outer in around for part in _header(outer))
    return ": ".join(
        [*(header for header in headers if "__name__" not in header), ast.unparse(node)]
    )
