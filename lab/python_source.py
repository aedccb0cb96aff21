"""What can be told of Python source without running it."""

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

_LARGEST_PARSED = 500_000  # A tree takes 200 times the memory of its text.


def decode_script(content: bytes, name: object = "The script") -> str:
    """The text that Python itself reads from `content`."""
    try:
        return decode_source(content)
    except (SyntaxError, UnicodeError, LookupError):
        raise InputError(f"{name} is not text in UTF-8.", "Save it as UTF-8.") from None


def runnable(content: bytes) -> bytes:
    """A script as Python can read it. One that it cannot, such as UTF-16, becomes UTF-8."""
    try:
        decode_source(content)
    except (SyntaxError, UnicodeError, LookupError):
        return decode(content).encode(errors="replace")
    return content


def parse(source: str | bytes) -> ast.Module | None:
    """The tree of `source`, or None. Nothing is run."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


@lru_cache(maxsize=8)
def imports_of(source: str) -> frozenset[str]:
    """The dotted names that `source` imports. A relative one starts with its dots."""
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
    """Its top-level statements; none if it does not parse."""
    return tree.body if (tree := parse(source)) else []


def opening_imports(source: str) -> list[ast.Import | ast.ImportFrom]:
    """Those that come before anything else but a docstring."""
    imports = []
    for node in body_of(source):
        if isinstance(node, ast.Import | ast.ImportFrom):
            imports.append(node)
        elif not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
            break
    return imports


def bound_names(node: ast.AST) -> Iterator[str]:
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
    """The whole statement that `line` is part of, without comments. Of a block, its first line."""
    return _statements(content).get(line)


@lru_cache(maxsize=8)
def _statements(content: bytes) -> dict[int, str]:
    try:
        lines = decode_script(content).split("\n")
    except InputError:
        return {}
    # A line stands for itself past anything that lab's own Python cannot read.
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
    """Why `source` does not compile. Unlike `parse`, this sees a `return` outside a function."""
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(source, "repro.py", "exec", dont_inherit=True)
    except SyntaxError as error:
        return error
    except (ValueError, RecursionError, MemoryError):
        return SyntaxError("too deeply nested")
    return None


def undefined_names(source: str) -> dict[str, int]:
    """Each name that is used and never defined, with the line of its first use."""
    from pyflakes.checker import Checker
    from pyflakes.messages import UndefinedName

    tree = parse(source)
    if tree is None:
        return {}
    # TVMScript writes shapes as strings in annotations, which pyflakes takes for names.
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
