"""Inspect Python source code without running it."""

import ast
import re
import tokenize
import warnings
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from importlib.util import decode_source

from lab.errors import InputError
from lab.text import decode

_LARGEST_PARSED = 500_000  # An AST takes 200 times the memory of its source text.


def decode_script(content: bytes, name: object = "The script") -> str:
    """Decode a script's bytes as Python would, or raise an InputError that mentions `name`."""
    try:
        return decode_source(content)
    except (SyntaxError, UnicodeError, LookupError):
        raise InputError(f"{name} is not text in UTF-8.", "Save it as UTF-8.") from None


def runnable(content: bytes) -> bytes:
    """Return a script's bytes, converted to UTF-8 if Python cannot decode them (as for UTF-16)."""
    try:
        decode_source(content)
    except (SyntaxError, UnicodeError, LookupError):
        return decode(content).encode(errors="replace")
    return content


def parse(source: str | bytes) -> ast.Module | None:
    """Return the AST of `source`, or None if it does not parse. No code is run."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


@lru_cache(maxsize=8)
def imports_of(source: str) -> frozenset[str]:
    """Return the dotted names that `source` imports. Relative imports keep their leading dots."""
    # The environment's Python may be newer than lab's, and accept what this one cannot parse.
    tree = parse(source) if len(source) < _LARGEST_PARSED else None
    if tree is None:
        return frozenset(re.findall(r"^[ \t]*(?:import|from)\s+([\w.]+)", source, re.MULTILINE))
    names = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            start = "." * node.level + (f"{node.module}." if node.module else "")
            names |= {start + alias.name for alias in node.names}
    return frozenset(names)


def body_of(source: str) -> list[ast.stmt]:
    """Return the top-level statements of `source`, or an empty list if it does not parse."""
    return tree.body if (tree := parse(source)) else []


def opening_imports(source: str) -> list[ast.Import | ast.ImportFrom]:
    """Return the imports at the top of `source`, before any statement other than a docstring."""
    imports = []
    for node in body_of(source):
        if isinstance(node, ast.Import | ast.ImportFrom):
            imports.append(node)
        elif not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
            break
    return imports


def bound_names(node: ast.AST) -> Iterator[str]:
    """Yield the names that a statement defines, imports or assigns."""
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        yield node.name
    elif isinstance(node, ast.alias):
        yield (node.asname or node.name).split(".")[0]
    elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
        yield node.id
    elif not isinstance(node, ast.comprehension):
        for child in ast.iter_child_nodes(node):
            yield from bound_names(child)


def statement_at(content: bytes, line: int) -> str | None:
    """Return the whole statement that contains line number `line` of a script, without comments.

    For a compound statement such as `if`, only the header is returned. Return None if the script
    has no such line or cannot be decoded.
    """
    return _statements(content).get(line)


@lru_cache(maxsize=8)
def _statements(content: bytes) -> dict[int, str]:
    """Map each line number of a script to the text of the statement that contains the line."""
    try:
        lines = decode_script(content).split("\n")
    except InputError:
        return {}
    # If lab's own Python cannot tokenize the rest, each remaining line falls back to its own text.
    found = {number: text.strip() for number, text in enumerate(lines, 1)}
    start = 0
    with suppress(SyntaxError, tokenize.TokenError):
        for token in tokenize.generate_tokens(iter([f"{x}\n" for x in lines]).__next__):
            row, column = token.start
            if token.type == tokenize.COMMENT:
                lines[row - 1] = lines[row - 1][:column]
            elif token.type == tokenize.NEWLINE:
                kept = (text.strip() for text in lines[start - 1 : row])
                found |= dict.fromkeys(range(start, row + 1), "\n".join(filter(None, kept)))
                start = 0
            elif token.string.strip():
                start = start or row
    return found


def syntax_error(source: str) -> SyntaxError | None:
    """Return the error from compiling `source`, or None if it compiles.

    Unlike `parse`, this catches errors such as a `return` outside a function.
    """
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(source, "repro.py", "exec", dont_inherit=True)
    except SyntaxError as error:
        return error
    except (ValueError, RecursionError, MemoryError):
        return SyntaxError("too deeply nested")
    return None


def undefined_names(source: str) -> dict[str, int]:
    """Map each name that `source` uses but never defines to the line of its first use."""
    from pyflakes.checker import Checker
    from pyflakes.messages import UndefinedName

    tree = parse(source)
    if tree is None:
        return {}
    # TVMScript writes shapes as strings in annotations, which pyflakes mistakes for names.
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    try:
        messages = Checker(tree, "repro.py").messages
    except RecursionError:
        return {}
    names: dict[str, int] = {}
    for message in sorted(messages, key=lambda message: message.lineno):
        if isinstance(message, UndefinedName) and message.message_args[0] in used:
            names.setdefault(message.message_args[0], message.lineno)
    return names
