"""Find the tests that a fix adds or changes."""

import ast
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

from lab.case.model import Case
from lab.case.script import case_in_tree
from lab.case.tests import has_test_name, with_test
from lab.errors import ConflictError, InputError
from lab.project.patch import Patch
from lab.project.repository import Repository
from lab.python_source import bound_names, parse
from lab.settings import Settings

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_Read = Callable[[str], bytes | None]


def cases_of_tests(patch: Patch, base: str, settings: Settings) -> list[Case]:
    """Return a case for each test that the patch adds to the TVM `base`, or changes there."""
    paths = [path for path in patch.paths if path.startswith("tests/python/")]
    read_base: _Read = lambda _: None  # noqa: E731  New files alone need no repository.
    try:
        edits = patch.diff.apply_to_files(paths, read_base, f"TVM {base[:10]}")
    except ConflictError:
        read_base = _reader(Repository.for_refs(settings, base), base)
        edits = patch.diff.apply_to_files(paths, read_base, f"TVM {base[:10]}")

    def read(path: str) -> bytes | None:
        return edits[path] if path in edits else read_base(path)

    cases = [
        with_test(case_in_tree(Path(path), path, read), test)
        for path, content in edits.items()
        if content and has_test_name(path)
        for test in changed_tests(read_base(path) or b"", content)
    ]
    if not cases:
        raise InputError(
            f"{patch.diff.name} adds or changes no test under tests/python.",
            "Name a case, a script or a test that should show the bug.",
        )
    return cases


def _reader(repository: Repository, ref: str) -> _Read:
    commit = repository.resolve(ref).hash

    @cache
    def read(path: str) -> bytes | None:
        with repository.mirror.git.blobs() as read_blob:
            return read_blob(f"{commit}:{path}")

    return read


def changed_tests(before: bytes, after: bytes) -> list[str | None]:
    """Return the tests whose code is new in `after`, or [None] for a file that does not parse.

    If only helpers or parameters changed, these are the tests that use them. Comments and layout
    do not count.
    """
    if (tree := parse(after)) is None:
        return [None]
    old = {name: ast.dump(node) for name, node in _parts(parse(before) or ast.Module([], []))}
    parts = list(_parts(tree))
    changed = {name for name, node in parts if old.get(name) != ast.dump(node)}
    tests = [name for name, node in parts if _is_test(name, node)]
    while not changed.intersection(tests):
        short_names = {name.rpartition("::")[2] for name in changed}
        users = {name for name, node in parts if _names_in(node) & short_names}
        if users <= changed:
            break
        changed |= users
    return [name for name in dict.fromkeys(tests) if name in changed]


def _parts(tree: ast.Module | ast.ClassDef, prefix: str = "") -> Iterator[tuple[str, ast.stmt]]:
    """Yield each function and assignment by its name, with `Class::` before a test's members."""
    for node in tree.body:
        if isinstance(node, ast.ClassDef) and _has_tests(node):
            yield from _parts(node, f"{prefix}{node.name}::")
        elif isinstance(node, (*_FUNCTIONS, ast.ClassDef)):
            yield prefix + node.name, node
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            yield from ((prefix + name, node) for name in bound_names(node))


def _has_tests(node: ast.ClassDef) -> bool:
    return any(isinstance(x, _FUNCTIONS) and x.name.startswith("test") for x in node.body)


def _is_test(name: str, node: ast.stmt) -> bool:
    if isinstance(node, ast.ClassDef):  # TVM has tests that only inherit their test methods.
        return name.startswith("Test") and bool(node.bases)
    return isinstance(node, _FUNCTIONS) and node.name.startswith("test")


def _names_in(node: ast.AST) -> set[str]:
    fields = ("id", "arg", "attr")
    return {getattr(part, field, "") for part in ast.walk(node) for field in fields}
