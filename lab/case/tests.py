"""Scripts that are files of tests."""

import ast

from lab.python_source import parse

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_STARTERS = {"main", "console_main", "TextTestRunner", "globals"}


def only_defines_tests(content: bytes) -> bool:
    """Whether the script has tests, and `python` would run none of them."""
    tree = parse(content) if b"test" in content else None
    if tree is None:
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


def _is_test(node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) -> bool:
    if not isinstance(node, ast.ClassDef):
        return node.name.startswith("test")
    collected = node.name.startswith("Test") or any("Test" in ast.unparse(x) for x in node.bases)
    return collected and any(isinstance(x, _DEFINITIONS) and _is_test(x) for x in node.body)
