"""Parses Python one statement at a time, because a damaged script does not parse as a whole."""

import ast
import re
from dataclasses import dataclass
from functools import cached_property

from lab.intake.report import Line
from lab.python_source import parse

_TOKEN = re.compile(r"""\\.|\"\"\"|'''|["'#()\[\]{}]""")
# A clause such as `else:` only parses if this code is put before it.
_CLAUSE_PREFIX = {"else": "if 1: pass\n", "elif": "if 1: pass\n", "except": "try: pass\n"}
_CLAUSE_PREFIX["finally"] = _CLAUSE_PREFIX["except"]
# Without these limits, an unclosed bracket in prose would swallow the rest of the report.
_MAX_LINES = 400
_MAX_DEPTH = 50


@dataclass(frozen=True)
class Statement:
    """A logical line of Python: a simple statement, a block header, a comment or a blank line."""

    lines: tuple[Line, ...]

    @cached_property
    def text(self) -> str:
        return "\n".join(line.text for line in self.lines).strip()

    @property
    def is_blank_or_comment(self) -> bool:
        return not self.text or self.text.startswith("#")

    @cached_property
    def keyword(self) -> str:
        """Return the statement's first word after any `async`, or `@` for a decorator."""
        word = re.match(r"(?:async\s+)?(@|\w+)", self.text)
        return word[1] if word else ""

    @cached_property
    def tree(self) -> ast.Module | None:
        """Return the statement's syntax tree, or None if it is not valid Python.

        A block header or a decorator is completed with a dummy body so that it parses.
        """
        if self.keyword == "@":
            return self._parsed_with("\ndef _(): pass")
        return self._parsed_with("") or self._parsed_with("\n pass")

    @cached_property
    def opens_block(self) -> bool:
        return self.tree is not None and self.keyword != "@" and self._parsed_with("") is None

    @cached_property
    def reads(self) -> set[str]:
        """Return the names that the statement reads, except parameters and comprehension names."""
        names = [node for node in self._nodes() if isinstance(node, ast.Name)]
        own = {node.arg for node in self._nodes() if isinstance(node, ast.arg)}
        for node in self._nodes():
            if isinstance(node, ast.comprehension):
                own |= {name.id for name in ast.walk(node.target) if isinstance(name, ast.Name)}
        return {name.id for name in names if isinstance(name.ctx, ast.Load)} - own

    @cached_property
    def binds(self) -> set[str]:
        """Return the names that the statement assigns, or the parameters of a `def` header."""
        names: set[str] = set()
        for node in self._nodes():
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                names.add(node.id)
            elif isinstance(node, ast.arg) and self.keyword == "def":
                names.add(node.arg)
            elif isinstance(node, ast.ExceptHandler) and node.name:
                names.add(node.name)
        return names

    def _parsed_with(self, body: str) -> ast.Module | None:
        after = "\nfinally: pass" if self.keyword == "try" else ""
        return parse(_CLAUSE_PREFIX.get(self.keyword, "") + self.text + body + after)

    def _nodes(self) -> list[ast.AST]:
        return list(ast.walk(self.tree)) if self.tree else []


def statement_at(lines: list[Line], start: int) -> Statement:
    """Return the logical line at index `start`. An open bracket or string continues it."""
    depth, quote = 0, ""
    for end in range(start, len(lines)):
        text = lines[end].text
        depth, quote = _scan(text, depth, quote)
        continued = text.endswith("\\") and not text.lstrip().startswith("#")
        if not continued and (len(quote) == 1 or (depth <= 0 and not quote)):
            break
        if depth > _MAX_DEPTH or (end - start > _MAX_LINES and not quote and not _is_data(text)):
            return Statement((lines[start],))
    return Statement(tuple(lines[start : end + 1]))


def split(lines: list[Line]) -> list[Statement]:
    statements, start = [], 0
    while start < len(lines):
        statements.append(statement_at(lines, start))
        start += len(statements[-1].lines)
    return statements


def unclosed_quote(lines: tuple[Line, ...]) -> str:
    """Return the opening quote of a string left unclosed by `lines`, or "" if there is none."""
    depth, quote = 0, ""
    for line in lines:
        depth, quote = _scan(line.text, depth, quote)
    return quote


def _is_data(text: str) -> bool:
    """Return whether a line could be part of a long literal, such as a list of numbers."""
    return not text.strip() or text.rstrip()[-1] in ",([{}])"


def _scan(text: str, depth: int, quote: str) -> tuple[int, str]:
    """Return the bracket depth and the open string quote after `text`, given those before it."""
    for token in _TOKEN.findall(text):
        if quote:
            quote = "" if token.startswith(quote) else quote
        elif token == "#":
            break
        elif token[0] in "\"'":
            quote = token
        elif token in "([{":
            depth += 1
        elif token in ")]}":
            depth -= 1
    return depth, quote
