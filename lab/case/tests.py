"""Scripts that are files of tests."""

import ast
import re
from dataclasses import replace
from pathlib import Path

from lab.case.model import Case
from lab.errors import InputError, did_you_mean
from lab.python_source import parse

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_STARTERS = {"main", "console_main", "TextTestRunner", "globals"}


def in_tvm_tests(path: Path) -> str | None:
    """The path from the root of TVM's tree, if it is that of one of TVM's own tests."""
    found = re.search(r"(?:^|/)(tests/python/.*\.py)$", path.as_posix())
    return found[1] if found and ".." not in path.parts else None


def with_test(case: Case, test: str | None) -> Case:
    """`case`, narrowed to one of its tests."""
    if test is None:
        return case
    content = case.read(case.spec.script) if case.files else b"import *"
    first = re.split(r"::|\[", test)[0]
    if not first or (
        first.encode() not in re.findall(rb"\w+", content) and b"import *" not in content
    ):
        names = [x.decode() for x in re.findall(rb"^(?:def|class) (\w+)", content, re.MULTILINE)]
        raise InputError(
            f"{case.name} has no test {first!r}.",
            f"{did_you_mean(first, names)}Name one as FILE::test_name or FILE::Class::test_name.",
        )
    spec = case.spec.replace(test=test)
    return replace(case, name=f"{case.name}::{test}", spec=spec)


def only_defines_tests(content: bytes) -> bool:
    """Whether the script has tests, and `python` would run none of them."""
    tree = parse(content) if b"def test" in content else None
    if tree is None or any(map(_is_main_block, tree.body)):
        return False
    tests = {node.name for node in tree.body if isinstance(node, _DEFINITIONS) and _is_test(node)}
    # What the module's own statements reach, directly or through its functions.
    functions = {node.name: node for node in tree.body if isinstance(node, _DEFINITIONS)}
    waiting: list[ast.AST] = [node for node in tree.body if not isinstance(node, _DEFINITIONS)]
    reached: set[str] = set()
    while waiting:
        for node in ast.walk(waiting.pop()):
            name = getattr(node, "id", None) or getattr(node, "attr", None)
            if name in functions and isinstance(node, ast.Name):
                waiting.append(functions.pop(name))
                if name not in tests:
                    continue
            reached.add(name or "")
    return bool(tests) and not reached & (tests | _STARTERS)


def _is_main_block(node: ast.stmt) -> bool:
    """Pytest would not run it."""
    is_guard = isinstance(node, ast.If) and "__main__" in ast.unparse(node.test)
    return is_guard and any(isinstance(inner, ast.Call) for inner in ast.walk(node))


def _is_test(node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) -> bool:
    if not isinstance(node, ast.ClassDef):
        return node.name.startswith("test")
    collected = node.name.startswith("Test") or any("Test" in ast.unparse(x) for x in node.bases)
    return collected and any(isinstance(x, _DEFINITIONS) and _is_test(x) for x in node.body)
