"""Finds the local modules that a script imports, without running the script."""

from collections.abc import Callable, Iterator
from functools import cache
from pathlib import PurePosixPath

from lab.case.tests import entry_points
from lab.python_source import decode_script, imports_of

_UNDER_TEST = ("tvm", "tvm_ffi")


def local_modules(
    script: str, content: bytes, read: Callable[[str], bytes | None]
) -> dict[str, bytes]:
    """Return the content of each local module that `script` imports, keyed by path.

    Imports are followed recursively. For a test file, the `conftest.py` and `__init__.py` files
    that pytest would load are included. `read` returns a file's content, or None if it is missing.
    """
    read = cache(read)
    folders = list(PurePosixPath(script).parents)
    # Python imports from the script's folder, and pytest from the nearest folder that is not a
    # package.
    roots = [folders[0], *[x for x in folders if read(str(x / "__init__.py")) is None][:1]]
    pending = [script]
    if b"def test" in content or entry_points(script, content).pytest:
        pending += (str(folder / "conftest.py") for folder in folders)
        pending += (str(folder / "__init__.py") for folder in folders[:-1])
    found: dict[str, bytes] = {}
    while pending:
        name = pending.pop()
        if name not in found and (text := read(name)) is not None:
            found[name] = text
            for module in sorted(imports_of(decode_script(text, name))):
                pending += _candidate_files(module, PurePosixPath(name), roots)
    del found[script]
    return found


def _candidate_files(
    module: str, importer: PurePosixPath, roots: list[PurePosixPath]
) -> Iterator[str]:
    """Yield every path that importing `module` might load, whether or not the file exists."""
    parts = module.lstrip(".").split(".")
    if level := len(module) - len(module.lstrip(".")):
        roots = list(importer.parents)[level - 1 : level]
    elif parts[0] in _UNDER_TEST:
        return
    for root in roots:
        for count in range(1, len(parts) + 1):
            stem = root.joinpath(*parts[:count])
            yield from (f"{stem}.py", f"{stem}/__init__.py")
