"""Recognises scripts that are test files, and decides how to start them."""

import ast
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import TypeGuard

from lab.case.model import Case
from lab.errors import InputError, did_you_mean
from lab.python_source import parse

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_DEFINITIONS = (*_FUNCTIONS, ast.ClassDef)
_TEST_FILE = re.compile(r"test[\w-]*\.py|[\w-]*_test\.py")
_TEST_RUNNER = re.compile(
    r"(pytest|unittest|testing)\.(console_)?main|(\w+\.)*(TextTestRunner|run_module_suite)"
)


def in_tvm_tests(path: Path) -> str | None:
    """Return `path` from `tests/python/` onwards if it is one of TVM's test files, or else None."""
    found = re.search(r"(?:^|/)(tests/python/.*\.py)$", path.as_posix())
    return found[1] if found and ".." not in path.parts else None


def has_test_name(script: str) -> bool:
    """Return whether the file name follows pytest's or unittest's convention for test files."""
    return _TEST_FILE.fullmatch(PurePosixPath(script).name) is not None


def with_test(case: Case, test: str | None) -> Case:
    """Return a copy of `case` that runs only `test`, or `case` itself if `test` is None."""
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


@dataclass(frozen=True)
class EntryPoints:
    """The ways in which a script can be started: under pytest, as a program, or both.

    Deciding which of its functions are tests is left to pytest.
    """

    # The file may contain tests, so it is run under pytest first.
    pytest: bool = False
    # Its `if __name__ == "__main__"` block does more than start a test runner.
    has_custom_main: bool = False


@lru_cache(maxsize=8)
def entry_points(script: str, content: bytes) -> EntryPoints:
    """Decide from a script's source whether it is a test file for pytest or a plain program.

    A doubtful script counts as a test file, although pytest may then find no tests in it.
    """
    tree = parse(content) if re.search(rb"(?i)test", content + script.encode()) else None
    if tree is None:
        return EntryPoints()
    main = [node for block in tree.body if _is_main_block(block) for node in block.body]
    rest = [node for node in tree.body if not _is_main_block(node)]
    definitions = {node.name: node for node in _definitions(rest)}
    tests = {name for name, node in definitions.items() if _looks_like_test(node)}
    imports_tests = has_test_name(script) and any(map(_may_import_tests, ast.walk(tree)))
    if not (tests or imports_tests):
        return EntryPoints()
    # Pytest imports a file to collect its tests, so tests that run on import would run twice.
    on_import = _called_from(rest, definitions)
    # A file that looks at `__name__` in some other way probably guards its runner with that.
    is_guarded = any(getattr(x, "value", None) == "__main__" for y in rest for x in ast.walk(y))
    if any(
        name in tests or (_TEST_RUNNER.fullmatch(name) and not is_guarded) for name in on_import
    ):
        return EntryPoints()
    called = _called_from(main, definitions)
    # This is a program whose steps are named like tests. Pytest would skip the setup in its main
    # block.
    if not has_test_name(script) and tests <= called and not _only_calls_tests(main, tests):
        return EntryPoints()
    starts_runner = any(map(_TEST_RUNNER.fullmatch, called))
    return EntryPoints(pytest=True, has_custom_main=bool(main) and not starts_runner)


def _is_main_block(node: ast.stmt) -> TypeGuard[ast.If]:
    return isinstance(node, ast.If) and "__main__" in ast.unparse(node.test)


def _outside_definitions(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """Yield every AST node under `nodes`, but do not descend into functions, classes or lambdas."""
    pending = list(nodes)
    while pending:
        yield (node := pending.pop())
        if not isinstance(node, (*_DEFINITIONS, ast.Lambda)):
            pending += ast.iter_child_nodes(node)


def _definitions(
    nodes: Iterable[ast.AST],
) -> list[ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef]:
    return [node for node in _outside_definitions(nodes) if isinstance(node, _DEFINITIONS)]


def _looks_like_test(node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) -> bool:
    if isinstance(node, _FUNCTIONS):
        return node.name.startswith("test") or node.name == "load_tests"
    bases = " ".join(map(ast.unparse, node.bases))
    has_tests = any(x.name.startswith("test") for x in _definitions(node.body))
    # Bug reports often name a torch network `TestModule`, which is not a test class.
    may_inherit = node.name.startswith("Test") and bases and "Module" not in bases
    return bool(has_tests or may_inherit or re.search(r"Test(?!Mod)", bases))


def _may_import_tests(node: ast.AST) -> bool:
    """Return whether an AST node suggests tests that are imported, assigned or generated."""
    name = (node.asname or node.name) if isinstance(node, ast.alias) else getattr(node, "id", "")
    return bool(re.match(r"\*|test_|Test|globals$", name)) or name.endswith(("Test", "Tests"))


def _called_from(
    nodes: Iterable[ast.AST],
    definitions: Mapping[str, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef],
) -> set[str]:
    """Return the dotted names that `nodes` call, directly or through the file's own functions."""
    called: set[str] = set()
    pending = [list(nodes)]
    while pending:
        for node in _outside_definitions(pending.pop()):
            names = [ast.unparse(node.func)] if isinstance(node, ast.Call) else []
            if isinstance(node, ast.List | ast.Tuple):  # as in `for test in (test_a, test_b)`
                names = [x.id for x in node.elts if isinstance(x, ast.Name)]
                names = [name for name in names if isinstance(definitions.get(name), _FUNCTIONS)]
            for name in set(names) - called:
                called.add(name)
                if isinstance(function := definitions.get(name), _FUNCTIONS):
                    pending.append(list(function.body))
    return called


def _only_calls_tests(main: Iterable[ast.stmt], tests: set[str]) -> bool:
    """Return whether a main block has no setup, only prints and argument-free calls to tests."""
    for node in _outside_definitions(main):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            return False
        if isinstance(node, ast.Call):
            name, has_arguments = ast.unparse(node.func), node.args or node.keywords
            if name != "print" and (name not in tests or has_arguments):
                return False
    return True
